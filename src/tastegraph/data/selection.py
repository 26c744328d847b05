"""Row selections that the filter and a rolling split share: each pair's latest review, and the k-core."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data.indexing import get_time_column
from tastegraph.numerics.arrays import BoolArray, IndexArray
from tastegraph.numerics.indices import decode_pairs

MAX_KEY_BITS = 63  # of a non-negative int64


def find_latest_rows(
    reviews: pa.Table, pair_keys: np.ndarray, priorities: np.ndarray | None = None
) -> np.ndarray:
    """Returns the row index of each pair's latest review, sorted by user and business.

    Only the rows with a pair's highest value of `priorities` are considered. Equal or missing times are
    resolved by the higher stars.
    """
    if (pair_keys[1:] > pair_keys[:-1]).all():  # already sorted, and without duplicates
        return np.arange(len(pair_keys))
    order, is_last = sort_pair_reviews(reviews, pair_keys, priorities)
    return order[is_last]


def sort_pair_reviews(
    reviews: pa.Table, pair_keys: np.ndarray, priorities: np.ndarray | None = None
) -> tuple[np.ndarray, BoolArray]:
    """Sorts `reviews` by `pair_keys`, then by `priorities`, time and stars.

    Returns:
        The row indices (n_rows,), and the mask (n_rows,) of those that are the last of their pair.
    """
    order, sorted_keys = _sort_pair_keys(pair_keys)
    is_last = np.append(sorted_keys[1:] != sorted_keys[:-1], True)
    is_duplicate = ~(is_last & np.roll(is_last, 1))  # few rows, so only these get the slow multi-key sort
    rows = order[is_duplicate]
    times = reviews[get_time_column(reviews)].take(rows).cast(pa.int64())
    sort_keys = [reviews["stars"].take(rows).to_numpy(), pc.fill_null(times, 0).to_numpy()]
    sort_keys += [pair_keys[rows]] if priorities is None else [priorities[rows], pair_keys[rows]]
    order[is_duplicate] = rows[np.lexsort(sort_keys)]
    return order, is_last


def _sort_pair_keys(pair_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the stable argsort of the `pair_keys` of two codes, and keys that are equal where those are.

    Sorting keys that have the row index in their low bits is four times faster than an argsort.
    """
    users, businesses = decode_pairs(pair_keys)
    keys, index_bits = users * (businesses.max(initial=0) + 1) + businesses, len(pair_keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + index_bits > MAX_KEY_BITS:
        order = np.argsort(keys, kind="stable")
        return order, keys[order]
    keys <<= index_bits
    keys |= np.arange(len(keys))
    keys.sort()
    return keys & ((1 << index_bits) - 1), keys >> index_bits


def iter_threshold_masks(
    pair_codes: tuple[IndexArray, IndexArray],
    min_counts: tuple[int, int],
    is_counted: BoolArray,
    repeat: bool,
) -> Iterator[BoolArray]:
    """Yields the mask of the rows that pass the thresholds once, then with `repeat` the mask of the k-core.

    Args:
        pair_codes: The user code and the business code of each row, each of shape (n_rows,).
        min_counts: The minimum rating count of a user and of a business.
        is_counted: The rows that count toward the minimums, shape (n_rows,).
        repeat: Whether to apply the minimums until both hold.
    """
    is_kept = _apply_k_core_pass(pair_codes, min_counts, is_counted)
    yield is_kept
    if repeat:
        rows, is_passing = np.arange(len(is_kept)), is_kept
        while not is_passing.all():  # each pass reads only the rows that are left
            remaining = np.flatnonzero(is_passing)
            rows, is_counted = rows[remaining], is_counted[remaining]
            pair_codes = (pair_codes[0][remaining], pair_codes[1][remaining])
            is_passing = _apply_k_core_pass(pair_codes, min_counts, is_counted)
        is_kept = np.zeros(len(is_kept), bool)
        is_kept[rows] = True
        yield is_kept


def _apply_k_core_pass(
    pair_codes: tuple[IndexArray, IndexArray], min_counts: tuple[int, int], is_counted: BoolArray
) -> BoolArray:
    """Marks the rows whose user and business both have at least `min_counts` rows in `is_counted`."""
    is_kept = np.ones(len(is_counted), bool)
    for codes, minimum in zip(pair_codes, min_counts, strict=True):
        if minimum > 0:
            is_kept &= (np.bincount(codes, is_counted) >= minimum).take(codes)
    return is_kept
