"""Plots the best rankers' accuracy by user activity, and for head and tail businesses."""

from collections.abc import Mapping, Sequence
from typing import Any

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tastegraph.report.figures.canvas import add_legend, create_figure
from tastegraph.report.figures.intervals import INTERVAL_OPTIONS, melt_intervals

Rows = Sequence[Mapping[str, Any]]

_MARKERS = "osDPX"
_MIN_GROUP_SIZE = 30
_DODGE_WIDTH = 0.4  # the fraction of a group's width over which its rankers are offset


def plot_ranking_breakdowns(ranking: Rows, breakdowns: Rows, colors: Mapping[str, str]) -> Figure:
    """Returns the figure for the rows of ranking.csv and ranking_breakdowns.csv. `colors` is by ranker."""
    names, top = [row["method"] for row in ranking], ranking[0]["top"]
    selected = list(dict.fromkeys([ranking[0]["reference"], *names]))[: len(_MARKERS)]
    palette = {name: colors[name] for name in names if name in selected}
    activity_rows, popularity_rows = (
        _select_rows(breakdowns, grouping) for grouping in ("user_ratings", "business_popularity")
    )
    recalls = [
        f"{row['recall']:.3f} for the {row['group']}" for row in popularity_rows if row["method"] == names[0]
    ]
    figure = create_figure(4.8, f"The recall of {names[0]} is {' and '.join(recalls)}.")
    activity_axes, popularity_axes = figure.subplots(2)
    _plot_groups(activity_axes, activity_rows, "ndcg", palette, linestyle="-")
    activity_axes.set(xlabel="The user's training ratings", ylabel=f"nDCG@{top}")
    if len(activity_axes.get_xticks()) > 5:
        activity_axes.tick_params(axis="x", labelrotation=40)
    _plot_groups(popularity_axes, popularity_rows, "recall", palette, linestyle="none")
    popularity_axes.set(xlabel="The businesses that the user chose", ylabel=f"Recall@{top}")
    return add_legend(figure)


def _select_rows(breakdowns: Rows, grouping: str) -> Rows:
    """Drops the small groups of `grouping`, whose intervals would dominate the axis range."""
    rows = [row for row in breakdowns if row["by"] == grouping]
    return [row for row in rows if row["lists"] >= _MIN_GROUP_SIZE] or rows


def _plot_groups(axes: Axes, rows: Rows, column: str, palette: Mapping[str, str], linestyle: str) -> None:
    frame = melt_intervals((row for row in rows if row["method"] in palette), column, "method", "group")
    sns.pointplot(
        frame.astype({"group": str}),
        x="group",
        y=column,
        hue="method",
        hue_order=list(palette),
        palette=palette,
        **INTERVAL_OPTIONS,
        markers=list(_MARKERS[: len(palette)]),
        linestyles=linestyle,
        dodge=_DODGE_WIDTH if len(palette) > 1 else False,
        linewidth=1,
        markersize=3.5,
        err_kws={"linewidth": 0.7},
        legend="full",
        ax=axes,
    )
    axes.update_datalim([(0, 0)])  # includes a score of 0, with a margin for its marker
    axes.autoscale(axis="y")
