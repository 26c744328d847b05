"""Ranking by co-occurrence of ratings in time. It predicts missing past ratings, not future ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import is_built_in
from tastegraph.estimators.parameter_types import Positive, UnitInterval
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.history import Histories, HistoryRanker, require_rating_days
from tastegraph.rankers.products import select_dtype
from tastegraph.rankers.standardization import compute_log_lifts, convert_to_log_lifts, multiply_factors

BINS_PER_SPAN = 3
MAX_BIN_COUNT = 400


@dataclass(kw_only=True)
class TemporalCooccurrence(HistoryRanker):
    """Lists the businesses that were being rated while the user was active.

    The score of a business is the mean, over its ratings, of the user's fraction of all ratings near that
    date, weighted by an exponential kernel. Dates are pooled in bins.

    Attributes:
        span_days: The time difference, in days, over which the kernel halves.
        decay: The factor on a rating's weight for each later rating of the user, or None to ignore the order.
    """

    span_days: Positive = 60.0
    decay: UnitInterval | None = None

    required_tables = ()
    uses_absolute_dates = True
    model_key = "same_period"

    def _fit(self, train: Ratings) -> None:
        days = require_rating_days(train)
        self.first_day_ = int(days.min())
        self.bin_width_days_ = max(self.span_days / BINS_PER_SPAN, float(np.ptp(days)) / MAX_BIN_COUNT)
        bin_indices = self._assign_bins(days)
        bin_starts = np.arange(bin_indices.max() + 1) * self.bin_width_days_
        kernel = 0.5 ** (np.abs(bin_starts[:, None] - bin_starts) / self.span_days)
        kernel *= compute_reciprocal(kernel @ np.bincount(bin_indices))[:, None]
        bin_fractions = csr_array(
            (1 / train.business_counts[train.businesses], (bin_indices, train.businesses))
        )
        self.bin_scores_ = np.ascontiguousarray(kernel @ bin_fractions, select_dtype(train))

    def score_histories(self, histories: Histories) -> FloatArray:
        """Scores `histories` from their rating weight in each date bin. Without dates, all scores are 0."""
        return self._compute_bin_weights(histories) @ self.bin_scores_

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns the log lifts of the scores of `histories`, which are nonnegative."""
        if not is_built_in(self):  # a subclass may override the scores
            return compute_log_lifts(self.score_histories(histories), candidates)
        bin_weights = self._compute_bin_weights(histories)
        scores = multiply_factors(bin_weights, self._business_factors, candidates)
        return convert_to_log_lifts(scores, bin_weights @ self._mean_scores)

    @cached_property
    def _business_factors(self) -> FloatArray:
        return np.ascontiguousarray(self.bin_scores_.T)

    @cached_property
    def _mean_scores(self) -> FloatArray:
        return self.bin_scores_.mean(axis=1)

    def _compute_bin_weights(self, histories: Histories) -> FloatArray:
        bin_weights = np.zeros((len(histories), len(self.bin_scores_)), self.bin_scores_.dtype)
        if histories.days is not None:
            np.add.at(
                bin_weights,
                (histories.row_indices, self._assign_bins(histories.days)),
                self.compute_weights(histories),
            )
        return bin_weights

    def _assign_bins(self, days: IndexArray) -> np.ndarray:
        return ((days - self.first_day_) / self.bin_width_days_).astype(int)
