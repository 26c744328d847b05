"""Measures how much each source of a score raises the listed businesses above their alternatives."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.history import ScoreTerm

ALTERNATIVE_COUNT = 500
TOLERANCE = 1e-5  # relative to a term's largest score; a smaller lift is rounding error


class Lifts:
    """The score terms of a list's businesses minus their means over the alternatives, summed by source.

    A popular business shares customers with every other one. So the part of a "customers" term that a
    regression on the rating count explains is moved to "popularity".

    Attributes:
        totals: The lift of each listed business by source, each of shape (n_listed,).
        by_rating: For the sources that depend on ratings, the positive lifts divided among the ratings in
            proportion to their contributions, each of shape (n_ratings, n_listed).
    """

    def __init__(
        self,
        terms: Iterable[ScoreTerm],
        businesses: IndexArray,
        alternatives: IndexArray,
        rating_counts: np.ndarray,
    ) -> None:
        def compute_lift(scores: FloatArray) -> FloatArray:
            lifts = scores[businesses] - scores[alternatives].mean(dtype=float)
            return np.where(np.abs(lifts) > TOLERANCE * np.abs(scores[alternatives]).max(), lifts, 0)

        self.totals: dict[str, FloatArray] = defaultdict(lambda: np.zeros(len(businesses)))
        self.by_rating: dict[str, FloatArray] = {}
        for source, scores, contributions in terms:
            if source == "customers":
                popularity_scores = _regress_on_popularity(scores, rating_counts)
                self.totals["popularity"] += compute_lift(popularity_scores)
                scores = scores - popularity_scores
            lifts = compute_lift(scores)
            self.totals[source] += lifts
            if contributions is not None:
                positive = np.maximum(contributions, 0)
                divided = positive * compute_reciprocal(positive.sum(axis=0)) * np.maximum(lifts, 0)
                self.by_rating[source] = self.by_rating.get(source, 0) + divided


def select_alternatives(scores: FloatArray) -> IndexArray:
    """Returns the codes of the `ALTERNATIVE_COUNT` highest `scores` (n_businesses,) that are not -inf."""
    count = min(ALTERNATIVE_COUNT, np.count_nonzero(scores > -np.inf))
    return np.argsort(-scores, kind="stable")[:count].astype(np.int32)


def _regress_on_popularity(scores: FloatArray, rating_counts: np.ndarray) -> FloatArray:
    """Returns the nondecreasing least-squares fit of `scores`, up to a constant. All are (n_businesses,).

    Rankers scale their scores differently, so the predictor is whichever of the rating count, its square root
    and its logarithm fits best.
    """
    is_rated, counts = rating_counts > 0, np.maximum(rating_counts, 1)
    predictors = np.array([counts, np.sqrt(counts), np.log(counts)])
    if not np.ptp(counts[is_rated]):
        return np.zeros(len(scores))
    predictors -= predictors.mean(axis=1, keepdims=True, where=is_rated)
    predictors /= np.linalg.norm(predictors[:, is_rated], axis=1, keepdims=True)
    coefficients = predictors[:, is_rated] @ scores[is_rated]
    return max(coefficients.max(), 0) * predictors[coefficients.argmax()]
