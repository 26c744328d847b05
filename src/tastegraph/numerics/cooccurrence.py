"""Counts the columns that rows of a sparse matrix have in common."""

import numpy as np
from numpy.typing import NDArray

from tastegraph.numerics.arrays import Csr
from tastegraph.numerics.jit import jit_kernel


@jit_kernel
def count_cooccurrences(
    matrix: Csr, transposed: Csr, row: int, counts: np.ndarray, neighbors: NDArray[np.uint32]
) -> int:
    """Counts the columns that each row of `matrix` has in common with `row`.

    Args:
        matrix: The sparse matrix (n, m). Its values are ignored.
        transposed: Its transpose (m, n).
        row: The index of the row to compare.
        counts: Output (n,), which must be zero on entry.
        neighbors: Output (n + 1,) for the indices of the nonzero counts, `row` included, so that the caller
            can read and reset only those.

    Returns:
        The number of indices written to `neighbors`.
    """
    neighbor_count = 0
    for column in matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]:
        for entry in range(np.uint64(transposed.indptr[column]), np.uint64(transposed.indptr[column + 1])):
            neighbors[neighbor_count] = neighbor = np.uint32(transposed.indices[entry])
            neighbor_count += counts[neighbor] == 0
            counts[neighbor] += 1
    return neighbor_count
