"""Assigns reviews to the folds of a rolling split. Each fold is a temporal split that ends with its window.

As the cutoff advances, the k-core only grows and a review is only replaced by a later one of its pair. So the
folds that train on a review are consecutive, and one row per review describes all folds.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tastegraph.data.indexing import factorize_ids, get_days
from tastegraph.data.selection import iter_threshold_masks, sort_pair_reviews
from tastegraph.data.splitting.test_sets import PAIR_COLUMNS, HeldOutPairs
from tastegraph.data.splitting.windows import Window
from tastegraph.errors import InputError
from tastegraph.numerics.indices import compact_indices, encode_pairs

MIN_WINDOW_RATINGS = 30  # in each fold's training set and test set; all folds have equal weight in a score
NO_FOLD = -1


def split_rolling(
    reviews: pa.Table,
    windows: Sequence[Window],
    *,
    min_user_reviews: int = 0,
    min_business_reviews: int = 0,
    repeat: bool = True,
    train_on: str = "kept",
) -> tuple[pa.Table, HeldOutPairs]:
    """Selects each fold's training and test ratings. No review after a fold's window affects that fold.

    Args:
        reviews: Every review that passed the business filters, including the duplicates of a pair.
        windows: The test window of each fold, in time order.
        min_user_reviews: The minimum rating count of a user before each cutoff.
        min_business_reviews: The minimum rating count of a business before each cutoff.
        repeat: Whether to apply the minimums until both hold.
        train_on: "all" also trains on the ratings below the minimums.

    Returns:
        The reviews that any fold uses, sorted by user, business and time, and each fold's test pairs. The
        reviews have four more columns, each a fold index or `NO_FOLD`: the folds from `first_fold` to
        `last_fold` train on the review, it passes the minimums from `first_kept_fold` on, and `test_fold`
        tests it.

    Raises:
        InputError: If a training or test set has fewer than `MIN_WINDOW_RATINGS` ratings.
    """
    users, businesses = (factorize_ids(reviews[name])[0] for name in PAIR_COLUMNS)
    # All arrays below are in this order, in which the reviews of a pair are adjacent and their days ascend.
    order, is_last = sort_pair_reviews(reviews, encode_pairs(users, businesses))
    users, businesses, days = users[order], businesses[order], np.asarray(get_days(reviews))[order]
    is_first = np.roll(is_last, 1)
    first_rows = np.flatnonzero(is_first)[compact_indices(is_first)]  # of each row's pair
    first_fold, last_fold, first_kept_fold, test_fold = np.full((4, len(days)), NO_FOLD, np.int32)
    test_rows = []
    for index, window in enumerate(windows):
        is_past = days < np.datetime64(window["first_day"])
        is_visible = days <= np.datetime64(window["last_day"])
        # Selects each pair's latest review before the window, or if it has none, its latest in the window.
        is_eligible = is_past | (is_visible & ~is_past[first_rows])
        rows = np.flatnonzero(is_eligible & (is_last | ~np.roll(is_eligible, -1)))
        is_training, min_counts = is_past[rows], (min_user_reviews, min_business_reviews)
        *_, is_kept = iter_threshold_masks((users[rows], businesses[rows]), min_counts, is_training, repeat)
        test_rows.append(rows[is_kept & ~is_training])
        _validate_fold_size(index, window, int(np.count_nonzero(is_kept & is_training)), len(test_rows[-1]))

        training_rows = rows[is_training & (is_kept | (train_on == "all"))]
        last_fold[training_rows], test_fold[test_rows[-1]] = index, index
        for first_indices, selected_rows in ((first_fold, training_rows), (first_kept_fold, rows[is_kept])):
            first_indices[selected_rows[first_indices[selected_rows] == NO_FOLD]] = index

    used_rows = np.flatnonzero((first_fold != NO_FOLD) | (test_fold != NO_FOLD))
    all_test_rows = np.concatenate(test_rows)
    test_pairs = reviews.select(PAIR_COLUMNS).take(order[all_test_rows])
    test_pairs = test_pairs.add_column(0, "fold", pa.array(test_fold[all_test_rows]))
    reviews = reviews.take(order[used_rows])
    for name, values in (
        ("first_fold", first_fold),
        ("last_fold", last_fold),
        ("first_kept_fold", first_kept_fold),
        ("test_fold", test_fold),
    ):
        reviews = reviews.append_column(name, pa.array(values[used_rows]))
    return reviews.combine_chunks(), HeldOutPairs(
        test_pairs.combine_chunks(),
        test_pairs.select(PAIR_COLUMNS).schema.empty_table(),
    )


def _validate_fold_size(index: int, window: Window, training_count: int, test_count: int) -> None:
    if min(training_count, test_count) >= MIN_WINDOW_RATINGS:
        return
    hint = (
        "Start later, with split.dates or a lower split.folds"
        if training_count < MIN_WINDOW_RATINGS
        else "Lengthen the window, with split.window_days or split.dates"
    )
    raise InputError(
        f"split.kind: rolling needs {MIN_WINDOW_RATINGS} or more training and test ratings in each fold, but "
        f"after filtering, fold {index} ({window['first_day']} to {window['last_day']}) has "
        f"{training_count:,} for training and {test_count:,} for testing. {hint}, or lower "
        "filter.min_user_reviews and filter.min_business_reviews."
    )
