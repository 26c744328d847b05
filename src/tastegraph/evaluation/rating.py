"""Rating metrics, with confidence intervals and paired differences from the reference and the best method."""

from collections.abc import Callable, Sequence
from math import comb
from typing import Any, Self, TypedDict, cast

import pyarrow as pa

from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.pairwise import compare_pairs
from tastegraph.metrics.definitions import SCORE_SUFFIXES, Metric
from tastegraph.metrics.significance import (
    ClusterRobustEstimator,
    Estimate,
    Interval,
    interval_to_columns,
    select_reference,
)
from tastegraph.metrics.user_functions import call_metric_function
from tastegraph.models.base import Prediction
from tastegraph.numerics.arrays import FloatArray

PREDICTION_COLUMNS = ["prediction", "fallback"]  # those that scoring reads
DEFAULT_RATING_REFERENCES = ("tuned_baseline", "converged_baseline", "naive_baseline", "global_mean")


class RatingScoreRow(TypedDict):
    """A row of metrics.csv, in stars. Bounds and p-values are None if there are too few clusters.

    A row also has the keys of each user-defined metric; see `get_rating_columns`.
    """

    method: str
    rmse: float
    mae: float
    rmse_low: float | None
    rmse_high: float | None
    mae_low: float | None
    mae_high: float | None
    reference: str
    rmse_difference: float
    rmse_difference_low: float | None
    rmse_difference_high: float | None
    mae_difference: float
    mae_difference_low: float | None
    mae_difference_high: float | None
    rmse_behind_best: float
    rmse_behind_best_low: float | None
    rmse_behind_best_high: float | None
    fallback_share: float
    test_ratings: int
    rmse_difference_p: float | None
    mae_difference_p: float | None


COLUMNS = tuple(RatingScoreRow.__annotations__)


def get_rating_columns(metrics: Sequence[Metric] = ()) -> list[str]:
    """Returns the columns of metrics.csv with the user-defined `metrics`."""
    return [*COLUMNS, *(metric.name + suffix for metric in metrics for suffix in SCORE_SUFFIXES)]


def extract_prediction(table: pa.Table) -> Prediction:
    """Returns the `PREDICTION_COLUMNS` of `table`, a method's predictions, as arrays."""
    return Prediction(*(table[name].to_numpy() for name in PREDICTION_COLUMNS))


class RatingEvaluator:
    """Scores several methods on the same test ratings.

    Args:
        score_estimator: The fold and cluster structure of the test ratings.
        stars: The test ratings, shape (test ratings,).
        methods: The method names.
        load_prediction: Returns a method's predictions, aligned with `stars`. It is called at each use, so
            that few predictions are in memory at once.

    Attributes:
        rmse: Each method's RMSE.
        ranked_methods: The methods by ascending RMSE.
    """

    def __init__(
        self,
        score_estimator: ClusterRobustEstimator,
        stars: FloatArray,
        methods: Sequence[str],
        load_prediction: Callable[[str], Prediction],
    ) -> None:
        self._score_estimator, self._stars, self._load_prediction = score_estimator, stars, load_prediction
        self.rmse = {method: self._estimate_rmse(method).value for method in methods}
        self.ranked_methods = sorted(methods, key=lambda method: (self.rmse[method], method))

    @classmethod
    def from_folds(
        cls, folds: Folds, methods: Sequence[str], load_prediction: Callable[[str], Prediction]
    ) -> Self:
        """Creates an evaluator of `methods` on the test ratings of all `folds`."""
        test = folds.test_ratings
        return cls(
            ClusterRobustEstimator(folds.test_pairs["fold"].to_numpy(), test.users, test.businesses),
            test.stars,
            methods,
            load_prediction,
        )

    def compute_difference(self, method: str, comparator: str, comparison_count: int) -> Interval:
        """Returns the RMSE of `method` minus that of `comparator`, corrected for `comparison_count` tests."""
        return self._score_estimator.compute_interval(
            self._estimate_rmse(method) - self._estimate_rmse(comparator), comparison_count
        )

    def compare_pairs(self) -> list[dict[str, Any]]:
        """Returns the paired RMSE difference of every two methods; see `pairwise.compare_pairs`."""
        return compare_pairs(self._score_estimator, self.ranked_methods, self._estimate_rmse)

    def compute_rows(
        self, reference: str | None = None, metrics: Sequence[Metric] = ()
    ) -> list[RatingScoreRow]:
        """Returns a row for each method, by ascending RMSE, with its differences from `reference`.

        None selects the first of `DEFAULT_RATING_REFERENCES` that was scored, or else the best method.
        `metrics` are user-defined metrics, which add columns.
        """
        if not self.ranked_methods:
            return []
        reference, comparison_count = select_reference(
            reference, DEFAULT_RATING_REFERENCES, self.ranked_methods
        )
        score_estimator, pair_count = self._score_estimator, comb(len(self.ranked_methods), 2)
        reference_errors = self._stars - self._load_prediction(reference).values
        reference_rmse, reference_mae = (
            score_estimator.estimate_rmse(reference_errors),
            score_estimator.estimate_mae(reference_errors),
        )
        best_rmse = self._estimate_rmse(self.ranked_methods[0])
        reference_scores = [self._estimate_user_metric(metric, reference) for metric in metrics]
        rows = []
        for method in self.ranked_methods:
            values, fallback = self._load_prediction(method)
            rmse, mae = (
                score_estimator.estimate_rmse(self._stars - values),
                score_estimator.estimate_mae(self._stars - values),
            )
            rows.append(
                {"method": method, "reference": reference}
                | interval_to_columns("rmse", score_estimator.compute_interval(rmse))
                | interval_to_columns("mae", score_estimator.compute_interval(mae))
                | interval_to_columns(
                    "rmse_difference",
                    score_estimator.compute_interval(rmse - reference_rmse, comparison_count),
                    include_p_value=True,
                )
                | interval_to_columns(
                    "mae_difference",
                    score_estimator.compute_interval(mae - reference_mae, comparison_count),
                    include_p_value=True,
                )
                | interval_to_columns(
                    "rmse_behind_best", score_estimator.compute_interval(rmse - best_rmse, pair_count)
                )
                | {"fallback_share": float(fallback.mean()), "test_ratings": len(values)}
            )
            for metric, reference_score in zip(metrics, reference_scores, strict=True):
                score = self._estimate_user_metric(metric, method)
                difference = score_estimator.compute_interval(score - reference_score, comparison_count)
                rows[-1] |= interval_to_columns(metric.name, score_estimator.compute_interval(score))
                rows[-1] |= interval_to_columns(f"{metric.name}_difference", difference, include_p_value=True)
        return cast(list[RatingScoreRow], rows)

    def _estimate_user_metric(self, metric: Metric, method: str) -> Estimate:
        # The arrays are copies, so a function that modifies them cannot change another score.
        arguments = (self._stars.copy(), self._load_prediction(method).values.copy())
        return self._score_estimator.estimate_mean(
            call_metric_function(metric, arguments, len(self._stars), "test rating", f"metrics: for {method}")
        )

    def _estimate_rmse(self, method: str) -> Estimate:
        return self._score_estimator.estimate_rmse(self._stars - self._load_prediction(method).values)
