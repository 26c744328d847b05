"""Multi-hot encoding of label sets."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array


def encode_multi_hot(label_sets: Sequence[Collection[Any]]) -> csr_array:
    """Returns a matrix (len(label_sets), distinct labels) with 1.0 where a row has a label.

    The columns are the labels in sorted order. A label that a row repeats counts once.
    """
    label_columns = {label: column for column, label in enumerate(sorted(set().union(*label_sets)))}
    rows = [sorted({label_columns[label] for label in labels}) for labels in label_sets]
    indices = np.array([column for row in rows for column in row], np.int32)
    indptr = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return csr_array((np.ones(len(indices)), indices, indptr), (len(rows), len(label_columns)))
