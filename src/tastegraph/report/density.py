"""Counts businesses in the cells of a map. No result describes fewer than `MIN_CELL_COUNT` businesses."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

MIN_CELL_COUNT = 5
_REGION_DEGREES = 0.5  # businesses in adjacent squares of this size belong to one region
_KILOMETERS_PER_DEGREE = 111.2
_CELL_KILOMETERS = (0.5, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)
_MAX_CELLS_ACROSS = 40
_MIN_SHOWN_FRACTION = 0.75  # of a region's businesses; smaller cells would suppress too many


class Region(NamedTuple):
    """The grid of one contiguous area, such as a city and its suburbs."""

    cell_kilometers: float
    cells: pd.DataFrame  # by descending `count`; `x` and `y` are indices from 0, and `city` may be null


def compute_regions(businesses: pd.DataFrame) -> list[Region]:
    """Returns the regions of `businesses`, which has `latitude`, `longitude` and `city`, largest first."""
    located = businesses.dropna(subset=["latitude", "longitude"])
    located = located[(located["latitude"] != 0) | (located["longitude"] != 0)]  # (0, 0) means unknown
    if located.empty:
        return []
    squares = np.floor(located[["latitude", "longitude"]].to_numpy(float) / _REGION_DEGREES).astype(int)
    squares -= squares.min(axis=0)
    is_occupied = np.zeros(squares.max(axis=0) + 1, bool)
    is_occupied[*squares.T] = True
    labels = ndimage.label(is_occupied, np.ones((3, 3)))[0][*squares.T]
    regions = [
        region
        for _, members in located.groupby(labels)
        if len(members) >= MIN_CELL_COUNT and (region := _compute_region(members))
    ]
    return sorted(regions, key=lambda region: -region.cells["count"].sum())


def _compute_region(businesses: pd.DataFrame) -> Region | None:
    """Returns the finest grid that shows `_MIN_SHOWN_FRACTION` of `businesses`, or None if there is none."""
    # The projection and the grid depend on a rounded latitude only, so they locate no single business.
    longitude_scale = np.cos(np.radians(round(businesses["latitude"].median())))
    for size in _CELL_KILOMETERS:
        indexed = businesses.assign(
            x=businesses["longitude"] * longitude_scale * _KILOMETERS_PER_DEGREE // size,
            y=businesses["latitude"] * _KILOMETERS_PER_DEGREE // size,
        )
        cells = _count_groups(indexed, ["x", "y"])
        if (
            cells["count"].sum() >= _MIN_SHOWN_FRACTION * len(businesses)
            and np.ptp(cells[["x", "y"]].to_numpy(), axis=0).max() < _MAX_CELLS_ACROSS
        ):
            cities = _count_groups(indexed, ["x", "y", "city"]).drop_duplicates(["x", "y"])
            cells = cells.merge(cities.drop(columns="count"), how="left", on=["x", "y"])
            return Region(
                size, cells.assign(x=cells["x"] - cells["x"].min(), y=cells["y"] - cells["y"].min())
            )
    return None


def _count_groups(frame: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Returns the groups by `keys` that have at least `MIN_CELL_COUNT` rows, by descending `count`."""
    counts = frame.groupby(keys).size().reset_index(name="count")
    return counts[counts["count"] >= MIN_CELL_COUNT].sort_values("count", ascending=False, kind="stable")
