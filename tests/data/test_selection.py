"""Tests of the selection of each pair's latest review."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tastegraph.data.selection import find_latest_rows
from tastegraph.numerics.indices import encode_pairs


@pytest.mark.parametrize("code_step", [1, 1 << 27])  # the larger codes leave no bits for the row index
def test_latest_rows_equal_those_of_pandas(code_step):
    columns = np.random.default_rng(0).integers(12, size=(4, 500))
    frame = pd.DataFrame(dict(zip(("user", "business", "date", "stars"), columns, strict=True)))
    pair_keys = encode_pairs(*(columns[:2] * code_step))
    expected = frame.sort_values(list(frame)).drop_duplicates(["user", "business"], keep="last")
    np.testing.assert_array_equal(find_latest_rows(pa.table(frame), pair_keys), expected.index)
