"""The popularity baseline with exponential time decay."""

from dataclasses import dataclass

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Positive
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.history import Histories, HistoryRanker, require_rating_days
from tastegraph.rankers.products import select_dtype
from tastegraph.rankers.standardization import repeat_scores

COUNT_SMOOTHING = 0.3  # in undecayed ratings; counts far below it have a standardized score near 0


@dataclass(kw_only=True)
class TimeDecayedPopularity(HistoryRanker):
    """The number of training ratings, each halved for every `half_life` days before the last of them all."""

    half_life: Positive = 90.0

    required_tables = ()
    estimated_seconds = 0.5
    link_type = "trend"
    model_key = "trending"

    def _fit(self, train: Ratings) -> None:
        days = require_rating_days(train)
        counts = np.bincount(train.businesses, 0.5 ** ((days.max() - days) / self.half_life))
        self.counts_ = counts.astype(select_dtype(train))

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the businesses' decayed rating counts, repeated for each of `histories`."""
        return np.tile(self.counts_, (len(histories), 1))

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns log(1 + count / COUNT_SMOOTHING), repeated for each of `histories`."""
        return repeat_scores(np.log1p(self.counts_ / COUNT_SMOOTHING), len(histories), candidates)
