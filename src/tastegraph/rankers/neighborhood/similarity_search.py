"""JIT kernels that find each business's most similar businesses from co-rating counts."""

import numpy as np
from scipy.sparse import csr_array, vstack

from tastegraph.numerics.arrays import Csr, FloatArray
from tastegraph.numerics.cooccurrence import count_cooccurrences
from tastegraph.numerics.jit import jit_kernel
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.selection import select_kth_largest

BIN_COUNT = 512  # of a histogram of the similarities, from 0 to 1; a power of 2, so its edges are exact
BLOCK_ROW_COUNT = 512  # per task of `map_parallel`
# A user who is the only rater of n businesses creates n * n tied similarities, which would not fit in memory.
MAX_EXTRA_TIES = 1000


def compute_top_k_similarities(
    by_business: Csr, by_user: Csr, k: int, means: FloatArray, counts: FloatArray, scales: FloatArray
) -> csr_array:
    """Computes each business's `k` highest positive similarities, and any that tie with the k-th.

    The similarity of i and j is (co-rating count - means[i] * counts[j]) * scales[i] * scales[j].
    If keeping the ties would exceed `k` by more than `MAX_EXTRA_TIES`, all of them are dropped, so that the
    result does not depend on the order of ids.

    Args:
        by_business: The interaction matrix, of shape (n_businesses, n_users).
        by_user: Its transpose.
        k: The number of neighbors of each business.
        means: Each business's fraction of all users (n_businesses,) for Pearson, or zeros for cosine.
        counts: Each business's rating count (n_businesses,), in the floating-point dtype of the result.
        scales: The reciprocal norm of each business's centered interaction vector (n_businesses,).

    Returns:
        The similarities, of shape (n_businesses, n_businesses), without the diagonal. Indices are unsorted.
    """
    business_count = len(counts)

    def search_block(start: int) -> csr_array:
        row_count = min(BLOCK_ROW_COUNT, business_count - start)
        capacity = row_count * min(k + MAX_EXTRA_TIES, business_count)
        indptr, indices, values = output = Csr(
            np.zeros(row_count + 1, np.int32), np.empty(capacity, np.int32), np.empty(capacity, counts.dtype)
        )
        _search_rows(by_business, by_user, start, k, means, counts, scales, output)
        indices, values = indices[: indptr[-1]].copy(), values[: indptr[-1]].copy()  # frees the buffers
        return csr_array((values, indices, indptr), (row_count, business_count))

    return vstack(map_parallel(search_block, range(0, business_count, BLOCK_ROW_COUNT)), format="csr")


@jit_kernel
def _search_rows(
    by_business: Csr,
    by_user: Csr,
    start: int,
    k: int,
    means: FloatArray,
    counts: FloatArray,
    scales: FloatArray,
    output: Csr,
) -> None:
    """Fills `output` with the rows of `compute_top_k_similarities` from the row `start` on."""
    size = len(counts)
    cooccurrences, neighbors = np.zeros(size, counts.dtype), np.empty(size + 1, np.uint32)
    similarities, buffer = np.empty(size, counts.dtype), np.empty(size)
    candidates, bin_counts = np.empty(size, np.uint32), np.empty(BIN_COUNT, np.uint32)
    end = 0
    for row in range(start, start + len(output.indptr) - 1):
        neighbor_count = count_cooccurrences(by_business, by_user, row, cooccurrences, neighbors)
        cooccurrences[row], mean, scale = 0, means[row], scales[row]  # excludes the diagonal
        # A histogram discards all but about k of the neighbors, without an unpredictable branch.
        for index in range(BIN_COUNT):
            bin_counts[index] = 0
        for index in range(neighbor_count):
            neighbor = neighbors[index]
            similarity = (cooccurrences[neighbor] - mean * counts[neighbor]) * (scale * scales[neighbor])
            similarities[index], cooccurrences[neighbor] = similarity, 0
            bin_counts[np.uint32(min(max(int(similarity * np.float32(BIN_COUNT)), 0), BIN_COUNT - 1))] += 1
        min_bin, missing_count = BIN_COUNT - 1, k
        while min_bin and bin_counts[min_bin] < missing_count:
            missing_count -= bin_counts[min_bin]
            min_bin -= 1
        lower_edge, upper_edge = (
            min_bin / BIN_COUNT,
            (min_bin + 1) / BIN_COUNT if min_bin < BIN_COUNT - 1 else np.inf,
        )
        candidate_count = boundary_count = 0
        for index in range(neighbor_count):
            candidates[np.uint64(candidate_count)] = index
            candidate_count += similarities[index] >= lower_edge
        for index in range(candidate_count):
            neighbors[index], similarities[index] = (
                neighbors[candidates[index]],
                similarities[candidates[index]],
            )
            buffer[boundary_count] = similarities[index]
            boundary_count += similarities[index] < upper_edge

        kth_value = 0.0
        if boundary_count >= missing_count:
            kth_value = max(select_kth_largest(buffer, boundary_count, missing_count), 0.0)
        count_with_ties = 0
        for index in range(candidate_count):
            count_with_ties += similarities[index] >= kth_value
        keeps_ties = kth_value > 0 and count_with_ties <= k + MAX_EXTRA_TIES
        for index in range(candidate_count):
            if similarities[index] > kth_value or (keeps_ties and similarities[index] == kth_value):
                output.indices[end], output.data[end] = neighbors[index], similarities[index]
                end += 1
        output.indptr[row - start + 1] = end
