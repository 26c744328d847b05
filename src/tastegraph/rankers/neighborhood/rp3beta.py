"""RP3beta, and its special case network-based inference (Zhou et al.): bipartite random walks."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import NonNegative, Positive, UnitInterval
from tastegraph.numerics.arrays import FloatArray
from tastegraph.rankers.diffusion import DiffusionRanker
from tastegraph.rankers.history import Histories
from tastegraph.rankers.products import SparseOperator, build_interaction_matrix
from tastegraph.rankers.variants import VariantRanker

MAX_PRECOMPUTED_ENTRIES = 150_000_000  # 1.2 GB
SAMPLE_STRIDE = 50  # every 50th row is multiplied to estimate the number of entries


@dataclass(kw_only=True)
class RP3beta(DiffusionRanker, VariantRanker):
    """Ranks by the probability that a random walk from the user's businesses ends at a business.

    The default hyperparameters give Zhou's network-based inference.

    Attributes:
        alpha: The exponent applied to both transition probabilities.
        beta: Each score is divided by the business's rating count to this power.
        graded: Whether to weight each rating by `compute_preference`.
        half_life: The half-life of a rating's weight in days, or None for no decay.
        decay: The factor on a rating's weight for each later rating of the user, or None to ignore the order.
    """

    alpha: NonNegative = 1.0
    beta: NonNegative = 0.0
    graded: bool = False
    half_life: Positive | None = None
    decay: UnitInterval | None = None

    required_tables = ()
    estimated_seconds = 1.0
    model_key = "spreading"

    def _fit(self, train: Ratings) -> None:
        self.set_operators(
            train,
            build_interaction_matrix(train, 0, self.alpha).T,
            build_interaction_matrix(train, self.alpha, self.beta),
        )

    def get_variant_params(self, train: Ratings) -> tuple[str, ...]:
        """Returns `beta`, which only scales each business's scores."""
        return ("beta",)

    def iter_variant_scores(self, variants: Sequence[Self], histories: Histories) -> Iterator[FloatArray]:
        """Rescales the scores of the lowest `beta` of `variants`, which are the furthest from underflow."""
        base = min(variants, key=lambda variant: variant.beta)
        scores = base.score_histories(histories)
        rating_counts = np.diff(base.operators_[0].matrix.indptr).astype(scores.dtype)
        return (scores * rating_counts ** (base.beta - variant.beta) for variant in variants)

    def precompute_for_batch(self) -> Self:
        """Returns a copy with both operators multiplied into one, or `self` if that would be too large.

        The product is usually sparse: users rate mostly in one city, so few business pairs share a rater.
        """
        to_users, to_businesses = (operator.matrix for operator in self.operators_)
        if SAMPLE_STRIDE * (to_users[::SAMPLE_STRIDE] @ to_businesses).nnz > MAX_PRECOMPUTED_ENTRIES:
            return self
        precomputed = copy(self)
        precomputed.operators_ = [SparseOperator(to_users @ to_businesses)]
        return precomputed
