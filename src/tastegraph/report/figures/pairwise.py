"""Plots the outcome of the paired test between every two methods, or every two rankers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tastegraph.report.differences import DifferenceLabel, classify_difference
from tastegraph.report.figures.canvas import PRIMARY_COLOR, create_figure, truncate_label

_OUTCOME_COLORS = {"Row loses": "#F0B27A", "No clear winner": "#DDDDDD", "Row wins": PRIMARY_COLOR}
_MAX_NAMED_COLUMNS = 16  # more columns are labeled by their rank


def compute_outcomes(pairs: Sequence[Mapping[str, Any]], is_error: bool) -> tuple[list[str], np.ndarray]:
    """Returns the names in `pairs`, best first, and a matrix: 1 if the row wins, -1 if it loses, else 0.

    `pairs` is a result of `compare_pairs`. The diagonal is NaN.
    """
    names = list(dict.fromkeys(pair[role] for pair in pairs for role in ("method", "comparator")))
    outcomes = np.full((len(names), len(names)), np.nan)
    for pair in pairs:
        row, column = names.index(pair["method"]), names.index(pair["comparator"])
        is_win = classify_difference(pair, "difference", is_error) == DifferenceLabel.BETTER
        outcomes[row, column], outcomes[column, row] = int(is_win), -int(is_win)
    return names, outcomes


def plot_pairwise_wins(pairs: Sequence[Mapping[str, Any]], is_error: bool) -> Figure:
    """Returns the matrix of `compute_outcomes`, with each row's number of wins."""
    names, outcomes = compute_outcomes(pairs, is_error)
    win_counts, labels = (outcomes == 1).sum(axis=1), list(map(truncate_label, names))
    has_named_columns = len(names) <= _MAX_NAMED_COLUMNS
    figure = create_figure(
        1.9 + 0.15 * len(names) if has_named_columns else 0.9 + 0.125 * len(names),
        f"{names[0]} beats {win_counts[0]} of the other {len(names) - 1} beyond chance. "
        f"{win_counts.sum()} of {len(pairs)} pairs have a clear winner.",
    )
    axes = figure.subplots()
    sns.heatmap(
        outcomes,
        ax=axes,
        cmap=list(_OUTCOME_COLORS.values()),
        vmin=-1,
        vmax=1,
        cbar=False,
        linewidths=0.5,
        xticklabels=False,
        yticklabels=False,
    )
    centers = np.arange(len(names)) + 0.5
    if has_named_columns:
        axes.set_xticks(centers, labels, rotation=90)
    else:
        ranks = [1, *range(5, len(names) + 1, 5)]
        axes.set_xticks([rank - 0.5 for rank in ranks], list(map(str, ranks)))
        axes.set_xlabel("The comparator's rank")
        labels = [f"{label} ({rank})" for rank, label in enumerate(labels, 1)]
    axes.set_yticks(centers, labels)
    axes.tick_params(length=0, labelsize="small")
    axes.grid(False)
    for center, text in zip([-0.1, *centers], ["Wins", *map(str, win_counts)], strict=True):
        alignment = "baseline" if center < 0 else "center"
        axes.text(1.02, center, text, transform=axes.get_yaxis_transform(), va=alignment, size="small")
    handles = [Patch(color=color, label=label) for label, color in reversed(_OUTCOME_COLORS.items())]
    figure.legend(
        handles=handles,
        loc="outside lower center",
        ncols=3,
        fontsize="small",
        columnspacing=1,
        handlelength=1,
    )
    return figure
