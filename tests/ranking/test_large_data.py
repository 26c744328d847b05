"""The code paths for large data give the same results as those for small data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ranking.synthetic_data import make_ratings
from scipy import sparse

from tastegraph import api
from tastegraph.numerics import inversion, tall_matrices, top_k
from tastegraph.numerics.parallel import use_threads
from tastegraph.numerics.selection import select_kth_largest
from tastegraph.rankers import products, spectrum, tuning
from tastegraph.rankers.content.geo_proximity import GeoProximity
from tastegraph.rankers.factors import als_solver
from tastegraph.rankers.factors.als import ImplicitALS
from tastegraph.rankers.linear.ease import EASE
from tastegraph.rankers.linear.graph_filter import GraphFilter
from tastegraph.rankers.neighborhood import similarity_search
from tastegraph.rankers.neighborhood.item_knn import ItemKNN
from tastegraph.rankers.neighborhood.rp3beta import RP3beta
from tastegraph.rankers.neighborhood.user_knn import UserKNN
from tastegraph.rankers.tuning import TunedRanker
from tastegraph.rankers.variants import compute_variant_lists

RATINGS = make_ratings()
USERS = np.arange(RATINGS.n_users, dtype=np.int32)


@pytest.mark.parametrize(
    "model",
    [RP3beta(beta=0.5), GraphFilter(walk=[1, -0.6]), EASE(), ImplicitALS(), UserKNN(), GeoProximity()],
)
def test_jit_float32_scores_match_float64(model, monkeypatch):
    expected = model.fit(replace(RATINGS)).scores(USERS)
    monkeypatch.setattr(products, "MAX_FLOAT64_PAIRS", 0)
    monkeypatch.setattr("tastegraph.numerics.products.JIT_MIN_ENTRIES", 0)
    actual = model.fit(replace(RATINGS)).scores(USERS)
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_jit_sparse_product_equals_scipy_product(monkeypatch):
    matrix, scores = (
        sparse.random_array(shape, density=0.02, format="csr", rng=0) for shape in ((90, 700), (20, 90))
    )
    expected = products.SparseOperator(matrix).multiply_dense(scores)
    monkeypatch.setattr("tastegraph.numerics.products.JIT_MIN_ENTRIES", 0)
    np.testing.assert_array_equal(products.SparseOperator(matrix).multiply_dense(scores), expected)
    np.testing.assert_allclose(expected, (scores @ matrix).toarray())


@pytest.mark.parametrize("digits", [1, 9])
def test_quickselect_matches_sort(digits):
    values = np.random.default_rng(0).exponential(size=500).round(digits) - 0.3
    for k, expected in enumerate(np.sort(values)[::-1], 1):
        assert select_kth_largest(values.copy(), len(values), k) == expected


@pytest.mark.parametrize(("extra_tie_count", "keeps_ties"), [(0, True), (1, False)])
def test_item_knn_bounds_ties_for_a_user_with_many_ratings(extra_tie_count, keeps_ties):
    business_count = 1 + 5 + similarity_search.MAX_EXTRA_TIES + extra_tie_count
    rows = [("a", f"x{index}") for index in range(business_count)] + [("b", "y"), ("b", "z")]
    train = api.from_frame(pd.DataFrame(rows, columns=["user", "item"])).ratings
    (operator,) = ItemKNN(neighbours=5).fit(train).operators_
    assert operator.matrix.nnz == 2 + keeps_ties * business_count * (business_count - 1)


@pytest.mark.parametrize("power", [0, 0.5])
def test_truncated_svd_matches_exact_spectrum(power, monkeypatch):
    values, vectors = spectrum.compute_spectrum(replace(RATINGS), power, 6)
    monkeypatch.setattr(spectrum, "MAX_EXACT_SIZE", 0)
    monkeypatch.setattr(spectrum, "OVERSAMPLING", 10)
    monkeypatch.setattr(spectrum, "MIN_RANK", 1)
    actual_values, actual_vectors = spectrum.compute_spectrum(replace(RATINGS), power, 6)
    np.testing.assert_allclose(actual_values, values, rtol=1e-3)
    np.testing.assert_allclose(actual_vectors @ actual_vectors.T, vectors @ vectors.T, atol=0.01)


def test_jit_sparse_result_sums_terms_that_cancel(monkeypatch):
    rng = np.random.default_rng(0)
    matrix, scores = (sparse.csr_array(rng.integers(-1, 2, shape) * 1.0) for shape in ((9, 70), (20, 9)))
    monkeypatch.setattr("tastegraph.numerics.products.JIT_MIN_ENTRIES", 0)
    actual, expected = products.SparseOperator(matrix).multiply_sparse(scores), scores @ matrix
    assert actual.nnz == expected.nnz
    np.testing.assert_array_equal(actual.toarray(), expected.toarray())


@pytest.mark.parametrize(("width", "k"), [(1, 3), (100, 7), (3001, 10), (3001, 150), (500, 2000)])
def test_jit_top_k_matches_full_sort(width, k, monkeypatch):
    monkeypatch.setattr(top_k, "JIT_MIN_SCORES", 0)
    rng = np.random.default_rng(0)
    is_nonzero = rng.random((20, width)) < np.geomspace(1e-4, 1, 20)[:, None]
    scores, counts = rng.integers(-9, 99, (20, width)) * 1.0 * is_nonzero, rng.integers(0, 50, width)
    scores[3], scores[4, 4:], scores[5, -1] = -np.inf, -np.inf, np.inf
    for row, columns in zip(scores, top_k.select_top_k(scores, k, counts), strict=True):
        expected = [column for column in np.lexsort((-counts, -row))[:k] if row[column] > -np.inf]
        assert columns.tolist() == expected + [-1] * (k - len(expected))
    scores[-1, -1] = np.nan
    with pytest.raises(api.InputError, match="NaN"):
        top_k.select_top_k(scores, k, counts)


@pytest.mark.parametrize(
    "params", [{"factors": 5}, {"factors": 40, "penalty": 0.1, "confidence": 200}, {"confidence": 0.5}]
)
def test_als_iterative_fold_in_matches_direct_solution(params):
    model = ImplicitALS(**params, graded=True).fit(replace(RATINGS))
    expected = np.vstack([model.scores(USERS[[user]]) for user in range(20)])
    np.testing.assert_allclose(model.scores(USERS[:20]), expected, atol=1e-9 * np.abs(expected).max())


def test_als_converges_to_a_stationary_point_of_its_loss():
    model = ImplicitALS(factors=3, penalty=2, confidence=5, rounds=150).fit(replace(RATINGS))
    user_factors = model.compute_user_factors(model.get_user_histories(USERS))
    rated = products.build_interaction_matrix(RATINGS).toarray()
    residuals = (1 + 4 * rated) * (rated - user_factors @ model.factors_.T)
    np.testing.assert_allclose(residuals.T @ user_factors, 2 * model.factors_, atol=1e-3)


@pytest.mark.parametrize("pair_limit", [0, np.inf])
@pytest.mark.parametrize("penalty", [1e-12, 1e9])
def test_als_scores_are_finite_with_extreme_penalty(penalty, pair_limit, monkeypatch):
    monkeypatch.setattr(products, "MAX_FLOAT64_PAIRS", pair_limit)
    model = ImplicitALS(factors=70, penalty=penalty).fit(replace(RATINGS))  # more factors than businesses
    assert np.isfinite(model.scores(USERS)).all()


def test_als_refit_discards_cached_factors():
    model, subset = ImplicitALS(penalty=2).fit(RATINGS), RATINGS.take(RATINGS.stars > 2)
    model.scores(USERS)
    np.testing.assert_array_equal(
        model.fit(subset).scores(USERS), ImplicitALS(penalty=2).fit(subset).scores(USERS)
    )


def test_graph_filter_refit_discards_cached_moments():
    model, subset = GraphFilter(walk=[], rank=4).fit(RATINGS), RATINGS.take(RATINGS.stars > 2)
    model.compute_standardized_scores(model.get_user_histories(USERS))
    histories = model.fit(subset).get_user_histories(USERS)
    expected = GraphFilter(walk=[], rank=4).fit(subset).compute_standardized_scores(histories)
    np.testing.assert_array_equal(model.compute_standardized_scores(histories), expected)


@pytest.mark.parametrize(
    ("model", "grid", "group_sizes"),
    [
        (RP3beta(), {"alpha": [0.5, 1], "beta": [0.9, 0, 0.4]}, [3, 3]),
        (GraphFilter(), {"rank": [2, 5], "walk": [[], [1], [1, -0.6]]}, [2, 2, 2]),
        (EASE(rank=5), {"penalty": [3, 30], "exact_up_to": [1, 1000]}, [2]),
    ],
)
def test_tuning_scores_variants_together_with_equal_losses(model, grid, group_sizes, monkeypatch):
    train, sizes = RATINGS.take(RATINGS.businesses != 3), []

    def record_group(variants, *arguments):
        sizes.append(len(variants))
        return compute_variant_lists(variants, *arguments)

    monkeypatch.setattr(tuning, "compute_variant_lists", record_group)
    actual = TunedRanker(model, grid).fit(train).trials_
    monkeypatch.setattr(tuning, "MAX_GROUP_SIZE", 1)
    assert actual == TunedRanker(model, grid).fit(train).trials_
    assert sizes == group_sizes


@pytest.mark.parametrize("model", [ImplicitALS(), EASE(), GraphFilter(rank=4), ItemKNN(neighbours=9)])
def test_fit_is_identical_on_any_thread_count(model, monkeypatch):
    for module in (als_solver, similarity_search, tall_matrices):
        monkeypatch.setattr(module, "BLOCK_ROW_COUNT", 16)
    monkeypatch.setattr(inversion, "BLOCK_SIZE", 16)
    monkeypatch.setattr(spectrum, "MAX_EXACT_SIZE", 0)
    monkeypatch.setattr("tastegraph.numerics.products.PARALLEL_MIN_ENTRIES", 0)
    expected = model.fit(replace(RATINGS)).scores(USERS)
    with use_threads(3):
        np.testing.assert_array_equal(model.fit(replace(RATINGS)).scores(USERS), expected)
