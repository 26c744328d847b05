"""Selects each fold's test users, and generates their top-k lists as a table of ids."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.errors import InputError
from tastegraph.estimators.base import clone, fit_estimator
from tastegraph.evaluation.fit_metadata import collect_fit_metadata
from tastegraph.evaluation.fit_records import FitRecord
from tastegraph.evaluation.fold_timer import FoldTimer
from tastegraph.evaluation.folds import Folds, lookup_codes
from tastegraph.metrics.ranking import RankedLists, sample_test_users
from tastegraph.numerics.arrays import IndexArray
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.lists import compute_top_k_lists
from tastegraph.rankers.without_refit import fit_without_validation_set

LIST_SCHEMA = pa.schema(
    [("fold", pa.int32()), ("user_id", pa.string()), ("rank", pa.int32()), ("business_id", pa.string())]
)
# Scoring raises an error if the number of users with a relevant test rating is below both limits.
MIN_LIST_COUNT = 30
MIN_LIST_FRACTION = 0.1  # of the users with any test rating


@dataclass(frozen=True)
class RankingEvaluator:
    """The ranking protocol that all rankers of a study share.

    Attributes:
        folds: The study's folds.
        length: The number of businesses in a list.
        relevant_stars: The minimum test rating that counts as relevant.
        max_users: The sample size per fold of the study, or None for all users. If fewer folds are ranked,
            the total is divided among them.
        seed: The seed of the user sample.
        enough_ratings: If users are sampled, only the first folds that together have this many test ratings
            are ranked. None ranks every fold.
        refit: Whether rankers are fitted on the protocol's validation set too, or only read it as input.
    """

    folds: Folds
    length: int
    relevant_stars: float
    max_users: int | None
    seed: int
    enough_ratings: int | None = None
    refit: bool = True

    def __len__(self) -> int:
        """Returns the number of folds that are ranked; see `enough_ratings`."""
        if self.max_users is None or self.enough_ratings is None:
            return len(self.folds)
        cumulative_counts = np.cumsum([len(rows) for rows in self.folds.test_rows])
        return min(int(np.searchsorted(cumulative_counts, self.enough_ratings)) + 1, len(self.folds))

    def select_users(self, index: int) -> IndexArray:
        """Returns the sorted codes of the users whose lists are scored in fold `index`."""
        test = self.folds.ratings.take(self.folds.test_rows[index])
        user_limit = self.max_users and self.max_users * len(self.folds) // len(self)
        return sample_test_users(test, self.relevant_stars, user_limit, self.seed + index)

    def rank_fold(
        self, ranker: Ranker, name: str, index: int, fold: Fold | None = None
    ) -> tuple[pa.Table, FitRecord]:
        """Fits a clone of `ranker` on one fold's training set, and generates the selected users' lists.

        Args:
            ranker: The unfitted ranker.
            name: The ranker's name in error messages.
            index: The fold index.
            fold: `self.folds[index]`, if it is already built; see `Folds.predict`.

        Returns:
            The lists, with `LIST_SCHEMA` and ranks from 1, and the record of the fit.
        """
        train, users = (fold or self.folds[index]).train, self.select_users(index)
        ranker, timer = clone(ranker), FoldTimer()
        (fit_estimator if self.refit else fit_without_validation_set)(ranker, train)
        timer.finish_fit()
        lists = compute_top_k_lists(ranker, train, users, self.length, name)
        record: FitRecord = {
            **timer.finish_scoring(),
            **collect_fit_metadata(ranker, index),
        }
        rows, positions = np.nonzero(lists != PADDING_INDEX)
        columns = [
            np.full(len(rows), index),
            train.user_ids[users[rows]],
            positions + 1,
            train.business_ids[lists[rows, positions]],
        ]
        return pa.table(dict(zip(LIST_SCHEMA.names, columns, strict=True)), LIST_SCHEMA), record

    def decode_lists(self, table: pa.Table) -> list[RankedLists]:
        """Converts `table`, with `LIST_SCHEMA`, to a (users, length) matrix of business codes per fold."""
        fold_indices, positions = table["fold"].to_numpy(), table["rank"].to_numpy() - 1
        row_users = lookup_codes(table["user_id"], self.folds.ratings.user_ids)
        businesses = lookup_codes(table["business_id"], self.folds.ratings.business_ids)
        lists_by_fold = []
        for index in range(len(self)):
            users, rows = self.select_users(index), fold_indices == index
            lists_by_fold.append(
                RankedLists(users, np.full((len(users), self.length), PADDING_INDEX, np.int32))
            )
            lists_by_fold[-1].businesses[np.searchsorted(users, row_users[rows]), positions[rows]] = (
                businesses[rows]
            )
        if not any(len(lists.users) for lists in lists_by_fold):
            raise InputError(
                f"No test rating has {self.relevant_stars:g} stars or more, so no business is relevant. "
                "Lower ranking.relevant_stars, check `scale`, or turn ranking off with `ranking.run: []`."
            )
        self._validate_list_count()
        return lists_by_fold

    def _validate_list_count(self) -> None:
        """Raises if `relevant_stars` leaves almost no list to score. Users are counted once per fold."""
        test_sets = [self.folds.ratings.take(rows) for rows in self.folds.test_rows[: len(self)]]
        user_count = sum(len(np.unique(test.users)) for test in test_sets)
        list_count = sum(len(np.unique(test.users[test.stars >= self.relevant_stars])) for test in test_sets)
        if list_count < min(MIN_LIST_COUNT, MIN_LIST_FRACTION * user_count):
            raise InputError(
                f"Only {list_count} of {user_count:,} lists have a test rating of {self.relevant_stars:g} "
                "stars or more, which is too few for a score. If the stars are counts, set "
                "`columns.stars: false`. Otherwise lower ranking.relevant_stars, or check `scale`.",
                overrides=[{"columns.stars": "false"}],
            )
