"""Plots the number of businesses per map cell, with a panel for each region."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from tastegraph.report.density import MIN_CELL_COUNT, Region
from tastegraph.report.figures.canvas import GRID_COLOR, SEQUENTIAL_COLORMAP, create_figure, truncate_label

MAX_PANEL_COUNT = 12
_MAX_CITY_LABELS = 6
_MIN_CELLS_ACROSS = 6


def plot_density_map(regions: Sequence[Region], business_count: int) -> Figure:
    """Returns the map of the first `MAX_PANEL_COUNT` of `regions`. `business_count` is the study's total."""
    regions = regions[:MAX_PANEL_COUNT]
    counts = pd.concat([region.cells["count"] for region in regions])
    column_count = 1 if len(regions) == 1 else 2 if len(regions) <= 4 else 3
    row_count = ceil(len(regions) / column_count)
    coverage = f"{counts.sum():,} of {business_count:,} businesses are shown"
    figure = create_figure(
        0.85 + row_count * (3.3 / column_count + 0.3 * (column_count > 1)),
        f"{coverage}. The fullest cell has {counts.max():,}.",
    )
    figure.set_layout_engine("compressed")  # the constrained layout clips the titles of square axes
    norm = LogNorm(MIN_CELL_COUNT, max(counts.max(), 2 * MIN_CELL_COUNT))
    for index, region in enumerate(regions, 1):
        axes = figure.add_subplot(row_count, column_count, index)
        cells = _plot_region(axes, region, norm)
        title = f"Cells of {region.cell_kilometers:g} km"
        if len(regions) == 1:
            _label_cities(axes, cells)
        elif cities := _rank_cities(cells):
            title = f"{truncate_label(cities[0], 16)}\n{title}"
        axes.set_title(title, size="small", pad=3)
    colorbar = figure.colorbar(axes.collections[0], ax=figure.axes, location="bottom", aspect=30, shrink=0.8)
    ticks = np.unique(np.geomspace(norm.vmin or 1, norm.vmax or 1, 4).round().astype(int))
    colorbar.set_ticks(ticks.tolist(), labels=[f"{tick:,}" for tick in ticks])
    colorbar.ax.xaxis.set_minor_locator(NullLocator())
    colorbar.set_label(f"Businesses per cell\n({coverage})")
    return figure


def _plot_region(axes: Axes, region: Region, norm: LogNorm) -> pd.DataFrame:
    """Draws `region` centered in a square, and returns its cells with their indices in that square."""
    width, height = (int(region.cells[axis].max()) + 1 for axis in "xy")
    size = max(width + 2, height + 2, _MIN_CELLS_ACROSS)
    cells = region.cells.assign(
        x=region.cells["x"].astype(int) + (size - width) // 2,
        y=region.cells["y"].astype(int) + (size - height) // 2,
    )
    grid = np.full((size, size), np.nan)
    grid[cells["y"], cells["x"]] = cells["count"]
    sns.heatmap(
        grid,
        ax=axes,
        cmap=SEQUENTIAL_COLORMAP,
        norm=norm,
        cbar=False,
        square=True,
        xticklabels=False,
        yticklabels=False,
    )
    axes.invert_yaxis()  # north is up
    axes.spines[:].set(visible=True, color=GRID_COLOR)
    return cells


def _rank_cities(cells: pd.DataFrame) -> list[str]:
    """Returns the cities of `cells`, by the descending total count of their cells."""
    return list(cells.groupby("city")["count"].sum().sort_values(ascending=False, kind="stable").index)


def _label_cities(axes: Axes, cells: pd.DataFrame) -> None:
    """Labels the largest cities, each above its fullest cell for which the label overlaps no other."""
    size, positions = axes.get_xlim()[1], dict[str, tuple[int, int]]()
    for city in _rank_cities(cells)[:_MAX_CITY_LABELS]:
        for x, y in cells.loc[cells["city"] == city, ["x", "y"]].to_numpy():
            if all(
                abs(x - other_x) > size / 4 or abs(y - other_y) > size / 14
                for other_x, other_y in positions.values()
            ):
                positions[city] = (x, y)
                break
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": "small", "in_layout": False}
    background = {"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.3}
    for city, (x, y) in positions.items():
        axes.text(x + 0.5, y + 1.05, truncate_label(city, 16), bbox=background, **style)
