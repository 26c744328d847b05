"""The most-popular baseline, which gives every user the same scores."""

from dataclasses import dataclass

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray
from tastegraph.rankers.history import Histories, HistoryRanker


@dataclass(kw_only=True)
class Popularity(HistoryRanker):
    """Lists the businesses with the most training ratings."""

    required_tables = ()
    estimated_seconds = 0.5
    link_type = "popularity"
    model_key = "popularity"

    def _fit(self, train: Ratings) -> None:
        self.counts_ = train.business_counts.astype(float)

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the businesses' rating counts, repeated for each of `histories`."""
        return np.tile(self.counts_, (len(histories), 1))
