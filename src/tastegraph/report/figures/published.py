"""Plots the RMSEs of Sawant 2013 with those of the global mean and the cold-start diagnostic."""

from collections.abc import Mapping
from typing import Any

import seaborn as sns

from tastegraph.papers.published import read_papers
from tastegraph.report.figures.canvas import (
    ACCENT_COLOR,
    PRIMARY_COLOR,
    TEXT_COLOR,
    NamedFigures,
    add_legend,
    create_figure,
)


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields the figure of `inputs["cold_start"]`, unless the diagnostic has no methods."""
    diagnostic = inputs["cold_start"]
    if not diagnostic["methods"]:
        return
    published_rmse, mean_rmse = read_papers()["Sawant 2013"]["rmse"], diagnostic["overall_mean"]
    methods, low, high = list(published_rmse), min(published_rmse.values()), max(published_rmse.values())
    figure = create_figure(
        3.2, f"The published RMSEs run from {low:.2f} to {high:.2f}. The mean scores {mean_rmse:.2f}."
    )
    axes = figure.subplots()
    points = [("Published", name, rmse) for name, rmse in published_rmse.items()] + [
        (f"Unseen users given {label}", row["method"], row[column])
        for column, label in (("correct", "the overall mean"), ("zero_mean", "a mean of 0"))
        for row in diagnostic["methods"]
    ]
    sources, names, errors = map(list, zip(*points, strict=True))
    palette = [ACCENT_COLOR, PRIMARY_COLOR, TEXT_COLOR]
    sns.scatterplot(
        x=errors, y=names, hue=sources, style=sources, palette=palette, markers=["X", "o", "s"], s=30, ax=axes
    )
    axes.axvline(
        mean_rmse, color=TEXT_COLOR, linewidth=0.8, linestyle="--", label="Predicting the overall mean"
    )
    axes.set(xlabel="RMSE, with no filter", ylim=(len(methods) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    yield "published_errors", add_legend(figure)
