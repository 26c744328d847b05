"""Plots the gain of the best methods and rankers over their references, for the page's first section."""

from collections.abc import Mapping
from typing import Any

from tastegraph.report.figures.canvas import MUTED_COLOR, NamedFigures, create_figure, truncate_label
from tastegraph.report.figures.forest import Rows, describe_range, find_off_scale_methods, plot_forest

MAX_ROW_COUNT = 5  # per panel, including the reference


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a figure with a panel for the methods and one for the rankers, if two or more have scores."""
    method_rows = inputs["evaluation"]["metrics"] if "evaluation" in inputs else []
    off_scale = find_off_scale_methods(method_rows)
    panels = [
        (estimator_type, label, _compute_gains(rows, f"{label.lower()}_difference", sign))
        for estimator_type, label, rows, sign in (
            ("method", "RMSE", method_rows, -1),
            ("ranker", "nDCG", inputs.get("ranking", []), 1),
        )
        if len(rows) > 1
    ]
    if not panels:
        return
    heights = [0.62 + 0.16 * len(rows) for _, _, rows in panels]
    figure = create_figure(
        sum(heights) + 0.1,
        " ".join(f"The gain in {label} runs {describe_range(rows, 'gain')}." for _, label, rows in panels),
    )
    all_axes = figure.subplots(len(panels), squeeze=False, height_ratios=[len(rows) for _, _, rows in panels])
    for axes, (estimator_type, label, rows) in zip(all_axes.flat, panels, strict=True):
        axes.axvline(0, color=MUTED_COLOR, linewidth=0.6)
        colors = params[f"{estimator_type}_colors"]
        plot_forest(axes, rows, "gain", colors, off_scale if estimator_type == "method" else ())
        axes.set_xlabel(f"{label} gain over {truncate_label(rows[0]['reference'], 18)}", loc="right")
    yield "overview", figure


def _compute_gains(rows: Rows, column: str, sign: int) -> Rows:
    """Returns the best of `rows` and the reference, with the difference `column` times `sign` as `gain`."""
    names = list(dict.fromkeys([rows[0]["reference"], *(row["method"] for row in rows)]))[:MAX_ROW_COUNT]
    suffixes = (
        {"": "", "_low": "_low", "_high": "_high"} if sign > 0 else {"": "", "_low": "_high", "_high": "_low"}
    )
    return [
        {**row}
        | {
            f"gain{target}": None if row[column + source] is None else sign * row[column + source]
            for target, source in suffixes.items()
        }
        for row in rows
        if row["method"] in names
    ]
