"""User-based collaborative filtering, with similarities computed on co-rated businesses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np

from tastegraph.data.ratings import radix_argsort
from tastegraph.models.neighborhood.base import NeighborhoodModel, NeighborSums
from tastegraph.models.neighborhood.query_chunks import map_query_chunks
from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.indices import decode_pairs, encode_pairs
from tastegraph.numerics.jit import jit_inline, jit_nonallocating
from tastegraph.numerics.simd import keep_where_positive, load_vector, make_zero_vector, store_vector
from tastegraph.numerics.tolerances import EPSILON
from tastegraph.numerics.transpose import transpose_matrix

COSINE, PEARSON, AGREEMENT, DISTANCE = range(4)
SIMILARITY_TYPES = {"cosine": COSINE, "pearson": PEARSON, "agreement": AGREEMENT, "distance": DISTANCE}
MAX_DENSE_COLUMNS = 512  # in a table with at most this many nonempty columns, most rows overlap
BLOCK_SIZE = 16  # queries per dense block, whose sums fit the SIMD registers


@dataclass(kw_only=True)
class UserKNN(NeighborhoodModel):
    """Corrects a baseline by similar users' ratings of the business (user-based kNN).

    This is user-based k-nearest-neighbor collaborative filtering, with every rater of the business as a
    neighbor. With d the mean squared difference on co-rated businesses, the `similarity` named `agreement` is
    1 / (1 + d), and `distance` is d.
    """

    similarity: Literal["cosine", "pearson", "agreement", "distance"] = "pearson"

    model_key = "neighbours"

    def compute_neighbor_sums(
        self, variants: Sequence[Self], rows: IndexArray, columns: IndexArray
    ) -> list[NeighborSums]:
        """Returns the similarity-weighted sums; see `NeighborhoodModel.compute_neighbor_sums`."""
        table = self.table_
        values = table.stars
        if self.similarity == "cosine":
            norms = np.sqrt(np.bincount(table.users, values**2))[table.users]
            values = np.divide(values, norms, out=np.zeros(len(values)), where=norms >= EPSILON)
        elif self.similarity == "pearson":
            values = values - table.user_means[table.users]
        similarity_type, by_row, residuals = (
            SIMILARITY_TYPES[self.similarity],
            table.to_user_csr(values),
            self.residuals_,
        )
        if np.count_nonzero(table.business_counts) <= MAX_DENSE_COLUMNS:
            # Queries for businesses in one group map to the same cell, which is computed once.
            cells, inverse = np.unique(encode_pairs(columns, rows), return_inverse=True)
            cell_columns, cell_rows = decode_pairs(cells)
            compute_sums = partial(
                _compute_sums_by_column, similarity_type, by_row, table.n_businesses, residuals
            )
            sums = map_query_chunks(
                compute_sums, cell_rows, cell_columns.astype(np.int32), np.arange(len(cells))
            )
            sums = sums[:, inverse]
        else:
            by_column = transpose_matrix(by_row, table.n_businesses)
            compute_sums = partial(_compute_sums_by_row, similarity_type, by_row, by_column, residuals)
            sums = map_query_chunks(compute_sums, rows, columns, radix_argsort(rows, table.n_users))
        return [NeighborSums(*sums)] * len(variants)


def _compute_sums_by_column(
    similarity_type: int,
    by_row: Csr,
    column_count: int,
    residuals: Csr,
    rows: IndexArray,
    columns: IndexArray,
) -> FloatArray:
    """Computes the neighbor sums by comparing each rater of a column with a dense block of query rows.

    Args:
        similarity_type: A value of `SIMILARITY_TYPES`.
        by_row: The ratings (rows, column_count), normalized or centered as the similarity requires.
        column_count: The number of columns of `by_row`.
        residuals: The residuals (target columns, rows).
        rows: The row of each query (n,).
        columns: The target column of each query (n,), in ascending order.

    Returns:
        An array (2, n): the similarity-weighted residual sums, and the sums of absolute similarities.
    """
    results = np.empty((2, len(rows)))
    block, sums = np.zeros((column_count, 2, BLOCK_SIZE)), np.empty((3, BLOCK_SIZE))
    _fill_sums_by_column(similarity_type, by_row, residuals, rows, columns, block, sums, results)
    return results


@jit_nonallocating
def _fill_sums_by_column(
    similarity_type: int,
    by_row: Csr,
    residuals: Csr,
    rows: IndexArray,
    columns: IndexArray,
    block: FloatArray,
    sums: FloatArray,
    results: FloatArray,
) -> None:
    """Writes `results` for `_compute_sums_by_column`, with one query in each SIMD lane.

    `block` (column_count, 2, BLOCK_SIZE) is a workspace of zeros, for the query rows' values and for
    indicators of their entries. `sums` (3, BLOCK_SIZE) is a workspace.
    """
    indptr, indices, values = by_row
    zeros, end = make_zero_vector(sums, BLOCK_SIZE), 0
    while end < len(rows):
        start, column = end, columns[end]
        while end < len(rows) and end < start + BLOCK_SIZE and columns[end] == column:
            for row_entry in range(indptr[rows[end]], indptr[rows[end] + 1]):
                block[indices[row_entry], 0, end - start] = values[row_entry]
                block[indices[row_entry], 1, end - start] = 1.0
            end += 1
        totals = weights = zeros
        for rater_entry in range(residuals.indptr[column], residuals.indptr[column + 1]):
            neighbor, residual = residuals.indices[rater_entry], residuals.data[rater_entry]
            entries = range(np.uint64(indptr[neighbor]), np.uint64(indptr[neighbor + 1]))
            first_sum = second_sum = third_sum = zeros
            if similarity_type <= PEARSON:
                for entry in entries:
                    row_values = load_vector(block, (indices[entry], 0, 0), BLOCK_SIZE)
                    is_rated = load_vector(block, (indices[entry], 1, 0), BLOCK_SIZE)
                    first_sum += row_values * values[entry]
                    second_sum += row_values * row_values
                    third_sum += is_rated * (values[entry] * values[entry])
            else:
                for entry in entries:
                    is_rated = load_vector(block, (indices[entry], 1, 0), BLOCK_SIZE)
                    differences = load_vector(block, (indices[entry], 0, 0), BLOCK_SIZE)
                    differences -= is_rated * values[entry]
                    first_sum += differences * differences
                    second_sum += is_rated
            store_vector(sums, (0, 0), first_sum)
            store_vector(sums, (1, 0), second_sum)
            store_vector(sums, (2, 0), third_sum)
            # The similarities replace the first sums. With the branches inside, the loop is not vectorized.
            if similarity_type == PEARSON:
                for lane in range(sums.shape[1]):
                    sums[0, lane] = _compute_correlation(sums[0, lane], sums[1, lane], sums[2, lane])
            elif similarity_type != COSINE:
                for lane in range(sums.shape[1]):
                    sums[0, lane] = _convert_distance(similarity_type, sums[0, lane], sums[1, lane])
            similarities = load_vector(sums, (0, 0), BLOCK_SIZE)
            negated = zeros - similarities
            totals += similarities * residual
            weights += keep_where_positive(similarities, similarities) + keep_where_positive(negated, negated)
        store_vector(sums, (0, 0), totals)
        store_vector(sums, (1, 0), weights)
        for query in range(start, end):
            results[0, query], results[1, query] = sums[0, query - start], sums[1, query - start]
            for row_entry in range(indptr[rows[query]], indptr[rows[query] + 1]):
                store_vector(block, (indices[row_entry], 0, 0), zeros)
                store_vector(block, (indices[row_entry], 1, 0), zeros)


def _compute_sums_by_row(
    similarity_type: int, by_row: Csr, by_column: Csr, residuals: Csr, rows: IndexArray, columns: IndexArray
) -> FloatArray:
    """Computes the neighbor sums by comparing one row at a time with all rows, in reused accumulators.

    Args:
        similarity_type: A value of `SIMILARITY_TYPES`.
        by_row: The ratings (rows, columns), normalized or centered as the similarity requires.
        by_column: The transpose of `by_row`.
        residuals: The residuals (target columns, rows).
        rows: The row of each query (n,), in ascending order.
        columns: The target column of each query (n,).

    Returns:
        An array (2, n), as from `_compute_sums_by_column`.
    """
    width = 1 if similarity_type == COSINE else 3 if similarity_type == PEARSON else 2  # sums per neighbor
    results, sums = np.empty((2, len(rows))), np.zeros(width * (len(by_row.indptr) - 1) + 2)
    _fill_sums_by_row(similarity_type, by_row, by_column, residuals, rows, columns, width, sums, results)
    return results


@jit_nonallocating
def _fill_sums_by_row(
    similarity_type: int,
    by_row: Csr,
    by_column: Csr,
    residuals: Csr,
    rows: IndexArray,
    columns: IndexArray,
    width: int,
    sums: FloatArray,
    results: FloatArray,
) -> None:
    """Writes `results` for `_compute_sums_by_row`. `sums` is a workspace with `width` zeros for each row."""
    row_count, one, two = len(by_row.indptr) - 1, np.uint64(1), np.uint64(2)
    update_count = 0
    for pair in range(len(rows)):
        row, column = rows[pair], columns[pair]
        if pair == 0 or rows[pair - 1] != row:
            update_count = _accumulate_sums(similarity_type, by_row, by_column, row, sums)
        total = weight = 0.0
        for entry in range(np.uint64(residuals.indptr[column]), np.uint64(residuals.indptr[column + 1])):
            offset = np.uint64(width * residuals.indices[entry])
            similarity = sums[offset]
            if similarity_type == PEARSON:
                similarity = _compute_correlation(similarity, sums[offset + one], sums[offset + two])
            elif similarity_type != COSINE:
                similarity = _convert_distance(similarity_type, similarity, sums[offset + one])
            total += similarity * residuals.data[entry]
            weight += abs(similarity)
        results[0, pair], results[1, pair] = total, weight
        if pair + 1 == len(rows) or rows[pair + 1] == row:
            continue
        if 8 * update_count > row_count:
            for index in range(len(sums)):
                sums[index] = 0.0
            continue
        for row_entry in range(by_row.indptr[row], by_row.indptr[row + 1]):
            common_column = by_row.indices[row_entry]
            for entry in range(
                np.uint64(by_column.indptr[common_column]), np.uint64(by_column.indptr[common_column + 1])
            ):
                offset = np.uint64(width * by_column.indices[entry])
                sums[offset] = sums[offset + one] = sums[offset + two] = 0.0


@jit_inline
def _accumulate_sums(similarity_type: int, by_row: Csr, by_column: Csr, row: int, sums: FloatArray) -> int:
    """Adds the terms of `row` and every row, over their co-rated columns, to each row's adjacent `sums`.

    The terms are x y for COSINE; x y, x^2 and y^2 for PEARSON; and otherwise (x - y)^2 and 1.

    Returns:
        The number of updates.
    """
    indptr, neighbors, values = by_column
    update_count, one, two = 0, np.uint64(1), np.uint64(2)
    for row_entry in range(by_row.indptr[row], by_row.indptr[row + 1]):
        column, row_value = by_row.indices[row_entry], by_row.data[row_entry]
        entries = range(np.uint64(indptr[column]), np.uint64(indptr[column + 1]))
        update_count += indptr[column + 1] - indptr[column]
        if similarity_type == COSINE:
            for entry in entries:
                sums[np.uint32(neighbors[entry])] += row_value * values[entry]
        elif similarity_type == PEARSON:
            for entry in entries:
                offset, neighbor_value = np.uint64(3 * neighbors[entry]), values[entry]
                sums[offset] += row_value * neighbor_value
                sums[offset + one] += row_value * row_value
                sums[offset + two] += neighbor_value * neighbor_value
        else:
            for entry in entries:
                offset, difference = np.uint64(2 * neighbors[entry]), row_value - values[entry]
                sums[offset] += difference * difference
                sums[offset + one] += 1.0
    return update_count


@jit_inline
def _compute_correlation(product_sum: float, first_square_sum: float, second_square_sum: float) -> float:
    """Returns Pearson's r from the sums of x y, x^2 and y^2 of two centered rows, or 0 if a norm is 0."""
    correlation = product_sum / np.sqrt(first_square_sum * second_square_sum)
    return correlation if (first_square_sum >= EPSILON**2) & (second_square_sum >= EPSILON**2) else 0.0


@jit_inline
def _convert_distance(similarity_type: int, square_sum: float, count: float) -> float:
    """Returns AGREEMENT or DISTANCE from the sum of (x - y)^2 over `count` co-rated columns; 0 for none."""
    numerator = count if similarity_type == AGREEMENT else square_sum
    denominator = count + square_sum if similarity_type == AGREEMENT else count
    return numerator / (denominator if denominator > 1 else 1.0)
