"""Tests the factorization machine's sampler, and its recovery of synthetic signals."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from accuracy.synthetic_signal import (
    START_DATE,
    compute_test_rmse,
    draw_normal,
    make_synthetic_signal,
    split_train_test,
)
from graphs import make_random_matrix, make_ratings_from_matrix, predict_all_pairs
from scipy import sparse

from tastegraph.data import schema
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.factors.factorization_machine import BayesianFactorizationMachine
from tastegraph.models.factors.gibbs import GroupedCsc, RegressionState, sample_weights
from tastegraph.models.factors.noise_levels import update_precisions
from tastegraph.models.side_information import build_business_labels


def test_sampled_weights_match_ridge_posterior():
    rng = np.random.default_rng(0)
    design = sparse.random_array((40, 6), density=0.5, format="csc", dtype=np.float32, rng=rng)
    target, precision = rng.normal(size=40), rng.uniform(0.5, 2, 40).astype(np.float32)
    variances = np.array([0.3, 2], np.float32)
    columns = GroupedCsc(
        np.array([0, 2, 6]), design.indptr.astype("u8"), design.indices.astype("u4"), design.data
    )
    weights = RegressionState(np.zeros(6, np.float32), np.zeros(6, np.float32), variances, np.zeros((2, 2)))
    weighted_residual, samples = (precision * target).astype(np.float32), []
    for normals in rng.standard_normal((8000, 6), np.float32):
        sample_weights(columns, weights, precision, weighted_residual, normals)
        samples.append(weights.samples.copy())

    dense = design.toarray()
    covariance = np.linalg.inv(dense.T * precision @ dense + np.diag(1 / np.repeat(variances, [2, 4])))
    np.testing.assert_allclose(
        np.mean(samples, axis=0), covariance @ dense.T @ (precision * target), atol=0.03
    )
    np.testing.assert_allclose(np.cov(np.transpose(samples)), covariance, atol=0.02)
    np.testing.assert_allclose(weighted_residual, precision * (target - dense @ weights.samples), atol=1e-3)


def test_precisions_follow_leave_one_out_residuals():
    rng = np.random.default_rng(0)
    users, businesses = np.indices((60, 200), np.uint32).reshape(2, -1)
    noise_stds = np.where(users < 30, 1, 2) * np.where(businesses < 100, 1, 1.5)
    residuals = (noise_stds * rng.normal(size=len(users))).astype(np.float32)
    residuals[0] = 6  # an outlier does not lower its own precision
    precision, weighted_residual = np.full(len(users), 2, np.float32), 2 * residuals
    update_precisions(
        (users, businesses), (np.bincount(users), np.bincount(businesses)), precision, weighted_residual
    )
    np.testing.assert_allclose(weighted_residual, precision * residuals, rtol=1e-5)
    for noise_std in np.unique(noise_stds):
        assert precision[noise_stds == noise_std].mean() == pytest.approx(noise_std**-2, rel=0.15)
    assert precision[0] > 0.7


def test_latent_factors_are_recovered():
    user_factors, business_factors = draw_normal(200, 3), draw_normal(80, 3)
    train, test = split_train_test(
        make_synthetic_signal(
            lambda user, business, _: np.sum(user_factors[user] * business_factors[business], axis=1) / 2
        )
    )
    assert compute_test_rmse(BayesianFactorizationMachine(), train, test) < 0.38  # the noise alone is 0.3
    assert compute_test_rmse(BayesianFactorizationMachine(rank=0), train, test) > 0.55


def test_pure_noise_is_not_fitted():
    train, test = split_train_test(make_synthetic_signal(lambda user, business, _: 0, noise_std=1))
    assert compute_test_rmse(BayesianFactorizationMachine(), train, test) < test.stars.std() + 0.01


def test_cold_business_is_predicted_from_category():
    ratings = make_synthetic_signal(lambda user, business, _: business % 4)
    train, test = split_train_test(ratings, ratings.businesses < 4)
    assert compute_test_rmse(BayesianFactorizationMachine(), train, test) < 0.4
    assert compute_test_rmse(BayesianFactorizationMachine(), replace(train, records=None), test) > 1
    assert BayesianFactorizationMachine().fit(train).predict(test.users, test.businesses).fallback.all()


def test_implicit_feedback_predicts_user_factors():
    # Two user groups disagree on the last ten businesses. Elsewhere they differ only in which ones they rate.
    def compute_signal(users, businesses, _):
        return np.where(businesses >= 70, (users % 2 * 2 - 1) * (businesses % 2 * 2 - 1), 0)

    ratings = make_synthetic_signal(compute_signal, n_users=400, density=0.4)
    ratings = ratings.take((ratings.businesses >= 70) | (ratings.users % 2 == ratings.businesses % 2))
    train, test = split_train_test(
        replace(ratings, records=None), (ratings.users < 40) & (ratings.businesses >= 70)
    )
    assert (
        compute_test_rmse(BayesianFactorizationMachine(), train, test) < 0.55
    )  # about 1 without implicit feedback


def test_user_day_effects_and_variance_are_recovered():
    day_effects = draw_normal(200, 6)
    train, test = split_train_test(
        make_synthetic_signal(lambda user, business, day: 0.8 * day_effects[user, day], day_count=6)
    )
    model = BayesianFactorizationMachine()
    assert compute_test_rmse(model, train, test) < 0.45
    assert model.variances_["user x day"] == pytest.approx(0.64, rel=0.25)
    assert compute_test_rmse(BayesianFactorizationMachine(dates=False), train, test) > 0.7


def test_dates_false_equals_missing_dates():
    train, test = split_train_test(make_synthetic_signal(lambda user, business, day: day / 700))
    dates_disabled, dates_missing = (
        BayesianFactorizationMachine(dates=False).fit(train),
        BayesianFactorizationMachine().fit(replace(train, dates=None)),
    )
    np.testing.assert_array_equal(
        dates_disabled.predict(test.users, test.businesses, test.dates),
        dates_missing.predict(test.users, test.businesses),
    )


def test_drift_is_constant_after_last_training_day():
    slopes = draw_normal(80)
    ratings = make_synthetic_signal(lambda user, business, day: slopes[business] * day / 700)
    train, test = split_train_test(ratings, ratings.dates > START_DATE + np.timedelta64(600, "D"))
    model = BayesianFactorizationMachine(temporal=True)
    assert compute_test_rmse(model, train, test) < 0.8 * compute_test_rmse(BiasModel(), train, test)
    later, much_later = (
        model.predict(test.users, test.businesses, test.dates + np.timedelta64(days, "D"))
        for days in (100, 9000)
    )
    np.testing.assert_array_equal(later, much_later)


def test_effects_sum_to_prediction():
    train, test = split_train_test(make_synthetic_signal(lambda user, business, day: user % 3 + business % 5))
    model, pairs = (
        BayesianFactorizationMachine(sweeps=4).fit(train),
        (test.users, test.businesses, test.dates),
    )
    np.testing.assert_allclose(
        train.mean + sum(model.compute_effects(*pairs).values()), model.predict(*pairs).values
    )


def test_predictions_are_scale_equivariant():
    train = make_ratings_from_matrix(make_random_matrix(3))
    rescaled = replace(train, stars=train.stars * 16, scale=(16, 80))
    np.testing.assert_allclose(
        predict_all_pairs(BayesianFactorizationMachine(), rescaled)[0],
        16 * predict_all_pairs(BayesianFactorizationMachine(), train)[0],
        rtol=1e-6,
    )


@pytest.mark.parametrize("matrix", [[[4.0]], [[1, 5, 3]], [[1], [5], [2]], [[1, np.nan], [np.nan, 5]]])
def test_degenerate_graphs_give_bounded_predictions(matrix):
    values, _ = predict_all_pairs(
        BayesianFactorizationMachine(), make_ratings_from_matrix(np.array(matrix, float))
    )
    assert np.all((values > 0.5) & (values < 5.5))


def test_labels_use_rated_businesses_and_normalized_names():
    names = ["Taco Town", "taco-town!", "Single Location", None, "Single Location", "Taco Town"]
    records = pa.Table.from_pylist([{"name": name} for name in names], schema.BUSINESSES)
    train = replace(make_ratings_from_matrix(np.array([[1, 2, 3, 4, np.nan, np.nan]])), records=records)
    labels = build_business_labels(train)
    assert list(labels) == ["chain"]
    assert labels["chain"].toarray().tolist() == [[1], [1], [0], [0], [0], [1]]


def test_compiled_and_cached_kernels_are_bitwise_equal(tmp_path):
    script = (
        "from graphs import build_method, make_random_matrix, make_ratings_from_matrix, predict_all_pairs;"
        "train = make_ratings_from_matrix(make_random_matrix(0, 200, 100));"
        "print(predict_all_pairs(build_method('factor_machine'), train)[0].sum().hex())"
    )
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path),
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=environment) for _ in range(2)
    )
    assert first == second and list(tmp_path.rglob("*.nbc"))
