"""Implicit-feedback matrix factorization (Hu, Koren and Volinsky)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Positive, PositiveCount
from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.rankers.factors.base import FactorRanker, get_default_factor_count
from tastegraph.rankers.history import Histories
from tastegraph.rankers.products import build_interaction_matrix

# Fewer histories are solved directly, since loading numba takes a second.
MIN_ITERATIVE_BATCH_SIZE = 16
MAX_STEPS_PER_FACTOR = 10  # of conjugate gradient, which needs at most 1 in exact arithmetic


@dataclass(kw_only=True)
class ImplicitALS(FactorRanker):
    """Ranks by the dot product of latent factors, fitted to implicit feedback by alternating least squares.

    Alternating least squares over all pairs: a rated pair has target 1 and weight `confidence`, and any
    other pair has target 0 and weight 1. Only the business factors are stored. A user's factors are solved
    exactly from their history at scoring time (fold-in).

    Attributes:
        factors: The number of latent factors. None selects it from the number of ratings.
        penalty: The L2 regularization strength.
        confidence: The weight of a rated pair.
        penalty_ratio: If set, the regularization is `penalty_ratio * confidence` instead of `penalty`.
        rounds: The number of ALS iterations.
        graded: Whether the fold-in target is the rating's `compute_preference` instead of 1.
        seed: The seed of the initial factors.
    """

    factors: PositiveCount | None = 32
    penalty: Positive = 25.0
    confidence: Positive = 3.0
    # The best regularization grows with the confidence, so their ratio is easier to tune.
    penalty_ratio: Positive | None = None
    rounds: PositiveCount = 10
    graded: bool = False
    seed: int = 0

    required_tables = ()
    estimated_seconds = 1.5
    model_key = "als"

    def _fit(self, train: Ratings) -> None:
        from tastegraph.rankers.factors.als_solver import fit_business_factors

        factor_count = self.factors or 2 * get_default_factor_count(train)
        regularization = self.penalty if self.penalty_ratio is None else self.penalty_ratio * self.confidence
        interactions = build_interaction_matrix(train)
        self.set_factors(
            fit_business_factors(
                interactions, factor_count, regularization, self.confidence, self.rounds, self.seed
            )
        )
        self.gram_ = self.factors_.T @ self.factors_ + regularization * np.eye(factor_count)

    def compute_user_factors(self, histories: Histories) -> FloatArray:
        """Solves the weighted least squares problem of each of `histories`, to machine precision."""
        dtype, stars = self.factors_.dtype, histories.stars
        targets = (self.confidence * self.compute_weights(histories)).astype(dtype)
        if len(histories) < MIN_ITERATIVE_BATCH_SIZE:
            user_factors = np.zeros((len(histories), len(self.gram_)), dtype)
            for row in range(len(histories)):
                entries = slice(*stars.indptr[row : row + 2])
                rated_factors = self.factors_[stars.indices[entries]]
                normal_matrix = self._build_normal_matrix(rated_factors, histories.weights[entries])
                user_factors[row] = np.linalg.solve(normal_matrix, targets[entries] @ rated_factors)
            return user_factors
        from tastegraph.numerics.conjugate_gradient import refine_solutions

        whitened, whitening = self._whitened_factors
        weights = Csr(stars.indptr, stars.indices, ((self.confidence - 1) * histories.weights).astype(dtype))
        solutions = np.zeros((len(histories), whitened.shape[1]), dtype)
        refine_solutions(weights, targets, whitened, solutions, MAX_STEPS_PER_FACTOR * len(self.gram_))
        return solutions @ whitening.T

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Decomposes the scores of `businesses`, which are linear in the targets of `history`."""
        rated_factors = self.factors_[history.stars.indices]
        normal_matrix = self._build_normal_matrix(rated_factors, history.weights)
        projections = np.linalg.solve(normal_matrix, self.factors_[businesses].T)
        return self.confidence * self.compute_weights(history)[:, None] * rated_factors @ projections

    def _build_normal_matrix(self, rated_factors: FloatArray, weights: FloatArray) -> FloatArray:
        return self.gram_ + (self.confidence - 1) * (rated_factors.T * weights) @ rated_factors

    @cached_property
    def _whitened_factors(self) -> tuple[FloatArray, FloatArray]:
        """`factors_ @ W` and W, where W whitens `gram_`, both with the zero columns of `pad_columns`."""
        from tastegraph.numerics.padded_rows import pad_columns
        from tastegraph.rankers.factors.als_solver import compute_whitening

        whitening = compute_whitening(self.gram_).astype(self.factors_.dtype)
        return pad_columns(self.factors_ @ whitening), pad_columns(whitening)
