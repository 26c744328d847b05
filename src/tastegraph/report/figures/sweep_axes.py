"""The names and values that the axes of a sweep's figure show."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tastegraph.evaluation.sweep_grids import Label
from tastegraph.report.figures.canvas import truncate_label
from tastegraph.report.prose import strip_directories

MIN_LOG_RATIO = 10  # of the largest value to the smallest positive one

type Rows = Sequence[Mapping[str, Any]]  # of sweeps/<name>.csv


class Metric(NamedTuple):
    """A score column, with its name in a figure."""

    column: str
    title: str
    is_error: bool  # whether lower is better

    @property
    def superlative(self) -> str:
        """The word for the best value."""
        return "Lowest" if self.is_error else "Highest"

    def find_best_row(self, rows: Rows) -> Mapping[str, Any]:
        """Returns the first of `rows` with the best score."""
        return (min if self.is_error else max)(rows, key=lambda row: row[self.column])


def get_metrics(section: str, top: int | None) -> list[Metric]:
    """Returns the metrics of a sweep of `section`, the main one first. `top` is a ranker's list length."""
    if section == "methods":
        return [Metric("rmse", "RMSE", True), Metric("mae", "MAE", True)]
    return [Metric("ndcg", f"nDCG@{top}", False), Metric("recall", f"Recall@{top}", False)]


def format_label(label: Label) -> str:
    """Returns `label` as a config would spell it, shortened and without any directory."""
    if label is None or isinstance(label, bool):
        return {None: "null", True: "true", False: "false"}[label]
    return f"{label:g}" if isinstance(label, float) else truncate_label(strip_directories(str(label)))


def is_numeric(labels: Sequence[Label]) -> bool:
    """Returns whether all `labels` are numbers."""
    return all(isinstance(label, int | float) and not isinstance(label, bool) for label in labels)


def needs_log_axis(values: Sequence[float]) -> bool:
    """Returns whether the ascending `values` are non-negative, and more evenly spaced on a log scale."""
    positive = np.array([value for value in values if value > 0], float)
    if values[0] < 0 or len(positive) < 3 or positive[-1] < MIN_LOG_RATIO * positive[0]:
        return False
    log_gaps, linear_gaps = np.diff(np.log(positive)), np.diff(positive)
    return bool(log_gaps.std() / log_gaps.mean() < linear_gaps.std() / linear_gaps.mean())
