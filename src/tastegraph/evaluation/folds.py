"""A study's cross-validation folds, and the fit of a model on one fold. Used by the workflow and the API."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data.extra_columns import join_rating_columns
from tastegraph.data.indexing import encode_ratings, get_time_column
from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.test_sets import HeldOutPairs
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.data.text.corpus import Corpus
from tastegraph.estimators.base import clone, fit_estimator
from tastegraph.estimators.search import LossCache
from tastegraph.evaluation.fit_metadata import collect_fit_metadata
from tastegraph.evaluation.fit_records import FitRecord
from tastegraph.evaluation.fold_timer import FoldTimer
from tastegraph.models.base import Model
from tastegraph.models.prediction import predict_ratings
from tastegraph.models.tuning import TunedPredictor
from tastegraph.numerics.arrays import BoolArray, IndexArray
from tastegraph.numerics.indices import encode_pairs

PREDICTION_SCHEMA = pa.schema(
    [
        ("fold", pa.int32()),
        ("user_id", pa.string()),
        ("business_id", pa.string()),
        ("stars", pa.float64()),
        ("prediction", pa.float64()),
        ("fallback", pa.bool_()),
    ]
)


@dataclass(frozen=True)
class Folds:
    """A sequence of train/test splits of `ratings`. `folds[index]` builds the split with that index."""

    ratings: Ratings  # with `train_on: all`, includes the ratings below the filter's thresholds
    test_pairs: pa.Table  # columns fold, user_id and business_id, sorted by fold
    corpus: Corpus | None = field(default=None, kw_only=True)  # supplies the text of each training set

    @classmethod
    def from_tables(
        cls,
        ratings: pa.Table,
        held_out: HeldOutPairs,
        scale: Sequence[float],
        records: Sequence[pa.Table] = (),
        below_thresholds: pa.Table | None = None,
        first_test_day: str | None = None,
        leave_last: bool = False,
        rating_columns: pa.Table | None = None,
    ) -> Self:
        """Encodes the tables of the filter and split steps.

        Args:
            ratings: The ratings that passed the filter's thresholds.
            held_out: The test pairs of each fold, and the fixed validation pairs if the protocol has any.
            scale: The minimum and maximum rating.
            records: Tables of business attributes.
            below_thresholds: Additional ratings that are used for training only.
            first_test_day: The ISO cutoff date of a temporal split. Rows of `below_thresholds` from that date
                onward are dropped.
            leave_last: Whether each user's latest rating is tested. Later rows of that user in
                `below_thresholds` are dropped.
            rating_columns: The extra columns of the reviews, from `select_rating_columns`.
        """
        table = ratings
        if below_thresholds is not None:
            if first_test_day:
                is_before_cutoff = below_thresholds["date"].to_numpy() < np.datetime64(first_test_day)
                below_thresholds = below_thresholds.filter(is_before_cutoff)
            if leave_last:
                below_thresholds = _drop_ratings_after_test(below_thresholds, ratings)
            table = pa.concat_tables([ratings, below_thresholds])
        encoded, source_rows = encode_ratings(join_rating_columns(table, rating_columns), scale, records)
        validation_mask = None
        if held_out.validation.num_rows:
            validation_mask = np.zeros(len(encoded), bool)
            validation_mask[_find_rows(held_out.validation, encoded)] = True
        evaluation_mask = None if table.num_rows == ratings.num_rows else source_rows < ratings.num_rows
        return cls(
            replace(
                encoded,
                evaluation_mask=evaluation_mask,
                validation_mask=validation_mask,
                leave_last=leave_last,
            ),
            held_out.test,
        )

    def __len__(self) -> int:
        return len(self.test_rows)

    def __getitem__(self, index: int) -> Fold:
        ratings, test_mask = self.ratings, ~self.get_training_mask(index)
        if ratings.leave_last or _is_time_ordered(ratings, test_mask):
            ratings = drop_is_open(ratings)
        return Fold(self.attach_text(ratings.take(~test_mask)), ratings.take_test(test_mask), test_mask)

    def attach_text(self, train: Ratings) -> Ratings:
        """Returns the training set `train` with its review text, if there is a `corpus`."""
        return self.corpus.attach_text(train) if self.corpus else train

    def get_training_mask(self, index: int) -> BoolArray:
        """Marks the rows of `ratings` that fold `index` trains on."""
        training_mask = np.ones(len(self.ratings), bool)
        training_mask[self.test_rows[index]] = False
        return training_mask

    def select_fold(self, index: int) -> Folds:
        """Returns fold `index` as a split of one fold, with the same codes."""
        return Folds(self.ratings, extract_fold_rows(self.test_pairs, index), corpus=self.corpus)

    @cached_property
    def test_rows(self) -> list[np.ndarray]:
        """The row indices into `ratings` of each fold's test set."""
        fold_starts = np.flatnonzero(np.diff(self.test_pairs["fold"].to_numpy())) + 1
        return np.split(_find_rows(self.test_pairs, self.ratings), fold_starts)

    @cached_property
    def test_ratings(self) -> Ratings:
        """The test ratings of all folds, aligned with the rows of `test_pairs`."""
        return self.ratings.take_test(np.concatenate(self.test_rows))

    @cached_property
    def unique_ratings(self) -> Ratings:
        """One rating of each (user, business) pair in `ratings`."""
        return self.ratings

    @cached_property
    def filtered_ratings(self) -> Ratings:
        """The ratings that passed the filter's thresholds."""
        ratings = self.unique_ratings
        return ratings if ratings.evaluation_mask is None else ratings.take(ratings.evaluation_mask)

    def predict(
        self, model: Model, index: int, fold: Fold | None = None, cached_losses: LossCache | None = None
    ) -> tuple[pa.Table, FitRecord]:
        """Fits a clone of `model` on one fold's training set, and predicts its test set.

        Args:
            model: The unfitted model.
            index: The fold index.
            fold: `self[index]`, if it is already built. Models that receive the same object share the cached
                fits of their common components.
            cached_losses: Validation losses by cache key, which a tuned model does not recompute.

        Returns:
            The predictions, with `PREDICTION_SCHEMA`, and the record of the fit.
        """
        train, test, _ = fold or self[index]
        model, timer = clone(model), FoldTimer()
        if cached_losses and isinstance(model, TunedPredictor):
            model.fit(train, cached_losses)
        else:
            fit_estimator(model, train)
        timer.finish_fit()
        values, fallback = predict_ratings(model, test)
        record: FitRecord = {
            **timer.finish_scoring(),
            **collect_fit_metadata(model, index),
        }
        pairs = self.test_pairs.slice(sum(map(len, self.test_rows[:index])), len(test))
        return pa.table([*pairs.columns, test.stars, values, fallback], schema=PREDICTION_SCHEMA), record


def extract_fold_rows(table: pa.Table, index: int) -> pa.Table:
    """Returns the rows of `table` whose first column, `fold`, equals `index`, with that column set to 0."""
    rows = table.filter(pc.equal(table["fold"], index))
    return rows.set_column(0, "fold", pa.array(np.zeros(rows.num_rows, np.int32)))


def lookup_codes(ids: pa.ChunkedArray, vocabulary: np.ndarray) -> IndexArray:
    """Returns the index in `vocabulary` of each of `ids`, or -1 for an id that is missing from it."""
    return pc.index_in(ids, pa.array(vocabulary, pa.string())).fill_null(-1).to_numpy()


def _is_time_ordered(ratings: Ratings, test_mask: BoolArray) -> bool:
    """Returns whether no training rating is dated after a row of `test_mask`, as in a temporal split."""
    dates = ratings.dates
    return dates is not None and bool(np.all(dates[~test_mask] <= dates[test_mask].min()))


def drop_is_open(ratings: Ratings) -> Ratings:
    """Drops the attribute `is_open`: it is the status at the data's release, after the test ratings."""
    if ratings.records is None or "is_open" not in ratings.records.column_names:
        return ratings
    return replace(ratings, records=ratings.records.drop_columns("is_open"))


def _drop_ratings_after_test(below_thresholds: pa.Table, ratings: pa.Table) -> pa.Table:
    """Drops the rows of `below_thresholds` after their user's test rating, the latest one in `ratings`."""
    column = get_time_column(ratings)
    latest = ratings.group_by("user_id").aggregate([(column, "max")])
    test_times = latest[f"{column}_max"].take(pc.index_in(below_thresholds["user_id"], latest["user_id"]))
    return below_thresholds.filter(pc.less_equal(below_thresholds[column], test_times).fill_null(True))


def _find_rows(pairs: pa.Table, ratings: Ratings) -> np.ndarray:
    """Returns the row index in `ratings` of each (user_id, business_id) row of `pairs`."""
    users, businesses = (
        lookup_codes(pairs["user_id"], ratings.user_ids),
        lookup_codes(pairs["business_id"], ratings.business_ids),
    )
    return np.searchsorted(encode_pairs(ratings.users, ratings.businesses), encode_pairs(users, businesses))
