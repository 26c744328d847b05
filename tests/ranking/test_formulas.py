"""Compares each ranker with a dense reference implementation of its formula."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from graphs import make_random_matrix, make_ratings_from_matrix
from ranking.synthetic_data import make_ratings
from scipy.stats import zscore

from tastegraph.errors import InputError, NotApplicableError
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.numerics.top_k import select_top_k
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.content.category_similarity import CategorySimilarity
from tastegraph.rankers.content.geo_proximity import GeoProximity, compute_positions
from tastegraph.rankers.content.temporal_cooccurrence import TemporalCooccurrence
from tastegraph.rankers.factors.als import ImplicitALS
from tastegraph.rankers.factors.graph_embedding import GraphEmbedding
from tastegraph.rankers.hybrid.hybrid_ranker import HybridRanker
from tastegraph.rankers.hybrid.predicted_rating import PredictedRatingRanker
from tastegraph.rankers.linear.ease import EASE
from tastegraph.rankers.linear.graph_filter import GraphFilter
from tastegraph.rankers.lists import compute_top_k_lists, get_rating_matrix
from tastegraph.rankers.neighborhood.item_knn import ItemKNN
from tastegraph.rankers.neighborhood.rp3beta import RP3beta
from tastegraph.rankers.neighborhood.user_knn import UserKNN
from tastegraph.rankers.popularity.most_popular import Popularity
from tastegraph.rankers.popularity.time_decayed import TimeDecayedPopularity
from tastegraph.rankers.tuning import TunedRanker

RATINGS = make_ratings()
USERS = np.arange(RATINGS.n_users, dtype=np.int32)
STARS = get_rating_matrix(RATINGS).toarray()
RATED = (STARS > 0).astype(float)
PREFERENCES = np.select([STARS >= 4, STARS == 3], [1, 0.5])
AGES = np.zeros(STARS.shape)
AGES[RATINGS.users, RATINGS.businesses] = (RATINGS.dates.max() - RATINGS.dates).astype(int)


def test_network_based_inference_conserves_total_weight():
    np.testing.assert_allclose(RP3beta().fit(RATINGS).scores(USERS).sum(axis=1), RATINGS.user_counts)


@pytest.mark.parametrize("graded", [False, True])
def test_rp3beta_matches_formula(graded):
    to_users, to_businesses = (RATED / RATED.sum(axis=0)).T, RATED / RATED.sum(axis=1, keepdims=True)
    expected = (
        (PREFERENCES if graded else RATED) @ to_users**0.7 @ to_businesses**0.7 / RATED.sum(axis=0) ** 0.6
    )
    np.testing.assert_allclose(
        RP3beta(alpha=0.7, beta=0.6, graded=graded).fit(RATINGS).scores(USERS), expected
    )


@pytest.mark.parametrize("factor_count", [4, 30])
def test_als_solves_each_users_weighted_least_squares(factor_count):
    model = ImplicitALS(factors=factor_count, penalty=2, confidence=5).fit(RATINGS)
    factors = model.factors_
    for user in (0, 9):
        weighted = factors.T * (1 + 4 * RATED[user])
        expected = factors @ np.linalg.solve(
            weighted @ factors + 2 * np.eye(factor_count), weighted @ RATED[user]
        )
        np.testing.assert_allclose(model.scores(USERS[[user]])[0], expected)


def test_geo_proximity_approximates_exact_kernel():
    points = compute_positions(RATINGS)
    km = np.linalg.norm(points[:, None] - points, axis=2)
    assert km[0, 59] == pytest.approx(0.3 * 111, abs=3)
    kernel = np.exp(-km / 3)
    expected = RATED @ kernel / (kernel @ RATINGS.business_counts)
    np.testing.assert_allclose(GeoProximity().fit(RATINGS).scores(USERS), expected, rtol=0.5, atol=1e-5)


def test_business_without_coordinates_scores_zero():
    latitudes = [None, *RATINGS.records["latitude"].to_pylist()[1:]]
    records = RATINGS.records.drop_columns("latitude").append_column("latitude", [latitudes])
    scores = GeoProximity().fit(replace(RATINGS, records=records)).scores(USERS)
    assert not scores[:, 0].any() and np.isfinite(scores).all() and scores[:, 1].any()


def test_category_similarity_matches_formula():
    similarities = np.arange(60)[:, None] % 3 == np.arange(60) % 3
    np.testing.assert_allclose(
        CategorySimilarity().fit(RATINGS).scores(USERS),
        PREFERENCES @ similarities / (similarities @ RATED.sum(axis=0)),
    )


@pytest.mark.parametrize("ranker_class", [GeoProximity, CategorySimilarity])
def test_missing_business_attributes_raise_not_applicable(ranker_class):
    with pytest.raises(NotApplicableError):
        ranker_class().fit(replace(RATINGS, records=None))


@pytest.mark.parametrize(
    ("similarity", "neighbor_count", "power"), [("cosine", 7, 1), ("cosine", 100, 3), ("pearson", 7, 1)]
)
def test_item_knn_matches_formula(similarity, neighbor_count, power):
    normalized = RATED / np.linalg.norm(RATED, axis=0)
    similarities = np.corrcoef(RATED.T) if similarity == "pearson" else normalized.T @ normalized
    similarities = np.maximum(similarities, 0) * (1 - np.eye(60))
    kth_values = np.sort(similarities)[:, [-min(neighbor_count, 60)]]
    top_k_similarities = np.where(similarities >= kth_values - 1e-12, similarities, 0) ** power
    model = ItemKNN(similarity=similarity, neighbours=neighbor_count, power=power)
    np.testing.assert_allclose(model.fit(RATINGS).scores(USERS), RATED @ top_k_similarities.T)
    means = RATED.mean(axis=0)
    expected = means + (RATED - means) @ top_k_similarities.T / top_k_similarities.sum(axis=1)
    np.testing.assert_allclose(replace(model, normalise=True).fit(RATINGS).scores(USERS), expected)


def test_user_knn_matches_formula():
    normalized = RATED / np.linalg.norm(RATED, axis=1, keepdims=True)
    cosines = np.where(normalized @ normalized.T > 0.9999, 0, normalized @ normalized.T)
    np.testing.assert_allclose(UserKNN(power=3).fit(RATINGS).scores(USERS), cosines**3 @ RATED)


def test_ease_matches_per_column_ridge_regression():
    scores = EASE(penalty=20).fit(RATINGS).scores(USERS)
    for business in (0, 41):
        other_columns, unrated = np.delete(RATED, business, axis=1), RATED[:, business] == 0
        weights = np.linalg.solve(
            other_columns.T @ other_columns + 20 * np.eye(59), other_columns.T @ RATED[:, business]
        )
        np.testing.assert_allclose(scores[unrated, business], other_columns[unrated] @ weights)


def test_approximate_ease_is_close_to_exact():
    exact, approximate = (
        EASE(penalty=50, exact_up_to=factor_count, rank=12).fit(RATINGS).scores(USERS)
        for factor_count in (60, 59)
    )
    assert 0 < np.std((exact - approximate)[RATED == 0]) < 0.1 * np.std(exact[RATED == 0])


def test_graph_filter_reproduces_gf_cf_and_bspm():
    sqrt_degrees = np.sqrt(RATED.sum(axis=0))
    interactions = RATED / np.sqrt(RATED.sum(axis=1, keepdims=True)) / sqrt_degrees
    vectors = np.linalg.svd(interactions)[2][:5].T
    walk, low_rank = (
        interactions.T @ interactions,
        (vectors / sqrt_degrees[:, None]) @ (vectors.T * sqrt_degrees),
    )
    blurred = RATED @ walk + 0.3 * RATED @ low_rank
    np.testing.assert_allclose(GraphFilter(rank=5).fit(RATINGS).scores(USERS), blurred)
    bspm = GraphFilter(rank=5, walk=[1, -0.6], low_rank=[0.15, -0.18]).fit(RATINGS)
    np.testing.assert_allclose(bspm.scores(USERS), (RATED @ walk + blurred - 1.2 * blurred @ walk) / 2)
    third_order = GraphFilter(walk=[0, 0, 2], low_rank=[]).fit(RATINGS)
    np.testing.assert_allclose(third_order.scores(USERS), 2 * RATED @ walk @ walk @ walk)


def test_time_decayed_popularity_matches_formula():
    expected = (RATED * 0.5 ** (AGES / 30)).sum(axis=0)
    np.testing.assert_allclose(
        TimeDecayedPopularity(half_life=30).fit(RATINGS).scores(USERS[:2]), [expected] * 2
    )


def test_time_decay_is_relative_to_latest_user_rating():
    latest = np.where(RATED, AGES, np.inf).min(axis=1, keepdims=True)
    walk = (RATED / RATED.sum(axis=0)).T @ (RATED / RATED.sum(axis=1, keepdims=True))
    expected = (RATED * 0.5 ** ((AGES - latest) / 50) @ walk)[::-1]
    np.testing.assert_allclose(RP3beta(half_life=50).fit(RATINGS).scores(USERS[::-1]), expected)


def test_temporal_cooccurrence_approximates_exact_kernel():
    days = RATINGS.dates.astype(int)
    kernel = 0.5 ** (np.abs(days[:, None] - days) / 30)
    by_user, by_business = np.eye(300)[RATINGS.users], np.eye(60)[RATINGS.businesses] / RATED.sum(axis=0)
    expected = by_user.T @ (kernel / kernel.sum(axis=1, keepdims=True)) @ by_business
    np.testing.assert_allclose(
        TemporalCooccurrence(span_days=30).fit(RATINGS).scores(USERS), expected, rtol=0.15
    )


def test_graph_embedding_recovers_user_city_and_cuisine():
    scores = GraphEmbedding().fit(RATINGS).scores(USERS)
    assert np.abs(scores).max() <= 1
    groups = np.eye(6)[np.arange(60) // 30 * 3 + np.arange(60) % 3]
    best = np.where(RATED, -1, scores).argmax(axis=1)
    assert np.mean(groups[best].argmax(axis=1) == (RATED @ groups).argmax(axis=1)) > 0.4  # chance is 1/6


@pytest.mark.parametrize("ranker_class", [TimeDecayedPopularity, TemporalCooccurrence])
def test_missing_dates_raise_not_applicable(ranker_class):
    with pytest.raises(NotApplicableError, match="dates"):
        ranker_class().fit(replace(RATINGS, dates=None))


def test_z_scores_from_factor_moments_match_scipy():
    model = ImplicitALS(factors=8, penalty=2).fit(RATINGS)
    np.testing.assert_allclose(
        model.compute_standardized_scores(model.get_user_histories(USERS)),
        zscore(model.scores(USERS), axis=1),
    )


@pytest.mark.parametrize(
    "model",
    [
        *(
            RP3beta(beta=0.5, graded=True, half_life=90),
            ImplicitALS(graded=True),
            ImplicitALS(factors=2),
            GeoProximity(),
        ),
        *(CategorySimilarity(), ItemKNN(), UserKNN(), EASE(), GraphFilter(), GraphEmbedding()),
    ],
)
def test_contributions_sum_to_score(model):
    history, businesses = model.fit(RATINGS).get_user_histories(USERS[[11]]), np.array([40, 2, 17])
    contributions = model.compute_contributions(history, businesses)
    assert contributions.shape == (history.stars.nnz, 3)
    np.testing.assert_allclose(
        contributions.sum(axis=0), model.scores(USERS[[11]])[0, businesses], atol=1e-12
    )


def test_candidates_are_reranked_by_predicted_rating():
    candidates = compute_top_k_lists(Popularity().fit(RATINGS), RATINGS, USERS, 8)
    model = PredictedRatingRanker(stars=BiasModel(), shortlist=Popularity(), candidates=8).fit(RATINGS)
    order = np.argsort(-BiasModel().fit(RATINGS).business_biases_[candidates], axis=1)
    np.testing.assert_array_equal(
        compute_top_k_lists(model, RATINGS, USERS, 8), np.take_along_axis(candidates, order, 1)
    )


def test_top_k_breaks_ties_by_popularity():
    scores = np.array([[1, 1, 2, 1, -np.inf], [-np.inf, 0, -np.inf, -np.inf, np.inf]])
    assert select_top_k(scores, 3, np.array([5, 5, 1, 9, 20])).tolist() == [[2, 3, 0], [4, 1, -1]]


@pytest.mark.parametrize("top", [1, 7, 2000])
def test_top_k_matches_full_sort(top):
    rng = np.random.default_rng(0)
    scores, counts = rng.integers(200, size=(9, 1003)).astype(float), rng.integers(3, size=1003)
    scores[0], scores[1, 4:], scores[2, -1] = 0, -np.inf, 999
    for row, top_columns in zip(scores, select_top_k(scores, top, counts), strict=True):
        order = sorted(np.flatnonzero(row > -np.inf), key=lambda index: (-row[index], -counts[index]))[:top]
        assert top_columns.tolist() == order + [-1] * (top - len(order))


def test_tuning_maximizes_validation_ndcg():
    tuned = TunedRanker(RP3beta(), {"beta": [9.0, 0.3, 5.0]}).fit(RATINGS)
    assert tuned.best_hyperparameters_ == {"beta": 0.3}
    np.testing.assert_array_equal(tuned.scores(USERS), RP3beta(beta=0.3).fit(RATINGS).scores(USERS))


@dataclass
class ConstantRanker(Ranker):
    raw_scores: object

    def fit(self, train):
        return self

    def scores(self, users):
        return self.raw_scores


@pytest.mark.parametrize("column", [0, 500, 1002])
def test_top_k_rejects_nan_scores(column):
    scores = np.random.default_rng(0).random((3, 1003))
    scores[1, column] = np.nan
    with pytest.raises(InputError, match="NaN"):
        select_top_k(scores, 5, np.ones(1003, int))


@pytest.mark.parametrize(
    ("raw_scores", "message"),
    [(np.full((2, 16), np.nan), "NaN for 32 of 32"), (np.ones(16), r"shape \(16,\)"), ({}, "a dict")],
)
def test_invalid_scores_error_names_ranker(raw_scores, message):
    with pytest.raises(InputError, match=f"ranker ConstantRanker returned.*{message}"):
        compute_top_k_lists(
            ConstantRanker(raw_scores), make_ratings_from_matrix(make_random_matrix(0)), USERS[:2], 3
        )


def test_custom_ranker_scores_are_not_mutated():
    raw_scores = np.ones((2, 16))
    compute_top_k_lists(
        ConstantRanker(raw_scores), make_ratings_from_matrix(make_random_matrix(0)), USERS[:2], 3
    )
    assert (raw_scores == 1).all()


def test_hybrid_rejects_non_history_component():
    with pytest.raises(InputError, match="ConstantRanker cannot be part of a blend"):
        HybridRanker(parts=[ConstantRanker(None)]).fit(RATINGS)


@pytest.mark.parametrize("model", [ItemKNN(neighbours=3), EASE(), GraphFilter(), UserKNN()])
def test_scores_are_invariant_to_id_permutation(model):
    rng = np.random.default_rng(0)
    permutation = np.ix_(rng.permutation(300), rng.permutation(60))
    shuffled = make_ratings_from_matrix(np.where(RATED, STARS, np.nan)[permutation])
    np.testing.assert_allclose(
        model.fit(shuffled).scores(USERS), model.fit(RATINGS).scores(USERS)[permutation]
    )


def test_top_k_with_many_ties_matches_full_sort():
    rng = np.random.default_rng(0)
    scores = rng.integers(-1, 3, (40, 3000)) * (rng.random((40, 3000)) < np.geomspace(1e-4, 1, 40)[:, None])
    counts = rng.integers(0, 50, 3000)
    expected = [np.lexsort((np.arange(3000), -counts, -row))[:10] for row in scores]
    np.testing.assert_array_equal(select_top_k(scores.astype(float), 10, counts), expected)
