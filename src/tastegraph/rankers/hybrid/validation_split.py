"""Holds out training ratings as the positive examples on which `HybridRanker` learns its weights."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import split_holdout
from tastegraph.numerics.arrays import IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.rankers.history import drop_cold_codes, get_rating_lags

VALIDATION_FRACTION = 0.15
MIN_FORWARD_FRACTION = 0.95  # of the held-out ratings, for `ValidationSplit.is_forward`


class ValidationSplit(NamedTuple):
    """Relevant (user, business) pairs held out from `train`, in the codes of `train` and sorted by user."""

    train: Ratings
    users: IndexArray
    businesses: IndexArray
    is_forward: bool = False  # whether the held-out ratings follow their users' ratings in `train`

    def sample_users(self, max_users: int, rng: np.random.Generator) -> ValidationSplit:
        """Returns the split with the held-out pairs of at most `max_users` users, sampled with `rng`."""
        mask = np.isin(self.users, rng.permutation(np.unique(self.users))[:max_users])
        return self._replace(users=self.users[mask], businesses=self.businesses[mask])


def split_validation(
    train: Ratings, relevant_stars: float, temporal: bool, seed: int
) -> ValidationSplit | None:
    """Splits `train` into inner training ratings and positive examples.

    A held-out rating is a positive example if it is relevant, and its user and its business both have an
    inner training rating.

    Args:
        train: The ratings to split. If they mark a validation set, that set is held out.
        relevant_stars: The minimum rating that counts as relevant.
        temporal: Whether to hold out the latest ratings instead of a random sample.
        seed: The seed of the random sample.

    Returns:
        The split, or None if it has no positive example.
    """
    inner_train, held_out = train.get_or_compute(
        ("validation_split", temporal, seed),
        lambda: _split_ratings(train, temporal, seed),
    )
    user_mask, business_mask = inner_train.user_counts > 0, inner_train.business_counts > 0
    is_positive = (
        (held_out.stars >= relevant_stars) & user_mask[held_out.users] & business_mask[held_out.businesses]
    )
    positives = (
        compact_indices(user_mask)[held_out.users[is_positive]],
        compact_indices(business_mask)[held_out.businesses[is_positive]],
    )
    if not is_positive.any():
        return None
    return ValidationSplit(drop_cold_codes(inner_train), *positives, _is_forward(inner_train, held_out))


def _split_ratings(train: Ratings, temporal: bool, seed: int) -> tuple[Ratings, Ratings]:
    """Returns the inner training ratings and the held-out ratings of `train`.

    A temporal study's filter counts the ratings before its cutoff, including the held-out ones. A business
    that is below that threshold at the inner cutoff is therefore certain to be rated after it, which is not
    true at test time. Such a business is neither a candidate nor held out, unless such businesses have
    most of the held-out ratings.
    """
    inner_train, held_out, _ = split_holdout(train, VALIDATION_FRACTION, temporal, [seed, 0])
    if not temporal:
        return inner_train, held_out
    counts, inner_counts = (
        np.bincount(ratings.businesses, ratings.evaluation_mask, ratings.n_businesses)
        for ratings in (train, inner_train)
    )
    is_eligible = inner_counts >= counts[counts > 0].min()
    if is_eligible[inner_counts > 0].all() or is_eligible[held_out.businesses].sum() < len(held_out) / 2:
        return inner_train, held_out
    evaluation_mask = is_eligible[inner_train.businesses]
    if inner_train.evaluation_mask is not None:
        evaluation_mask &= inner_train.evaluation_mask
    return replace(inner_train, evaluation_mask=evaluation_mask), held_out.take(
        is_eligible[held_out.businesses]
    )


def _is_forward(inner_train: Ratings, held_out: Ratings) -> bool:
    """Returns whether nearly no rating of `held_out` precedes a rating of its user in `inner_train`."""
    train_keys, held_out_keys = inner_train.sequence_keys, held_out.sequence_keys
    if train_keys is None or held_out_keys is None or get_rating_lags(inner_train) is None:
        return False
    latest_keys = np.full(inner_train.n_users, np.iinfo(np.int64).min)
    np.maximum.at(latest_keys, inner_train.users, train_keys.astype(np.int64))
    is_later = held_out_keys.astype(np.int64) >= latest_keys[held_out.users]
    return bool(is_later[inner_train.user_counts[held_out.users] > 0].mean() >= MIN_FORWARD_FRACTION)
