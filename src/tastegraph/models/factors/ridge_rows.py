"""Solves one ridge regression for each row of a sparse matrix, as in a half-step of ALS."""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from tastegraph.data.ratings import counts_to_indptr
from tastegraph.numerics.arrays import Csr, FloatArray
from tastegraph.numerics.jit import jit_inline, jit_nonallocating
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.simd import (
    compute_reciprocal_sqrt,
    load_vector,
    make_zero_vector,
    multiply_outer,
    store_vector,
    sum_lanes,
)

TILE_SIZE = 4  # Gram matrices are summed in square tiles, so factors are padded to a multiple of this
TILE_AREA = TILE_SIZE**2
BATCH_SIZE = 16  # systems that are factorized together, one in each SIMD lane
BLOCK_COST = 1 << 19  # entries times padded rank: the work of one call of the kernel


class SortedRows(NamedTuple):
    """The nonempty rows of a matrix, by ascending entry count, so that a batch has rows of similar length."""

    row_count: int  # including the empty rows
    rows: np.ndarray  # the original index of each row of `matrix`
    matrix: Csr
    square_sums: FloatArray  # of each row's values

    @classmethod
    def from_csr(cls, matrix: Csr) -> Self:
        """Sorts the rows of `matrix`."""
        counts = np.diff(matrix.indptr)
        rows = np.argsort(counts, kind="stable")[np.count_nonzero(counts == 0) :]
        indptr = counts_to_indptr(counts[rows])
        entries = np.repeat(matrix.indptr[rows] - indptr[:-1], counts[rows]) + np.arange(indptr[-1])
        matrix = Csr(indptr, matrix.indices[entries], matrix.data[entries])
        return cls(len(counts), rows, matrix, np.add.reduceat(matrix.data**2, indptr[:-1]))


class RowRegressions:
    """The regressions of the rows of `targets` (n, m) on `rank` factors of its columns.

    A row's L2 coefficient is `regularization` times its entry count.

    Attributes:
        factors: The coefficients (n, padded rank). The padding, and a row without entries, stay 0.
    """

    def __init__(self, targets: SortedRows, rank: int, regularization: float) -> None:
        padded_rank, indptr = -(-rank // TILE_SIZE) * TILE_SIZE, targets.matrix.indptr
        self.factors = np.zeros((targets.row_count, padded_rank))
        self._targets, self._rank, self._ridges = targets, rank, float(regularization) * np.diff(indptr)
        block_starts = np.flatnonzero(np.diff(indptr[:-1] * padded_rank // BLOCK_COST, prepend=-1))
        self._blocks = list(pairwise([*block_starts.tolist(), len(targets.rows)]))

    def solve_rows(self, column_factors: FloatArray) -> float:
        """Fits `factors` to `column_factors` (m, padded rank). Returns the regularized squared error."""
        _, rows, (indptr, columns, targets), square_sums = self._targets
        padded_rank = self.factors.shape[1]

        def solve_block(bounds: tuple[int, int]) -> float:
            block = slice(*bounds)
            return _solve_rows(
                indptr[block.start :],
                columns,
                targets,
                rows[block],
                self._ridges[block],
                square_sums[block],
                column_factors,
                self.factors,
                self._rank,
                np.zeros((padded_rank + 1, padded_rank, BATCH_SIZE)),
                np.empty((TILE_SIZE, TILE_SIZE)),
                np.empty(BATCH_SIZE),
            )

        return sum(map_parallel(solve_block, self._blocks))

    def compute_penalty(self) -> float:
        """Returns the L2 regularization term of `factors`."""
        factors = self.factors.take(self._targets.rows, axis=0)
        return float(np.sum(self._ridges @ np.square(factors, out=factors)))


@jit_nonallocating
def _solve_rows(
    indptr: np.ndarray,
    columns: np.ndarray,
    targets: FloatArray,
    rows: np.ndarray,
    ridges: FloatArray,
    square_sums: FloatArray,
    column_factors: FloatArray,
    row_factors: FloatArray,
    rank: int,
    systems: FloatArray,
    tile: FloatArray,
    quadratic_forms: FloatArray,
) -> float:
    """Solves the regressions of `rows`, and returns the sum of their regularized squared errors.

    A batch whose rows have fewer entries than `rank` solves the dual systems, which are smaller.

    Args:
        indptr: The offset of each row's first entry, and the end of the last row.
        columns: The column of each entry.
        targets: The value of each entry.
        rows: The index in `row_factors` of each row. The rows are sorted by entry count.
        ridges: The L2 coefficient of each row.
        square_sums: The sum of each row's squared targets.
        column_factors: The regressors (m, padded rank).
        row_factors: Output, the coefficients (n, padded rank).
        rank: The number of coefficients without padding.
        systems: Workspace (padded rank + 1, padded rank, BATCH_SIZE); see `_solve_systems`.
        tile: Workspace (TILE_SIZE, TILE_SIZE).
        quadratic_forms: Workspace (BATCH_SIZE,).
    """
    loss, padded_rank = 0.0, row_factors.shape[1]
    for batch_start in range(0, len(rows), BATCH_SIZE):
        batch_stop = min(batch_start + BATCH_SIZE, len(rows))
        max_count = indptr[batch_stop] - indptr[batch_stop - 1]
        is_dual = max_count < rank
        size = max_count if is_dual else rank
        for row in range(batch_start, batch_stop):
            lane, start, stop = row - batch_start, indptr[row], indptr[row + 1]
            if is_dual:
                _fill_dual_system(columns, targets, start, stop, column_factors, systems, size, lane)
            else:
                _fill_primal_system(columns, targets, start, stop, column_factors, systems, size, lane, tile)
            for i in range(size):
                systems[i, i, lane] += ridges[row]
        _solve_systems(systems, size, quadratic_forms)
        for row in range(batch_start, batch_stop):
            lane = row - batch_start
            if is_dual:
                for k in range(0, padded_rank, TILE_SIZE):
                    factors = make_zero_vector(tile, TILE_SIZE)
                    for entry in range(indptr[row], indptr[row + 1]):
                        weight = systems[size, entry - indptr[row], lane]
                        factors += load_vector(column_factors, (columns[entry], k), TILE_SIZE) * weight
                    store_vector(row_factors, (rows[row], k), factors)
                loss += ridges[row] * quadratic_forms[lane]
            else:
                for i in range(rank):
                    row_factors[rows[row], i] = systems[size, i, lane]
                loss += square_sums[row] - quadratic_forms[lane]
    return loss


@jit_inline
def _fill_primal_system(
    columns: np.ndarray,
    targets: FloatArray,
    start: int,
    stop: int,
    column_factors: FloatArray,
    systems: FloatArray,
    size: int,
    lane: int,
    tile: FloatArray,
) -> None:
    """Writes X'X and X'y to `lane` of `systems`, for the entries from `start` to `stop`."""
    for j in range(0, size, TILE_SIZE):
        moments = make_zero_vector(tile, TILE_SIZE)
        for i in range(j, size, TILE_SIZE):
            gram, moments = make_zero_vector(tile, TILE_AREA), make_zero_vector(tile, TILE_SIZE)
            for entry in range(np.uint64(start), np.uint64(stop)):
                factors = load_vector(column_factors, (columns[entry], j), TILE_SIZE)
                gram += multiply_outer(column_factors, (columns[entry], i), factors)
                moments += factors * targets[entry]
            store_vector(tile, (0, 0), gram)
            for k in range(TILE_SIZE):
                for m in range(TILE_SIZE):
                    systems[np.uint64(i + k), np.uint64(j + m), lane] = tile[k, m]
        store_vector(tile, (0, 0), moments)
        for m in range(TILE_SIZE):
            systems[size, np.uint64(j + m), lane] = tile[0, m]


@jit_inline
def _fill_dual_system(
    columns: np.ndarray,
    targets: FloatArray,
    start: int,
    stop: int,
    column_factors: FloatArray,
    systems: FloatArray,
    size: int,
    lane: int,
) -> None:
    """Writes XX' and y, padded with zeros to `size` rows, to `lane` of `systems`."""
    for i in range(size):
        has_entry = start + i < stop
        systems[size, i, lane] = targets[start + i] if has_entry else 0.0
        for j in range(i + 1):
            products = make_zero_vector(systems, TILE_SIZE)
            for k in range(0, column_factors.shape[1] * has_entry, TILE_SIZE):
                factors = load_vector(column_factors, (columns[start + i], k), TILE_SIZE)
                products += factors * load_vector(column_factors, (columns[start + j], k), TILE_SIZE)
            systems[i, j, lane] = sum_lanes(products)


@jit_inline
def _solve_systems(systems: FloatArray, size: int, quadratic_forms: FloatArray) -> None:
    """Solves A x = b in each lane by Cholesky factorization, and writes b'x to `quadratic_forms`.

    The first `size` rows of `systems` hold the lower triangle of A, which its factor replaces, with
    reciprocals on the diagonal. The next row holds b on entry and x on return.
    """
    square_sum = scale = make_zero_vector(systems, BATCH_SIZE)
    for j in range(size):
        for i in range(j, size + 1):
            entry = load_vector(systems, (i, j, 0), BATCH_SIZE)
            for k in range(j):
                factor = load_vector(systems, (i, k, 0), BATCH_SIZE)
                entry -= factor * load_vector(systems, (j, k, 0), BATCH_SIZE)
            if i == j:
                scale = compute_reciprocal_sqrt(entry)
            store_vector(systems, (i, j, 0), scale if i == j else entry * scale)
        entry = load_vector(systems, (size, j, 0), BATCH_SIZE)
        square_sum += entry * entry
    store_vector(quadratic_forms, (0,), square_sum)
    for j in range(size - 1, -1, -1):
        entry = load_vector(systems, (size, j, 0), BATCH_SIZE)
        for i in range(j + 1, size):
            factor = load_vector(systems, (i, j, 0), BATCH_SIZE)
            entry -= factor * load_vector(systems, (size, i, 0), BATCH_SIZE)
        store_vector(systems, (size, j, 0), entry * load_vector(systems, (j, j, 0), BATCH_SIZE))
