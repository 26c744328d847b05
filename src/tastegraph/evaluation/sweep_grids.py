"""The grid of a sweep, and the records of its scores. Planning imports this module."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NotRequired, TypedDict

METRICS_BY_SECTION = {"methods": ("rmse", "mae"), "rankers": ("ndcg", "recall")}  # the main metric is first

type Label = str | int | float | bool | None  # a hyperparameter's value, as tables and figures show it


class ResolvedGrid(TypedDict):
    """A validated grid, and the properties of its estimator that planning needs."""

    values: dict[str, list[Any]]  # the inputs of `instantiate_spec`, by hyperparameter
    labels: dict[str, list[Label]]  # parallel to `values`
    requirements: dict[str, list[str]]  # what the values add to the fields of the entry's `EstimatorConfig`
    predict_time_params: list[str]  # the hyperparameters whose values share one fit
    batch_widths: dict[str, int]  # the width of the range of values in one job, by integer hyperparameter
    disabled_at_zero: list[str]


class SweepPoint(TypedDict):
    """An entry of sweeps/<batch>.json: the scores of one combination of values in one fold."""

    sweep: str
    value: Label | list[Label]  # a pair, in the order of the hyperparameters' names, if the grid has two
    fold: int
    test_to_training: float  # the test set size divided by the training set size
    rmse: NotRequired[float]
    mae: NotRequired[float]
    validation_rmse: NotRequired[float]
    settled: NotRequired[bool]  # whether the clustering converged
    ndcg: NotRequired[float]
    recall: NotRequired[float]
    validation_ndcg: NotRequired[float]


def expand_grid(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Returns each combination of the values of `grid`. The last name in sorted order varies fastest."""
    names = sorted(grid)
    return [dict(zip(names, values, strict=True)) for values in product(*(grid[name] for name in names))]


def get_point_value(labels: Mapping[str, Label]) -> Label | list[Label]:
    """Returns the `value` of the `SweepPoint` with `labels`, which is an item of `expand_grid`."""
    values = list(labels.values())
    return values[0] if len(values) == 1 else values


def get_score_columns(section: str, has_validation: bool, has_selection: bool) -> list[str]:
    """Returns the columns of sweeps/<name>.csv that follow the hyperparameters, for an entry of `section`."""
    metrics = METRICS_BY_SECTION[section]
    columns = [metric + suffix for metric in metrics for suffix in ("", "_low", "_high")]
    return columns + [f"validation_{metrics[0]}"] * has_validation + ["selected_folds"] * has_selection


def get_skip_reasons(records: Iterable[Mapping[str, Any]]) -> list[str]:
    """Returns the distinct reasons in `records`. A skipped batch has one `left_out` record and no points."""
    return sorted({record["left_out"] for record in records if "left_out" in record})
