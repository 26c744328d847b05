"""Splits a training set into validation folds for tuning and stacking, following the test protocol."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.cutoff import find_cutoff_date
from tastegraph.errors import InputError
from tastegraph.numerics.arrays import BoolArray, IndexArray

INNER_FOLD_COUNT = 5


class Fold(NamedTuple):
    """One split of ratings into a training set and a test set."""

    train: Ratings
    test: Ratings
    held_out: BoolArray  # marks the rows of the original ratings that are in `test`


def build_inner_folds(
    train: Ratings, temporal: bool, seed: int, max_fold_count: int = INNER_FOLD_COUNT
) -> list[Fold]:
    """Returns up to `INNER_FOLD_COUNT` non-empty validation folds of `train`.

    The folds are cached on `train`, so all callers get the same objects and reuse each other's fits. If the
    protocol defines a validation set, that is the only fold.

    Args:
        train: The training set. Only ratings in its `evaluation_mask` are held out.
        temporal: If false, each fold holds out a different random fifth. If true, each holds out a different
            tenth in time, the latest first, and trains only on earlier ratings.
        seed: The random seed.
        max_fold_count: The maximum number of folds to build.
    """
    if (fixed_fold := _get_fixed_fold(train, seed)) is not None:
        return [fixed_fold]
    if (evaluation_count := int(_get_evaluation_mask(train).sum())) < INNER_FOLD_COUNT:
        raise InputError(
            f"{evaluation_count} training ratings are too few for a validation set. Lower the thresholds."
        )

    def build_fold(index: int) -> Fold:
        if temporal:
            fold_fraction = 1 / (2 * INNER_FOLD_COUNT)
            return _split_temporal(train, (index + 1) * fold_fraction, index * fold_fraction)
        masks = train.get_or_compute(
            ("inner masks", seed), lambda: build_kfold_masks(evaluation_count, INNER_FOLD_COUNT, seed + 1)
        )
        return _split_evaluation_rows(train, masks[index])

    folds = (
        train.get_or_compute(("inner fold", temporal, seed, index), lambda: build_fold(index))  # noqa: B023
        for index in range(min(max_fold_count, INNER_FOLD_COUNT))
    )
    return [fold for fold in folds if len(fold.test)]


def split_holdout(train: Ratings, test_fraction: float, temporal: bool, seed: int | Sequence[int]) -> Fold:
    """Returns one validation fold of `train`, whose test set may be empty.

    If the protocol defines a validation set, that is the fold.

    Args:
        train: The training set. Only ratings in its `evaluation_mask` are held out.
        test_fraction: The approximate fraction of those ratings to hold out.
        temporal: Whether to hold out the latest ratings, not random ones. Ignored without two distinct dates.
        seed: The random seed.
    """
    if (fixed_fold := _get_fixed_fold(train, seed)) is not None:
        return fixed_fold
    evaluation_mask = _get_evaluation_mask(train)
    if temporal and train.dates is not None and np.ptp(train.dates[evaluation_mask]):
        return _split_temporal(train, test_fraction)
    return _split_evaluation_rows(
        train, np.random.default_rng(seed).random(np.count_nonzero(evaluation_mask)) < test_fraction
    )


def build_kfold_masks(rating_count: int, fold_count: int, seed: int) -> list[BoolArray]:
    """Returns `fold_count` shuffled test masks, shape (rating_count,), that mark every rating once."""
    if rating_count < fold_count:
        raise InputError(f"split.folds: {rating_count} ratings are too few for {fold_count} folds.")
    fold_indices = np.random.default_rng(seed).permutation(rating_count) % fold_count
    return [fold_indices == fold for fold in range(fold_count)]


def rank_by_recency(users: IndexArray, times: NDArray[Any], seed: int | Sequence[int]) -> NDArray[np.intp]:
    """Ranks each user's ratings from the latest to the earliest.

    Args:
        users: The user code of each rating, shape (n_ratings,).
        times: The date or file position of each rating, shape (n_ratings,).
        seed: The seed that breaks ties at random, so that ranks do not follow the ids.

    Returns:
        Ranks, shape (n_ratings,): 0 for a user's latest rating, 1 for the previous one, and so on.
    """
    # One rounded key sorts five times faster than `np.lexsort`, which then orders only the key's ties.
    offsets = times.astype(float) - times.astype(float).min(initial=np.inf)
    keys = users + offsets / (offsets.max(initial=0) + 1)
    order = np.argsort(keys)
    is_new = np.diff(keys[order], prepend=-np.inf, append=np.inf) > 0
    is_tied = ~(is_new[:-1] & is_new[1:])
    tied, tie_breakers = order[is_tied], np.random.default_rng(seed).random(len(users))
    order[is_tied] = tied[np.lexsort((tie_breakers[tied], times[tied], users[tied]))]
    ranks = np.empty(len(users), np.intp)
    ranks[order] = np.cumsum(np.bincount(users))[users[order]] - 1 - np.arange(len(users))
    return ranks


def _get_fixed_fold(train: Ratings, seed: int | Sequence[int]) -> Fold | None:
    """Returns the fold that `train.validation_mask` or `train.leave_last` defines, or None."""
    if train.validation_mask is not None and train.validation_mask.any():
        validation_mask = train.validation_mask
        return train.get_or_compute("validation fold", lambda: _split_by_mask(train, validation_mask))
    times = train.sequence_keys
    if train.leave_last and times is not None:
        evaluation_mask = _get_evaluation_mask(train)
        is_latest = rank_by_recency(train.users[evaluation_mask], times[evaluation_mask], seed) == 0
        if not is_latest.all():
            return train.get_or_compute(
                ("latest fold", str(seed)), lambda: _split_evaluation_rows(train, is_latest)
            )
    return None


def _get_evaluation_mask(train: Ratings) -> BoolArray:
    return np.ones(len(train), bool) if train.evaluation_mask is None else train.evaluation_mask


def _split_evaluation_rows(train: Ratings, is_selected: BoolArray) -> Fold:
    """Holds out the rows marked in `is_selected`, which has one entry per row in the evaluation mask."""
    held_out = np.zeros(len(train), bool)
    held_out[_get_evaluation_mask(train)] = is_selected
    return _split_by_mask(train, held_out)


def _split_by_mask(train: Ratings, held_out: BoolArray) -> Fold:
    return Fold(train.take(~held_out), train.take_test(held_out), held_out)


def _split_temporal(train: Ratings, test_fraction: float, excluded_fraction: float = 0) -> Fold:
    """Holds out the latest `test_fraction` except the latest `excluded_fraction`; trains on earlier days."""
    evaluation_mask, days = _get_evaluation_mask(train), np.asarray(train.dates)
    evaluation_days = None if train.dates is None else days[evaluation_mask]
    cutoff_date = find_cutoff_date(evaluation_days, test_fraction)
    held_out = evaluation_mask & (days >= cutoff_date)
    if excluded_fraction:
        held_out &= days < find_cutoff_date(evaluation_days, excluded_fraction)
    return Fold(train.take(days < cutoff_date), train.take_test(held_out), held_out)
