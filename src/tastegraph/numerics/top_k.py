"""Selects the highest scores of each row, with deterministic tie-breaking."""

import numpy as np

from tastegraph.errors import InputError
from tastegraph.numerics.arrays import FloatArray, IndexArray

PADDING_INDEX = -1  # fills a row that has fewer than k candidates
JIT_MIN_ROWS, JIT_MIN_SCORES = 16, 100_000  # smaller inputs use NumPy, since loading numba takes a second


def select_top_k(scores: FloatArray, k: int, priorities: np.ndarray) -> IndexArray:
    """Returns the columns (n, k) of each row's highest `scores` (n, m) above minus infinity, best first.

    Ties go to the higher of `priorities` (m,), then to the lower column. Raises `InputError` for a NaN.
    """
    rows, columns = _prefilter_top_k(scores, k, priorities)
    order = _sort_candidates(rows, columns, scores[rows, columns], priorities)
    rows, columns = rows[order], columns[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, np.arange(len(scores)))[rows]
    top_columns = np.full((len(scores), k), PADDING_INDEX, np.int32)
    mask = ranks < k
    top_columns[rows[mask], ranks[mask]] = columns[mask]
    return top_columns


def _sort_candidates(
    rows: np.ndarray, columns: np.ndarray, values: FloatArray, priorities: np.ndarray
) -> np.ndarray:
    """Returns `np.lexsort((columns, -priorities[columns], -values, rows))`, in a fraction of its time."""
    order = np.argsort(-values)
    order = order[np.argsort(rows[order].astype(np.min_scalar_type(rows.max(initial=0))), kind="stable")]
    rows, values = rows[order], values[order]
    is_new = np.ones(len(order) + 1, bool)
    is_new[1:-1] = (values[1:] != values[:-1]) | (rows[1:] != rows[:-1])
    if len(tied := np.flatnonzero(~(is_new[:-1] & is_new[1:]))):
        tied_columns = columns[order[tied]]
        order[tied] = order[
            tied[np.lexsort((tied_columns, -priorities[tied_columns], is_new[tied].cumsum()))]
        ]
    return order


def _prefilter_top_k(scores: FloatArray, k: int, priorities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows and columns of a superset of each row's top `k`."""
    if len(scores) >= JIT_MIN_ROWS and scores.size >= JIT_MIN_SCORES:
        from tastegraph.numerics.selection import find_candidates

        buffer = np.empty(scores.size, np.int64)  # only the pages that are written take memory
        entry_count = find_candidates(np.ascontiguousarray(scores), k, priorities.astype(float), buffer)
        entries, has_nan = buffer[:entry_count], entry_count < 0
    else:
        kth = -min(k, scores.shape[1])
        thresholds = np.maximum(np.partition(scores, kth, axis=1)[:, [kth]], np.finfo(scores.dtype).min)
        entries, has_nan = np.flatnonzero(scores >= thresholds), bool(np.isnan(scores).any())
    if has_nan:
        raise InputError("Some scores are NaN. Check the ranker's hyperparameters and its models.")
    return np.divmod(entries, scores.shape[1])
