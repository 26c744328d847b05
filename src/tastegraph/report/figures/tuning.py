"""Plots the best validation score by trial, with a panel for each tuned method or ranker."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tastegraph.evaluation.fit_records import FitMetadata
from tastegraph.numerics.arrays import FloatArray
from tastegraph.report.figures.canvas import PRIMARY_COLOR, NamedFigures, create_figure, truncate_label


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a figure for `inputs["fits"]` and one for `inputs["ranker_fits"]`, if any has a search."""
    if losses := compute_best_losses(inputs["fits"]):
        yield "tuning_rating", _plot_curves(losses, "RMSE")
    if losses := compute_best_losses(inputs["ranker_fits"]):
        yield "tuning_ranking", _plot_curves({name: 1 - curve for name, curve in losses.items()}, "nDCG")


def compute_best_losses(fits: Mapping[str, FitMetadata]) -> dict[str, FloatArray]:
    """Returns the lowest loss up to each trial, averaged over folds, for `fits` with their own search."""
    curves = {}
    for name, fit in sorted(fits.items()):
        if by_fold := [search["losses"] for search in fit["searches"] if not search["part"]]:
            # A stage that keeps the previous values records one more trial in that fold.
            trial_count = max(map(len, by_fold))
            padded = [np.pad(losses, (0, trial_count - len(losses)), "edge") for losses in by_fold]
            curves[name] = np.minimum.accumulate(padded, axis=1).mean(axis=0)
    return curves


def _plot_curves(curves: Mapping[str, FloatArray], metric: str) -> Figure:
    column_count = min(len(curves), 2)
    row_count = ceil(len(curves) / column_count)
    final_scores = ", ".join(f"{name} {curve[-1]:.4f}" for name, curve in curves.items())
    figure = create_figure(
        max(0.6 + 1.1 * row_count, 2), f"Best validation {metric} by trial. It ends at: {final_scores}."
    )
    for index, (name, curve) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(row_count, column_count, index)
        trials = np.arange(1, len(curve) + 1)
        sns.lineplot(
            x=trials,
            y=curve,
            estimator=None,
            drawstyle="steps-post",
            marker="o",
            markevery=[-1],
            color=PRIMARY_COLOR,
            ax=axes,
        )
        axes.set_title(truncate_label(name, 20), loc="right", size="small", pad=3)
        axes.set_xlim(0, 1.08 * len(curve))
        axes.margins(y=0.12)
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.tick_params(labelsize="small")
    figure.supxlabel("Trial", size="medium")
    figure.supylabel(f"Best validation {metric}", size="medium")
    return figure
