"""A diagnostic: the RMSE when the mean of a cold-start user (one with no training rating) is set to 0."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.metrics.rating import compute_rmse
from tastegraph.models.base import Model


class ColdStartRow(TypedDict):
    """One method's RMSE under each treatment of cold-start users."""

    method: str
    correct: float  # with the global mean
    zero_mean: float
    zero_mean_clipped: float  # with a mean of 0, clipped to the rating scale


class ColdStartDiagnostic(TypedDict):
    """The result of the diagnostic."""

    test_ratings: int
    cold_share: float  # the fraction of test ratings by cold-start users
    overall_mean: float  # the RMSE of predicting the global mean
    methods: list[ColdStartRow]


def diagnose_cold_start(models: Mapping[str, Model], train: Ratings, test: Ratings) -> ColdStartDiagnostic:
    """Fits `models` on `train`, and scores them on `test` with and without the zero mean.

    Each model must predict the user's mean plus a residual, and use the global mean for a cold-start user.
    """
    is_cold_user = train.user_counts[test.users] == 0
    rows: list[ColdStartRow] = []
    for method, model in sorted(models.items()):
        values = model.fit(train).predict(test.users, test.businesses).values
        predictions = np.clip(values, *test.scale)
        zero_mean_predictions = np.where(is_cold_user, values - train.mean, predictions)
        rows.append(
            {
                "method": method,
                "correct": compute_rmse(test.stars, predictions),
                "zero_mean": compute_rmse(test.stars, zero_mean_predictions),
                "zero_mean_clipped": compute_rmse(test.stars, np.clip(zero_mean_predictions, *test.scale)),
            }
        )
    return {
        "test_ratings": len(test),
        "cold_share": float(is_cold_user.mean()),
        "overall_mean": compute_rmse(test.stars, np.full(len(test), train.mean)),
        "methods": rows,
    }
