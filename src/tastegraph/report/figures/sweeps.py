"""Plots the test scores of a sweep: curves for one hyperparameter, and a heat map for two."""

from collections.abc import Mapping, Sequence
from typing import Any

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from tastegraph.evaluation.sweep_definitions import BUILT_IN_SWEEPS
from tastegraph.papers.published import read_papers
from tastegraph.report.figures.canvas import (
    ACCENT_COLOR,
    PRIMARY_COLOR,
    TEXT_COLOR,
    add_legend,
    create_figure,
)
from tastegraph.report.figures.intervals import INTERVAL_OPTIONS, melt_intervals
from tastegraph.report.figures.sweep_axes import (
    Metric,
    Rows,
    format_label,
    get_metrics,
    is_numeric,
    needs_log_axis,
)
from tastegraph.report.figures.sweep_heat_map import plot_heat_map

MAX_VALUE_TICKS = 8  # on a log axis, up to this many values are the ticks
POSITION = "x position"  # the key of a row's x coordinate; it cannot be the name of a hyperparameter


def draw_sweep(sweep: Mapping[str, Any], rows: Rows, top: int | None) -> Figure:
    """Returns the figure of `rows`. `sweep` is a `Sweep.description`, and `top` a ranker's list length."""
    metrics = get_metrics(sweep["section"], top)
    if len(sweep["labels"]) == 2:
        return plot_heat_map(sweep["labels"], rows, metrics[0])
    (name,), built_in = sweep["labels"], BUILT_IN_SWEEPS.get(sweep["name"])
    labels, published_value = (
        [row[name] for row in rows],
        _find_published_value(sweep["name"]) if built_in else None,
    )
    axis_label, best = built_in.axis_label if built_in else name, metrics[0].find_best_row(rows)
    alt_text = (
        f"{axis_label}: {metrics[0].title} is {metrics[0].superlative.lower()} at "
        f"{format_label(best[name])}, with {best[metrics[0].column]:.4f}."
    )
    figure = create_figure(4.2, alt_text + (f" Sawant has {published_value}." if published_value else ""))
    positions = labels if is_numeric(labels) else range(len(labels))
    rows = [{**row, POSITION: position} for row, position in zip(rows, positions, strict=True)]
    zero_label = (
        (built_in and built_in.zero_label) or f"{name} 0" if name in sweep["disabled_at_zero"] else None
    )
    for axes, metric in zip(figure.subplots(len(metrics), sharex=True), metrics, strict=True):
        if is_numeric(labels):
            _plot_curve(axes, rows, metric, zero_label)
        else:
            _plot_points(axes, rows, metric, _get_series_label(metric))
        _mark_selected_values(axes, rows, metric)
        _mark_best_value(axes, rows, metric, name)
        axes.set(xlabel=None, ylabel=metric.title)
        if published_value:
            label = f"Sawant's {published_value}"
            axes.axvline(published_value, color=ACCENT_COLOR, linewidth=1, linestyle="--", label=label)
    _format_x_axis(figure.axes[-1], labels, axis_label)
    return add_legend(figure)


def _find_published_value(sweep: str) -> int | None:
    claims = (claim for paper in read_papers().values() for claim in paper["claims"])
    return next((claim["published"] for claim in claims if claim.get("sweep") == sweep), None)


def _format_x_axis(axes: Axes, labels: Sequence[Any], axis_label: str) -> None:
    axes.set_xlabel(axis_label)
    if not is_numeric(labels):
        texts = list(map(format_label, labels))
        is_crowded = len(texts) * (max(map(len, texts)) + 1) > 42
        axes.set_xticks(range(len(texts)), texts, rotation=90 if is_crowded else 0)
        axes.set_xlim(-0.5, len(texts) - 0.5)
    elif needs_log_axis(labels):
        if labels[0] == 0:  # linear up to the first positive value, so that 0 has a position
            axes.set_xscale("symlog", linthresh=labels[1], linscale=0.5)
            axes.autoscale_view()
        else:
            axes.set_xscale("log")
        if len(labels) <= MAX_VALUE_TICKS:
            axes.set_xticks(labels)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel(f"{axis_label}, log scale")
    else:
        is_integer = all(isinstance(label, int) for label in labels)
        bin_count = 10 if is_integer and max(map(abs, labels)) < 100 else 6
        axes.xaxis.set_major_locator(MaxNLocator(bin_count, integer=is_integer, steps=[1, 2, 4, 10]))


def _plot_curve(axes: Axes, rows: Rows, metric: Metric, zero_label: str | None) -> None:
    """Plots `metric` with its interval. If `zero_label` is set, the value 0 disables a feature."""
    # No clustering, for example, is the limit of a large count, so 0 is not connected to the smallest count.
    zero_rows = [row for row in rows if zero_label and row[POSITION] == 0]
    line_rows, column = [row for row in rows if row not in zero_rows], metric.column
    if len(line_rows) > 1:
        _plot_scores(
            axes, line_rows, column, label=_get_series_label(metric), marker=".", err_kws={"linewidth": 0}
        )
        _plot_points(axes, zero_rows, metric, None)
    else:
        _plot_points(axes, rows, metric, _get_series_label(metric))
    for row in zero_rows:
        axes.axhline(row[column], color=PRIMARY_COLOR, linewidth=0.6, linestyle=":", label=zero_label)


def _plot_points(axes: Axes, rows: Rows, metric: Metric, label: str | None) -> None:
    """Plots `metric` with a bar for each interval, and does not connect the points."""
    if rows:
        bar_style = {"elinewidth": 5, "ecolor": "#CCE3F0"}
        _plot_scores(
            axes,
            rows,
            metric.column,
            label=label,
            marker="o",
            linestyle="",
            err_style="bars",
            err_kws=bar_style,
        )


def _plot_scores(axes: Axes, rows: Rows, column: str, **options: Any) -> None:
    """Plots `column` of `rows` with its interval. `options` go to `lineplot`."""
    frame = melt_intervals(rows, column, POSITION)
    sns.lineplot(
        frame,
        x=POSITION,
        y=column,
        **INTERVAL_OPTIONS,
        color=PRIMARY_COLOR,
        markeredgewidth=0,
        legend=False,
        ax=axes,
        **options,
    )


def _get_series_label(metric: Metric) -> str:
    return "Test error" if metric.is_error else "Test score"


def _mark_selected_values(axes: Axes, rows: Rows, metric: Metric) -> None:
    if selected := [row for row in rows if row["selected_folds"]]:
        fold_count = sum(row["selected_folds"] for row in selected)
        axes.scatter(
            [row[POSITION] for row in selected],
            [row[metric.column] for row in selected],
            [45 + 90 * row["selected_folds"] / fold_count for row in selected],
            facecolors="none",
            edgecolors=TEXT_COLOR,
            linewidths=0.8,
            zorder=3,
            label="Chosen by tuning",
        )


def _mark_best_value(axes: Axes, rows: Rows, metric: Metric, hyperparameter: str) -> None:
    best = metric.find_best_row(rows)
    score = best[metric.column]
    axes.plot(
        best[POSITION], score, "D", color=TEXT_COLOR, markersize=3.5, zorder=4, label=metric.superlative
    )
    title = f"{metric.superlative} at {format_label(best[hyperparameter])}: {score:.4f}"
    axes.set_title(title, loc="right", size="medium", pad=3)
