"""Confidence intervals for scores and paired differences, clustered by user and, for ratings, by business.

Example:
    estimator = ClusterRobustEstimator(folds, users, businesses)
    difference = estimator.estimate_rmse(errors) - estimator.estimate_rmse(reference_errors)
    estimator.compute_interval(difference, comparison_count=3)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import comb, isnan, nan, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.indices import encode_pairs

CONFIDENCE_LEVEL = 0.95


class Interval(NamedTuple):
    """A point estimate and its confidence interval.

    All fields but `value` are NaN if there is only one user cluster, business cluster or fold to vary over.
    """

    value: float
    low: float
    high: float
    standard_error: float
    p_value: float = nan  # two-sided, for a true value of 0; Bonferroni-corrected like the interval

    def clip_to_bounds(self, bounds: tuple[float, float]) -> Interval:
        """Returns this interval, with its value and its ends limited to `bounds`, the range of a metric."""
        value, low, high = np.clip([self.value, self.low, self.high], *bounds).tolist()
        return self._replace(value=value, low=low, high=high)


@dataclass(frozen=True)
class Estimate:
    """A score and its linearization. Subtracting two estimates gives their paired difference."""

    value: float
    influence: FloatArray  # (rows,) each row's first-order contribution to the estimation error

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(self.value - other.value, self.influence - other.influence)


class ClusterRobustEstimator:
    """Estimates scores as means over folds, with two-way cluster-robust standard errors.

    A (user, business) pair that is tested in several folds belongs to the same clusters in all of them.

    Args:
        folds: The fold index of each test row, shape (rows,).
        users: The integer user code of each row, shape (rows,).
        businesses: The integer business code of each row, shape (rows,). None clusters by user only, as for
            scores of whole lists.
    """

    def __init__(self, folds: ArrayLike, users: ArrayLike, businesses: ArrayLike | None = None) -> None:
        self._fold_indices = _compact_codes(folds)
        self._fold_sizes = np.bincount(self._fold_indices)
        self._weights = 1 / (self._fold_sizes * len(self._fold_sizes))[self._fold_indices]
        self._clusterings = [_compact_codes(codes) for codes in (users, businesses) if codes is not None]
        self._degrees_of_freedom = min(int(codes.max()) for codes in self._clusterings)
        self._pair_clusters = None if businesses is None else _compact_codes(encode_pairs(*self._clusterings))

    def estimate_mean(self, values: ArrayLike) -> Estimate:
        """Estimates the mean of `values`, shape (rows,), with equal weight for each fold."""
        values = np.asarray(values, float)
        mean = float(self._compute_fold_means(values).mean())
        return Estimate(mean, (values - mean) * self._weights)

    def estimate_mae(self, errors: FloatArray) -> Estimate:
        """Estimates the mean of the folds' MAEs from `errors`, shape (rows,)."""
        return self.estimate_mean(np.abs(errors))

    def estimate_rmse(self, errors: FloatArray) -> Estimate:
        """Estimates the mean of the folds' RMSEs from `errors`, shape (rows,), by the delta method."""
        squared_errors = np.square(errors, dtype=float)
        fold_mse = self._compute_fold_means(squared_errors)
        mse = float(fold_mse.mean())
        gradient = 0.5 / sqrt(mse) if mse else 0.0
        return Estimate(float(np.sqrt(fold_mse).mean()), (squared_errors - mse) * self._weights * gradient)

    def compute_interval(
        self, estimate: Estimate, comparison_count: int = 1, level: float = CONFIDENCE_LEVEL
    ) -> Interval:
        """Returns Student's t interval for `estimate`.

        It is Bonferroni-corrected, so that `comparison_count` intervals hold simultaneously at `level`.
        """
        if not self._degrees_of_freedom:
            return Interval(estimate.value, nan, nan, nan)
        standard_error = sqrt(self._compute_variance(estimate.influence))
        return _compute_t_interval(
            estimate.value, standard_error, self._degrees_of_freedom, comparison_count, level
        )

    def _compute_variance(self, influence: FloatArray) -> float:
        one_way = [_compute_clustered_variance(influence, clusters) for clusters in self._clusterings]
        if self._pair_clusters is None:
            return one_way[0]
        two_way = sum(one_way) - _compute_clustered_variance(influence, self._pair_clusters)
        # With very few clusters, the two-way estimate can be zero or negative.
        return two_way if two_way > 0 else max(one_way)

    def _compute_fold_means(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._fold_indices, values) / self._fold_sizes


def compute_nadeau_bengio_interval(
    scores: FloatArray, test_train_ratio: float, comparison_count: int = 1, level: float = CONFIDENCE_LEVEL
) -> Interval:
    """Returns the corrected resampled t interval of Nadeau and Bengio for the mean of per-fold scores.

    The correction accounts for the overlap of the folds' training sets, which makes their scores dependent.

    Args:
        scores: The score of each fold, shape (folds,).
        test_train_ratio: The test set size divided by the training set size.
        comparison_count: The number of comparisons for the Bonferroni correction.
        level: The confidence level, in (0, 1).
    """
    mean = float(scores.mean())
    if len(scores) < 2:
        return Interval(mean, nan, nan, nan)
    standard_error = float(scores.std(ddof=1)) * sqrt(1 / len(scores) + test_train_ratio)
    return _compute_t_interval(mean, standard_error, len(scores) - 1, comparison_count, level)


def interval_to_columns(
    name: str, interval: Interval, include_p_value: bool = False
) -> dict[str, float | None]:
    """Returns `interval` as the columns `name`, `<name>_low`, `<name>_high` and optionally `<name>_p`.

    NaN becomes None.
    """
    values_by_suffix = {"": interval.value, "_low": interval.low, "_high": interval.high} | (
        {"_p": interval.p_value} if include_p_value else {}
    )
    return {name + suffix: None if isnan(value) else value for suffix, value in values_by_suffix.items()}


def select_reference(
    configured: str | None, defaults: Sequence[str], ranked_names: Sequence[str]
) -> tuple[str, int]:
    """Returns the reference among `ranked_names` (best first), and the number of comparisons to correct for.

    It is `configured`, else the first of `defaults` in `ranked_names`, else the best. The best is selected on
    the test data and could have been any of them, so every pair then counts as a comparison.
    """
    reference = configured or next((name for name in defaults if name in ranked_names), None)
    return (reference, len(ranked_names) - 1) if reference else (ranked_names[0], comb(len(ranked_names), 2))


def _compute_t_interval(
    value: float, standard_error: float, degrees_of_freedom: int, comparison_count: int, level: float
) -> Interval:
    half_width = standard_error * float(
        stdtrit(degrees_of_freedom, 1 - (1 - level) / (2 * max(comparison_count, 1)))
    )
    p_value = (
        2 * float(stdtr(degrees_of_freedom, -abs(value) / standard_error))
        if standard_error
        else float(not value)
    )
    return Interval(
        value,
        value - half_width,
        value + half_width,
        standard_error,
        min(p_value * max(comparison_count, 1), 1.0),
    )


def _compact_codes(codes: ArrayLike) -> np.ndarray:
    return np.unique(np.asarray(codes), return_inverse=True)[1].astype(np.int64, copy=False)


def _compute_clustered_variance(influence: FloatArray, clusters: np.ndarray) -> float:
    totals = np.bincount(clusters, influence)
    return float(np.square(totals).sum()) * len(totals) / (len(totals) - 1)
