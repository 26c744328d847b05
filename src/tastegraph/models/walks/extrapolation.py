"""Extrapolates the high powers of the recommendation power W from its low powers and leading eigenvectors.

All but a few eigenvalues of W lie in a short interval [0, bound]. There, x^j is within `TOLERANCE` of a
polynomial p(x) of low degree. So W^j is p(W), plus x^j - p(x) applied to the few leading eigenvalues.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.chebyshev import chebpts1
from scipy.linalg import eigh
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.row_blocks import map_row_blocks
from tastegraph.numerics.tall_matrices import compute_gram, multiply_tall
from tastegraph.numerics.tolerances import EPSILON
from tastegraph.numerics.truncated_svd import compute_truncated_svd

RANK = 128
UNCONVERGED_COUNT = 32  # the smallest of the computed eigenvalues, which are underestimated
MIN_NODE_COUNT = 16 * RANK  # with fewer nodes on a side, the eigenvectors cost more than they save
MAX_EXPECTED_BOUND = 0.25  # with larger eigenvalues outside the leading ones, few steps could be saved
MIN_DEGREE = 3  # a walk with at most this many terms needs no eigenvectors
MAX_DEGREE = 6  # the coefficients of a higher one would amplify rounding errors
TOLERANCE = 1e-6  # of an eigenvalue of W^j; the largest is 1
SAMPLE_POINT_COUNT = 64  # at which a polynomial is fitted


def is_extrapolation_faster(table: Ratings) -> bool:
    """Returns whether `table` is large and dense enough for its `WalkSpectrum` to save time."""
    node_counts = np.count_nonzero(table.user_counts), np.count_nonzero(table.business_counts)
    # The second eigenvalue of a random graph of this size (Marchenko-Pastur); a real graph has larger ones.
    expected_bound = np.sqrt(node_counts).sum() ** 2 / len(table)
    return bool(min(node_counts) >= MIN_NODE_COUNT and expected_bound <= MAX_EXPECTED_BOUND)


class WalkSpectrum(NamedTuple):
    """The leading eigenpairs of W.

    W is similar to A A', where A has the rating weights divided by the square roots of both nodes' totals.
    """

    eigenvalues: FloatArray  # (RANK,), ascending
    vectors: FloatArray  # A times its right singular vectors (n_users, RANK)
    user_scales: FloatArray  # the square root of each user's total weight (n_users,), or 1 for a cold user

    @classmethod
    def from_ratings(cls, table: Ratings) -> Self:
        """Decomposes `table`, whose cold users and businesses must have the last indices."""
        user_scales, business_scales = (
            np.sqrt(np.bincount(nodes, table.weights)) for nodes in (table.users, table.businesses)
        )
        values = table.weights / (user_scales[table.users] * business_scales[table.businesses])
        matrix = csr_array((values, (table.users, table.businesses)))
        # A Rayleigh-Ritz step in float64 removes the rounding errors of the eigenvalues near 1.
        basis = compute_truncated_svd(matrix.astype(np.float32), RANK)[1].astype(float)
        vectors = multiply_sparse_dense(matrix, basis)
        eigenvalues, rotation = eigh(compute_gram(vectors), compute_gram(basis) + EPSILON * np.eye(RANK))
        padding = 0, table.n_users - len(user_scales)
        return cls(
            eigenvalues,
            np.pad(multiply_tall(vectors, rotation), (padding, (0, 0))),
            np.pad(user_scales, padding, constant_values=1),
        )

    @property
    def bound(self) -> float:
        """An estimated upper bound of the eigenvalues that are missing from `eigenvalues`."""
        return max(self.eigenvalues[UNCONVERGED_COUNT], TOLERANCE)

    def select_degree(self, term_count: int) -> int:
        """Returns the number of powers to compute directly. It depends on `term_count` only as a maximum."""
        for degree in range(MIN_DEGREE, min(term_count, MAX_DEGREE + 1)):
            powers = range(degree + 1, 2 * degree + 1)  # the errors of higher ones decrease
            if all(self._fit_polynomial(power, degree)[1] <= TOLERANCE for power in powers):
                return degree
        return term_count

    def extrapolate_terms(
        self, terms: FloatArray, degree: int, residuals: Csr, rows: IndexArray, columns: IndexArray
    ) -> None:
        """Fills the rows of `terms` (term_count, n) after the first `degree`; see `compute_power_terms`."""
        row_factors = self.vectors / self.user_scales[:, None]
        residual_matrix = csr_array(residuals[::-1], (len(residuals.indptr) - 1, len(row_factors)))
        column_factors = multiply_sparse_dense(residual_matrix, self.vectors * self.user_scales[:, None])
        eigenvalue_powers = np.vander(self.eigenvalues, len(terms), increasing=True).T
        corrections = []
        for index in range(degree, len(terms)):
            coefficients, _ = self._fit_polynomial(index + 1, degree)
            terms[index] = sum(map(np.multiply, coefficients, terms[:degree], strict=True))
            # The exponents are one lower, since each of `vectors` has its eigenvalue as its squared norm.
            corrections.append(eigenvalue_powers[index] - coefficients @ eigenvalue_powers[:degree])

        def correct_pairs(block: FloatArray, block_rows: IndexArray, block_columns: IndexArray) -> None:
            # Unlike with a matrix product, the result of a pair is bitwise independent of the other pairs.
            products = row_factors[block_rows] * column_factors[block_columns]
            block += np.vecdot(products[:, None], corrections)

        map_row_blocks(correct_pairs, terms[degree:].T, rows, columns, block_size=512)

    def _fit_polynomial(self, power: int, degree: int) -> tuple[FloatArray, float]:
        """Fits x^`power` on [0, `bound`]. Returns the coefficients of x to x^`degree`, and the error."""
        points = (chebpts1(SAMPLE_POINT_COUNT) + 1) / 2
        exponents = np.arange(1, degree + 1)
        basis = points[:, None] ** exponents
        coefficients = np.linalg.lstsq(basis, points**power)[0]
        error = np.abs(basis @ coefficients - points**power).max()
        return coefficients * self.bound ** (power - exponents), error * self.bound**power
