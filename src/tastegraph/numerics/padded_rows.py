"""Dense matrices whose rows a kernel reads as whole SIMD vectors, aligned to cache lines.

numba's own loop over a row of a few dozen elements spends most of its time on setup and remainders.
"""

from numpy.typing import DTypeLike

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.jit import jit_inline
from tastegraph.numerics.products import get_lane_count
from tastegraph.numerics.sparse_dense import allocate_block, prefetch

LANES = 32


def allocate_padded(row_count: int, column_count: int, dtype: DTypeLike) -> FloatArray:
    """Returns zeros of `row_count` rows, with `column_count` rounded up to a multiple of `LANES`."""
    width = -(-column_count // LANES) * LANES
    return allocate_block(row_count * width // get_lane_count(dtype), dtype).reshape(row_count, width)


def pad_columns(matrix: FloatArray) -> FloatArray:
    """Returns a copy of `matrix` (n, k) in the first columns of a result of `allocate_padded`."""
    padded = allocate_padded(len(matrix), matrix.shape[1], matrix.dtype)
    padded[:, : matrix.shape[1]] = matrix
    return padded


@jit_inline
def prefetch_vector(matrix: FloatArray, row: int, column: int) -> None:
    """Prefetches two cache lines, which hold `LANES` float32 elements, of `matrix` from (`row`, `column`)."""
    offset = row * matrix.shape[1] + column
    prefetch(matrix, offset)
    prefetch(matrix, offset + LANES // 2)
