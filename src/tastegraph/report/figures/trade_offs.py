"""Plots accuracy against a second quantity, with the Pareto front of the two."""

from collections.abc import Mapping

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from tastegraph.report.figures.canvas import MUTED_COLOR, add_legend, create_figure

_MARKERS = "osD^vPX*<>"


def find_pareto_front(costs: Mapping[str, tuple[float, float]]) -> list[str]:
    """Returns the keys of `costs` that no other key dominates, by ascending first cost. Lower is better."""
    front: list[str] = []
    for name in sorted(costs, key=costs.__getitem__):
        if not front or costs[name][1] < costs[front[-1]][1] or costs[name] == costs[front[-1]]:
            front.append(name)
    return front


def plot_trade_off(
    points: Mapping[str, tuple[float, float]],
    labels: tuple[str, str],
    higher_is_better: tuple[bool, bool],
    colors: Mapping[str, str],
) -> Figure:
    """Returns a scatter plot. The legend names the Pareto front, then the most accurate other points.

    Args:
        points: The (x, y) coordinates by name, from most to least accurate. y is the accuracy.
        labels: The labels of the x and y axes.
        higher_is_better: The directions of x and y.
        colors: The color of each name.
    """
    x_sign, y_sign = (-1 if is_higher else 1 for is_higher in higher_is_better)
    front = find_pareto_front({name: (x_sign * x, y_sign * y) for name, (x, y) in points.items()})
    selected = sorted(points, key=lambda name: name not in front)[: len(_MARKERS)]
    markers = dict(zip([name for name in points if name in selected], _MARKERS, strict=False))
    figure = create_figure(
        2.9 + 0.09 * len(markers),
        f"{labels[1]} against {labels[0].lower()}. No other is better in both than {', '.join(front)}.",
    )
    axes, frame = figure.subplots(), pd.DataFrame.from_dict(dict(points), "index", columns=["x", "y"])
    axes.plot(
        frame["x"][front], frame["y"][front], color=MUTED_COLOR, linewidth=0.7, linestyle="--", zorder=1
    )
    if others := [name for name in points if name not in markers]:
        sns.scatterplot(
            frame.loc[others],
            x="x",
            y="y",
            color=[colors[name] for name in others],
            s=9,
            linewidth=0,
            ax=axes,
        )
    names = list(markers)
    sns.scatterplot(
        frame.loc[names], x="x", y="y", hue=names, style=names, palette=colors, markers=markers, s=42, ax=axes
    )
    x_label, y_label = (
        f"{label} ({'higher' if is_higher else 'lower'} is better)"
        for label, is_higher in zip(labels, higher_is_better, strict=True)
    )
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.margins(0.08)
    return add_legend(figure, max_label_length=22, fontsize="small")
