"""Plots each method's gain over the reference in each study of a comparison."""

from collections.abc import Mapping
from itertools import cycle, islice
from typing import Any

import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from tastegraph.evaluation.comparison import (
    PRIMARY_METRICS,
    ScoreSummary,
    sort_methods_across_studies,
    summarize_scores,
)
from tastegraph.report.comparison.tables import get_study_labels
from tastegraph.report.figures.canvas import (
    MUTED_COLOR,
    NamedFigures,
    add_legend,
    create_figure,
    truncate_label,
)
from tastegraph.report.figures.intervals import INTERVAL_OPTIONS, melt_intervals

_STUDY_COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#777777")  # Okabe-Ito
_AXIS_LABELS = {"rmse": "The reference's RMSE\nminus the method's", "ndcg": "nDCG minus\nthe reference's"}
_MAX_LINEAR_GAIN = 0.3  # a larger gain selects a symlog axis, so that small gains stay distinguishable


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a figure for each task in `inputs["scores"]` in which a study compares two or more methods."""
    labels = get_study_labels(dict(inputs["summary"]["studies"]))
    for task, metric in PRIMARY_METRICS.items():
        by_study = {
            study: comparable_scores
            for study, scores in summarize_scores(inputs["scores"], metric).items()
            if len(
                comparable_scores := {
                    name: summary for name, summary in scores.items() if summary.difference is not None
                }
            )
            > 1
        }
        if by_study:
            yield f"gain_{task}", _plot_gains(by_study, metric, labels)


def _plot_gains(
    by_study: Mapping[str, Mapping[str, ScoreSummary]], metric: str, labels: Mapping[str, str]
) -> Figure:
    methods, sign = sort_methods_across_studies(by_study, metric), -1 if metric == "rmse" else 1
    best_methods = ", ".join(
        f"{sort_methods_across_studies({study: by_study[study]}, metric)[0]} in {study}" for study in by_study
    )
    figure = create_figure(
        1.5 + len(methods) * (0.1 + 0.055 * len(by_study)), f"The largest gain: {best_methods}."
    )
    axes = figure.subplots()
    axes.axvline(0, color=MUTED_COLOR, linewidth=0.6)
    for row_index in range(0, len(methods), 2):
        axes.axhspan(row_index - 0.5, row_index + 0.5, color=MUTED_COLOR, alpha=0.07, linewidth=0)
    rows = [
        {
            "study": study,
            "method": method,
            "gain": summary.difference,
            "gain_low": summary.low,
            "gain_high": summary.high,
        }
        for study, scores in by_study.items()
        for method, summary in scores.items()
    ]
    frame, study_count = melt_intervals(rows, "gain", "study", "method"), len(by_study)
    sns.pointplot(
        x=sign * frame["gain"],
        y=frame["method"],
        order=methods,
        hue=frame["study"].map(labels),
        palette=list(islice(cycle(_STUDY_COLORS), study_count)),
        markers=list(islice(cycle("osDPX"), study_count)),
        **INTERVAL_OPTIONS,
        dodge=0.8 * (1 - 1 / study_count),
        linestyle="none",
        linewidth=0.8,
        markersize=2.6,
        ax=axes,
    )
    max_gain = max(
        abs(summary.difference or 0) for scores in by_study.values() for summary in scores.values()
    )
    if max_gain > _MAX_LINEAR_GAIN:
        axes.set_xscale("symlog", linthresh=0.01)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.tick_params(axis="x", rotation=90)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.set_yticks(range(len(methods)), list(map(truncate_label, methods)))
    axes.set(
        ylabel=None,
        ylim=(len(methods) - 0.5, -0.5),
        xlabel=_AXIS_LABELS[metric] + "\n(logarithmic beyond 0.01)" * (max_gain > _MAX_LINEAR_GAIN),
    )
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", visible=False)
    return add_legend(figure, markerscale=1.6, title="Study")
