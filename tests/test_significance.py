"""Tests of the formulas and the simulated coverage of the confidence intervals."""

import math

import numpy as np
import pytest
from scipy import stats

from tastegraph.evaluation.rating import RatingEvaluator
from tastegraph.metrics.significance import ClusterRobustEstimator, compute_nadeau_bengio_interval
from tastegraph.models.base import Prediction


def sample_pairs(rng, user_count=150, business_count=60, rating_count=2400):
    pairs = rng.choice(user_count * business_count, rating_count, replace=False)
    return pairs // business_count, pairs % business_count


def simulate_errors(rng, users, businesses):
    """Returns two methods' errors. Both have user and business effects, which are larger in the second."""

    def draw_effects(scale):
        return (
            rng.normal(0, scale, users.max() + 1)[users]
            + rng.normal(0, scale, businesses.max() + 1)[businesses]
        )

    first = draw_effects(0.3) + rng.normal(0, 0.8, len(users))
    return first, first + draw_effects(0.2)


FIRST_RMSE = math.sqrt(2 * 0.3**2 + 0.8**2)
SECOND_RMSE = math.sqrt(FIRST_RMSE**2 + 2 * 0.2**2)
MAE_PER_RMSE = math.sqrt(2 / math.pi)


def contains_value(interval, true_value):
    return interval.low <= true_value <= interval.high


def test_scores_are_means_over_folds():
    score_estimator = ClusterRobustEstimator([0, 0, 0, 1], [0, 1, 2, 3], [0, 1, 0, 1])
    errors = np.array([1.0, -1.0, 1.0, 3.0])
    assert score_estimator.estimate_rmse(errors).value == 2
    assert score_estimator.estimate_mae(errors).value == 2


def test_variance_matches_reference_sum_over_clusters():
    rng = np.random.default_rng(0)
    users, businesses = rng.integers(12, size=200), rng.integers(9, size=200)
    values = rng.normal(size=200) + users / 6 + businesses / 4
    products = np.outer(values - values.mean(), values - values.mean()) / 200**2

    def compute_clustered_variance(codes):
        count = len(set(codes))
        return products[codes[:, None] == codes].sum() * count / (count - 1)

    standard_error = math.sqrt(
        compute_clustered_variance(users)
        + compute_clustered_variance(businesses)
        - compute_clustered_variance(users * 9 + businesses)
    )
    score_estimator = ClusterRobustEstimator(np.zeros(200, int), users, businesses)
    interval = score_estimator.compute_interval(score_estimator.estimate_mean(values), comparison_count=5)
    assert interval.standard_error == pytest.approx(standard_error)
    difference = score_estimator.compute_interval(
        score_estimator.estimate_mean(values - values.mean() + 4 * standard_error), comparison_count=5
    )
    assert difference.p_value == pytest.approx(5 * 2 * stats.t.sf(4, 8))
    assert interval.high - interval.value == pytest.approx(standard_error * stats.t.ppf(1 - 0.025 / 5, 8))


def test_intervals_have_nominal_coverage_under_user_and_business_effects():
    rng = np.random.default_rng(1)
    is_covered = []
    for _ in range(2000):
        users, businesses = sample_pairs(rng)
        folds = rng.permutation(len(users)) % 5
        first, second = simulate_errors(rng, users, businesses)
        score_estimator, one_way_estimator = (
            ClusterRobustEstimator(folds, users, businesses),
            ClusterRobustEstimator(folds, users),
        )
        difference = score_estimator.estimate_rmse(second) - score_estimator.estimate_rmse(first)
        mae_difference = score_estimator.estimate_mae(second) - score_estimator.estimate_mae(first)
        is_covered.append(
            [
                contains_value(
                    score_estimator.compute_interval(score_estimator.estimate_rmse(first)), FIRST_RMSE
                ),
                contains_value(
                    score_estimator.compute_interval(score_estimator.estimate_mae(first)),
                    FIRST_RMSE * MAE_PER_RMSE,
                ),
                contains_value(score_estimator.compute_interval(difference), SECOND_RMSE - FIRST_RMSE),
                contains_value(
                    score_estimator.compute_interval(mae_difference),
                    (SECOND_RMSE - FIRST_RMSE) * MAE_PER_RMSE,
                ),
                contains_value(one_way_estimator.compute_interval(difference), SECOND_RMSE - FIRST_RMSE),
            ]
        )
    *two_way, one_way = np.mean(is_covered, axis=0)
    assert all(0.92 <= coverage <= 0.975 for coverage in two_way), two_way
    assert one_way < 0.85


def test_bonferroni_intervals_have_simultaneous_coverage():
    rng = np.random.default_rng(2)
    is_covered = []
    for _ in range(1000):
        users, businesses = sample_pairs(rng)
        score_estimator = ClusterRobustEstimator(np.zeros(len(users), int), users, businesses)
        reference, *comparators = (
            score_estimator.estimate_rmse(simulate_errors(rng, users, businesses)[0]) for _ in range(9)
        )
        is_covered.append(
            [
                all(
                    contains_value(score_estimator.compute_interval(comparator - reference, count), 0)
                    for comparator in comparators
                )
                for count in (1, 8)
            ]
        )
    uncorrected, corrected = np.mean(is_covered, axis=0)
    assert uncorrected < 0.85
    assert corrected >= 0.93


def test_false_positive_rate_is_controlled_among_equal_methods():
    rng, false_positives = np.random.default_rng(4), []
    for _ in range(400):
        users, businesses = sample_pairs(rng)
        errors = {f"m{index}": simulate_errors(rng, users, businesses)[0] for index in range(22)}
        score_estimator, zeros = (
            ClusterRobustEstimator(np.zeros(len(users), int), users, businesses),
            np.zeros(len(users)),
        )
        predictions = {name: Prediction(values, zeros) for name, values in errors.items()}
        rows = RatingEvaluator(score_estimator, zeros, list(errors), predictions.get).compute_rows()
        assert rows[0]["reference"] == rows[0]["method"]
        false_positives.append(
            [
                any(row[f"{difference}_low"] > 0 for row in rows)
                for difference in ("rmse_behind_best", "rmse_difference")
            ]
        )
    assert all(0.015 <= rate <= 0.07 for rate in np.mean(false_positives, axis=0)), np.mean(
        false_positives, axis=0
    )


def test_nadeau_bengio_interval_corrects_for_overlapping_folds():
    """Ten random 10% subsamples are correlated, so an uncorrected interval for their mean undercovers."""
    rng, is_covered = np.random.default_rng(5), []
    for _ in range(1000):
        values = rng.normal(size=300)
        scores = np.array([rng.choice(values, 30, replace=False).mean() for _ in range(10)])
        is_covered.append(
            [contains_value(compute_nadeau_bengio_interval(scores, ratio), 0) for ratio in (30 / 270, 0)]
        )
    corrected, uncorrected = np.mean(is_covered, axis=0)
    assert 0.93 < corrected < 0.97 and uncorrected < 0.9


def test_duplicated_fold_does_not_narrow_interval():
    rng = np.random.default_rng(3)
    users, businesses = sample_pairs(rng)
    errors, _ = simulate_errors(rng, users, businesses)
    single_fold_estimator = ClusterRobustEstimator(np.zeros(len(users), int), users, businesses)
    duplicated_fold_estimator = ClusterRobustEstimator(
        np.repeat([0, 1], len(users)), np.tile(users, 2), np.tile(businesses, 2)
    )
    assert duplicated_fold_estimator.compute_interval(
        duplicated_fold_estimator.estimate_rmse(np.tile(errors, 2))
    ) == pytest.approx(single_fold_estimator.compute_interval(single_fold_estimator.estimate_rmse(errors)))


def test_intervals_handle_degenerate_clusters():
    single_user = ClusterRobustEstimator([0, 0], [7, 7], [0, 1])
    interval = single_user.compute_interval(single_user.estimate_rmse(np.array([1.0, 1.0])))
    assert interval.value == 1
    assert math.isnan(interval.low)

    two_by_two = ClusterRobustEstimator([0] * 4, [0, 0, 1, 1], [0, 1, 0, 1])
    assert two_by_two.compute_interval(two_by_two.estimate_rmse(np.zeros(4))) == (0, 0, 0, 0, 1)
    assert two_by_two.compute_interval(two_by_two.estimate_mean([2, -1, -1, 1])).standard_error > 0
