"""Sawant's k-means, which assigns a node to the cluster that receives most of its recommendation power."""

from typing import Any, NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.models.walks.bounds import (
    HamerlyBounds,
    can_skip_reassignment,
    compute_drift,
    initialize_bounds,
    record_move,
    record_scores,
)
from tastegraph.models.walks.cluster_sums import (
    UNASSIGNED,
    ClusterSums,
    allocate_cluster_sums,
    build_weight_matrix,
    compute_score,
    estimate_totals,
    move_users,
)
from tastegraph.models.walks.propagation import compute_transition_probabilities
from tastegraph.numerics.arrays import Csr, IndexArray
from tastegraph.numerics.jit import jit_nonallocating

MAX_ITERATIONS = 30
TIE_TOLERANCE = 1e-12  # relative, so that rounding errors do not decide between clusters
FLOAT32_EPSILON = 2.0**-23


class Clustering(NamedTuple):
    """The result of k-means."""

    labels: IndexArray  # nodes with no power toward any cluster get the extra label `cluster_count`
    iterations: int
    converged: bool


def cluster_users(ratings: Ratings, cluster_count: int, seed: int) -> Clustering | None:
    """Clusters the users of `ratings` into `cluster_count` clusters, from initial members drawn with `seed`.

    Returns None, for no clustering, if `cluster_count` is 0 or at least the number of users with ratings. The
    result is cached on `ratings`.
    """
    rated_users = np.flatnonzero(ratings.user_counts)
    if not 0 < cluster_count < len(rated_users):
        return None
    return ratings.get_or_compute(
        ("clusters", cluster_count, seed),
        lambda: cluster_from_seeds(
            ratings, np.random.default_rng(seed).choice(rated_users, cluster_count, replace=False)
        ),
    )


def cluster_from_seeds(ratings: Ratings, seed_users: np.ndarray) -> Clustering:
    """Clusters the users of `ratings`, starting from one singleton cluster for each of `seed_users`.

    In the first iteration all users move at once. In each later one they move one at a time, in order.
    """
    by_user = ratings.get_or_compute("cluster weights", lambda: build_weight_matrix(ratings))
    # P's row normalization scales all of a user's scores equally, so it is omitted.
    power = ratings.to_user_csr(compute_transition_probabilities(ratings)[1])
    best_clusters = np.full(ratings.n_users, UNASSIGNED, np.int32)
    best_clusters[seed_users] = np.arange(len(seed_users))
    for iteration in range(MAX_ITERATIONS):
        if iteration < 2:  # the seeds get sums of their own, since their rows are far shorter
            rater_counts = ratings.business_counts if iteration else _count_raters(ratings, best_clusters)
            sums = allocate_cluster_sums(rater_counts, len(seed_users), by_user.data)
            bounds = initialize_bounds(ratings.n_users, ratings.n_businesses, len(sums.sizes), MAX_ITERATIONS)
            buffers = np.empty(len(sums.sizes), np.float32), np.empty(ratings.user_counts.max(), np.uint64)
            labels, last_mover = np.full(ratings.n_users, UNASSIGNED, np.int32), ratings.n_users
            move_users(by_user, sums, labels, best_clusters, 0, ratings.n_users)
        bounds.max_sizes[iteration] = sums.sizes
        last_mover = _run_iteration(
            by_user, power, sums, bounds, labels, best_clusters, iteration, last_mover, *buffers
        )
        if converged := last_mover < 0:
            break
    best_clusters[best_clusters == UNASSIGNED] = len(seed_users)
    return Clustering(best_clusters, iteration + 1, converged)


def _count_raters(ratings: Ratings, labels: IndexArray) -> np.ndarray:
    """Returns each business's number of raters (n_businesses,) who have a cluster in `labels` (n_users,)."""
    is_assigned = np.repeat(labels != UNASSIGNED, ratings.user_counts)
    return np.bincount(ratings.businesses[is_assigned], minlength=ratings.n_businesses)


@jit_nonallocating
def _run_iteration(
    by_user: Csr,
    power: Csr,
    sums: ClusterSums,
    bounds: HamerlyBounds,
    labels: IndexArray,
    best_clusters: IndexArray,
    iteration: int,
    previous_last_mover: int,
    scores: np.ndarray,
    rating_buffer: np.ndarray,
) -> int:
    """Finds each user's best cluster, and except in iteration 0 moves the user there at once.

    Args:
        by_user: The rating weights (n_users, n_businesses).
        power: The business-to-user transition probabilities, with the same entries.
        sums: The sums of the clusters in `labels`, updated in place.
        bounds: The bounds, updated in place.
        labels: The cluster of each user (n_users,), or UNASSIGNED. It is updated in place.
        best_clusters: The output (n_users,), which equals `labels` on entry.
        iteration: The index of the iteration.
        previous_last_mover: The last user who moved. Later users were checked after that move.
        scores: A float32 buffer with the shape of `sums.sizes`.
        rating_buffer: The buffer `ratings` of `estimate_totals`.

    Returns:
        The last user whose best cluster changed, or -1 if there is none.
    """
    last_mover = -1
    for user in range(len(labels)):
        if last_mover < 0 and user > previous_last_mover:
            break
        rating_count, cluster = power.indptr[user + 1] - power.indptr[user], labels[user]
        if rating_count == 0:
            continue
        drift = compute_drift(bounds, power, user)
        if cluster != UNASSIGNED and can_skip_reassignment(bounds, user, sums.sizes[cluster], drift):
            continue
        estimate_totals(power, sums, user, scores, rating_buffer)
        max_score = _scale_scores(scores, sums.inverse_sizes)
        # Twice the relative rounding error of a score, at most. Only scores this close to the maximum are
        # recomputed in float64, and they are rare.
        margin = (rating_count + 8) * FLOAT32_EPSILON
        threshold = np.float32(max_score * (1 - margin))
        best_cluster, last_candidate, second_best_score = _find_candidates(scores, threshold)
        if max_score == 0:
            best_cluster = UNASSIGNED
        elif best_cluster < last_candidate:
            best_cluster = _break_tie(power, sums, user, scores, threshold, best_cluster, last_candidate)
            second_best_score = max_score
        if iteration > 0 and best_cluster != UNASSIGNED:
            best_total = threshold * sums.sizes[best_cluster]
            record_scores(bounds, user, iteration, best_total, second_best_score * (1 + margin), drift)
        if best_cluster != cluster:
            best_clusters[user], last_mover = best_cluster, user
            if iteration > 0:
                move_users(by_user, sums, labels, best_clusters, user, user + 1)
                record_move(bounds, by_user, user, iteration, sums.sizes, cluster, best_cluster)
    return last_mover


@jit_nonallocating
def _scale_scores(scores: np.ndarray, factors: np.ndarray) -> np.float32:
    """Multiplies the non-negative float32 `scores` by `factors` in place, and returns their maximum.

    Non-negative floats have the same order as their bit patterns, and integer comparisons are vectorized.
    """
    max_bits: Any = np.int32(0)
    for cluster in range(np.uint64(len(scores))):
        scores[cluster] *= factors[cluster]
        max_bits = max(max_bits, np.float32(scores[cluster]).view(np.int32))
    return np.int32(max_bits).view(np.float32)


@jit_nonallocating
def _find_candidates(scores: np.ndarray, threshold: np.float32) -> tuple[Any, Any, np.float32]:
    """Returns the first and last index at which `scores` reaches `threshold`, and the highest lower score."""
    zero: Any = np.int32(0)
    count: Any = np.int32(len(scores))
    first, last, max_bits = count, zero, zero
    for cluster in range(np.uint64(len(scores))):
        is_candidate = scores[cluster] >= threshold
        first = min(first, np.int32(cluster) if is_candidate else count)
        last = max(last, np.int32(cluster) if is_candidate else zero)
        max_bits = max(max_bits, zero if is_candidate else np.float32(scores[cluster]).view(np.int32))
    return np.int64(first), np.int64(last), np.int32(max_bits).view(np.float32)


@jit_nonallocating
def _break_tie(
    power: Csr, sums: ClusterSums, user: int, scores: np.ndarray, threshold: np.float32, first: int, last: int
) -> int:
    """Returns the best cluster of `user` among those in [`first`, `last`] whose `scores` reach `threshold`.

    Ties within TIE_TOLERANCE go to the lowest index.
    """
    best_cluster, max_score = last, 0.0
    for cluster in range(last, first - 1, -1):
        if scores[cluster] >= threshold:
            score = compute_score(power, sums, user, np.int32(cluster))
            max_score = max(max_score, score)
            if score >= max_score * (1 - TIE_TOLERANCE):
                best_cluster = cluster
    return best_cluster
