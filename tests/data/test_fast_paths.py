"""Tests that the shortcuts for trimmed and for sorted columns agree with the general case."""

import numpy as np
import pyarrow as pa
import pytest

from tastegraph.data import indexing
from tastegraph.data.readers.columns import trim_text


@pytest.mark.parametrize("value", ["a b", " a", "a\t", "\u00a0a", "a\u3000", "é", "", " ", None])
def test_trim_text_agrees_with_strip(value):
    chunks = [pa.array(["x"]), pa.array([" skipped", "y", value, "z"]).slice(1), pa.array([], pa.string())]
    expected = ["x", "y", (value or "").strip() or None, "z"]
    assert trim_text(pa.chunked_array(chunks[:2])).to_pylist() == expected
    assert trim_text(pa.chunked_array(chunks)).to_pylist() == expected


@pytest.mark.parametrize("ids", ["", "a", "aa", "aabccé", "abca", "ba"])
def test_factorize_ids_agrees_with_unique(ids, monkeypatch):
    monkeypatch.setattr(indexing, "SORT_PROBE_LENGTH", 3)
    codes, unique_ids = indexing.factorize_ids(pa.chunked_array([list(ids[:1]), list(ids[1:])], pa.string()))
    expected_ids, expected_codes = np.unique(list(ids), return_inverse=True)
    assert (codes.tolist(), unique_ids.to_pylist()) == (expected_codes.tolist(), expected_ids.tolist())
    assert codes.dtype == np.int32
