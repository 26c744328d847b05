"""Plots the main test score of a sweep over two hyperparameters."""

from collections.abc import Mapping, Sequence

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tastegraph.evaluation.sweep_grids import Label
from tastegraph.report.figures.canvas import ACCENT_COLOR, SEQUENTIAL_COLORMAP, create_figure, truncate_label
from tastegraph.report.figures.sweep_axes import Metric, Rows, format_label

MAX_ANNOTATED_SHAPE = (10, 5)  # rows and columns; more cells are too small for their scores
MAX_TICK_COUNT = 11
MIN_ROBUST_CELLS = 100  # from this count, the worst cells share one color, so that outliers hide no detail
CLIPPED_FRACTION = 0.02


def plot_heat_map(labels: Mapping[str, Sequence[Label]], rows: Rows, metric: Metric) -> Figure:
    """Returns a heat map of `metric` in `rows`, with the longer list of `labels` on the y axis."""
    x_name, y_name = sorted(labels, key=lambda name: (len(labels[name]), name))
    x_indices, y_indices = (
        {repr(label): index for index, label in enumerate(labels[name])} for name in (x_name, y_name)
    )
    scores = np.full((len(y_indices), len(x_indices)), np.nan)
    for row in rows:
        scores[y_indices[repr(row[y_name])], x_indices[repr(row[x_name])]] = row[metric.column]
    best = metric.find_best_row(rows)
    summary = (
        f"{metric.superlative} at {y_name} {format_label(best[y_name])},\n"
        f"{x_name} {format_label(best[x_name])}: {best[metric.column]:.4f}"
    )
    figure = create_figure(3.4, f"{metric.title} by {y_name} and {x_name}. {' '.join(summary.split())}.")
    axes, is_robust = figure.subplots(), scores.size >= MIN_ROBUST_CELLS
    sns.heatmap(
        scores,
        ax=axes,
        cmap=SEQUENTIAL_COLORMAP.reversed() if metric.is_error else SEQUENTIAL_COLORMAP,
        **(_get_color_limit(scores, metric) if is_robust else {}),
        annot=bool(np.all(np.less_equal(scores.shape, MAX_ANNOTATED_SHAPE))),
        fmt=".4f",
        annot_kws={"size": 6.5},
        cbar_kws={
            "label": f"Test {metric.title}",
            "extend": ("max" if metric.is_error else "min") if is_robust else "neither",
        },
        xticklabels=False,
        yticklabels=False,
    )
    axes.collections[0].set_edgecolor("face")  # a viewer would draw seams between the cells
    axes.collections[0].set_linewidth(0.2)
    for axis, name in ((axes.xaxis, x_name), (axes.yaxis, y_name)):
        indices = range(0, len(labels[name]), -(-len(labels[name]) // MAX_TICK_COUNT))
        axis.set_ticks(
            [index + 0.5 for index in indices], [format_label(labels[name][index]) for index in indices]
        )
        axis.set_label_text(truncate_label(name, 40))
    if sum(len(tick.get_text()) + 1 for tick in axes.get_xticklabels()) > 26:
        axes.tick_params(axis="x", labelrotation=90)
    corner = (x_indices[repr(best[x_name])], y_indices[repr(best[y_name])])
    axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor=ACCENT_COLOR, linewidth=1.2, clip_on=False))
    axes.invert_yaxis()
    axes.grid(False)
    axes.set_title(summary, loc="right", size="medium", pad=3)
    return figure


def _get_color_limit(scores: np.ndarray, metric: Metric) -> dict[str, float]:
    """Returns the `heatmap` argument that clips the worst `CLIPPED_FRACTION` of `scores`."""
    name, quantile = ("vmax", 1 - CLIPPED_FRACTION) if metric.is_error else ("vmin", CLIPPED_FRACTION)
    return {name: float(np.nanquantile(scores, quantile))}
