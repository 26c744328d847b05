"""Summarizes the points of sweeps over the folds: sweeps/<name>.csv, sweeps.csv and the claims' curves."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tastegraph.evaluation.sweep_definitions import BUILT_IN_SWEEPS
from tastegraph.evaluation.sweep_grids import METRICS_BY_SECTION, Label, expand_grid, get_point_value
from tastegraph.evaluation.trials import Fits, count_selected_values
from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS
from tastegraph.metrics.significance import compute_nadeau_bengio_interval, interval_to_columns
from tastegraph.numerics.arrays import FloatArray

COLUMNS = (  # of sweeps.csv
    *("sweep", "value", "rmse", "mae", "rmse_low", "rmse_high", "mae_low", "mae_high"),
    *("validation_rmse", "selected_folds"),
)

_METRICS = RATING_METRICS | RANKING_METRICS

type Record = Mapping[str, Any]  # a `SweepPoint`, or the `left_out` record of a skipped batch


@dataclass(frozen=True)
class SweepCurve:
    """The scores of a built-in sweep."""

    rmse: dict[int, FloatArray]  # by value in ascending order, shape (folds,)
    test_train_ratio: float  # the test set size divided by the training set size
    rows: list[dict[str, Any]]  # of sweeps.csv


def build_sweep_rows(
    records: Iterable[Record],
    grid: Mapping[str, Sequence[Label]],
    section: str,
    selection_counts: Mapping[Any, int] | None = None,
) -> list[dict[str, Any]]:
    """Returns a row for each scored point of `grid`, with Nadeau-Bengio intervals across the folds.

    Args:
        records: The records of one sweep, in any order.
        grid: The labels of each hyperparameter's values.
        section: "methods" or "rankers", which determines the metrics.
        selection_counts: The number of folds in which tuning selected each value, if it is known.
    """
    points_by_value, metrics = _group_by_value(records), METRICS_BY_SECTION[section]
    validation_column, rows = f"validation_{metrics[0]}", []
    for labels in expand_grid(grid):
        value = get_point_value(labels)
        if not (points := points_by_value.get(json.dumps(value))):
            continue
        row = {validation_column: None, "selected_folds": None} | labels
        for metric in metrics:
            scores, ratio = _get_scores(points, metric), points[0]["test_to_training"]
            interval = compute_nadeau_bengio_interval(scores, ratio)
            row |= interval_to_columns(metric, interval.clip_to_bounds(_METRICS[metric].bounds))
        if not np.isnan(validation_scores := _get_scores(points, validation_column)).any():
            row[validation_column] = float(validation_scores.mean())
        if selection_counts:
            row["selected_folds"] = selection_counts.get(value, 0)
        rows.append(row)
    return rows


def count_selections(sweep: str, fits: Fits) -> Counter[int]:
    """Counts the folds in which the tuned method of `sweep` selected each value, if `fits` has one."""
    definition = BUILT_IN_SWEEPS.get(sweep)
    if definition is None or definition.tuned_method not in fits:
        return Counter()
    return count_selected_values(fits[definition.tuned_method], definition.hyperparameter)


def build_curves(records: Iterable[Record], fits: Fits) -> dict[str, SweepCurve]:
    """Groups the `records` of built-in sweeps into curves, with the selected values from `fits`."""
    points_by_sweep = defaultdict(list)
    for record in records:
        if "value" in record:
            points_by_sweep[record["sweep"]].append(record)
    curves = {}
    for sweep, points in sorted(points_by_sweep.items()):
        values, points_by_value = sorted({point["value"] for point in points}), _group_by_value(points)
        rows = build_sweep_rows(points, {"value": values}, "methods", count_selections(sweep, fits))
        curves[sweep] = SweepCurve(
            {value: _get_scores(points_by_value[json.dumps(value)], "rmse") for value in values},
            min(points, key=lambda point: point["fold"])["test_to_training"],
            [{"sweep": sweep} | row for row in rows],
        )
    return curves


def build_curve_rows(curves: Mapping[str, SweepCurve]) -> list[dict[str, Any]]:
    """Returns the rows of sweeps.csv for `curves`."""
    return [row for curve in curves.values() for row in curve.rows]


def _group_by_value(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Returns the points in `records` in fold order, by their `value` as JSON, in which 1 is not true."""
    points_by_value = defaultdict(list)
    for point in sorted((record for record in records if "value" in record), key=lambda item: item["fold"]):
        points_by_value[json.dumps(point["value"])].append(point)
    return points_by_value


def _get_scores(points: Sequence[Record], metric: str) -> FloatArray:
    return np.array([point.get(metric) for point in points], float)
