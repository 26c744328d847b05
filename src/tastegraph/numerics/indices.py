"""Index compaction, and sortable keys for pairs of integers."""

import numpy as np
from numpy.typing import NDArray

from tastegraph.numerics.arrays import BoolArray, IndexArray

_SECOND_BITS = 32


def compact_indices(mask: BoolArray) -> IndexArray:
    """Returns, for each index of `mask` (n,), its index after the false entries are removed.

    A false entry gets the index of the previous true one, or -1 if there is none.
    """
    return np.cumsum(mask, dtype=np.int32) - 1


def encode_pairs(first: NDArray[np.integer], second: NDArray[np.integer]) -> NDArray[np.int64]:
    """Returns one key for each pair from two arrays (n,), which sorts by `first` and then by `second`.

    The values must fit in int32. `second` may be negative, as a day before 1970 is.
    """
    return (first.astype(np.int64, copy=False) << _SECOND_BITS) + second


def decode_pairs(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], IndexArray]:
    """Returns the `first` and `second` that `encode_pairs` turned into `keys` (n,)."""
    second = keys.astype(np.int32)
    return (keys - second) >> _SECOND_BITS, second
