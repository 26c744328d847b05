"""The sum of each business's rating weights by cluster, which k-means updates and scores users against."""

from typing import Any, NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings, counts_to_indptr
from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.jit import jit_nonallocating
from tastegraph.numerics.sparse_dense import prefetch

UNASSIGNED = -1
DENSE_ROW_SPEEDUP = 24  # a dense row is added as fast as a sparse one that is this many times shorter
MAX_DENSE_ENTRIES = 1 << 22  # more exceed the CPU cache, and are then slower than sparse rows
DENSE_ROW_ALIGNMENT = 32  # entries; a multiple of this width leaves no remainder after a SIMD loop


class ClusterSums(NamedTuple):
    """Q Z without its row normalization, where Z is the membership matrix.

    The row of a business is [`starts`, `ends`) of `clusters` and `values`. A dense row has an entry for every
    cluster, in order. A sparse row has only the clusters of the business's raters.
    """

    starts: np.ndarray
    ends: np.ndarray
    clusters: np.ndarray
    values: np.ndarray
    sizes: FloatArray  # of the clusters, with zeros up to the width of a dense row
    inverse_sizes: np.ndarray  # 1 / size in float32, or 0
    dense_entry_count: np.uint64  # the dense rows precede the sparse ones
    zero_threshold: float  # a lower value is the rounding error of an empty sum


def build_weight_matrix(ratings: Ratings) -> Csr:
    """Returns a multiple of the rating weights (n_users, n_businesses), in a narrow dtype if that is exact.

    Memory access dominates the scoring, and sums of half stars usually fit 16 bits.
    """
    weights = 2 * ratings.weights
    if (weights == weights.round()).all():
        max_sum = np.bincount(ratings.businesses, weights).max()
        weights = weights.astype(np.uint16 if max_sum < 1 << 16 else np.int32 if max_sum < 1 << 31 else float)
    return ratings.to_user_csr(weights)


def allocate_cluster_sums(rater_counts: np.ndarray, cluster_count: int, weights: np.ndarray) -> ClusterSums:
    """Returns empty sums of `weights` (n_ratings,), for businesses with `rater_counts` (n_businesses,)."""
    width = -(-cluster_count // DENSE_ROW_ALIGNMENT) * DENSE_ROW_ALIGNMENT
    order = np.argsort(-rater_counts)
    dense_count = min(
        int(np.count_nonzero(rater_counts * DENSE_ROW_SPEEDUP >= width)), MAX_DENSE_ENTRIES // width
    )
    capacities = np.minimum(rater_counts[order], cluster_count)
    capacities[:dense_count] = width
    offsets = counts_to_indptr(capacities).astype(np.uint64)
    starts = np.empty(len(order), np.uint64)
    starts[order] = offsets[:-1]
    return ClusterSums(
        starts,
        starts.copy(),
        np.empty(offsets[-1], np.uint16 if cluster_count < 1 << 16 else np.uint32),
        np.zeros(offsets[-1], weights.dtype),
        np.zeros(width),
        np.zeros(width, np.float32),
        offsets[dense_count],
        float(weights.min()) / 2,
    )


@jit_nonallocating
def move_users(
    by_user: Csr,
    sums: ClusterSums,
    labels: IndexArray,
    new_labels: IndexArray,
    first_user: int,
    end_user: int,
) -> None:
    """Moves the users in [`first_user`, `end_user`) to `new_labels`, and updates `sums` and `labels`."""
    starts, ends, clusters, values, sizes, inverse_sizes, dense_entry_count, zero_threshold = sums
    indptr, businesses, weights = by_user
    for user in range(first_user, end_user):
        if labels[user] == new_labels[user]:
            continue
        for sign in range(-1, 2, 2):
            cluster = labels[user] if sign < 0 else new_labels[user]
            if cluster == UNASSIGNED:
                continue
            sizes[cluster] += sign
            inverse_sizes[cluster] = 1 / sizes[cluster] if sizes[cluster] else 0.0
            for rating in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
                business = np.uint32(businesses[rating])
                start, end = starts[business], ends[business]
                is_dense = start < dense_entry_count
                entry = start + np.uint64(cluster) if is_dense else _find_entry(clusters, start, end, cluster)
                value = values[entry] + sign * weights[rating]
                values[entry] = value if value >= zero_threshold else 0
                if is_dense:
                    continue
                if entry == end:
                    clusters[entry], ends[business] = cluster, end + np.uint64(1)
                elif value < zero_threshold:
                    ends[business] = last = end - np.uint64(1)
                    clusters[entry], values[entry] = clusters[last], values[last]
                    values[last] = 0
        labels[user] = new_labels[user]


@jit_nonallocating
def _find_entry(clusters: np.ndarray, start: np.uint64, end: np.uint64, cluster: np.int32) -> np.uint64:
    """Returns the index of `cluster` in [`start`, `end`) of `clusters`, or `end` if it is absent."""
    distance: Any = np.int32(0)
    for entry in range(start, end):  # without an early exit, it is vectorized
        distance = np.int32(distance | (np.int32(end - entry) if clusters[entry] == cluster else np.int32(0)))
    return end - np.uint64(distance)


@jit_nonallocating
def estimate_totals(
    power: Csr, sums: ClusterSums, user: int, totals: np.ndarray, ratings: np.ndarray
) -> None:
    """Writes the power that each cluster receives from `user` to `totals` (width,), in float32.

    Args:
        power: The business-to-user transition probability of each rating (n_users, n_businesses).
        sums: The current sums.
        user: The index of the user.
        totals: The output.
        ratings: A buffer with at least one entry for each rating of `user`.
    """
    starts, ends, clusters, values = sums.starts, sums.ends, sums.clusters, sums.values
    indptr, businesses, probabilities = power
    width: Any = np.uint64(len(totals))
    # Partitions the ratings by the format of their rows, which keeps the branches below predictable.
    rating_count = indptr[user + 1] - indptr[user]
    dense_count, last_free = 0, rating_count - 1
    for rating in range(np.uint64(indptr[user]), np.uint64(indptr[user + 1])):
        start = starts[np.uint32(businesses[rating])]
        ratings[np.uint64(dense_count)] = ratings[np.uint64(last_free)] = rating
        dense_count += start < sums.dense_entry_count
        last_free -= start >= sums.dense_entry_count
    for index in range(dense_count, rating_count):  # on a large graph, these rows are not in the CPU cache
        offset = np.int64(starts[np.uint32(businesses[ratings[index]])])
        for cache_line in range(2):
            prefetch(clusters, offset + 32 * cache_line)
            prefetch(values, offset + 32 * cache_line)
    for cluster in range(width):
        totals[cluster] = 0.0
    for index in range(0, dense_count, 4):  # four rows share each load and store of `totals`
        start_0, factor_0 = _get_dense_row(power, starts, ratings, index, dense_count)
        start_1, factor_1 = _get_dense_row(power, starts, ratings, index + 1, dense_count)
        start_2, factor_2 = _get_dense_row(power, starts, ratings, index + 2, dense_count)
        start_3, factor_3 = _get_dense_row(power, starts, ratings, index + 3, dense_count)
        for cluster in range(width):
            totals[cluster] += (
                factor_0 * np.float32(values[start_0 + cluster])
                + factor_1 * np.float32(values[start_1 + cluster])
                + factor_2 * np.float32(values[start_2 + cluster])
                + factor_3 * np.float32(values[start_3 + cluster])
            )
    for index in range(dense_count, rating_count):
        rating = ratings[index]
        business, factor = np.uint32(businesses[rating]), np.float32(probabilities[rating])
        for entry in range(starts[business], ends[business]):
            totals[clusters[entry]] += factor * np.float32(values[entry])


@jit_nonallocating
def _get_dense_row(
    power: Csr, starts: np.ndarray, ratings: np.ndarray, index: int, dense_count: int
) -> tuple[np.uint64, np.float32]:
    """Returns the row start and the probability of `ratings[index]`; from `dense_count` on, a 0 factor."""
    rating = ratings[np.uint64(min(index, dense_count - 1))]
    return starts[np.uint32(power.indices[rating])], np.float32(power.data[rating] * (index < dense_count))


@jit_nonallocating
def compute_score(power: Csr, sums: ClusterSums, user: int, cluster: np.int32) -> float:
    """Returns the mean power, in float64, that the members of the nonempty `cluster` receive from `user`."""
    total = 0.0
    for rating in range(power.indptr[user], power.indptr[user + 1]):
        start, end = sums.starts[power.indices[rating]], sums.ends[power.indices[rating]]
        is_dense = start < sums.dense_entry_count
        entry = start + np.uint64(cluster) if is_dense else _find_entry(sums.clusters, start, end, cluster)
        if is_dense or entry < end:
            total += power.data[rating] * sums.values[entry]
    return total / sums.sizes[cluster]
