"""Tests the factor models' kernels against dense formulas, and their independence of the thread count."""

import numpy as np
import pytest
from graphs import build_method, make_random_matrix, make_ratings_from_matrix, predict_all_pairs
from scipy import sparse

from tastegraph.data.ratings import counts_to_indptr
from tastegraph.models.factors import ridge_rows
from tastegraph.models.factors.crossed_columns import CrossedColumns, NodeGroups
from tastegraph.models.factors.explicit_als import ExplicitALS
from tastegraph.models.factors.mcmc import GibbsSampler
from tastegraph.models.timeline import Timeline
from tastegraph.numerics.parallel import use_threads


def group_by_node(nodes, node_count):
    indptr = counts_to_indptr(np.bincount(nodes, minlength=node_count))
    return NodeGroups(indptr, np.argsort(nodes, kind="stable").astype(np.uint32))


def test_crossed_columns_equal_dense_cross_product():
    rng = np.random.default_rng(0)
    basis = sparse.random_array((9, 12), density=0.25, format="csr", dtype=np.float32, rng=rng)
    nodes, basis_rows = rng.integers(7, size=60), rng.integers(9, size=60, dtype=np.uint32)
    nodes[:30] %= 6  # the last node has no training pair
    dense = (np.eye(7)[nodes][:, :, None] * basis.toarray()[basis_rows][:, None]).reshape(60, -1)
    columns = CrossedColumns(basis)
    matrix = columns.fit_transform(group_by_node(nodes[:30], 7), basis_rows[:30])

    dense_columns = np.repeat(np.arange(7), np.diff(columns.index.indptr)) * 12 + columns.index.features
    assert sorted(dense_columns) == np.flatnonzero(dense[:30].any(axis=0)).tolist()
    expected = dense[:30, dense_columns]
    np.testing.assert_array_equal(matrix.is_repeated, np.count_nonzero(expected, axis=0) > 1)
    repeated = sparse.csc_array((matrix.values, matrix.rows, matrix.indptr), (30, matrix.is_repeated.sum()))
    np.testing.assert_array_equal(repeated.toarray(), expected[:, matrix.is_repeated])
    single = np.eye(30)[:, matrix.single_rows] * matrix.single_values
    np.testing.assert_array_equal(single, expected[:, ~matrix.is_repeated])

    weights = rng.standard_normal(len(dense_columns), np.float32)
    effects = columns.compute_effects(weights, group_by_node(nodes[30:], 7), basis_rows[30:])
    np.testing.assert_allclose(effects, dense[30:, dense_columns] @ weights, atol=1e-12)


def test_earlier_ratings_exclude_same_day():
    rng = np.random.default_rng(0)
    nodes, days = rng.integers(1, 5, 50, np.int32), rng.integers(-4, 4, 50)
    timeline = Timeline(nodes, days.astype("datetime64[D]"), np.bincount(nodes))
    expected = ((nodes[:, None] == nodes) & (days[:, None] > days)).sum(axis=1)
    np.testing.assert_array_equal(timeline.count_earlier_ratings(), expected)


def test_blocks_of_dimensions_equal_coordinate_updates():
    rng = np.random.default_rng(0)
    users, businesses = np.nonzero(rng.random((21, 19)) < 0.6)
    stars = rng.normal(size=len(users))
    features = [[sparse.csr_array(np.ones((count, 1)))] for count in (21, 19)]
    sampler = GibbsSampler([users, businesses], stars, features, [], 9, 0)
    for _ in range(3):
        sampler.update_factors(1.0)
    user_factors, business_factors = sampler.users.samples.copy(), sampler.businesses.samples.copy()
    sampler.update_nodes()

    for dimension, variance in enumerate(sampler.users.weights.variances[:, -1]):
        user_factors[dimension] = 0
        residuals = stars - np.sum(user_factors[:, users] * business_factors[:, businesses], axis=0)
        coefficients = business_factors[dimension, businesses]
        moments = (
            np.bincount(users, coefficients * residuals) + sampler.users.prior_means[dimension] / variance
        )
        expected_means = moments / (np.bincount(users, coefficients**2) + 1 / variance)
        np.testing.assert_allclose(sampler.users.means[dimension], expected_means, atol=1e-4)
        user_factors[dimension] = sampler.users.samples[dimension]
    predictions = np.sum(user_factors[:, users] * sampler.businesses.samples[:, businesses], axis=0)
    np.testing.assert_allclose(sampler.weighted_residual, stars - predictions, atol=1e-4)


@pytest.mark.parametrize("model", [ExplicitALS(rank=5, max_rounds=3), build_method("ensemble")])
def test_predictions_are_independent_of_thread_count(model, monkeypatch):
    monkeypatch.setattr(ridge_rows, "BLOCK_COST", 2048)
    predictions = []
    for thread_count in (1, 2):
        train = make_ratings_from_matrix(make_random_matrix(0, 90, 50))
        with use_threads(thread_count):
            predictions.append(predict_all_pairs(model, train)[0])
    np.testing.assert_array_equal(*predictions)
