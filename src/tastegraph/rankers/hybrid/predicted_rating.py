"""Ranking by the predictions of a rating model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import fit_cached
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.models.base import Model
from tastegraph.models.prediction import unpack_prediction
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.lists import compute_top_k_lists


@dataclass(kw_only=True)
class PredictedRatingRanker(Ranker):
    """The predicted stars, unclipped. With a `shortlist`, only that ranker's best `candidates` compete.

    Attributes:
        stars: The rating model.
        shortlist: The ranker that generates candidates, or None to score every business with a rating.
        candidates: The number of candidates per user that `shortlist` generates.
    """

    stars: Model
    shortlist: Ranker | None = None
    candidates: PositiveCount = 100

    required_tables = ()
    model_key = "by_stars"

    def fit(self, train: Ratings) -> Self:
        """Fits the rating model and the candidate ranker on `train`."""
        self.train_ = train
        self.rating_model_ = fit_cached(self.stars, train)
        self.candidate_ranker_ = None if self.shortlist is None else fit_cached(self.shortlist, train)
        return self

    def scores(self, users: IndexArray) -> FloatArray:
        """Returns predicted stars (len(users), n_businesses), with -inf outside each user's candidates."""
        train = self.train_
        if self.candidate_ranker_ is None:
            lists = np.tile(np.flatnonzero(train.business_counts).astype(np.int32), (len(users), 1))
        else:
            lists = compute_top_k_lists(
                self.candidate_ranker_, train, users, min(self.candidates, train.n_businesses)
            )
        is_candidate = lists != PADDING_INDEX
        rows, businesses = np.repeat(np.arange(len(users)), is_candidate.sum(axis=1)), lists[is_candidate]
        predictions = self.rating_model_.predict(users[rows], businesses, None)
        scores = np.full((len(users), train.n_businesses), -np.inf)
        scores[rows, businesses] = unpack_prediction(predictions, len(rows)).values
        return scores
