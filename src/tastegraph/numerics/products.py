"""Sparse-dense products. Small ones use SciPy, since loading numba takes a second."""

from collections.abc import Callable
from math import ceil

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import BLOCK_ROW_BYTES, Csr, FloatArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices

JIT_MIN_ENTRIES, JIT_MIN_WIDTH = 20_000, 16
PARALLEL_MIN_ENTRIES = 100_000  # a smaller product takes about as long as starting a thread


def multiply_sparse_dense(matrix: csr_array, dense: FloatArray) -> FloatArray:
    """Returns `matrix` (n, k) @ `dense` (k, m)."""
    if not should_use_jit(matrix, dense.shape[1]):
        return matrix @ dense
    from tastegraph.numerics.sparse_dense import allocate_block, multiply_block

    arrays, lane_count = get_csr_arrays(matrix), get_lane_count(matrix.dtype)
    row_count, block_count = matrix.shape[0], ceil(dense.shape[1] / lane_count)
    products = allocate_block(row_count * block_count, matrix.dtype).reshape(row_count, block_count, -1)

    def write_block(columns: slice) -> None:
        block = convert_to_block(dense[:, columns], matrix.dtype)
        multiply_block(arrays, block, products, columns.start // lane_count)

    _process_column_blocks(write_block, dense.shape[1], matrix)
    return np.ascontiguousarray(products.reshape(row_count, -1)[:, : dense.shape[1]])


def map_column_blocks(
    function: Callable[[FloatArray], FloatArray], dense: FloatArray, matrix: csr_array
) -> FloatArray:
    """Applies `function` to each block of the columns of `dense` (k, m), and joins the results.

    The result has the rows and the dtype of `matrix`.
    """
    result = np.empty((matrix.shape[0], dense.shape[1]), matrix.dtype)

    def write_block(columns: slice) -> None:
        result[:, columns] = function(dense[:, columns])

    _process_column_blocks(write_block, dense.shape[1], matrix)
    return result


def _process_column_blocks(
    process_block: Callable[[slice], None], column_count: int, matrix: csr_array
) -> None:
    """Calls `process_block` for each block of `column_count` columns, on threads if `matrix` is large."""
    slices = iter_row_slices(column_count, get_lane_count(matrix.dtype))
    list((map_parallel if matrix.nnz >= PARALLEL_MIN_ENTRIES else map)(process_block, slices))


def get_lane_count(dtype: DTypeLike) -> int:
    """Returns the number of columns of a `dtype` block, which the kernels multiply in one pass."""
    return BLOCK_ROW_BYTES // np.dtype(dtype).itemsize


def convert_to_block(columns: FloatArray, dtype: DTypeLike) -> FloatArray:
    """Returns `columns` (k, at most lanes) as a contiguous block (k, lanes), by a copy only if necessary."""
    from tastegraph.numerics.sparse_dense import allocate_block

    if columns.shape[1] == get_lane_count(dtype) and columns.dtype == dtype and columns.flags.c_contiguous:
        return columns
    block = allocate_block(len(columns), dtype)
    block[:, : columns.shape[1]] = columns
    return block


def should_use_jit(matrix: csr_array, width: int) -> bool:
    """Returns whether the product of `matrix` with `width` vectors is large enough for a kernel."""
    return matrix.nnz >= JIT_MIN_ENTRIES and width >= JIT_MIN_WIDTH


def get_csr_arrays(matrix: csr_array) -> Csr:
    """Returns the arrays of `matrix`, without copying them, in the form that kernels accept."""
    return Csr(matrix.indptr, matrix.indices, matrix.data)
