"""Tests that extrapolated long walks agree with propagated ones."""

import numpy as np
import pytest
from graphs import make_random_matrix, make_ratings_from_matrix
from scipy.linalg import block_diag

from tastegraph.models.walks import extrapolation, propagation
from tastegraph.models.walks.random_walk import RandomWalk
from tastegraph.numerics.parallel import use_threads

USERS, BUSINESSES = np.random.default_rng(0).integers((400, 300), size=(2000, 2), dtype=np.int32).T.copy()


@pytest.fixture
def city_matrix():
    """Returns the stars of two disconnected cities, each with cold nodes and a small component."""
    matrix = block_diag(*(make_random_matrix(seed, 200, 150, 0.2) for seed in (1, 2)))
    return np.where(matrix > 0, matrix, np.nan)


def enable_extrapolation(monkeypatch):
    monkeypatch.setattr(propagation, "MAX_FLOAT64_RATINGS", 0)
    monkeypatch.setattr(extrapolation, "MIN_NODE_COUNT", 0)


def predict_pairs(matrix, pairs=slice(None), **params):
    return RandomWalk(**params).fit(make_ratings_from_matrix(matrix)).predict(USERS[pairs], BUSINESSES[pairs])


@pytest.mark.parametrize("params", [{"decay": 1}, {"side": "business"}, {"normalise": True}])
def test_extrapolation_agrees_to_six_decimals(city_matrix, params, monkeypatch):
    expected = predict_pairs(city_matrix, steps=20, **params)
    enable_extrapolation(monkeypatch)
    result = predict_pairs(city_matrix, steps=20, **params)
    np.testing.assert_allclose(result.values, expected.values, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(result.fallback, expected.fallback)
    assert 0.4 < expected.fallback.mean() < 0.6  # the pairs across the two cities


def test_extrapolation_is_independent_of_other_pairs_lengths_and_threads(city_matrix, monkeypatch):
    enable_extrapolation(monkeypatch)
    train = make_ratings_from_matrix(city_matrix)
    with use_threads(2):
        expected, _ = RandomWalk().predict_variants([{"steps": 12}, {"steps": 20}], train, USERS, BUSINESSES)
    assert train.cache["walk spectrum"].select_degree(10) == extrapolation.MIN_DEGREE
    result = predict_pairs(city_matrix, slice(5, 30), steps=12)
    np.testing.assert_array_equal(result.values, expected.values[5:30])


def test_many_components_disable_extrapolation():
    matrix = block_diag(*[[[1, 5], [4, 2]]] * (2 * extrapolation.RANK))
    train = make_ratings_from_matrix(np.where(matrix > 0, matrix, np.nan))
    assert extrapolation.WalkSpectrum.from_ratings(train).select_degree(10) == 10


def test_rank_deficient_graph_is_extrapolated(monkeypatch):
    matrix = np.tile(make_random_matrix(1, 20, 15), (20, 20))
    expected = predict_pairs(matrix, steps=20)
    enable_extrapolation(monkeypatch)
    np.testing.assert_allclose(predict_pairs(matrix, steps=20).values, expected.values, rtol=0, atol=1e-6)


@pytest.mark.parametrize(("density", "expected"), [(0.02, False), (0.2, True)])
def test_sparse_graph_is_not_decomposed(density, expected, monkeypatch):
    enable_extrapolation(monkeypatch)
    train = make_ratings_from_matrix(make_random_matrix(1, 200, 150, density))
    assert extrapolation.is_extrapolation_faster(train) is expected
