"""Plots accuracy against CPU time. These are the only figures that differ between runs."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from tastegraph.evaluation.fit_records import TIME_KEYS
from tastegraph.report.figures.canvas import NamedFigures
from tastegraph.report.figures.forest import Rows, find_off_scale_methods
from tastegraph.report.figures.trade_offs import plot_trade_off

_MIN_SECONDS = 0.001  # a log axis has no position for 0


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a figure for the methods and one for the rankers, if two or more of them have a time."""
    rows = inputs["evaluation"]["metrics"] if "evaluation" in inputs else []
    off_scale = find_off_scale_methods(rows)
    rows = [row for row in rows if row["method"] not in off_scale]
    if len(points := _get_points(rows, "rmse", inputs["fits"])) > 1:
        yield "rmse_by_time", _plot_times(points, "RMSE", params["method_colors"])
    rows = inputs.get("ranking", [])
    if len(points := _get_points(rows, "ndcg", inputs["ranker_fits"])) > 1:
        yield "ndcg_by_time", _plot_times(points, f"nDCG@{rows[0]['top']}", params["ranker_colors"])


def _get_points(rows: Rows, column: str, fits: Mapping[str, Any]) -> dict[str, tuple[float, float]]:
    """Returns (total CPU seconds, score) by name. Imported results have no time, and are omitted."""
    seconds = {row["method"]: [fits[row["method"]][key] for key in TIME_KEYS] for row in rows}
    return {
        row["method"]: (max(sum(seconds[row["method"]]), _MIN_SECONDS), row[column])
        for row in rows
        if None not in seconds[row["method"]]
    }


def _plot_times(points: Mapping[str, tuple[float, float]], label: str, colors: Mapping[str, str]) -> Figure:
    figure = plot_trade_off(points, ("Processor seconds", label), (False, label != "RMSE"), colors)
    axes, seconds = figure.axes[0], [x for x, _ in points.values()]
    axes.set(xscale="log", xlim=(min(seconds) / 3.2, max(seconds) * 3.2))  # includes a power of 10
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    return figure
