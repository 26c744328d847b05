"""Truncated SVD of a sparse matrix by Chebyshev-filtered subspace iteration."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.products import map_column_blocks, multiply_sparse_dense
from tastegraph.numerics.tall_matrices import compute_gram, multiply_tall

TOTAL_DEGREE = 12
MAX_GROWTH = 1e5  # of one direction over another between orthonormalizations; more would be lost to rounding
RELATIVE_TOLERANCE = 1e-6  # of the largest eigenvalue; the eigenvectors of smaller ones are arbitrary


def compute_truncated_svd(
    matrix: csr_array, rank: int, total_degree: int = TOTAL_DEGREE
) -> tuple[FloatArray, FloatArray]:
    """Returns the largest squared singular values (rank,) of `matrix` (n, m), and right vectors (m, rank).

    The values ascend, and the smallest converge last, so a caller should ask for more than it needs.
    `total_degree` is that of all the Chebyshev filters; each degree costs one product with the Gram matrix.
    """
    transposed = matrix.T.tocsr()

    def multiply_gram(vectors: FloatArray) -> FloatArray:
        return multiply_sparse_dense(transposed, multiply_sparse_dense(matrix, vectors))

    def apply_filter(center: float, degree: int, vectors: FloatArray) -> FloatArray:
        """Multiplies `vectors` by the Chebyshev polynomial of (Gram matrix / `center` - I) of `degree`."""
        previous = vectors = np.ascontiguousarray(vectors)
        for step in range(degree):
            product = multiply_gram(vectors)
            product *= 1 / center
            product -= vectors
            if step:
                product *= 2
                product -= previous
            previous, vectors = vectors, product
        return vectors / np.sqrt(np.einsum("ij,ij->j", vectors, vectors))

    def compute_ritz_pairs(vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Returns the best orthonormal approximations to eigenpairs within the span of the unit `vectors`."""
        squared_norms, basis = np.linalg.eigh(compute_gram(vectors))
        basis /= np.sqrt(np.maximum(squared_norms, RELATIVE_TOLERANCE))
        values, rotation = np.linalg.eigh(
            basis.T @ compute_gram(multiply_sparse_dense(matrix, vectors)) @ basis
        )
        return values.astype(matrix.dtype), multiply_tall(vectors, basis @ rotation)

    vectors = multiply_gram(np.random.default_rng(0).standard_normal((matrix.shape[1], rank), matrix.dtype))
    vectors /= np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    values, vectors = compute_ritz_pairs(vectors)
    remaining_degree = total_degree
    while remaining_degree:
        center = max(values[0], RELATIVE_TOLERANCE * values[-1]) / 2  # of the interval that is damped
        degree = min(max(int(np.log(MAX_GROWTH) / np.log(2 * values[-1] / center)), 1), 3, remaining_degree)
        remaining_degree -= degree
        # Each block of columns stays in the CPU cache through all the products of the filter.
        vectors = map_column_blocks(partial(apply_filter, center, degree), vectors, transposed)
        values, vectors = compute_ritz_pairs(vectors)
    return values, vectors
