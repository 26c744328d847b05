"""User-based collaborative filtering with cosine similarity on the binary interaction matrix."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.diffusion import DiffusionRanker
from tastegraph.rankers.history import Histories, replace_values
from tastegraph.rankers.products import build_interaction_matrix

DUPLICATE_COSINE = 1 - 1e-4  # above it, the neighbor is the user or a duplicate, and adds no unrated business


@dataclass(kw_only=True)
class UserKNN(DiffusionRanker):
    """Lists the businesses that users with a similar history have rated.

    The score of a business is the sum, over its raters, of their cosine similarity to the user. The
    neighborhood is not truncated.

    Attributes:
        power: The exponent applied to each cosine.
    """

    power: PositiveCount = 4

    required_tables = ()
    model_key = "similar_users"

    def _fit(self, train: Ratings) -> None:
        self.set_operators(train, build_interaction_matrix(train, 0.5).T, build_interaction_matrix(train))

    def compute_last_input(self, histories: Histories) -> csr_array:
        """Returns the weight of each training user, which is cosine^power, for each of `histories`."""
        cosines = self._compute_cosines(histories)
        return replace_values(cosines, cosines.data**self.power)

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Decomposes the scores of `businesses` by each rating's term in the cosines of `history`."""
        cosine_terms = (
            self.operators_[0].matrix[history.stars.indices] * self._normalize_weights(history)[:, None]
        )
        cosines = self._compute_cosines(history)
        multipliers = replace_values(cosines, cosines.data ** (self.power - 1)).toarray()
        return ((cosine_terms * multipliers) @ self.operators_[1].matrix[:, businesses]).toarray()

    def _normalize_weights(self, histories: Histories) -> FloatArray:
        return (
            histories.weights
            * compute_reciprocal(np.sqrt(histories.compute_weighted_sums()))[histories.row_indices]
        )

    def _compute_cosines(self, histories: Histories) -> csr_array:
        to_users = self.operators_[0]
        weights = self._normalize_weights(histories).astype(to_users.matrix.dtype)
        cosines = to_users.multiply_sparse(replace_values(histories.stars, weights))
        cosines.data[cosines.data > DUPLICATE_COSINE] = 0
        cosines.eliminate_zeros()
        return cosines
