"""Transposes a sparse matrix by counting sort."""

import numpy as np

from tastegraph.numerics.arrays import Csr
from tastegraph.numerics.jit import jit_nonallocating


def transpose_matrix(matrix: Csr, column_count: int) -> Csr:
    """Returns the transpose (column_count, n) of `matrix` (n, column_count), with sorted rows."""
    offsets = np.zeros(column_count + 2, np.int64)
    rows, values = np.empty(len(matrix.indices), np.int32), np.empty(len(matrix.indices), matrix.data.dtype)
    _fill_transpose(matrix, offsets, rows, values)
    return Csr(offsets[:-1], rows, values)


@jit_nonallocating
def _fill_transpose(matrix: Csr, offsets: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """Writes the arrays of the transpose of `matrix`. `offsets` (column_count + 2,) holds zeros on entry."""
    indptr, indices, data = matrix
    for entry in range(np.uint64(len(indices))):
        offsets[np.uint32(indices[entry] + 2)] += 1
    for column in range(2, len(offsets)):
        offsets[column] += offsets[column - 1]
    for row in range(len(indptr) - 1):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            # offsets[column + 1] advances from the start of the column to its end.
            cursor = np.uint32(indices[entry] + 1)
            target = np.uint64(offsets[cursor])
            rows[target], values[target] = row, data[entry]
            offsets[cursor] += 1
