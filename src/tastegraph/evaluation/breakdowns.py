"""Prediction errors by group of test ratings, and calibration. Folds are pooled."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from tastegraph.numerics.arrays import FloatArray

COLD_START_LABEL = "0"
_COUNT_BIN_EDGES = (0, 1, 3, 10, 20, 50, 100, 200)
_MAX_STAR_LEVELS = 11
_CALIBRATION_STEP_COUNT = 16


class BreakdownRow(TypedDict):
    """A row of breakdowns.csv: one method's errors in one group of test ratings."""

    method: str
    by: str  # the name of the grouping
    group: str
    test_ratings: int
    rmse: float
    mae: float
    mean_stars: float
    mean_prediction: float


COLUMNS = tuple(BreakdownRow.__annotations__)


class Grouping(NamedTuple):
    """A partition of the test ratings into labeled groups."""

    labels: Sequence[str]
    codes: NDArray[Any]  # (test ratings,) indices into `labels`


def group_by_count(training_counts: NDArray[Any]) -> Grouping:
    """Bins `training_counts`, shape (test ratings,). A count of 0 (cold start) has a separate bin."""
    labels = [f"{low}-{high - 1}" for low, high in pairwise(_COUNT_BIN_EDGES[1:])]
    codes = np.searchsorted(_COUNT_BIN_EDGES, training_counts, side="right") - 1
    return Grouping([COLD_START_LABEL, *labels, f"{_COUNT_BIN_EDGES[-1]}+"], codes)


def group_by_stars(stars: FloatArray, scale: tuple[float, float]) -> Grouping:
    """Groups `stars` by value, or by the nearest of 9 even levels on `scale` if there are too many values."""
    levels, codes = np.unique(stars, return_inverse=True)
    if len(levels) > _MAX_STAR_LEVELS:
        return _group_by_nearest_level(stars, scale, 8)
    return Grouping([f"{level:g}" for level in levels], codes)


def compute_breakdown(
    method: str,
    stars: FloatArray,
    predictions: FloatArray,
    groupings: Mapping[str, Grouping],
    scale: tuple[float, float],
) -> Iterator[BreakdownRow]:
    """Yields a row for each nonempty group of each grouping.

    Args:
        method: The value of the `method` column.
        stars: The test ratings, shape (test ratings,).
        predictions: The predicted ratings, shape (test ratings,).
        groupings: The groupings by name. A grouping named "prediction" is added for the calibration curve.
        scale: The minimum and maximum rating.
    """
    errors = stars - predictions
    columns = (np.square(errors), np.abs(errors), stars, predictions)
    calibration = _group_by_nearest_level(predictions, scale, _CALIBRATION_STEP_COUNT)
    for grouping_name, (labels, codes) in {**groupings, "prediction": calibration}.items():
        counts = np.bincount(codes)
        totals = np.array([np.bincount(codes, column) for column in columns])
        for code in np.flatnonzero(counts).tolist():
            mse, *means = (totals[:, code] / counts[code]).tolist()
            values = (method, grouping_name, labels[code], int(counts[code]), mse**0.5, *means)
            yield cast(BreakdownRow, dict(zip(COLUMNS, values, strict=True)))


def _group_by_nearest_level(values: FloatArray, scale: tuple[float, float], step_count: int) -> Grouping:
    low, high = scale
    codes = np.rint((values - low) / (high - low) * step_count).astype(np.intp).clip(0, step_count)
    return Grouping([f"{level:.4g}" for level in np.linspace(low, high, step_count + 1)], codes)
