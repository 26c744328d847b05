"""Content-based ranking by the similarity of businesses' reviews."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Positive
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.factors.base import FactorRanker
from tastegraph.rankers.history import Histories
from tastegraph.rankers.products import select_dtype

MIN_REGRESSION_BUSINESSES = 30  # with fewer, a regression on length would also remove the subjects


@dataclass(kw_only=True)
class TextSimilarity(FactorRanker):
    """Ranks businesses by how much their reviews resemble the reviews of the businesses that the user rated.

    The score of b is the sum over the user's ratings j of w(j) * cos(p(j), p(b)), where w is the rating's
    weight and p is a business's text profile. It needs no rater in common, so one review suffices for b.

    Attributes:
        factors: The maximum number of dimensions of a profile.
        graded: Whether to weight each rating by `compute_preference`.
        half_life: The age in days at which a rating's weight halves; None disables the decay.
        seed: The seed of the randomized SVD.
    """

    factors: Annotated[int, Ge(1), Le(512)] = 64
    graded: bool = True
    half_life: Positive | None = None
    seed: int = 0

    required_tables = ("tokens",)
    estimated_seconds = 2.0
    link_type = "text"
    model_key = "similar_text"

    def _fit(self, train: Ratings) -> None:
        # Imported here, since numba and pyarrow would slow down the start of `tastegraph recommend`.
        from tastegraph.data.text.profiles import compute_lsa_profiles, normalize_profiles
        from tastegraph.data.text.vocabulary import require_tokens

        profiles = train.get_or_compute(
            ("business profiles", self.factors, self.seed),
            lambda: compute_lsa_profiles(train, train.businesses, self.factors, self.seed),
        )
        token_counts = np.bincount(train.businesses, require_tokens(train).lengths)
        profiles = _remove_length_effect(profiles, token_counts)
        self.set_factors(normalize_profiles(profiles).astype(select_dtype(train)))

    def compute_user_factors(self, histories: Histories) -> FloatArray:
        """Returns the weighted sum of the profiles of each history's businesses."""
        return self.build_weight_matrix(histories, self.factors_.dtype) @ self.factors_

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Returns the weighted cosine of each rated business with each of `businesses`."""
        cosines = self.factors_[history.stars.indices] @ self.factors_[businesses].T
        return self.compute_weights(history)[:, np.newaxis] * cosines


def _remove_length_effect(profiles: NDArray[Any], token_counts: FloatArray) -> NDArray[Any]:
    """Returns the residuals of a quadratic regression of `profiles` (n, k) on log `token_counts` (n,).

    Long texts resemble each other, whatever their subject, so raw profiles would favor popular businesses.
    """
    has_text = profiles.any(axis=1)
    if np.count_nonzero(has_text) < MIN_REGRESSION_BUSINESSES:
        return profiles
    design, residuals = np.vander(np.log(token_counts[has_text]), 3), profiles.copy()
    residuals[has_text] -= design @ np.linalg.lstsq(design, profiles[has_text])[0]
    return residuals
