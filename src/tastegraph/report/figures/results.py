"""Plots each method's RMSE, and its paired differences from the reference and from every other method."""

from collections.abc import Mapping
from typing import Any

from tastegraph.metrics.effect_size import MIN_EFFECT_SIZE
from tastegraph.report.figures.canvas import MUTED_COLOR, NamedFigures, create_figure, truncate_label
from tastegraph.report.figures.forest import (
    compute_height,
    describe_range,
    find_off_scale_methods,
    plot_forest,
)
from tastegraph.report.figures.pairwise import plot_pairwise_wins


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields the figures of the metrics in `inputs["evaluation"]`; the differences need two methods."""
    rows = inputs["evaluation"]["metrics"]
    if not rows:
        return
    off_scale, reference = find_off_scale_methods(rows), rows[0]["reference"]

    figure = create_figure(compute_height(rows), f"RMSE runs {describe_range(rows, 'rmse')}.")
    axes = figure.subplots()
    plot_forest(axes, rows, "rmse", params["colors"], off_scale)
    axes.set_xlabel("RMSE\n(lower is better)")
    yield "rmse", figure

    if len(rows) > 1:
        alt_text = f"The difference in RMSE from {reference} runs {describe_range(rows, 'rmse_difference')}."
        figure = create_figure(compute_height(rows), alt_text)
        axes = figure.subplots()
        axes.axvspan(-MIN_EFFECT_SIZE, MIN_EFFECT_SIZE, color=MUTED_COLOR, alpha=0.2, linewidth=0)
        plot_forest(axes, rows, "rmse_difference", params["colors"], off_scale)
        axes.set_xlabel(f"RMSE minus that of\n{truncate_label(reference)}")
        yield "rmse_difference", figure
        yield "rmse_wins", plot_pairwise_wins(inputs["evaluation"]["pairs"], is_error=True)
