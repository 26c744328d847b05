"""Plots each ranker's accuracy, coverage, fraction of poor lists, novelty and pairwise wins."""

from collections.abc import Mapping
from typing import Any

from matplotlib.ticker import FuncFormatter

from tastegraph.report.figures.canvas import NamedFigures, create_figure
from tastegraph.report.figures.forest import compute_height, describe_range, plot_forest
from tastegraph.report.figures.pairwise import plot_pairwise_wins
from tastegraph.report.figures.ranking_breakdowns import plot_ranking_breakdowns
from tastegraph.report.figures.trade_offs import plot_trade_off

_PANELS = {
    "ranking_accuracy": {"ndcg": ("nDCG", "higher"), "recall": ("Recall", "higher")},
    "ranking_lists": {"coverage": ("Coverage", "higher"), "poor_share": ("Poor lists", "lower")},
}


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields the figures of `inputs["ranking"]`, the rows of ranking.csv, its breakdowns and its details."""
    if not (rows := inputs["ranking"]):
        return
    for name, all_panels in _PANELS.items():
        panels = {column: labels for column, labels in all_panels.items() if rows[0][column] is not None}
        alt_text = " ".join(
            f"{label}: {describe_range(rows, column)}." for column, (label, _) in panels.items()
        )
        figure = create_figure(compute_height(rows) * len(panels), alt_text)
        for panel_index, (column, (label, direction)) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(len(panels), 1, panel_index)
            plot_forest(axes, rows, column, params["colors"])
            axes.set_title(f"{label} ({direction} is better)", loc="right", size="medium", weight="bold")
            if name == "ranking_lists":
                axes.xaxis.set_major_formatter(FuncFormatter(lambda fraction, _: f"{100 * fraction:.3g}%"))
        yield name, figure
    yield "ranking_breakdowns", plot_ranking_breakdowns(rows, inputs["breakdowns"], params["colors"])
    if pairs := inputs["details"]["pairs"]:
        yield "ndcg_wins", plot_pairwise_wins(pairs, is_error=False)
    novelty = inputs["details"]["novelty"]
    points = {
        row["method"]: (novelty[row["method"]], row["ndcg"]) for row in rows if row["method"] in novelty
    }
    if len(points) > 1:
        labels = ("Novelty in bits", f"nDCG@{rows[0]['top']}")
        yield "ndcg_by_novelty", plot_trade_off(points, labels, (True, True), params["colors"])
