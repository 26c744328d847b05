"""Combines a user's scores with the relevance of a text query."""

import numpy as np

from tastegraph.numerics.arrays import FloatArray

PREFERENCE_WEIGHT = 0.5  # the log relevance that one standard deviation of a user's scores is worth
MAX_PREFERENCE_SHIFT = 1.5  # in log relevance; bounds the effect of a ranker with heavy-tailed scores
MIN_NAMED_SHIFT = 0.25  # in log relevance; a reason omits a smaller effect, since relevance decided the order


def combine_with_relevance(scores: FloatArray, relevance: FloatArray) -> FloatArray:
    """Returns `relevance` plus the scaled and softly clipped `scores`; -inf where either is -inf.

    Both have shape (n_businesses,).
    `scores` are standardized over all matching businesses, so filters do not change a user's order.
    """
    mask = np.isfinite(scores) & np.isfinite(relevance)
    combined = np.full(len(scores), -np.inf)
    if mask.any():
        shifts = _compute_scale(scores[mask]) * (scores[mask] - scores[mask].mean())
        combined[mask] = relevance[mask] + MAX_PREFERENCE_SHIFT * np.tanh(shifts / MAX_PREFERENCE_SHIFT)
    return combined


def compute_min_named_lift(scores: FloatArray, relevance: FloatArray) -> float:
    """Returns `MIN_NAMED_SHIFT` in the unit of `scores`. At least one business must match the query."""
    return MIN_NAMED_SHIFT / _compute_scale(scores[np.isfinite(scores) & np.isfinite(relevance)])


def _compute_scale(matching_scores: FloatArray) -> float:
    return PREFERENCE_WEIGHT / (float(matching_scores.std()) or 1.0)
