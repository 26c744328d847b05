"""`HybridRanker` recovers the parameters that generated synthetic interactions."""

from dataclasses import replace

import numpy as np
import pytest
from ranking.synthetic_data import CITIES, POOR_BUSINESSES, build_default_ranker, make_ratings

from tastegraph.data.splitting.validation_sets import build_kfold_masks
from tastegraph.metrics.ranking import RankedLists, compute_mean_ndcg, sample_test_users
from tastegraph.rankers.history import Histories
from tastegraph.rankers.hybrid.conditional_logit import fit_conditional_logit, sample_training_examples
from tastegraph.rankers.hybrid.reranker import train_reranker
from tastegraph.rankers.hybrid.validation_split import ValidationSplit, split_validation
from tastegraph.rankers.lists import compute_top_k_lists, get_rating_matrix
from tastegraph.rankers.popularity.most_popular import Popularity
from tastegraph.recommend.fitting import build_recommender, enable_temporal_validation
from tastegraph.recommend.storage.serialization import SavedRecommender, load_recommender, save_recommender

RATINGS = make_ratings()
USERS = np.arange(RATINGS.n_users, dtype=np.int32)
RATED = get_rating_matrix(RATINGS).toarray() > 0


def test_conditional_logit_recovers_true_weights():
    rng = np.random.default_rng(0)
    signals, expected = [rng.normal(size=60), np.log(RATINGS.business_counts)], np.array([1.2, -0.5])
    positives = (expected @ signals + rng.gumbel(size=RATED.shape) - 99 * RATED).argmax(axis=1)
    examples = sample_training_examples(ValidationSplit(RATINGS, USERS, positives), lambda _: signals, rng)
    np.testing.assert_allclose(
        fit_conditional_logit(examples, np.zeros(2), np.full(2, -np.inf)), expected, atol=0.25
    )
    assert fit_conditional_logit(examples, np.zeros(2), np.zeros(2))[1] == 0


@pytest.mark.parametrize("strength", [0, 1.5])
def test_reranker_learns_interaction_without_overfitting(strength):
    rng = np.random.default_rng(0)
    features = np.dstack([rng.normal(size=(6000, 10, 2)), np.ones((6000, 10))]).astype(np.float32)
    expected = strength * features[..., 0] * features[..., 1]
    targets = np.eye(10, dtype=np.float32)[(expected + rng.gumbel(size=expected.shape)).argmax(axis=1)]
    errors = train_reranker(features.copy(), np.zeros_like(targets), targets, rng)(features) - expected
    assert errors.std(axis=1).mean() < 0.05 + 0.4 * strength  # a linear model's error is 0.85 * strength


def test_reranker_reorders_only_candidates():
    linear_lists, reranked_lists = (
        compute_top_k_lists(build_default_ranker("stacked", candidates=size).fit(RATINGS), RATINGS, USERS, 30)
        for size in (0, 12)
    )
    np.testing.assert_array_equal(linear_lists[:, 12:], reranked_lists[:, 12:])
    np.testing.assert_array_equal(np.sort(linear_lists[:, :12]), np.sort(reranked_lists[:, :12]))


def test_hybrid_outperforms_popularity_with_fewer_poor_businesses():
    held_out = build_kfold_masks(len(RATINGS), 5, 0)[0]
    train, test = RATINGS.take(~held_out), RATINGS.take(held_out)
    users = sample_test_users(test, 4, None, 0)
    hybrid_lists, popularity_lists = (
        compute_top_k_lists(model.fit(train), train, users, 10)
        for model in (build_default_ranker("blend"), Popularity())
    )
    assert compute_mean_ndcg(RankedLists(users, hybrid_lists), test, 4) > 1.5 * compute_mean_ndcg(
        RankedLists(users, popularity_lists), test, 4
    )
    assert (
        np.isin(hybrid_lists, POOR_BUSINESSES).any(axis=1).mean()
        < 0.1
        < np.isin(popularity_lists, POOR_BUSINESSES).any(axis=1).mean()
    )
    user_cities = np.where(
        RATED[users, :30].sum(axis=1) > RATED[users, 30:].sum(axis=1), CITIES[0], CITIES[59]
    )
    assert (CITIES[hybrid_lists] == user_cities[:, None]).mean() > 0.8


def test_caution_penalizes_low_ratings_and_discovery_penalizes_popularity():
    unpenalized, risk_penalized, popularity_penalized = (
        build_default_ranker("blend", caution=caution, discovery=discovery).fit(RATINGS).scores(USERS[:1])[0]
        for caution, discovery in ((0, 0), (2, 0), (0, 0.5))
    )
    np.testing.assert_allclose((unpenalized - risk_penalized)[POOR_BUSINESSES], 2, atol=0.01)
    assert np.median(unpenalized - risk_penalized) < 0.01
    penalty_fraction = RATINGS.user_counts[USERS[0]] / 15  # `discovery` is prorated by history length
    np.testing.assert_allclose(
        unpenalized - popularity_penalized, 0.5 * penalty_fraction * np.log(RATINGS.business_counts)
    )


def test_validation_split_respects_evaluation_and_validation_masks():
    train, users, businesses, _ = split_validation(
        replace(RATINGS, evaluation_mask=RATINGS.businesses < 30), 4, False, 0
    )
    assert businesses.max() < 30 and not get_rating_matrix(train)[users, businesses].any()
    validation_mask = (
        (RATINGS.businesses == 7) & (RATINGS.users % 2 == 0) & (RATINGS.user_counts[RATINGS.users] > 1)
    )
    _, users, businesses, _ = split_validation(replace(RATINGS, validation_mask=validation_mask), 4, False, 0)
    assert (
        set(businesses) == {7}
        and users.tolist() == RATINGS.users[validation_mask & (RATINGS.stars >= 4)].tolist()
    )
    assert split_validation(replace(RATINGS, stars=np.ones(len(RATINGS))), 4, False, 0) is None


def test_temporal_validation_favors_recently_popular_businesses():
    rng, is_recent = np.random.default_rng(0), np.arange(60) % 4 == 3
    days = rng.integers(*np.where(is_recent[RATINGS.businesses], [[700], [1000]], [[0], [800]]))
    train = replace(RATINGS, dates=np.datetime64("2020-01-01") + days)
    default_fraction, temporal_fraction = (
        is_recent[compute_top_k_lists(model.fit(train), train, USERS, 5)].mean()
        for model in (
            build_default_ranker("blend"),
            enable_temporal_validation(build_default_ranker("blend"), train),
        )
    )
    assert default_fraction < 0.4 and temporal_fraction > 0.8


@pytest.mark.parametrize("name", ["stacked", "ease", "item_knn", "graph_filter", "trending"])
def test_saved_ranker_preserves_warm_and_cold_start_scores(name, tmp_path):
    model = build_recommender(build_default_ranker(name).fit(RATINGS), RATINGS)
    save_recommender(tmp_path / "model.npz", SavedRecommender(model, {}))
    loaded = load_recommender(tmp_path / "model.npz").recommender.ranker
    undated = Histories(get_rating_matrix(RATINGS)[:3])
    np.testing.assert_array_equal(loaded.scores(USERS), model.ranker.scores(USERS))
    np.testing.assert_array_equal(
        loaded.score_all_businesses(undated), model.ranker.score_all_businesses(undated)
    )
