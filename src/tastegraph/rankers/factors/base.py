"""The base class of rankers whose score is the dot product of user factors and business factors."""

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.tolerances import EPSILON
from tastegraph.rankers.history import Histories, HistoryRanker
from tastegraph.rankers.standardization import compute_moments, standardize_products


class FactorRanker(HistoryRanker):
    """A latent factor model that stores business factors, and computes user factors from histories."""

    def compute_user_factors(self, histories: Histories) -> FloatArray:
        """Returns user factors of shape (len(histories), n_factors), in a new array."""
        raise NotImplementedError

    def set_factors(self, factors: FloatArray) -> None:
        """Stores the business `factors` (n_businesses, n_factors), with their mean and covariance."""
        self.factors_, self.moments_ = factors, compute_moments(factors)

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the dot products of the user factors of `histories` with the business factors."""
        return self.compute_user_factors(histories) @ self.factors_.T

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns row-wise z-scores for `histories`, deriving each mean and variance from `moments_`."""
        return standardize_products(
            self.compute_user_factors(histories), self.factors_, self.moments_, candidates
        )


def get_default_factor_count(train: Ratings) -> int:
    """Returns a multiple of 16 from 16 to 128 that grows with the square root of `len(train)`."""
    return 16 * min(max(round(len(train) ** 0.5 / 128), 1), 8)


def normalize_rows(rows: FloatArray) -> FloatArray:
    """Scales `rows` (n, k) to unit L2 norm in place, and returns their original norms (n, 1)."""
    norms = np.sqrt(np.vecdot(rows, rows) + EPSILON)[:, None]
    rows /= norms
    return norms


def backpropagate_normalization(gradient: FloatArray, unit_rows: FloatArray, norms: FloatArray) -> None:
    """Converts `gradient` in place from that of `unit_rows` to that of the input of `normalize_rows`."""
    gradient -= unit_rows * np.vecdot(gradient, unit_rows)[:, None]
    gradient /= norms
