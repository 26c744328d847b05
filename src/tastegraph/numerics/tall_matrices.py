"""Products of a tall dense matrix, by blocks of rows that run on the threads of `map_parallel`."""

import numpy as np

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.row_blocks import map_row_blocks

BLOCK_ROW_COUNT = 2048  # BLAS is less efficient on the smaller default blocks of `map_row_blocks`


def multiply_tall(matrix: FloatArray, transform: FloatArray, out: FloatArray | None = None) -> FloatArray:
    """Returns `matrix` (n, k) @ `transform` (k, m), in `out` or a new array of the dtype of `matrix`."""
    product = np.empty((len(matrix), transform.shape[1]), matrix.dtype) if out is None else out
    transform = transform.astype(matrix.dtype)
    map_row_blocks(
        lambda rows, target: np.matmul(rows, transform, out=target),
        matrix,
        product,
        block_size=BLOCK_ROW_COUNT,
    )
    return product


def compute_gram(matrix: FloatArray) -> FloatArray:
    """Returns `matrix.T @ matrix` (k, k) in float64, for `matrix` of shape (n, k)."""
    terms = map_row_blocks(lambda rows: rows.T @ rows, matrix, block_size=BLOCK_ROW_COUNT)
    return sum(terms, np.zeros((matrix.shape[1], matrix.shape[1])))
