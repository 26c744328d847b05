"""Plots the topics of the reviews by the stars that go with them."""

from collections.abc import Mapping
from typing import Any

import seaborn as sns

from tastegraph.report.figures.canvas import (
    ACCENT_COLOR,
    MUTED_COLOR,
    PRIMARY_COLOR,
    NamedFigures,
    create_figure,
)

MAX_LABEL_WORDS, MAX_LABEL_LENGTH = 3, 26


def draw_figures(inputs: Mapping[str, Any], params: Mapping[str, Any]) -> NamedFigures:
    """Yields a bar for each row of `inputs["topics"]`, which is sorted by descending stars."""
    if not (topics := inputs["topics"]):
        return
    labels = [_format_label(topic["words"]) for topic in topics]
    differences = [topic["stars_difference"] for topic in topics]
    figure = create_figure(
        0.8 + 0.155 * len(topics),
        f"{len(topics)} topics. '{labels[0]}' goes with the most stars, and '{labels[-1]}' with the fewest.",
    )
    axes = figure.subplots()
    sns.barplot(
        x=differences,
        y=range(len(topics)),  # two topics may have the same label
        hue=[difference > 0 for difference in differences],
        palette={True: PRIMARY_COLOR, False: ACCENT_COLOR},
        saturation=1,
        orient="y",
        errorbar=None,
        legend=False,
        ax=axes,
    )
    axes.axvline(0, color=MUTED_COLOR, linewidth=0.6)
    axes.set_yticks(range(len(topics)), labels)
    axes.set(xlabel="Stars above the mean", ylabel=None)
    yield "topics", figure


def _format_label(words: str) -> str:
    """Returns the first `MAX_LABEL_WORDS` of the comma-separated `words` that fit `MAX_LABEL_LENGTH`."""
    label_words = words.split(", ")[:MAX_LABEL_WORDS]
    while len(label_words) > 1 and len(", ".join(label_words)) > MAX_LABEL_LENGTH:
        label_words.pop()
    return ", ".join(label_words)
