"""The base class of rankers that score from a rating history, so serve cold-start users and can be saved."""

from dataclasses import replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import rank_by_recency
from tastegraph.errors import NotApplicableError
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.lists import get_rating_matrix
from tastegraph.rankers.standardization import standardize_rows
from tastegraph.rankers.thresholds import DISLIKED_FRACTION, RELEVANT_FRACTION, RatingScale

MIN_LAG_WEIGHT = 0.01  # smaller weights become 0, so that only the end of a long history is multiplied


class Histories:
    """The rating histories of a batch of users.

    Attributes:
        stars: Ratings, of shape (n_histories, n_businesses).
        weights: Sample weight of each entry of `stars.data`, 1 by default. A rating of a chain is
            divided among its branches.
        days: Date of each entry of `stars.data` in days since 1970-01-01, or None if unknown.
        lags: For each entry of `stars.data`, the number of later ratings in its history, or None if unknown.
    """

    def __init__(
        self,
        stars: csr_array,
        weights: FloatArray | None = None,
        days: IndexArray | None = None,
        lags: IndexArray | None = None,
    ) -> None:
        self.stars, self.days, self.lags = stars, days, lags
        self.weights = np.ones(stars.nnz) if weights is None else weights

    def __len__(self) -> int:
        return self.stars.shape[0]

    @property
    def row_indices(self) -> NDArray[np.intp]:
        """The row index of each entry of `stars.data`."""
        return np.repeat(np.arange(len(self)), np.diff(self.stars.indptr))

    def compute_weighted_sums(self, values: FloatArray | float = 1.0) -> FloatArray:
        """Returns the sum of `weights * values` for each history. `values` is a scalar or (stars.nnz,)."""
        return np.bincount(self.row_indices, self.weights * values, len(self)).astype(float, copy=False)

    def compute_lag_weights(self, decay: float) -> FloatArray:
        """Returns `decay` to the power of each entry's lag, or ones if the order is unknown.

        Lags count from the latest entry that is present, so each non-empty history has a weight of 1.
        """
        if self.lags is None:
            return np.ones(self.stars.nnz)
        rows, min_lags = self.row_indices, np.full(len(self), np.iinfo(np.int32).max, np.int32)
        np.minimum.at(min_lags, rows, self.lags)
        return apply_lag_decay(decay, self.lags - min_lags[rows])

    def select_columns(self, column_mask: BoolArray) -> Histories:
        """Returns the histories restricted to the columns where `column_mask` (n_businesses,) is true."""
        entry_mask = column_mask[self.stars.indices]
        days, lags = (None if values is None else values[entry_mask] for values in (self.days, self.lags))
        return Histories(self.stars[:, np.flatnonzero(column_mask)], self.weights[entry_mask], days, lags)


class ScoreTerm(NamedTuple):
    """An additive term of one history's scores."""

    source: str  # a ranker's `link_type`, or the name of an item prior
    scores: FloatArray  # (n_businesses,)
    contributions: FloatArray | None = None  # (n_ratings, n_explained_businesses), up to a scale


class HistoryRanker(Ranker):
    """A ranker whose scores depend on the user only through their rating history.

    A business is warm if it has a training rating, and cold otherwise. Subclasses see only warm businesses:
    the columns of their histories and scores are the business codes passed to `_fit`.
    """

    link_type: ClassVar[str] = "customers"  # what relates a rated business to a recommended one
    # The `model_key` of a component that a hybrid omits whenever it uses this ranker.
    superseded_model_key: ClassVar[str | None] = None
    graded: bool = False  # whether to weight each rating by `compute_preference`
    half_life: float | None = None  # in days; a rating's weight decays with its age at the user's last rating
    decay: float | None = None  # a rating's weight is multiplied by it for each later rating of the user
    uses_absolute_dates: bool = False  # whether scores depend on dates, and not only on their differences

    @property
    def is_sequential(self) -> bool:
        """Whether the ranker predicts what follows a user's latest rating, and so requires ordered data."""
        return self.decay is not None

    def _fit(self, train: Ratings) -> None:
        """Fits the model on `train`, in which every user code and business code has a rating."""
        raise NotImplementedError

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns scores (len(histories), n_warm_businesses) in a new array, which the caller may modify."""
        raise NotImplementedError

    def compute_contributions(self, history: Histories, businesses: IndexArray) -> FloatArray:
        """Decomposes the scores of `businesses` by the ratings of a single `history`.

        Returns an array of shape (history.stars.nnz, len(businesses)); all zeros unless overridden.
        """
        return np.zeros((history.stars.nnz, len(businesses)))

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns the scores of `histories` on a scale common to all users, as input to `HybridRanker`.

        With `candidates` (len(histories), k), the result has only those columns of each row.
        """
        return standardize_rows(self.score_histories(histories), candidates)

    def decompose_scores(self, history: Histories, businesses: IndexArray) -> list[ScoreTerm]:
        """Returns the terms of the scores of a single `history`, with contributions for `businesses`."""
        scores = self.score_histories(history)[0]
        return [ScoreTerm(self.link_type, scores, self.compute_contributions(history, businesses))]

    def precompute_for_batch(self) -> Self:
        """Returns a ranker with the same scores, which may use precomputation to score many users faster."""
        return self

    def compute_weights(self, histories: Histories) -> FloatArray:
        """Returns the weight of each entry of `histories.stars.data`, after `graded` and both decays."""
        weights = histories.weights * (
            compute_preference(histories.stars.data, self.scale_) if self.graded else 1.0
        )
        if self.half_life and histories.days is not None:
            latest_days = np.full(len(histories), -np.inf)
            np.maximum.at(latest_days, histories.row_indices, histories.days)
            weights *= 0.5 ** ((latest_days[histories.row_indices] - histories.days) / self.half_life)
        if self.decay is not None:
            weights *= histories.compute_lag_weights(self.decay)
        return weights

    def build_weight_matrix(self, histories: Histories, dtype: DTypeLike) -> csr_array:
        """Returns the result of `compute_weights` as a `dtype` matrix with the shape of `histories.stars`."""
        matrix = replace_values(histories.stars, self.compute_weights(histories).astype(dtype))
        if self.decay is not None:  # most weights of a long history are 0
            matrix = matrix.copy()
            matrix.eliminate_zeros()
        return matrix

    def fit(self, train: Ratings) -> Self:
        """Fits the model on the warm codes of `train`, and stores the training histories."""
        if self.is_sequential:
            require_rating_lags(train)
        for name in list(vars(self)):  # an earlier fit's cached values
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)
        self._fit(drop_cold_codes(train))
        self.store_histories(train)
        return self

    def store_histories(self, train: Ratings) -> None:
        """Stores the rating scale, warm business mask and rating histories of `train`."""
        self.scale_, self.warm_mask_ = train.scale, train.business_counts > 0
        self.update_histories(train)

    def update_histories(self, ratings: Ratings) -> None:
        """Makes `ratings`, which has the codes of `fit`, the input of `scores`. The model is not refitted."""
        self.histories_, self.days_ = get_rating_matrix(ratings), get_rating_days(ratings)
        self.lags_ = get_rating_lags(ratings)

    def get_user_histories(self, users: IndexArray) -> Histories:
        """Returns the training histories of the user codes `users`, with a column for every business code."""
        stars = self.histories_[users]
        entry_offsets = np.repeat(self.histories_.indptr[users] - stars.indptr[:-1], np.diff(stars.indptr))
        entries = np.arange(stars.nnz) + entry_offsets
        days, lags = (None if values is None else values[entries] for values in (self.days_, self.lags_))
        return Histories(stars, days=days, lags=lags)

    def scores(self, users: IndexArray) -> FloatArray:
        """Returns scores (len(users), n_businesses) from the training histories of `users`."""
        return self.score_all_businesses(self.get_user_histories(users))

    def score_warm_businesses(self, users: IndexArray) -> FloatArray:
        """Returns the columns of `scores(users)` where `warm_mask_` is true, which avoids a copy."""
        return self._score_warm_columns(self.get_user_histories(users))

    def score_all_businesses(self, histories: Histories) -> FloatArray:
        """Scores `histories` with a column for every business code of `fit`. Cold businesses score -inf."""
        scores = self._score_warm_columns(histories)
        if self.warm_mask_.all():
            return scores
        scores = scores.take(compact_indices(self.warm_mask_), axis=1)
        scores[:, np.flatnonzero(~self.warm_mask_)] = -np.inf
        return scores

    def explain_scores(self, history: Histories, businesses: IndexArray) -> list[ScoreTerm]:
        """Calls `decompose_scores` with the business codes of `fit`. Only warm businesses are valid."""
        warm_codes = compact_indices(self.warm_mask_)
        terms = self.decompose_scores(history.select_columns(self.warm_mask_), warm_codes[businesses])
        return [term._replace(scores=term.scores[warm_codes]) for term in terms]

    def _score_warm_columns(self, histories: Histories) -> FloatArray:
        return self.score_histories(
            histories if self.warm_mask_.all() else histories.select_columns(self.warm_mask_)
        )


def get_rating_days(train: Ratings) -> IndexArray | None:
    """Returns the date of each rating in `train` in days since 1970-01-01, or None if it has no dates."""
    if (dates := train.dates) is None:
        return None
    return train.get_or_compute("days", lambda: dates.astype("datetime64[D]").astype(np.int32))


def require_rating_days(train: Ratings) -> IndexArray:
    """Returns `get_rating_days(train)`. If `train` has no dates, raises an error that skips the ranker."""
    if (days := get_rating_days(train)) is None:
        raise NotApplicableError("it needs the ratings' dates, and the data has none")
    return days


def get_rating_lags(train: Ratings) -> IndexArray | None:
    """Returns the number of its user's later ratings for each rating in `train`, or None without an order.

    Ratings with equal times are ordered at random, never by id.
    """

    def compute_lags() -> IndexArray | None:
        keys = train.sequence_keys
        if keys is None or not np.any((keys[1:] != keys[:-1]) & (train.users[1:] == train.users[:-1])):
            return None
        return rank_by_recency(train.users, keys, 0).astype(np.int32)

    return train.get_or_compute("lags", compute_lags)


def require_rating_lags(train: Ratings) -> IndexArray:
    """Returns `get_rating_lags(train)`. If `train` has no order, raises an error that skips the ranker."""
    if (lags := get_rating_lags(train)) is None:
        raise NotApplicableError(
            "it needs the order of each user's ratings, from dates or `order: file`, and the data has none"
        )
    return lags


def apply_lag_decay(decay: float, lags: np.ndarray) -> FloatArray:
    """Returns `decay` to the power of `lags`, or 0 where that is below `MIN_LAG_WEIGHT`."""
    weights = float(decay) ** lags
    return np.where(weights < MIN_LAG_WEIGHT, 0, weights)


def drop_cold_codes(train: Ratings) -> Ratings:
    """Returns `train` reindexed without the user and business codes that have no rating.

    No result may depend on those codes.
    """
    user_mask, business_mask = train.user_counts > 0, train.business_counts > 0
    if user_mask.all() and business_mask.all():
        return train
    return train.get_or_compute(
        "without_cold_codes",
        lambda: replace(
            train,
            users=compact_indices(user_mask)[train.users],
            businesses=compact_indices(business_mask)[train.businesses],
            user_ids=train.user_ids[user_mask],
            business_ids=train.business_ids[business_mask],
            records=None if train.records is None else train.records.filter(business_mask),
        ),
    )


def compute_preference(stars: FloatArray, scale: RatingScale) -> FloatArray:
    """Maps `stars` on `scale` to a preference weight in [0, 1].

    On a scale of 1 to 5, the weight is 0 up to 2 stars, 0.5 at 3 stars, and 1 from 4 stars.
    """
    low, high = scale
    return np.clip(
        ((stars - low) / (high - low) - DISLIKED_FRACTION) / (RELEVANT_FRACTION - DISLIKED_FRACTION), 0, 1
    )


def replace_values(matrix: csr_array, values: FloatArray) -> csr_array:
    """Returns a matrix with the entries `values` (matrix.nnz,) that shares the index arrays of `matrix`."""
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
