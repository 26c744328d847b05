"""Statistics of a study's split, which the report uses to identify a benchmark and to qualify scores."""

from typing import TypedDict

import numpy as np

from tastegraph.evaluation.folds import Folds


class SplitCounts(TypedDict):
    """The counts that identify a split. The `test_*` counts distinguish splits of equal size."""

    training_pairs: int
    test_pairs: int
    users: int
    businesses: int
    test_users: int
    test_businesses: int
    test_stars: float | None  # the sum of the test ratings; None for implicit feedback


def compute_split_counts(folds: Folds) -> SplitCounts:
    """Returns the counts of `folds`, which must have exactly one fold."""
    ratings, test = folds.filtered_ratings, folds.test_ratings
    return {
        "training_pairs": len(ratings) - len(test),
        "test_pairs": len(test),
        "users": int(np.count_nonzero(ratings.user_counts)),
        "businesses": int(np.count_nonzero(ratings.business_counts)),
        "test_users": int(np.count_nonzero(test.user_counts)),
        "test_businesses": int(np.count_nonzero(test.business_counts)),
        "test_stars": float(test.stars.sum()) if test.has_stars else None,
    }


def compute_temporal_overlap(folds: Folds) -> float | None:
    """Returns the fraction of test ratings whose user has a training rating on the same or a later day.

    The result is None if the ratings of `folds` have no dates.
    """
    ratings = folds.ratings
    if ratings.dates is None:
        return None
    days, overlap_count = ratings.dates.astype(np.int64), 0
    min_day = np.iinfo(np.int64).min
    user_starts = np.flatnonzero(np.diff(ratings.users, prepend=-1))  # the rows are sorted by user
    for index, rows in enumerate(folds.test_rows):
        training_days = np.where(folds.get_training_mask(index), days, min_day)
        last_training_days = np.full(ratings.n_users, min_day)
        last_training_days[ratings.users[user_starts]] = np.maximum.reduceat(training_days, user_starts)
        overlap_count += int(np.count_nonzero(last_training_days[ratings.users[rows]] >= days[rows]))
    return overlap_count / folds.test_pairs.num_rows
