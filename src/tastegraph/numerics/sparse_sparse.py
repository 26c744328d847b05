"""Kernels whose operands are all sparse matrices. SciPy takes about three times as long."""

import numpy as np

from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.jit import jit_fastmath, jit_inline, jit_kernel
from tastegraph.numerics.sparse_dense import prefetch

PREFETCH_DISTANCE = 2  # rows of the right operand
PREFETCH_ENTRY_COUNT, ENTRIES_PER_CACHE_LINE = 128, 16  # the CPU prefetches the rest of a longer row


@jit_kernel
def multiply_to_sparse(left: Csr, right: Csr, sums: FloatArray, output: Csr) -> None:
    """Writes `left` (n, k) @ `right` (k, m) to `output`, with unsorted indices.

    `sums` (m,) is a buffer of zeros. `output` needs room for every term of the product.
    """
    end = output.indptr[0] = 0
    for row in range(len(left.indptr) - 1):
        start = end
        for left_entry in range(left.indptr[row], left.indptr[row + 1]):
            _prefetch_row(left, right, left_entry)
            inner, weight = left.indices[left_entry], left.data[left_entry]
            for entry in range(np.uint64(right.indptr[inner]), np.uint64(right.indptr[inner + 1])):
                output.indices[np.uint64(end)] = column = np.uint32(right.indices[entry])
                end += sums[column] == 0
                sums[column] += weight * right.data[entry]
        candidate_end, end = end, start
        # A column whose partial sum was 0 is listed again, and is then dropped with the other zeros.
        for entry in range(np.uint64(start), np.uint64(candidate_end)):
            column = np.uint32(output.indices[entry])
            output.indices[np.uint64(end)], output.data[np.uint64(end)] = column, sums[column]
            end += sums[column] != 0
            sums[column] = 0
        output.indptr[row + 1] = end


@jit_kernel
def multiply_to_dense(left: Csr, right: Csr, output: FloatArray) -> None:
    """Writes `left` (n, k) @ `right` (k, m) to the dense `output` (n, m).

    Each row is zeroed just before its use, so that it is in the CPU cache.
    """
    for row in range(len(output)):
        for column in range(output.shape[1]):
            output[row, column] = 0
        for left_entry in range(left.indptr[row], left.indptr[row + 1]):
            _prefetch_row(left, right, left_entry)
            inner, weight = left.indices[left_entry], left.data[left_entry]
            for entry in range(np.uint64(right.indptr[inner]), np.uint64(right.indptr[inner + 1])):
                output[row, np.uint32(right.indices[entry])] += weight * right.data[entry]


@jit_fastmath
def multiply_selected(
    left: Csr, right_transposed: Csr, columns: IndexArray, row_values: FloatArray, output: FloatArray
) -> None:
    """Writes the entries `columns` (n, c) of each row of `left` (n, k) @ right (k, m) to `output` (n, c).

    `row_values` (k,) is a buffer of zeros.
    """
    indptr, indices, values = right_transposed
    for row in range(len(output)):
        for entry in range(left.indptr[row], left.indptr[row + 1]):
            row_values[np.uint32(left.indices[entry])] += left.data[entry]
        for index in range(output.shape[1]):
            column, total = columns[row, index], output.dtype.type(0)
            for entry in range(np.uint64(indptr[column]), np.uint64(indptr[column + 1])):
                total += values[entry] * row_values[np.uint32(indices[entry])]
            output[row, index] = total
        for entry in range(left.indptr[row], left.indptr[row + 1]):
            row_values[np.uint32(left.indices[entry])] = 0


@jit_kernel
def add_transposed(matrix: Csr, output: FloatArray) -> None:
    """Adds the transpose of `matrix` (n, m) to the dense `output` (m, n)."""
    for row in range(len(matrix.indptr) - 1):
        for entry in range(np.uint64(matrix.indptr[row]), np.uint64(matrix.indptr[row + 1])):
            output[np.uint32(matrix.indices[entry]), row] += matrix.data[entry]


@jit_inline
def _prefetch_row(left: Csr, right: Csr, left_entry: int) -> None:
    """Prefetches the row of `right` that an entry of `left` shortly after `left_entry` selects."""
    row = left.indices[min(left_entry + PREFETCH_DISTANCE, len(left.indices) - 1)]
    start = right.indptr[row]
    for entry in range(
        start, min(right.indptr[row + 1], start + PREFETCH_ENTRY_COUNT), ENTRIES_PER_CACHE_LINE
    ):
        prefetch(right.indices, entry)
        prefetch(right.data, entry)
