"""Reranker features that describe when businesses were rated, for predicting a user's next rating."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.history import Histories, get_rating_days, replace_values, require_rating_lags

POPULARITY_DECAYS = (0.0, 0.7)  # per later rating of the same user
POPULARITY_HALF_LIVES = (15.0, 365.0)  # in days
SIMILARITY_DECAYS = (0.0, 0.5, 0.85)
WINDOW_EDGES = (-120, 0, 30, 180, 720)  # in days from the user's latest rating


def compute_recency_features(train: Ratings) -> FloatArray:
    """Computes features of shape (n_features, n_businesses) from the times of each business's ratings.

    They are log rating counts, decayed by each rating's lag. With dates, they also include log counts decayed
    by each rating's age, and the log days since the business's latest rating, which grow after it closes.
    """
    lags, days = require_rating_lags(train), get_rating_days(train)
    weights = [decay**lags for decay in POPULARITY_DECAYS]
    if days is None:
        return np.log1p([np.bincount(train.businesses, weight) for weight in weights])
    ages, idle_days = days.max() - days, np.full(train.n_businesses, np.ptp(days))
    weights += [0.5 ** (ages / half_life) for half_life in POPULARITY_HALF_LIVES]
    np.minimum.at(idle_days, train.businesses, ages)
    return np.log1p(np.vstack([*(np.bincount(train.businesses, weight) for weight in weights), idle_days]))


@dataclass
class SequenceFeatures:
    """Compares candidates with the end of a history: with its latest businesses, and with its latest date."""

    # Sorted `business * (day_count + 1) + day`, one per training rating, with days from `first_day`.
    rating_keys: NDArray[np.int64] | None  # None without dates
    first_day: int
    day_count: int

    @classmethod
    def from_ratings(cls, train: Ratings) -> Self:
        """Indexes the ratings of `train` by business and day."""
        if (days := get_rating_days(train)) is None:
            return cls(None, 0, 0)
        first_day, day_count = int(days.min()), int(np.ptp(days)) + 1
        keys = train.businesses.astype(np.int64) * (day_count + 1) + (days - first_day)
        return cls(np.sort(keys), first_day, day_count)

    def compute_features(
        self, histories: Histories, candidates: IndexArray, factors: FloatArray | None
    ) -> list[FloatArray]:
        """Returns features of the shape of `candidates` (len(histories), n_candidates).

        `factors` (n_businesses, n_factors) have unit norm, define the businesses' cosines, and may be None.
        """
        features = [] if factors is None else _compute_recent_similarities(histories, candidates, factors)
        if self.rating_keys is not None:
            features += self._compute_window_features(histories, candidates, self.rating_keys)
        return features

    def _compute_window_features(
        self, histories: Histories, candidates: IndexArray, rating_keys: NDArray[np.int64]
    ) -> list[FloatArray]:
        """Returns the candidates' log rating counts between `WINDOW_EDGES`, and the user's log idle days.

        A history without dates is taken to end on the last training day.
        """
        latest_days = np.full(len(histories), self.day_count - 1)
        if histories.days is not None:
            latest_days[histories.row_indices] = 0
            np.maximum.at(latest_days, histories.row_indices, histories.days - self.first_day)
        edges = np.clip(np.add.outer(WINDOW_EDGES, latest_days + 1), 0, self.day_count)
        keys = candidates.astype(np.int64)[..., None] * (self.day_count + 1) + edges.T[:, None]
        counts = np.diff(np.searchsorted(rating_keys, keys))
        idle_days = np.maximum(self.day_count - 1 - latest_days, 0)
        return [
            *np.moveaxis(np.log1p(counts), -1, 0),
            np.broadcast_to(np.log1p(idle_days)[:, None], candidates.shape),
        ]


def _compute_recent_similarities(
    histories: Histories, candidates: IndexArray, factors: FloatArray
) -> list[FloatArray]:
    """Returns each candidate's mean cosine with the history, weighted by each of `SIMILARITY_DECAYS`."""
    mean_vectors = []
    for decay in SIMILARITY_DECAYS:
        lag_weights = histories.compute_lag_weights(decay)
        scales = compute_reciprocal(histories.compute_weighted_sums(lag_weights))[histories.row_indices]
        weights = histories.weights * lag_weights * scales
        mean_vectors.append(replace_values(histories.stars, weights.astype(factors.dtype)) @ factors)
    cosines = factors[candidates] @ np.stack(mean_vectors, axis=-1)
    return list(np.moveaxis(cosines, -1, 0))
