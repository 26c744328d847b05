"""Converts a ranker's scores to a top-k list for each user."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings, counts_to_indptr
from tastegraph.errors import InputError
from tastegraph.estimators.base import is_built_in, unwrap_tuned
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices
from tastegraph.numerics.top_k import PADDING_INDEX, select_top_k
from tastegraph.rankers.base import Ranker

BATCH_SCORE_COUNT = 1 << 17  # scores per batch; a batch that exceeds the CPU cache is slower
MIN_BATCH_SIZE = 128  # rows; with fewer, reading the model from memory dominates the matrix products
WIDE_COLUMN_COUNT = 50_000  # with more columns, even MIN_BATCH_SIZE rows exceed the CPU cache


def get_rating_matrix(train: Ratings) -> csr_array:
    """Returns the stars of `train` as a cached matrix of shape (n_users, n_businesses)."""

    def build_matrix() -> csr_array:
        indptr = counts_to_indptr(train.user_counts).astype(np.int32)
        return csr_array((train.stars, train.businesses, indptr), (train.n_users, train.n_businesses))

    return train.get_or_compute("histories", build_matrix)


def iter_batch_slices(row_count: int, column_count: int) -> Iterator[slice]:
    """Returns consecutive slices of `row_count` rows, sized for `column_count` scores per row."""
    batch_size = max(
        BATCH_SCORE_COUNT // column_count,
        MIN_BATCH_SIZE if column_count <= WIDE_COLUMN_COUNT else MIN_BATCH_SIZE // 4,
    )
    return iter_row_slices(row_count, batch_size)


def compute_validated_scores(
    ranker: Ranker, users: IndexArray, business_count: int, name: str = ""
) -> FloatArray:
    """Calls `ranker.scores` and validates the result.

    Args:
        ranker: A fitted ranker.
        users: User codes, of shape (n,).
        business_count: The expected number of columns.
        name: The ranker's name in error messages; by default its class name.

    Returns:
        Scores of shape (n, business_count), which the caller may modify.

    Raises:
        InputError: If the scores are not numeric, have another shape, or contain NaN.
    """
    name = f"The ranker {name or type(ranker).__name__}"
    raw_scores = ranker.scores(users)
    built_in = is_built_in(unwrap_tuned(ranker))  # built-in rankers return a new array on every call
    try:
        dtype = np.float32 if getattr(raw_scores, "dtype", None) == np.float32 else float
        scores = np.array(raw_scores, dtype, copy=None if built_in else True)
    except TypeError, ValueError:
        raise InputError(f"{name} returned a {type(raw_scores).__name__}, not an array of numbers.") from None
    if scores.shape != (len(users), business_count):
        raise InputError(
            f"{name} returned scores of shape {scores.shape} for {len(users)} users "
            f"and {business_count} businesses."
        )
    if np.isnan(scores.max(initial=0)):
        nan_count = np.count_nonzero(np.isnan(scores))
        raise InputError(
            f"{name} returned NaN for {nan_count} of {scores.size} scores. Every business needs "
            "a score, even "
            "if it or the user has no training rating. Return -inf to exclude a business from the list."
        )
    return scores


def compute_top_k_lists(
    ranker: Ranker, train: Ratings, users: IndexArray, top: int, name: str = ""
) -> IndexArray:
    """Selects each user's highest-scoring businesses among the candidates that they have not rated.

    A business code with no training rating exists only because a test rating refers to it, so it is
    never listed. Ties go to the business with more training ratings.

    Args:
        ranker: A ranker fitted on `train`.
        train: The training ratings, which also define the candidate businesses.
        users: User codes, of shape (n,).
        top: The list length.
        name: The ranker's name in error messages; by default its class name.

    Returns:
        Business codes of shape (n, top), best first, padded with `PADDING_INDEX`.
    """
    unwrapped: Any = unwrap_tuned(ranker)
    if is_built_in(unwrapped) and hasattr(unwrapped, "generate_lists"):  # a command runs once for all users
        return unwrapped.generate_lists(users, top)
    if is_built_in(unwrapped) and hasattr(unwrapped, "score_warm_businesses"):
        scored_mask, score_users = unwrapped.warm_mask_, unwrapped.score_warm_businesses
    else:
        scored_mask = np.ones(train.n_businesses, bool)
        score_users = partial(compute_validated_scores, ranker, business_count=train.n_businesses, name=name)
    return compute_lists_by_ranker(lambda batch: [score_users(batch)], 1, scored_mask, train, users, top)[0]


def compute_lists_by_ranker(
    score_users: Callable[[IndexArray], Iterable[FloatArray]],
    ranker_count: int,
    scored_mask: BoolArray,
    train: Ratings,
    users: IndexArray,
    top: int,
) -> IndexArray:
    """Returns the lists of `compute_top_k_lists` for several rankers, of shape (ranker_count, n, top).

    `score_users` maps a batch of `users` to each ranker's scores, which are then modified. Their columns are
    the businesses where `scored_mask` is true.
    """
    rating_matrix, rating_counts = (
        get_rating_matrix(train)[users][:, np.flatnonzero(scored_mask)],
        train.business_counts[scored_mask],
    )
    excluded_columns, lists = (
        np.flatnonzero(~train.candidate_mask[scored_mask]),
        np.empty((ranker_count, len(users), top), np.int32),
    )
    length_order = np.argsort(train.user_counts[users], kind="stable")  # equal lengths need less padding

    def write_lists(batch_slice: slice) -> None:
        batch = length_order[batch_slice]
        rated_entries = rating_matrix[batch].tocoo()
        for ranker_lists, scores in zip(lists, score_users(users[batch]), strict=True):
            scores[rated_entries.row, rated_entries.col] = -np.inf
            scores[:, excluded_columns] = -np.inf
            ranker_lists[batch] = select_top_k(scores, top, rating_counts)

    map_parallel(write_lists, iter_batch_slices(len(users), int(np.count_nonzero(rating_counts))))
    return np.append(np.flatnonzero(scored_mask), PADDING_INDEX).astype(np.int32)[lists]
