"""The folds of a rolling split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from tastegraph.data.extra_columns import join_rating_columns
from tastegraph.data.indexing import encode_ratings
from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.evaluation.folds import Folds, drop_is_open, extract_fold_rows
from tastegraph.numerics.arrays import BoolArray, IndexArray


@dataclass(frozen=True)
class RollingFolds(Folds):
    """Folds that test successive windows in time. Each trains only on ratings before its window.

    `ratings` has every review that a fold uses, so a pair may occur in it repeatedly, but once per fold.
    The other attributes are the columns that `split_rolling` adds, aligned with `ratings`.
    """

    first_fold: IndexArray
    last_fold: IndexArray
    first_kept_fold: IndexArray
    test_fold: IndexArray

    @classmethod
    def from_reviews(
        cls,
        reviews: pa.Table,
        test_pairs: pa.Table,
        scale: Sequence[float],
        records: Sequence[pa.Table] = (),
        rating_columns: pa.Table | None = None,
    ) -> RollingFolds:
        """Encodes `reviews` and `test_pairs`, from `split_rolling`. See `Folds.from_tables` for the rest."""
        ratings, source_rows = encode_ratings(join_rating_columns(reviews, rating_columns), scale, records)
        names = ("first_fold", "last_fold", "first_kept_fold", "test_fold")
        return cls(
            drop_is_open(ratings), test_pairs, *(reviews[name].to_numpy()[source_rows] for name in names)
        )

    def __getitem__(self, index: int) -> Fold:
        test_mask = self.test_fold == range(len(self))[index]
        return Fold(
            self.attach_text(self._take_rows(self.get_training_mask(index), index)),
            self.ratings.take_test(test_mask),
            test_mask,
        )

    def get_training_mask(self, index: int) -> BoolArray:
        """Marks the rows of `ratings` that fold `index` trains on."""
        index = range(len(self))[index]
        return (self.first_fold <= index) & (index <= self.last_fold)

    def select_fold(self, index: int) -> Folds:
        """Returns fold `index` as a one-fold temporal split with the same codes."""
        return Folds(
            self._take_rows(self.get_training_mask(index) | (self.test_fold == index), index),
            extract_fold_rows(self.test_pairs, index),
            corpus=self.corpus,
        )

    @cached_property
    def test_rows(self) -> list[np.ndarray]:
        """The row indices into `ratings` of each fold's test set."""
        return [np.flatnonzero(self.test_fold == index) for index in range(self.test_fold.max() + 1)]

    @cached_property
    def unique_ratings(self) -> Ratings:
        """The ratings of the last fold, which include the pairs of all folds."""
        return self.select_fold(len(self) - 1).ratings

    def _take_rows(self, mask: BoolArray, index: int) -> Ratings:
        """Returns the ratings in `mask`, with the `evaluation_mask` of fold `index`."""
        first_kept_fold = self.first_kept_fold[mask]
        is_kept = (first_kept_fold >= 0) & (first_kept_fold <= index)
        return replace(self.ratings.take(mask), evaluation_mask=None if is_kept.all() else is_kept)
