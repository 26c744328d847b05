"""JIT kernels that select the largest values. numba takes several seconds to compile `np.partition`."""

import numpy as np
from numpy.typing import NDArray

from tastegraph.numerics.arrays import FloatArray
from tastegraph.numerics.jit import jit_inline, jit_kernel

MIN_GROUP_COUNT, GROUPS_PER_RESULT = 128, 4
COLUMNS_PER_SUBGROUP, MAX_SUBGROUP_COUNT = 8, 16  # of a group


@jit_kernel
def find_candidates(scores: FloatArray, k: int, priorities: FloatArray, entries: NDArray[np.int64]) -> int:
    """Finds a small superset of each row's top `k`, as `top_k.select_top_k` defines them.

    Columns are grouped by their remainder. Only the `k` groups with the highest maxima can hold a result, and
    the maxima of their subgroups narrow the search further.

    Args:
        scores: The scores, of shape (n, m).
        k: The number of results per row.
        priorities: The tie-breaking priority of each column, of shape (m,).
        entries: Output (n * m,) for the flat indices of the candidates.

    Returns:
        The number of indices written to `entries`, or -1 if a score is NaN.
    """
    width, end = scores.shape[1], 0
    group_count = min(width, max(MIN_GROUP_COUNT, GROUPS_PER_RESULT * k))
    stride = group_count * min(max(width // (group_count * COLUMNS_PER_SUBGROUP), 1), MAX_SUBGROUP_COUNT)
    maxima, buffer = np.empty(stride, scores.dtype), np.empty(width)
    tied_columns = np.empty(width, np.int64)
    for row in range(len(scores)):
        if not _fold_maxima(scores[row], maxima, stride):
            return -1
        _fold_maxima(maxima, buffer, group_count)
        threshold, tie_count = select_kth_largest(buffer, group_count, min(k, group_count)), np.int64(0)
        for subgroup in range(stride):
            if maxima[subgroup] < threshold:
                continue
            for column in range(subgroup, width, stride):
                score = scores[row, np.uint64(column)]
                if score > threshold:
                    entries[end], end = row * width + column, end + 1
                elif score == threshold and score > -np.inf:
                    tied_columns[tie_count], buffer[tie_count] = column, priorities[column]
                    tie_count += 1
        # When most scores are 0, most columns tie, and only those of the highest priorities can be selected.
        min_priority = select_kth_largest(buffer, int(tie_count), k) if tie_count > k else -np.inf
        for index in range(tie_count):
            if priorities[tied_columns[index]] >= min_priority:
                entries[end], end = row * width + tied_columns[index], end + 1
    return end


@jit_inline
def _fold_maxima(values: FloatArray, maxima: FloatArray, stride: int) -> bool:
    """Sets `maxima[i]` to the maximum of `values[i::stride]`. Returns False if `values` has a NaN."""
    has_nan = False
    for index in range(stride):
        maxima[index] = -np.inf
    for start in range(0, len(values), stride):
        for index in range(min(stride, len(values) - start)):
            value = values[np.uint64(start + index)]
            maxima[index] = np.fmax(maxima[index], value)  # `max` compiles to slow masked stores
            has_nan |= np.isnan(value)
    return not has_nan


@jit_kernel
def select_kth_largest(values: FloatArray, count: int, k: int) -> float:
    """Returns the `k`-th largest of the first `count` of `values`, which it reorders (quickselect)."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        if right < k - 1:
            low = left
        if left > k - 1:
            high = right
    return values[k - 1]
