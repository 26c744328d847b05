"""Ridge regressions of rating residuals on the text profiles of users and businesses."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings, counts_to_indptr
from tastegraph.data.text.profiles import Profiles
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.row_blocks import iter_row_slices

BATCH_SIZE = 4096  # pairs; the gathered factors fit the CPU cache


class FactorPair(NamedTuple):
    """A prediction term: the dot product of a user's row and a business's row."""

    user_factors: Profiles  # (n_rated_users, n_dimensions)
    business_factors: Profiles  # (n_rated_businesses, n_dimensions)


class RatedNodes:
    """Numbers the users and businesses with a rating in `train`, so that no result depends on the others.

    Attributes:
        users, businesses: The compact index of each rating's user and business, shape (n_ratings,).
        user_counts, business_counts: The rating counts by compact index.
    """

    def __init__(self, train: Ratings) -> None:
        self._user_indices, self._business_indices = (
            np.where(counts > 0, compact_indices(counts > 0), -1)
            for counts in (train.user_counts, train.business_counts)
        )
        self.users, self.businesses = (
            self._user_indices[train.users],
            self._business_indices[train.businesses],
        )
        self.user_counts, self.business_counts = np.bincount(self.users), np.bincount(self.businesses)

    def build_matrix(self, values: FloatArray) -> csr_array:
        """Returns the float32 matrix (n_rated_users, n_rated_businesses) of `values`, one per rating."""
        return csr_array(
            (values.astype(np.float32), self.businesses, counts_to_indptr(self.user_counts).astype(np.int32)),
            (len(self.user_counts), len(self.business_counts)),
        )

    def evaluate_term(self, term: FactorPair, users: IndexArray, businesses: IndexArray) -> FloatArray:
        """Returns `term` (n,) for the codes `users` and `businesses` (n,); 0 if either has no rating."""
        users, businesses = self._user_indices[users], self._business_indices[businesses]
        values = np.empty(len(users))
        for rows in iter_row_slices(len(users), BATCH_SIZE):
            values[rows] = np.einsum(
                "ij,ij->i", term.user_factors[users[rows]], term.business_factors[businesses[rows]]
            )
        return np.where((users >= 0) & (businesses >= 0), values, 0)


def fit_bilinear_term(
    nodes: RatedNodes, residuals: csr_array, profiles: FactorPair, regularization: float
) -> FactorPair:
    """Fits p(u)' W q(b) to `residuals`, where p and q are `profiles` and all pairs share the matrix W.

    It treats a rating's two profiles as independent. The Gram matrix is then a Kronecker product, and the
    ridge regression has a closed form.
    """
    (user_variances, user_axes), (business_variances, business_axes) = (
        np.linalg.eigh((side.T * counts.astype(np.float32)) @ side / residuals.nnz)
        for side, counts in zip(profiles, (nodes.user_counts, nodes.business_counts), strict=True)
    )
    moments = profiles.user_factors.T @ multiply_sparse_dense(residuals, profiles.business_factors)
    weights = user_axes.T @ moments @ business_axes
    weights /= residuals.nnz * np.outer(user_variances, business_variances) + regularization
    return FactorPair(
        profiles.user_factors @ (user_axes @ weights @ business_axes.T), profiles.business_factors
    )


def fit_row_weights(residuals: csr_array, column_profiles: Profiles, regularization: float) -> Profiles:
    """Regresses each row of `residuals` on `column_profiles`, and returns weights (n_rows, n_dimensions).

    Each Gram matrix is replaced by its expectation for isotropic unit profiles, which is accurate when
    `regularization` dominates it.
    """
    denominators = np.diff(residuals.indptr) / column_profiles.shape[1] + regularization
    return multiply_sparse_dense(residuals, column_profiles) / denominators[:, None].astype(np.float32)
