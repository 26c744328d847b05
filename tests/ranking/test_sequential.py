"""Order-aware rankers, their use in a hybrid, and fitting without the validation set."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ranking.synthetic_data import make_ratings
from scipy.special import logsumexp

from tastegraph import api
from tastegraph.config.schema import Split, check_config
from tastegraph.data.splitting.validation_sets import rank_by_recency
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.estimators.base import clone
from tastegraph.metrics.ranking import RankedLists, compute_mean_ndcg
from tastegraph.rankers.factors.bpr import BayesianPersonalizedRanking
from tastegraph.rankers.factors.graph_embedding import GraphEmbedding
from tastegraph.rankers.history import Histories, get_rating_lags
from tastegraph.rankers.hybrid.hybrid_ranker import HybridRanker
from tastegraph.rankers.hybrid.sequence_features import WINDOW_EDGES, SequenceFeatures
from tastegraph.rankers.hybrid.validation_split import split_validation
from tastegraph.rankers.lists import compute_top_k_lists, get_rating_matrix
from tastegraph.rankers.neighborhood.rp3beta import RP3beta
from tastegraph.rankers.popularity.forecast import PopularityForecast
from tastegraph.rankers.sequential import sequence_embedding
from tastegraph.rankers.sequential.encoder import Encoder
from tastegraph.rankers.sequential.markov import MarkovChain
from tastegraph.rankers.sequential.sequence_embedding import SequenceEmbedding
from tastegraph.rankers.without_refit import fit_without_validation_set
from tastegraph.recommend.query.profiles import ResolvedRating, UserProfile

BUSINESS_COUNT = 30


def make_cycle_frame():
    """Returns 150 users who each follow one shuffled cycle of the businesses for 7 steps, from any start."""
    rng = np.random.default_rng(0)
    cycle = rng.permutation(BUSINESS_COUNT)
    rows = [
        (f"u{user:03}", f"b{cycle[(start + step) % BUSINESS_COUNT]:02}")
        for user, start in enumerate(rng.integers(BUSINESS_COUNT, size=150))
        for step in range(7)
    ]
    return pd.DataFrame(rows, columns=["user_id", "business_id"])


CYCLES = api.from_frame(make_cycle_frame(), order="file")
TRAIN, TEST, _ = CYCLES.build_folds(Split(kind="last"), 0)[0]
USERS = np.arange(TRAIN.n_users, dtype=np.int32)
DATED = make_ratings(120)


def compute_hit_rate(ranker):
    """Returns the fraction of the users of `TRAIN` whose test business is ranked first."""
    return compute_mean_ndcg(RankedLists(USERS, compute_top_k_lists(ranker, TRAIN, USERS, 1)), TEST, 4)


def get_component_keys(hybrid):
    return [component.model_key for component in hybrid.components_]


@pytest.mark.parametrize(("backward", "block_term_count"), [(0.2, 1 << 18), (0, 500)])
def test_markov_matches_formula(backward, block_term_count, monkeypatch):
    monkeypatch.setattr("tastegraph.rankers.sequential.markov.BLOCK_TERM_COUNT", block_term_count)
    monkeypatch.setattr("tastegraph.numerics.products.JIT_MIN_ENTRIES", 0)
    transitions, weights = np.zeros((BUSINESS_COUNT,) * 2), np.zeros((len(USERS), BUSINESS_COUNT))
    for user in USERS:
        rows = np.flatnonzero(TRAIN.users == user)
        sequence = TRAIN.businesses[rows[np.argsort(TRAIN.positions[rows])]]
        weights[user, sequence] = 0.5 ** np.arange(len(sequence))[::-1]
        for gap in (1, 2, 3):
            transitions[sequence[:-gap], sequence[gap:]] += 0.3 ** (gap - 1)
    counts = TRAIN.business_counts
    expected = weights @ ((transitions + backward * transitions.T) / counts[:, None] ** 0.7 / counts**0.1)
    model = MarkovChain(decay=0.5, gap_decay=0.3, max_gap=3, backward=backward, alpha=0.7, beta=0.1)
    np.testing.assert_allclose(model.fit(replace(TRAIN)).scores(USERS), expected)


@pytest.mark.parametrize("model", [MarkovChain(), SequenceEmbedding(steps=150), RP3beta(decay=0.3)])
def test_order_aware_ranker_predicts_the_direction_of_a_cycle(model):
    assert compute_hit_rate(model.fit(TRAIN)) > 0.9 > 0.7 > compute_hit_rate(RP3beta().fit(TRAIN))


@pytest.mark.parametrize("model", [MarkovChain(), SequenceEmbedding(), RP3beta(decay=0.5)])
def test_order_is_not_inferred_from_rows_ids_or_equal_dates(model):
    for frame in (make_cycle_frame(), make_cycle_frame().assign(date="2020-01-01")):
        with pytest.raises(NotApplicableError, match="`order: file`"):
            model.fit(api.from_frame(frame).ratings)


def test_tied_times_are_not_ordered_by_id():
    is_first = get_rating_lags(TRAIN) == 5
    lags = get_rating_lags(replace(TRAIN, positions=np.where(is_first, 0, 1)))
    assert (lags[is_first] == 5).all()
    assert abs(np.corrcoef(lags[~is_first], TRAIN.businesses[~is_first])[0, 1]) < 0.15


def test_repeated_business_counts_at_its_last_occurrence():
    frame = pd.DataFrame({"user_id": "u", "business_id": ["a", "b", "a", "c"]})
    assert get_rating_lags(api.from_frame(frame, order="file").ratings).tolist() == [1, 2, 0]


def test_sequence_embedding_gradients_match_finite_differences(monkeypatch):
    monkeypatch.setattr(sequence_embedding, "INPUT_DROPOUT_RATE", 0.0)
    rng = np.random.default_rng(0)
    sequence, targets, priors = rng.integers(9, size=12), np.arange(4, 12), rng.uniform(1, 2, 9)
    poolings = sequence_embedding._sample_poolings(sequence, targets, np.full(8, 4), 9, rng)
    parameters = [
        rng.normal(size=array.shape) for array in (np.empty((9, 3)), *Encoder.initialize_weights(3, rng))
    ]

    def compute_loss(embeddings, *weights):  # with so few businesses, each one is a negative sample
        vectors = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
        inputs = np.hstack([pooling @ vectors for pooling in poolings])
        logits = Encoder(*weights).encode_inputs(inputs)[0] @ vectors.T / 0.5 + np.log(priors)
        positives = logits[np.arange(8), sequence[targets]]
        return 0.5 * (np.logaddexp(logsumexp(logits, axis=1), positives) - positives).sum()

    gradients = sequence_embedding._compute_gradients(
        parameters[0], Encoder(*parameters[1:]), poolings, sequence[targets], priors, 0.5, rng
    )
    for index, gradient in enumerate(gradients):
        step = 1e-6 * rng.normal(size=gradient.shape)
        shifted = [array + step if array is parameters[index] else array for array in parameters]
        difference = compute_loss(*shifted) - compute_loss(*parameters)
        assert difference == pytest.approx(np.vdot(gradient, step), rel=1e-3)


@pytest.mark.parametrize("model", [MarkovChain(graded=True), SequenceEmbedding(steps=20)])
def test_contributions_sum_to_score_without_prior(model):
    history, businesses = model.fit(DATED).get_user_histories(USERS[[11]]), np.array([40, 2, 17])
    expected = model.score_histories(history)[0] - getattr(model, "log_priors_", 0)
    np.testing.assert_allclose(
        model.compute_contributions(history, businesses).sum(axis=0), expected[businesses], atol=1e-9
    )


def test_forecast_ranks_active_good_businesses_above_closed_and_poor_ones():
    rng = np.random.default_rng(0)
    closing_days = np.r_[np.linspace(400, 900, 12), np.full(18, 1000)]
    rows = [
        (
            f"u{user}",
            f"b{business:02}",
            2 if business >= 25 else 5,
            np.datetime64("2020-01-01") + np.timedelta64(int(day), "D"),
        )
        for business, closing_day in enumerate(closing_days)
        for user, day in enumerate(rng.uniform(0, closing_day, 90 if business < 12 else 60))
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "business_id", "stars", "date"])
    # With a minimum of 60 ratings, no poor business is in a training window: the forecast must extrapolate.
    assert np.abs(PopularityForecast().fit(api.from_frame(frame).ratings).logits_).max() < 10
    frame.loc[len(frame)] = ["u0", "b30", 2, frame["date"].min()]
    scores = PopularityForecast().fit(api.from_frame(frame).ratings).logits_
    assert scores[12:25].min() > max(scores[:12].max(), scores[25:].max())
    with pytest.raises(NotApplicableError, match="dates"):
        PopularityForecast().fit(TRAIN)


def test_window_features_count_ratings_around_latest_user_date():
    histories = MarkovChain().fit(DATED).get_user_histories(USERS[:9])
    candidates, days = np.tile([3, 59, 0], (9, 1)), DATED.dates.astype(int)
    *counts, idle_days = SequenceFeatures.from_ratings(DATED).compute_features(histories, candidates, None)
    for user, column in np.ndindex(candidates.shape):
        latest_day = days[DATED.users == user].max()
        offsets = days[DATED.businesses == candidates[user, column]] - latest_day
        expected = np.histogram(offsets, np.add(WINDOW_EDGES, 0.5))[0]
        np.testing.assert_allclose([np.expm1(count[user, column]) for count in counts], expected)
        assert np.expm1(idle_days[user, column]) == pytest.approx(days.max() - latest_day)


def test_hybrid_uses_sequential_components_only_to_predict_later_ratings():
    hybrid = HybridRanker(
        parts=[SequenceEmbedding(steps=5), GraphEmbedding(steps=5), MarkovChain()], candidates=9
    )
    assert get_component_keys(hybrid.fit(TRAIN)) == ["sequence_embedding", "markov"]
    assert compute_hit_rate(hybrid) > 0.9
    random_split = clone(hybrid).fit(CYCLES.ratings)
    assert get_component_keys(random_split) == ["embedding"]
    assert not any(key[0] == "transitions" for key in CYCLES.ratings.cache)
    unordered = clone(hybrid, parts=[GraphEmbedding(steps=5)]).fit(replace(CYCLES.ratings, positions=None))
    np.testing.assert_array_equal(random_split.scores(USERS), unordered.scores(USERS))


def test_temporal_validation_excludes_businesses_below_the_threshold_at_its_cutoff():
    is_late = np.isin(DATED.businesses, [7, 8]) & (DATED.users % 5 > 0)
    train = replace(DATED, dates=np.where(is_late, DATED.dates.max(), DATED.dates))
    split = split_validation(train, 4, True, 0)
    is_eligible = split.train.business_counts >= train.business_counts.min()
    assert split.is_forward and not is_eligible.all() and is_eligible[split.businesses].all()
    np.testing.assert_array_equal(split.train.candidate_mask, is_eligible)


def test_recommender_without_dates_learns_the_order_and_serves_a_cold_start_user():
    recommender = api.fit_ranker("blend", CYCLES, discovery=0)
    frame = make_cycle_frame()
    sequence = frame["business_id"][:7].tolist()
    successors = dict(
        zip(frame["business_id"][frame.index % 7 < 6], frame["business_id"][frame.index % 7 > 0], strict=True)
    )
    assert recommender.recommend("u000", 1)["business_id"][0] == successors[sequence[-1]]
    assert recommender.recommend(top=1, like=sequence[2])["business_id"][0] == sequence[3]


def test_ratings_in_a_request_follow_the_stored_ratings():
    recommender = api.fit_ranker("markov", CYCLES, tune=None)
    stored = recommender.ranker.get_user_histories(USERS[:1])
    codes = [*stored.stars.indices, *np.setdiff1d(np.arange(BUSINESS_COUNT), stored.stars.indices)[:2]]
    profile = UserProfile(
        "", 0, [ResolvedRating("", (code,), 5, True) for code in codes], recommender.catalog
    )
    expected = np.r_[stored.lags + 1, 0, 0][np.argsort(codes)]
    np.testing.assert_array_equal(profile.build_histories(recommender.ranker).lags, expected)


def test_reranker_scores_a_history_without_dates_or_order():
    parts = [SequenceEmbedding(steps=5), MarkovChain(), PopularityForecast()]
    model = HybridRanker(parts=parts, candidates=20, temporal=True).fit(DATED)
    assert model.sequence_features_ is not None and model.reranker_ is not None
    assert np.isfinite(model.score_all_businesses(Histories(get_rating_matrix(DATED)[:3]))).all()


def test_without_refit_the_validation_set_is_input_but_not_training_data():
    model = MarkovChain(decay=0)
    fit_without_validation_set(model, TRAIN)
    (expected,) = clone(model).fit(TRAIN.take(~TRAIN.validation_mask)).operators_
    assert (model.operators_[0].matrix != expected.matrix).nnz == 0
    np.testing.assert_allclose(
        model.scores(USERS), expected.matrix[TRAIN.businesses[TRAIN.validation_mask]].toarray()
    )


def test_refit_key_reaches_the_rankers():
    lists = [
        api.cross_validate_rankers("popularity", CYCLES, kind="last", refit=refit).lists
        for refit in (True, False)
    ]
    assert not lists[0].equals(lists[1])
    with pytest.raises(InputError, match=r"ranking\.refit: false needs a validation set"):
        check_config({"ranking": {"refit": False}})
    with pytest.raises(InputError, match="this split has none"):
        fit_without_validation_set(MarkovChain(), CYCLES.ratings)


def test_bpr_prefers_popular_businesses_if_users_do_not_differ():
    probabilities = np.geomspace(0.01, 0.4, BUSINESS_COUNT)
    users, businesses = np.nonzero(np.random.default_rng(0).random((400, BUSINESS_COUNT)) < probabilities)
    frame = pd.DataFrame({"user_id": users, "business_id": businesses})
    train = api.from_frame(frame).ratings
    mean_scores = BayesianPersonalizedRanking().fit(train).scores(np.arange(train.n_users)).mean(axis=0)
    assert np.corrcoef(mean_scores, np.log(train.business_counts))[0, 1] > 0.9


def test_bpr_learns_neighbors_and_reports_divergence():
    lists = compute_top_k_lists(BayesianPersonalizedRanking().fit(TRAIN), TRAIN, USERS, 4)
    assert (lists == TEST.businesses[:, None]).any(axis=1).mean() > 0.7  # 0.17 by chance
    with pytest.raises(InputError, match="bpr: training diverged with learning_rate 1000"):
        BayesianPersonalizedRanking(learning_rate=1000).fit(TRAIN)


@pytest.mark.parametrize("time_range", [3, 10**6, 2**62])
def test_recency_ranks_match_lexicographic_sort(time_range):
    rng = np.random.default_rng(0)
    users = rng.integers(40, size=900).astype(np.int32)
    times = rng.choice(rng.integers(time_range, size=20), 900) + rng.integers(3, size=900)
    order = np.lexsort((np.random.default_rng(7).random(900), times, users))
    expected = np.concatenate([np.arange(count)[::-1] for count in np.bincount(users)])
    np.testing.assert_array_equal(rank_by_recency(users, times.astype("datetime64[ns]"), 7)[order], expected)
