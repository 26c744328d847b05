"""Index compaction, pair keys and multi-hot matrices at their boundary cases."""

import numpy as np

from tastegraph.numerics.indices import compact_indices, decode_pairs, encode_pairs
from tastegraph.numerics.multi_hot import encode_multi_hot


def test_compact_indices_numbers_the_true_entries():
    indices = compact_indices(np.array([False, True, False, True]))
    assert indices.tolist() == [-1, 0, 0, 1]
    assert indices.dtype == np.int32


def test_pair_keys_sort_lexicographically_and_round_trip():
    first = np.array([0, 0, 1, 1, 1, 2**31 - 1], np.int32)
    second = np.array([-1, 2**31 - 1, -(2**31), -1, 0, 5], np.int32)
    keys = encode_pairs(first, second)
    assert (np.diff(keys) > 0).all()
    np.testing.assert_array_equal(decode_pairs(keys), (first, second))


def test_multi_hot_sorts_labels_and_ignores_repeats():
    assert encode_multi_hot([["b", "a", "b"], [], {"b"}]).toarray().tolist() == [[1, 1], [0, 0], [0, 1]]
    assert encode_multi_hot([[], []]).shape == (2, 0)
