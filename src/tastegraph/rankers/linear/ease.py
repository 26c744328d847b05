"""EASE (Steck): ridge regression of each column of the interaction matrix on all other columns."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.polynomial import polyfit, polyval
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError
from tastegraph.estimators.parameter_types import Positive, PositiveCount
from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.inversion import invert_positive_definite
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.linear.base import FilterRanker
from tastegraph.rankers.lists import iter_batch_slices
from tastegraph.rankers.products import SparseOperator, build_interaction_matrix, select_dtype
from tastegraph.rankers.spectrum import compute_spectrum


@dataclass(kw_only=True)
class EASE(FilterRanker):
    """Predicts a visit to each business from the user's visits to all the others, by linear regression.

    The scores are r B, where r is the user's row of the interaction matrix R, and B minimizes
    |R - R B|^2 + penalty |B|^2 subject to a zero diagonal. Off the diagonal,
    B[i, j] = H[i, j] / (1 - H[j, j]), with H = G (G + penalty I)^-1 and G = R'R.

    Attributes:
        penalty: The L2 regularization strength.
        exact_up_to: The maximum number of businesses for which H is computed exactly.
        rank: Above `exact_up_to`, the number of leading eigenvectors of G along which H is exact. For the
            other eigenvalues x, a quadratic polynomial approximates x / (x + penalty).
    """

    penalty: Positive = 300.0
    exact_up_to: PositiveCount = 12_000
    rank: PositiveCount = 128

    required_tables = ()
    estimated_seconds = 4.0
    model_key = "ease"

    def _fit(self, train: Ratings) -> None:
        interactions, self.gram_inverse_ = build_interaction_matrix(train), None
        if train.n_businesses <= self.exact_up_to:
            self.gram_inverse_ = _invert_gram_matrix(interactions, self.penalty)
            empty = np.zeros((train.n_businesses, 0), select_dtype(train))
            self.set_filter(interactions, [], empty, empty)
            self.diagonal_ = 1 - self.penalty * self.gram_inverse_.diagonal()
            return
        # The polynomial is nearly exact at the last eigenvalues, so their eigenvectors need little accuracy.
        eigenvalues, eigenvectors = compute_spectrum(train, 0, self.rank, is_coarse=True)
        points = np.linspace(0, float(eigenvalues[-1]))
        coefficients = polyfit(points, points / (points + self.penalty), 2)
        left_factors = eigenvectors * (
            eigenvalues / (eigenvalues + self.penalty) - polyval(eigenvalues, coefficients)
        )
        self.set_filter(interactions, coefficients[1:].tolist(), left_factors, eigenvectors)
        # The diagonal does not use the polynomial: each business's residual is treated as one eigenvalue.
        squared_loadings = np.square(eigenvectors)
        residual_norms = np.maximum(1 - squared_loadings.sum(axis=1), 1e-6)
        residual_eigenvalues = (
            np.maximum(train.business_counts - squared_loadings @ eigenvalues, 0) / residual_norms
        )
        diagonal = squared_loadings @ (
            eigenvalues / (eigenvalues + self.penalty)
        ) + residual_norms * residual_eigenvalues / (residual_eigenvalues + self.penalty)
        self.diagonal_ = diagonal.astype(interactions.dtype)

    def get_variant_params(self, train: Ratings) -> tuple[str, ...]:
        """Returns the hyperparameters of the approximation. Exact fits on `train` share no product."""
        return () if np.count_nonzero(train.business_counts) <= self.exact_up_to else ("penalty", "rank")

    def apply_filter(self, weights: csr_array, powers: FloatArray | None = None) -> FloatArray:
        """Returns `weights @ B` for `weights` (n, n_businesses). Only the unrated columns are meaningful."""
        scores = (
            super().apply_filter(weights, powers)
            if self.gram_inverse_ is None
            else -self.penalty * weights @ self.gram_inverse_
        )
        scores /= 1 - self.diagonal_
        return scores


def _invert_gram_matrix(interactions: csr_array, regularization: float) -> FloatArray:
    """Returns (R'R + regularization I)^-1 for R = `interactions`."""
    size, transposed, operator = interactions.shape[1], interactions.T.tocsr(), SparseOperator(interactions)
    gram = np.empty((size, size), interactions.dtype)
    map_parallel(
        lambda rows: operator.multiply_dense(transposed[rows], gram[rows]), iter_batch_slices(size, size)
    )
    gram.flat[:: size + 1] += regularization
    try:
        invert_positive_definite(gram)
    except np.linalg.LinAlgError:
        raise InputError(f"ease: a penalty of {regularization:g} is too small for these ratings.") from None
    return gram
