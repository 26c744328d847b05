"""Plots the counts after each filter step, the degree and rating distributions, and the map."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import Any

import numpy as np
import pyarrow.compute as pc
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from tastegraph.evaluation.breakdowns import group_by_stars
from tastegraph.report.density import compute_regions
from tastegraph.report.figures.canvas import BAR_COLOR, TEXT_COLOR, NamedFigures, add_legend, create_figure
from tastegraph.report.figures.density_map import plot_density_map
from tastegraph.report.funnel import describe_filter_step
from tastegraph.report.wording import adapt_wording

_UNFILTERED_COLOR = "#B4BFC9"


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields the figures of the tables in `inputs`. `params` has the study's filter."""
    yield (
        "funnel",
        _plot_filter_steps(inputs["funnel"], params["filter"], inputs["summary"]["has_restaurants"]),
    )
    for entity, entity_label in (("user", "Users"), ("business", "Businesses")):
        degrees = {scope: graph[f"{entity}_degrees"] for scope, graph in inputs["graph"].items()}
        yield (
            f"{entity}_degrees",
            _plot_degree_distribution(degrees["study"], degrees["unfiltered"], entity, entity_label),
        )
    if not inputs["ratings"]["stars"].null_count:
        yield "stars", _plot_star_distribution(inputs["ratings"]["stars"].to_numpy())
    rated_ids, businesses = inputs["ratings"]["business_id"].unique(), inputs["businesses"]
    if regions := compute_regions(
        businesses.filter(pc.is_in(businesses["business_id"], rated_ids)).to_pandas()
    ):
        yield "map", plot_density_map(regions, len(rated_ids))


def _plot_filter_steps(
    steps: Sequence[Mapping[str, Any]], filter_config: Mapping[str, Any], has_restaurants: bool
) -> Figure:
    counts = [step["ratings"] for step in steps]
    labels = [
        fill(
            adapt_wording(describe_filter_step(step["step"], filter_config), has_restaurants), 26, max_lines=3
        )
        for step in steps
    ]
    figure = create_figure(
        0.5 + 0.45 * len(steps), f"Of {counts[0]:,} ratings read, {counts[-1]:,} are kept."
    )
    axes = figure.subplots()
    sns.barplot(x=counts, y=range(len(steps)), orient="y", width=0.6, color=BAR_COLOR, errorbar=None, ax=axes)
    axes.bar_label(axes.containers[0], fmt="{:,.0f}", padding=3)  # type: ignore[arg-type]
    axes.set_yticks(range(len(steps)), labels)
    axes.grid(visible=False)
    axes.set(xlabel="Ratings left", xticks=[], xlim=(0, 1.7 * counts[0]))
    axes.tick_params(axis="y", length=0)
    axes.spines["bottom"].set_visible(False)
    return figure


def _plot_degree_distribution(
    study: list[list[int]], unfiltered: list[list[int]], entity: str, entity_label: str
) -> Figure:
    """Plots `study` and `unfiltered`, lists of [degree, count] sorted by degree, on log-log axes."""
    figure = create_figure(
        2.7, f"{entity_label} in the study have from {study[0][0]:,} to {study[-1][0]:,} ratings each."
    )
    axes = figure.subplots()
    layers = [(unfiltered, "Before the filter", _UNFILTERED_COLOR, "s")] if unfiltered != study else []
    for pairs, label, color, marker in [*layers, (study, "In the study", TEXT_COLOR, "o")]:
        degrees, counts = np.transpose(pairs)
        sns.scatterplot(
            x=degrees,
            y=counts,
            s=7,
            color=color,
            marker=marker,
            label=label,
            linewidth=0,
            legend=False,
            ax=axes,
        )
    axes.set(xscale="log", yscale="log", xlabel=f"Ratings per {entity}", ylabel=entity_label)
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axis.set_minor_formatter(NullFormatter() if high > 10 * low else StrMethodFormatter("{x:,.10g}"))
    return add_legend(figure, markerscale=2) if layers else figure


def _plot_star_distribution(stars: np.ndarray) -> Figure:
    labels, codes = group_by_stars(stars, (stars.min(), stars.max()))
    fractions = np.bincount(codes, minlength=len(labels)) / len(stars)
    alt_text = ", ".join(
        f"{label}: {fraction:.0%}" for label, fraction in zip(labels, fractions, strict=True)
    )
    figure = create_figure(2.2, f"The share of ratings with each number of stars. {alt_text}.")
    axes = figure.subplots()
    sns.barplot(x=list(labels), y=fractions, color=BAR_COLOR, errorbar=None, ax=axes)
    axes.set(xlabel=f"Stars (mean {stars.mean():.2f})", ylabel="Share of ratings")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
