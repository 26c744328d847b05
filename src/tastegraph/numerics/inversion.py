"""Inverts a positive definite matrix by blocked Gauss-Jordan elimination, on the threads of `map_parallel`.

It takes as many operations as LAPACK's `potrf` and `potri`, whose threads would change the result.
"""

from functools import partial

import numpy as np

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices

BLOCK_SIZE = 256


def invert_positive_definite(matrix: FloatArray) -> None:
    """Replaces the symmetric `matrix` (n, n) with its inverse.

    Raises `numpy.linalg.LinAlgError` if it is not positive definite.
    """
    blocks = list(iter_row_slices(len(matrix), BLOCK_SIZE))

    def subtract_outer_product(columns: FloatArray, rows: slice) -> None:
        matrix[rows, : rows.stop] -= columns[rows] @ columns[: rows.stop].T

    # Each step keeps the matrix symmetric, so only the lower blocks are updated. The last leaves -inverse.
    for pivot in blocks:
        inverse_factor = np.linalg.inv(np.linalg.cholesky(matrix[pivot, pivot])).T
        columns = np.vstack([matrix[pivot, : pivot.start].T, matrix[pivot.start :, pivot]]) @ inverse_factor
        map_parallel(partial(subtract_outer_product, columns), reversed(blocks))
        columns[pivot] = -inverse_factor
        columns = columns @ inverse_factor.T
        matrix[pivot, : pivot.start] = columns[: pivot.start].T
        matrix[pivot.start :, pivot] = columns[pivot.start :]
    for rows in blocks:
        matrix[rows, : rows.stop] *= -1
        matrix[: rows.start, rows] = matrix[rows, : rows.start].T
