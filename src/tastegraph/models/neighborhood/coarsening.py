"""Merges users, businesses or both into groups."""

from typing import NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.jit import jit_nonallocating


class Grouping(NamedTuple):
    """The group index of each user and of each business. None leaves that side ungrouped."""

    users: IndexArray | None = None
    businesses: IndexArray | None = None

    def map_pairs(self, users: IndexArray, businesses: IndexArray) -> tuple[IndexArray, IndexArray]:
        """Returns the group indices of the pairs `users` (n,) and `businesses` (n,)."""
        return (
            users if self.users is None else self.users.take(users),
            businesses if self.businesses is None else self.businesses.take(businesses),
        )


def coarsen_ratings(ratings: Ratings, grouping: Grouping, keep_split_metadata: bool = False) -> Ratings:
    """Returns a table with one rating for each pair of groups: the mean of their `ratings`.

    Args:
        ratings: The original ratings, which are returned if `grouping` groups neither side.
        grouping: The group of each user and business.
        keep_split_metadata: Whether each cell gets what a validation split needs: the mean date of its
            ratings, and whether any of them may be evaluated.
    """
    if grouping.users is None and grouping.businesses is None:
        return ratings
    row_ids = ratings.user_ids if grouping.users is None else np.arange(grouping.users.max() + 1)
    column_ids = (
        ratings.business_ids if grouping.businesses is None else np.arange(grouping.businesses.max() + 1)
    )
    rows, columns = grouping.map_pairs(ratings.users, ratings.businesses)
    cells, cell_rows, cell_columns = _assign_cells(rows, columns, len(row_ids), len(column_ids))
    cell_sizes = np.bincount(cells)

    def compute_cell_means(values: np.ndarray) -> FloatArray:
        return np.bincount(cells, values.astype(float, copy=False)) / cell_sizes

    dates, evaluation_mask = (ratings.dates, ratings.evaluation_mask) if keep_split_metadata else (None, None)
    return Ratings(
        cell_rows,
        cell_columns,
        compute_cell_means(ratings.stars),
        row_ids,
        column_ids,
        None if dates is None else compute_cell_means(dates).astype(dates.dtype),
        ratings.scale,
        evaluation_mask=None if evaluation_mask is None else compute_cell_means(evaluation_mask) > 0,
    )


def _assign_cells(
    rows: IndexArray, columns: IndexArray, row_count: int, column_count: int
) -> tuple[np.ndarray, IndexArray, IndexArray]:
    """Numbers the distinct pairs of `rows` (n,) and `columns` (n,) by row and then by column.

    Returns each pair's cell index (n,), and the row and column of each cell.
    """
    cells = np.empty(len(rows), np.int64)
    order, cell_rows, cell_columns = (np.empty(len(rows), np.int32) for _ in range(3))
    offsets, last_columns = np.zeros((2, row_count + 1), np.int64)
    column_offsets = np.zeros(column_count + 1, np.int64)
    _fill_cells(rows, columns, order, column_offsets, last_columns, offsets, cells, cell_rows, cell_columns)
    return cells, cell_rows[: offsets[-1]].copy(), cell_columns[: offsets[-1]].copy()


@jit_nonallocating
def _fill_cells(
    rows: IndexArray,
    columns: IndexArray,
    order: IndexArray,
    column_offsets: np.ndarray,
    last_columns: np.ndarray,
    offsets: np.ndarray,
    cells: np.ndarray,
    cell_rows: IndexArray,
    cell_columns: IndexArray,
) -> None:
    """Writes the results of `_assign_cells` to the last three arrays, and each row's first cell to `offsets`.

    `order` (n,) is a workspace. `column_offsets`, `last_columns` and `offsets` hold zeros on entry.
    """
    for index in range(len(columns)):  # a counting sort by column
        column_offsets[np.uint32(columns[index] + 1)] += 1
    for index in range(len(column_offsets) - 1):
        column_offsets[index + 1] += column_offsets[index]
    for index in range(len(columns)):
        order[np.uint64(column_offsets[np.uint32(columns[index])])] = index
        column_offsets[np.uint32(columns[index])] += 1
    for index in range(len(order)):
        pair = np.uint64(order[index])
        row, column = np.uint32(rows[pair]), columns[pair] + 1  # 0 marks a row without cells
        offsets[row + 1] += last_columns[row] != column
        last_columns[row], cells[pair] = column, offsets[row + 1] - 1
    for index in range(len(offsets) - 1):
        offsets[index + 1] += offsets[index]
    for index in range(len(order)):
        cells[index] += offsets[np.uint32(rows[index])]
        cell = np.uint64(cells[index])
        cell_rows[cell], cell_columns[cell] = rows[index], columns[index]
