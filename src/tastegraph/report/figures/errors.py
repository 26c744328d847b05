"""Plots the error by group and the calibration of the reference and the best methods."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tastegraph.evaluation.breakdowns import COLD_START_LABEL
from tastegraph.report.figures.canvas import (
    MUTED_COLOR,
    NamedFigures,
    add_legend,
    create_figure,
    truncate_label,
)

Rows = Sequence[Mapping[str, Any]]
Series = Mapping[str, Rows]  # method -> one row per group, in order. The reference is the first key.
Styles = Mapping[str, Mapping[str, Any]]  # seaborn's `palette`, `markers` and `dashes`, each by method

_AXIS_LABELS = {
    "user_ratings": "The user's training ratings",
    "business_ratings": "The business's training ratings",
    "stars": "Stars really given",
}
_MARKERS = "osDPX"
_MAX_CUISINES = 14
_MIN_GROUP_SIZE = 30


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a figure for each grouping in the breakdowns of `inputs["evaluation"]` that has data."""
    evaluation, colors = inputs["evaluation"], params["colors"]
    if not evaluation["metrics"]:
        return
    methods = _select_methods(
        [row["method"] for row in evaluation["metrics"]], evaluation["metrics"][0], colors
    )
    palette = [colors[method] for method in methods]
    styles: Styles = {
        "palette": colors,
        "markers": dict(zip(methods, _MARKERS, strict=False)),
        "dashes": {
            method: (index, 1.5) if colors[method] in palette[:index] else ""
            for index, method in enumerate(methods)
        },
    }
    for grouping in (*_AXIS_LABELS, "cuisine", "prediction"):
        # A small group's variance would dominate the axis range. The cold-start group is always kept.
        rows = [row for row in evaluation["breakdowns"] if row["by"] == grouping]
        rows = [
            row for row in rows if row["test_ratings"] >= _MIN_GROUP_SIZE or row["group"] == COLD_START_LABEL
        ]
        plotted_methods = methods if grouping in _AXIS_LABELS else methods[:2]
        series = {method: [row for row in rows if row["method"] == method] for method in plotted_methods}
        if not any(series.values()):
            continue
        if grouping == "prediction":
            yield "calibration", _plot_calibration(series, styles, evaluation["scale"])
        else:
            yield (
                f"error_by_{grouping}",
                _plot_error_by_cuisine(series, styles)
                if grouping == "cuisine"
                else _plot_error_by_bin(series, styles, grouping),
            )


def _select_methods(
    ranked_methods: Sequence[str], best_row: Mapping[str, Any], colors: Mapping[str, str]
) -> list[str]:
    """Returns the reference and the best method, then others by their rank among methods of one color."""
    color_counts: Counter[str] = Counter()
    rank_in_family = {}
    for method in dict.fromkeys([best_row["reference"], *ranked_methods]):
        rank_in_family[method] = color_counts[colors[method]]
        color_counts[colors[method]] += 1
    max_per_color = 2 if len(ranked_methods) > len(_MARKERS) else len(_MARKERS)
    others = sorted(
        (method for method in ranked_methods if rank_in_family[method] < max_per_color),
        key=rank_in_family.__getitem__,
    )
    order = [best_row["reference"], best_row["method"], *others]
    return list(dict.fromkeys(order))[: len(_MARKERS)]


def _concatenate_series(series: Series) -> pd.DataFrame:
    """Returns the rows of `series`, with the `position` of each row's group in its method's rows."""
    return pd.DataFrame(
        [{**row, "position": index} for rows in series.values() for index, row in enumerate(rows)]
    )


def _plot_lines(axes: Axes, frame: pd.DataFrame, x: str, y: str, styles: Styles, **options: Any) -> None:
    """Draws a line with markers for each method in `frame`. `options` go to `lineplot`."""
    options = {"linewidth": 1, "markeredgecolor": "auto"} | options
    sns.lineplot(frame, x=x, y=y, hue="method", style="method", **styles, estimator=None, ax=axes, **options)


def _plot_error_by_bin(series: Series, styles: Styles, grouping: str) -> Figure:
    """Plots the reference's RMSE per bin, and the other methods' differences from it.

    Differences are plotted because RMSE varies far less between methods than between bins.
    """
    reference, reference_rows = next(iter(series.items()))
    names = [reference_row["group"] for reference_row in reference_rows]
    alt_text = ", ".join(
        f"{reference_row['rmse']:.2f} at {reference_row['group']}" for reference_row in reference_rows
    )
    figure = create_figure(
        4.4 if len(series) > 1 else 2.8, f"{_AXIS_LABELS[grouping]}: the RMSE of {reference} is {alt_text}."
    )
    panels = figure.subplots(min(len(series), 2), sharex=True, squeeze=False)[:, 0]
    frame = _concatenate_series(series)
    is_reference = frame["method"] == reference
    frame["difference"] = frame["rmse"] - frame["position"].map(frame["rmse"][is_reference])
    _plot_lines(panels[0], frame[is_reference], "position", "rmse", styles)
    panels[0].set(xlabel=None, ylabel="Reference's RMSE")
    for axes in panels[1:]:
        _plot_lines(axes, frame[~is_reference], "position", "difference", styles)
        axes.axhline(0, color=MUTED_COLOR, linewidth=0.8)
        axes.set_ylabel("RMSE minus\nthe reference's")
    tick_style = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len("".join(names)) > 20 else {}
    )
    panels[-1].set_xticks(range(len(reference_rows)), names, **tick_style)
    panels[-1].set_xlabel(_AXIS_LABELS[grouping])
    return add_legend(figure)


def _plot_error_by_cuisine(series: Series, styles: Styles) -> Figure:
    reference, cuisines = next(iter(series.items()))
    cuisines = sorted(cuisines, key=lambda row: -row["test_ratings"])[:_MAX_CUISINES]
    cuisines.sort(key=lambda row: row["rmse"])
    low, high = (f"{row['rmse']:.2f} for {row['group']}" for row in (cuisines[0], cuisines[-1]))
    figure = create_figure(1.1 + 0.2 * len(cuisines), f"The RMSE of {reference} runs from {low} to {high}.")
    axes = figure.subplots()
    frame = _concatenate_series(series)
    frame["position"] = frame["group"].map({row["group"]: index for index, row in enumerate(cuisines)})
    _plot_lines(axes, frame, "rmse", "position", styles, linewidth=0, fillstyle="none")
    axes.set_yticks(range(len(cuisines)), [truncate_label(row["group"]) for row in cuisines])
    axes.set(xlabel="RMSE", ylabel=None, ylim=(len(cuisines) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    return add_legend(figure)


def _plot_calibration(series: Series, styles: Styles, scale: Sequence[float]) -> Figure:
    max_errors = {
        method: max(abs(row["mean_stars"] - row["mean_prediction"]) for row in rows)
        for method, rows in series.items()
        if rows
    }
    alt_text = " and ".join(f"{error:.2f} for {method}" for method, error in max_errors.items())
    figure = create_figure(3.4, f"The mean of the real stars is off the prediction by at most {alt_text}.")
    axes = figure.subplots()
    axes.plot(scale, scale, color=MUTED_COLOR, linewidth=0.6, linestyle="--")
    _plot_lines(axes, _concatenate_series(series), "mean_prediction", "mean_stars", styles, fillstyle="none")
    axes.set(xlabel="Stars predicted", ylabel="Mean stars really given")
    return add_legend(figure)
