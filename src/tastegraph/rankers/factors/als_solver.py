"""The least squares steps of implicit-feedback ALS, by preconditioned conjugate gradient.

With the other side's factors Y fixed, a row's system matrix is Y'Y + regularization I, plus one term for each
of its ratings. Whitening Y turns the shared part into the identity. A conjugate gradient step then costs
O(k) per rating for k factors, with no O(k^2) term, and few steps are needed.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import Csr, FloatArray
from tastegraph.numerics.conjugate_gradient import refine_solutions
from tastegraph.numerics.padded_rows import allocate_padded, pad_columns
from tastegraph.numerics.row_blocks import map_row_blocks
from tastegraph.numerics.tall_matrices import compute_gram, multiply_tall

FIT_STEP_COUNT = 2  # of conjugate gradient per iteration; each row starts from its previous solution
INITIAL_SCALE = 0.01
BLOCK_ROW_COUNT = 1024


class _Factors(NamedTuple):
    """The factors `coordinates @ basis`. Forming that product would cost as much as the whitening."""

    coordinates: FloatArray  # (n, p), where p is k after `pad_columns`
    basis: FloatArray  # (p, k)
    gram: FloatArray  # of the factors, (k, k)


def fit_business_factors(
    interactions: csr_array,
    factor_count: int,
    regularization: float,
    confidence: float,
    iteration_count: int,
    seed: int,
) -> FloatArray:
    """Returns the factors (n_businesses, factor_count) of `interactions` (n_users, n_businesses).

    A stored entry has target 1 and weight `confidence`, and any other pair has target 0 and weight 1.
    """
    rng, dtype = np.random.default_rng(seed), interactions.dtype
    extra_weights, targets = (
        np.full(interactions.nnz, value, dtype) for value in (confidence - 1, confidence)
    )
    buffer = allocate_padded(max(interactions.shape), factor_count, dtype)

    def initialize_factors(row_count: int) -> _Factors:
        values = (INITIAL_SCALE * rng.random((row_count, factor_count), np.float32)).astype(dtype, copy=False)
        return _Factors(pad_columns(values), pad_columns(np.eye(factor_count)).T, compute_gram(values))

    def update_factors(matrix: csr_array, factors: _Factors, fixed: _Factors) -> _Factors:
        whitening = compute_whitening(fixed.gram, regularization)
        basis = pad_columns(whitening).T
        whitened = multiply_tall(fixed.coordinates, fixed.basis @ basis.T, buffer[: matrix.shape[1]])
        to_new_basis = pad_columns(factors.basis @ np.linalg.inv(whitening.T)).astype(dtype)

        def update_block(block: FloatArray, rows: np.ndarray) -> FloatArray:
            block[:] = block @ to_new_basis
            weights = Csr(matrix.indptr[rows[0] :], matrix.indices, extra_weights)
            refine_solutions(weights, targets, whitened, block, FIT_STEP_COUNT)
            return block.T @ block

        rows = np.arange(matrix.shape[0])
        gram = sum(map_row_blocks(update_block, factors.coordinates, rows, block_size=BLOCK_ROW_COUNT))
        return _Factors(factors.coordinates, basis, basis.T @ gram @ basis)

    users, businesses = map(initialize_factors, interactions.shape)
    transposed = interactions.T.tocsr()
    for _ in range(iteration_count):
        users = update_factors(interactions, users, businesses)
        businesses = update_factors(transposed, businesses, users)
    return multiply_tall(businesses.coordinates, businesses.basis)


def compute_whitening(gram: FloatArray, regularization: float = 0) -> FloatArray:
    """Returns W (k, k) for which W' (`gram` + `regularization` I) W is the identity."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram.astype(float))
    # Rounding can make the eigenvalues of a singular `gram` negative.
    return eigenvectors / np.sqrt(np.maximum(eigenvalues + regularization, 1e-12 * eigenvalues[-1]))
