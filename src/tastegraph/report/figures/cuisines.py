"""Plots the cuisine tree, with the number of the study's businesses in each cuisine."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from tastegraph.report.figures.canvas import (
    BAR_COLOR,
    MUTED_COLOR,
    NamedFigures,
    create_figure,
    truncate_label,
)
from tastegraph.report.wording import adapt_wording

# Horizontal coordinates, as fractions of the axes' width.
_BRANCH_X, _LABEL_X, _BAR_X, _MAX_BAR_WIDTH = 0.03, 0.08, 0.62, 0.24


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields the tree of `inputs["groups"]`, restricted to the businesses in `inputs["ratings"]`."""
    rated_business_ids = set(inputs["ratings"]["business_id"].unique().to_pylist())
    groups = [row for row in inputs["groups"].to_pylist() if row["business_id"] in rated_business_ids]
    if not groups:
        return
    family_counts = Counter(row["family"] for row in groups)
    leaf_counts = Counter((row["family"], row["cuisine"]) for row in groups)
    sorted_leaves = sorted(
        leaf_counts, key=lambda leaf: (-family_counts[leaf[0]], leaf[0], -leaf_counts[leaf], leaf[1])
    )

    figure = create_figure(
        0.4 + 0.145 * (len(leaf_counts) + 1.3 * len(family_counts)),
        f"{len(leaf_counts)} cuisines in {len(family_counts)} groups. The largest group is "
        f"{sorted_leaves[0][0]}.",
    )
    axes = figure.subplots()
    axes.set_axis_off()
    line_style: dict[str, Any] = {"colors": MUTED_COLOR, "linewidths": 0.6}
    text_style: dict[str, Any] = {"va": "center"}
    row = 0.0
    for family in dict.fromkeys(family for family, _ in sorted_leaves):
        cuisines = [cuisine for parent, cuisine in sorted_leaves if parent == family]
        y_positions = [row + 1 + index for index in range(len(cuisines))]
        counts = [leaf_counts[family, cuisine] for cuisine in cuisines]
        widths = [_MAX_BAR_WIDTH * count / max(leaf_counts.values()) for count in counts]
        axes.text(0, row, truncate_label(family, 26), weight="bold", **text_style)
        axes.hlines(y_positions, _BRANCH_X, _LABEL_X - 0.01, **line_style)
        axes.vlines(_BRANCH_X, row + 0.5, y_positions[-1], **line_style)
        axes.barh(y_positions, widths, 0.65, _BAR_X, color=BAR_COLOR)
        for y, cuisine, count, width in zip(y_positions, cuisines, counts, widths, strict=True):
            axes.text(_LABEL_X, y, truncate_label(cuisine, 26), **text_style)
            axes.text(_BAR_X + width + 0.01, y, f"{count:,}", color=MUTED_COLOR, **text_style)
        row += len(cuisines) + 1.3
    heading = adapt_wording("Businesses", inputs["summary"]["has_restaurants"])
    axes.text(_BAR_X, 0, heading, color=MUTED_COLOR, **text_style)
    axes.set(xlim=(0, 1), ylim=(row - 0.6, -0.7))
    yield "cuisine_tree", figure
