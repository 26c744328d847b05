"""Training-free graph filters, such as GF-CF (Shen et al.) and BSPM (Choi et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import is_built_in
from tastegraph.estimators.parameter_types import PositiveCount, UnitInterval
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.rankers.history import Histories
from tastegraph.rankers.linear.base import FilterRanker
from tastegraph.rankers.products import build_interaction_matrix
from tastegraph.rankers.spectrum import compute_spectrum
from tastegraph.rankers.standardization import (
    compute_log_lifts,
    compute_moments,
    standardize_products,
    standardize_rows,
)


@dataclass(kw_only=True)
class GraphFilter(FilterRanker):
    """Adds a low-rank projection of the interaction matrix to random walks from the user's businesses.

    The scores are r (walk[0] P + walk[1] P^2 + ... + low_rank[0] Q + low_rank[1] Q P + ...), where r is the
    user's row of the interaction matrix, N is that matrix with symmetric degree normalization, and P = N'N.
    Q = D^-1/2 V V' D^1/2 is the ideal low-pass filter, where V holds the leading right singular vectors of N,
    and the diagonal matrix D holds the businesses' rating counts.

    Attributes:
        walk: The coefficients of P, P^2, and so on.
        low_rank: The coefficients of Q, Q P, and so on.
        rank: The number of columns of V. None selects a quarter of the square root of the rating count.
        decay: The factor on a rating's weight for each later rating of the user, or None to ignore the order.
    """

    walk: Sequence[float] = (1.0,)
    low_rank: Sequence[float] = (0.3,)
    rank: PositiveCount | None = None
    decay: UnitInterval | None = None

    required_tables = ()
    estimated_seconds = 2.0
    model_key = "graph_filter"

    def _fit(self, train: Ratings) -> None:
        interactions = build_interaction_matrix(train, 0.5, 0.5)
        left_factors = right_factors = np.zeros((train.n_businesses, 0))
        if any(self.low_rank):
            _, vectors = compute_spectrum(train, 0.5, self.rank or isqrt(len(train)) // 4 + 1)
            sqrt_degrees = np.sqrt(train.business_counts, dtype=interactions.dtype)[:, None]
            left_factors, term = vectors / sqrt_degrees, vectors * sqrt_degrees
            right_factors = self.low_rank[0] * term
            for coefficient in self.low_rank[1:]:
                term = multiply_sparse_dense(
                    interactions.T.tocsr(), multiply_sparse_dense(interactions, term)
                )
                right_factors += coefficient * term
        self.set_filter(interactions, self.walk, left_factors, right_factors)

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns z-scores for `histories` if the filter can give negative scores, or else log lifts."""
        if not self.coefficients_:
            user_factors = self.build_weight_matrix(histories, self.left_factors_.dtype) @ self.left_factors_
            return standardize_products(user_factors, self.right_factors_, self._moments, candidates)
        can_be_negative = self.left_factors_.size or min(self.coefficients_) < 0
        if len(self.coefficients_) == 1 and not can_be_negative and is_built_in(self):
            to_users, to_businesses = self.operators_
            weights = self.coefficients_[0] * self.build_weight_matrix(histories, self.left_factors_.dtype)
            return to_businesses.compute_log_lifts(to_users.multiply(weights), candidates)
        return (standardize_rows if can_be_negative else compute_log_lifts)(
            self.score_histories(histories), candidates
        )

    def get_variant_params(self, train: Ratings) -> tuple[str, ...]:
        """Returns the hyperparameters of the low-rank term."""
        return ("low_rank", "rank")

    @cached_property
    def _moments(self) -> list[FloatArray]:
        return compute_moments(self.right_factors_)
