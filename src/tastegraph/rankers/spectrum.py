"""The leading singular values and right singular vectors of the interaction matrix."""

import numpy as np
from scipy.linalg import eigh

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.truncated_svd import RELATIVE_TOLERANCE, TOTAL_DEGREE, compute_truncated_svd
from tastegraph.rankers.products import build_interaction_matrix

MAX_EXACT_SIZE = 2000  # up to this many businesses, the full eigendecomposition is computed
OVERSAMPLING = 64  # extra vectors in the iteration, which the last requested ones need to converge
MIN_RANK = 64  # lower ranks share one decomposition, as they do in a grid


def compute_spectrum(
    train: Ratings, power: float, rank: int, is_coarse: bool = False
) -> tuple[FloatArray, FloatArray]:
    """Computes the leading eigenpairs of N'N, where N is the degree-normalized interaction matrix.

    Args:
        train: The training ratings, on which the decomposition is cached.
        power: The normalization exponent of both user and business degrees.
        rank: The maximum number of eigenpairs. Those with a negligible eigenvalue are dropped.
        is_coarse: Whether to halve `OVERSAMPLING` and `TOTAL_DEGREE`, for a caller that gives the last
            eigenpairs little weight.

    Returns:
        The eigenvalues (k,) in descending order, which are the squared singular values of N, and the
        eigenvectors (n_businesses, k), with k <= rank.
    """
    is_exact = train.n_businesses <= max(MAX_EXACT_SIZE, 2 * rank)
    divisor = 2 if is_coarse else 1
    vector_count = min(max(rank, MIN_RANK) + OVERSAMPLING // divisor, train.n_businesses)

    def decompose_matrix() -> tuple[FloatArray, FloatArray]:
        interactions = build_interaction_matrix(train, power, power)
        if is_exact:
            return eigh((interactions.T @ interactions).toarray(), driver="evd")
        return compute_truncated_svd(interactions, vector_count, TOTAL_DEGREE // divisor)

    eigenvalues, eigenvectors = train.get_or_compute(
        ("spectrum", power, None if is_exact else (vector_count, is_coarse)), decompose_matrix
    )
    leading_indices = np.flatnonzero(eigenvalues > RELATIVE_TOLERANCE * eigenvalues[-1])[::-1][:rank]
    return eigenvalues[leading_indices], eigenvectors.take(leading_indices, axis=1)
