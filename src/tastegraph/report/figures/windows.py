"""Plots each method's RMSE and each ranker's nDCG over the windows of a rolling split."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tastegraph.report.figures.canvas import NamedFigures, create_figure, truncate_label

_MARKERS = "osD^v"  # one per line of a panel, since the members of a family share a color
_MAX_TICK_COUNT = 4


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a figure for each of `inputs["windows"]` and `inputs["ranking_windows"]` that has rows."""
    if rows := inputs.get("windows"):
        yield "rmse_by_window", _draw_scores(pd.DataFrame(rows), "rmse", "RMSE", params["method_colors"])
    if rows := inputs.get("ranking_windows"):
        label = f"nDCG@{rows[0]['top']}"
        yield "ndcg_by_window", _draw_scores(pd.DataFrame(rows), "ndcg", label, params["ranker_colors"])


def _draw_scores(scores: pd.DataFrame, metric: str, label: str, colors: Mapping[str, str]) -> Figure:
    """Draws the column `metric` of `scores` by window, with the best mean scores in the first panel."""
    is_lower_better = metric == "rmse"
    names = (
        scores.groupby("method")[metric].mean().sort_values(ascending=is_lower_better, kind="stable").index
    )
    panels, windows = (
        np.array_split(names.to_numpy(), ceil(len(names) / len(_MARKERS))),
        scores.drop_duplicates("fold"),
    )
    figure = create_figure(
        sum(2.1 + 0.17 * len(panel) / 2 for panel in panels) + 0.3,
        f"{label} in each test window from {windows['first_day'].min()} to {windows['last_day'].max()}. "
        f"It ranges from {scores[metric].min():.3f} to {scores[metric].max():.3f}. "
        f"The best on average is {names[0]}.",
    )
    ticks = windows.iloc[:: ceil(len(windows) / _MAX_TICK_COUNT)]
    for axes, panel in zip(
        figure.subplots(len(panels), sharey=True, squeeze=False).flat, panels, strict=True
    ):
        for index, name in enumerate(panel):
            offset = 0.04 * (index - (len(panel) - 1) / 2)  # separates the intervals
            _plot_line(axes, scores[scores["method"] == name], metric, offset, colors[name], _MARKERS[index])
        axes.set_xticks(ticks["fold"], ticks["first_day"] + "\nto " + ticks["last_day"], size="x-small")
        axes.set(xlabel=None, xlim=(-0.4, len(windows) - 0.6))
        axes.set_ylabel(f"{label} ({'lower' if is_lower_better else 'higher'} is better)")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="x-small", columnspacing=1)
    figure.axes[-1].set_xlabel("Test window")
    return figure


def _plot_line(axes: Axes, scores: pd.DataFrame, metric: str, offset: float, color: str, marker: str) -> None:
    positions, label = scores["fold"] + offset, truncate_label(scores["method"].iloc[0])
    sns.lineplot(
        x=positions, y=scores[metric], errorbar=None, color=color, marker=marker, label=label, ax=axes
    )
    low, high = (scores[f"{metric}_{bound}"].astype(float) for bound in ("low", "high"))
    axes.vlines(positions, low, high, color=color, linewidth=0.7, alpha=0.6)
