"""Draws forest plots: one row per method, with its point estimate and confidence interval."""

from collections.abc import Mapping, Sequence
from statistics import median_low
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tastegraph.report.figures.canvas import MUTED_COLOR, truncate_label
from tastegraph.report.figures.intervals import INTERVAL_OPTIONS, melt_intervals
from tastegraph.report.numbers import format_score

Rows = Sequence[Mapping[str, Any]]

_OFF_SCALE_RATIO = 1.3  # an RMSE above this multiple of the median would dominate the axis range


def find_off_scale_methods(rows: Rows) -> list[str]:
    """Returns the methods in `rows` of metrics.csv whose RMSE is an outlier, except the reference."""
    max_rmse = _OFF_SCALE_RATIO * median_low([row["rmse"] for row in rows] or [0])
    return [row["method"] for row in rows if row["rmse"] > max_rmse and row["method"] != row["reference"]]


def compute_height(rows: Rows) -> float:
    """Returns the height in inches of a forest plot of `rows`."""
    return 0.65 + 0.18 * max(len(rows), 2)


def plot_forest(
    axes: Axes, rows: Rows, column: str, colors: Mapping[str, str], off_scale: Sequence[str] = ()
) -> None:
    """Draws a forest plot. Each estimate is a thin tick, so that it does not cover a narrow interval.

    Args:
        axes: The axes to draw on.
        rows: The rows of metrics.csv or ranking.csv, from top to bottom.
        column: The column of the estimate. `<column>_low` and `<column>_high` are its interval.
        colors: The color of each method.
        off_scale: The methods whose estimate is printed as text and does not affect the axis range.
    """
    names = [row["method"] for row in rows]
    frame = melt_intervals((row for row in rows if row["method"] not in off_scale), column, "method")
    sns.pointplot(
        frame,
        x=column,
        y="method",
        order=names,
        hue=frame["method"].map(colors),  # one level per family is faster than one per method
        palette={color: color for color in colors.values()},
        **INTERVAL_OPTIONS,
        linestyle="none",
        marker="|",
        markersize=8,
        markeredgewidth=1.2,
        err_kws={"linewidth": 5, "alpha": 0.45, "solid_capstyle": "butt"},
        legend=False,
        ax=axes,
    )
    for line in list(axes.lines):  # seaborn adds an empty bar for each row that is not in a hue level
        if np.isnan(np.asarray(line.get_xdata(), float)).all():
            line.remove()
    for row_index, row in enumerate(rows):
        if row["method"] in off_scale:
            text, transform = f"{format_score(row[column])}, off the scale", axes.get_yaxis_transform()
            axes.text(1, row_index, text, transform=transform, ha="right", va="center", color=MUTED_COLOR)
    axes.set_yticks(range(len(rows)), list(map(truncate_label, names)))
    axes.set(xlabel=None, ylabel=None, ylim=(len(rows) - 0.4, -0.6))
    axes.grid(True)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 3, 4, 5, 10], min_n_ticks=3))


def describe_range(rows: Rows, column: str) -> str:
    """Returns alt text that names the minimum and the maximum of `column` in `rows`."""
    low, high = (select(rows, key=lambda row: row[column]) for select in (min, max))
    return (
        f"from {format_score(low[column])} for {low['method']} to {format_score(high[column])} for "
        f"{high['method']}"
    )
