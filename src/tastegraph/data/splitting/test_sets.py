"""Selects the test ratings. Ratings are sorted by id, so the result depends only on ids, times and seed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tastegraph.data.indexing import factorize_ids, get_days, get_time_column
from tastegraph.data.splitting.validation_sets import build_kfold_masks, rank_by_recency
from tastegraph.errors import InputError
from tastegraph.numerics.arrays import BoolArray

PAIR_COLUMNS = ["user_id", "business_id"]


class HeldOutPairs(NamedTuple):
    """The (user, business) pairs that a split holds out."""

    test: pa.Table  # fold, user_id, business_id; sorted by fold
    validation: pa.Table  # user_id, business_id; empty unless the protocol defines a validation set


def split_test_pairs(
    ratings: pa.Table,
    kind: str = "kfold",
    folds: int = 10,
    test_share: float = 0.1,
    seed: int = 0,
    first_test_day: str | None = None,
) -> HeldOutPairs:
    """Selects the test pairs of each fold.

    Args:
        ratings: The filtered ratings, sorted by user_id and business_id.
        kind: The protocol: "kfold", "holdout", "temporal", "last" or "given".
        folds: The number of folds for "kfold", or of repetitions for "holdout".
        test_share: The fraction of the ratings in each test set, for "holdout".
        seed: The random seed. For "last", it breaks ties between equal times.
        first_test_day: The ISO cutoff date for "temporal", from `filter_reviews`.

    Returns:
        The test pairs, and the validation pairs of "last" and "given".
    """
    rating_count = ratings.num_rows
    validation_mask = np.zeros(rating_count, bool)
    if kind == "kfold":
        test_masks = build_kfold_masks(rating_count, folds, seed)
    elif kind == "holdout":
        test_masks = build_holdout_masks(rating_count, folds, test_share, seed)
    elif kind == "temporal":
        test_masks = [np.asarray(get_days(ratings)) >= np.datetime64(first_test_day)]
        if test_masks[0].all() or not test_masks[0].any():
            raise InputError(
                f"split.kind: temporal needs ratings on both sides of {first_test_day}, but after filtering "
                "one side is empty. Change split.test_share, or lower the thresholds."
            )
    else:
        test_mask, validation_mask = (
            _split_leave_last_out(ratings, seed) if kind == "last" else _get_given_split_masks(ratings)
        )
        test_masks = [test_mask]
    fold_indices, rows = np.nonzero(np.array(test_masks))
    pairs = ratings.select(PAIR_COLUMNS)
    return HeldOutPairs(
        pairs.take(rows).add_column(0, "fold", pa.array(fold_indices.astype(np.int32))).combine_chunks(),
        pairs.filter(validation_mask).combine_chunks(),
    )


def build_holdout_masks(
    rating_count: int, repeat_count: int, test_fraction: float, seed: int
) -> list[BoolArray]:
    """Returns `repeat_count` independent test masks, shape (rating_count,), each marking `test_fraction`."""
    test_count = round(rating_count * test_fraction)
    if not 0 < test_count < rating_count:
        raise InputError(
            f"split.test_share: {test_fraction} of {rating_count} ratings leaves the training or "
            "test set empty."
        )
    return [
        np.random.default_rng([seed, repeat]).permutation(rating_count) < test_count
        for repeat in range(repeat_count)
    ]


def _split_leave_last_out(ratings: pa.Table, seed: int) -> tuple[BoolArray, BoolArray]:
    """Returns the test mask (each user's latest rating) and the validation mask (the second latest)."""
    times = ratings[get_time_column(ratings)]
    if times.null_count:
        raise InputError(
            "split.kind: last needs dates, and the data has none. If each user's rows, or the businesses on "
            "a user's line, are in time order, set `order: file`. Otherwise use kfold or holdout.",
            overrides=[{"order": "file"}],
        )
    recency_ranks = rank_by_recency(factorize_ids(ratings["user_id"])[0], times.to_numpy(), seed)
    if recency_ranks.max() < 2:
        raise InputError(
            "split.kind: last needs users with three or more ratings: one for testing, one "
            "for validation and "
            "the rest for training. No user has that many."
        )
    return recency_ranks == 0, recency_ranks == 1


def _get_given_split_masks(ratings: pa.Table) -> tuple[BoolArray, BoolArray]:
    """Returns the test mask and the validation mask from the `split` column of `ratings`."""
    if "split" not in ratings.column_names:
        raise InputError('This data has no predefined split. Read it with `split="given"`.')
    labels = ratings["split"].to_numpy()
    return labels == "test", labels == "validation"
