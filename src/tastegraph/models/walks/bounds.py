"""Bounds that prove that a user's cluster still scores highest, so that k-means can skip the user.

As in Hamerly's k-means, the best and the second-best score are recorded when a user is scored, and later
compared with a bound on the change since then.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.numerics.arrays import Csr, FloatArray
from tastegraph.numerics.jit import jit_inline

SAFETY_FACTOR = 1 + 1e-6  # the margin must exceed rounding errors and the tie tolerance


class HamerlyBounds(NamedTuple):
    """The recorded scores of the users, and bounds on how much the clusters have changed."""

    # For each user, as of the iteration in which the user was last scored:
    iterations: np.ndarray
    best_totals: FloatArray  # the total recommendation power that the best cluster received
    second_best_scores: FloatArray  # minus the user's `compute_drift`
    # For each business: the sum of the stars that left or joined a cluster, each over the cluster's size.
    drifts: FloatArray
    # For each iteration: every cluster's maximum size since its start, and the largest factor by which a
    # cluster has shrunk.
    max_sizes: FloatArray
    shrink_factors: FloatArray


def initialize_bounds(
    user_count: int, business_count: int, cluster_count: int, iteration_count: int
) -> HamerlyBounds:
    """Returns empty bounds for the given numbers of users, businesses, clusters and iterations."""
    user_arrays = np.zeros(user_count, np.uint8), np.zeros(user_count), np.zeros(user_count)
    return HamerlyBounds(
        *user_arrays,
        np.zeros(business_count),
        np.zeros((iteration_count, cluster_count)),
        np.ones(iteration_count),
    )


@jit_inline
def compute_drift(bounds: HamerlyBounds, power: Csr, user: int) -> float:
    """Returns a cumulative bound on how much moves have reduced the margin of `user`, at fixed cluster sizes.

    `power` (n_users, n_businesses) holds the business-to-user transition probability of each rating.
    """
    drift = 0.0
    for entry in range(np.uint64(power.indptr[user]), np.uint64(power.indptr[user + 1])):
        drift += power.data[entry] * bounds.drifts[np.uint32(power.indices[entry])]
    return drift


@jit_inline
def can_skip_reassignment(bounds: HamerlyBounds, user: int, cluster_size: float, drift: float) -> bool:
    """Returns whether the cluster of `user` provably scores highest, given `cluster_size` and `drift`."""
    upper_bound = (bounds.second_best_scores[user] + drift) * bounds.shrink_factors[bounds.iterations[user]]
    return bounds.best_totals[user] / cluster_size > upper_bound * SAFETY_FACTOR


@jit_inline
def record_scores(
    bounds: HamerlyBounds,
    user: int,
    iteration: int,
    best_total: float,
    second_best_score: float,
    drift: float,
) -> None:
    """Records the best cluster's `best_total`, the `second_best_score` and the `drift` of `user`."""
    bounds.iterations[user], bounds.best_totals[user], bounds.second_best_scores[user] = (
        iteration,
        best_total,
        second_best_score - drift,
    )


@jit_inline
def record_move(
    bounds: HamerlyBounds,
    by_user: Csr,
    user: int,
    iteration: int,
    sizes: FloatArray,
    old_cluster: int,
    new_cluster: int,
) -> None:
    """Updates `bounds` after `user` has moved from `old_cluster` to `new_cluster`. A negative index is none.

    `sizes` (clusters,) are the cluster sizes after the move.
    """
    weight = 0.0
    for cluster in (np.int64(old_cluster), np.int64(new_cluster)):
        if cluster >= 0 and sizes[cluster]:
            weight += 1 / sizes[cluster]
            for first_iteration in range(1, iteration + 1):
                bounds.max_sizes[first_iteration, cluster] = max_size = max(
                    bounds.max_sizes[first_iteration, cluster], sizes[cluster]
                )
                bounds.shrink_factors[first_iteration] = max(
                    bounds.shrink_factors[first_iteration], max_size / sizes[cluster]
                )
    for entry in range(by_user.indptr[user], by_user.indptr[user + 1]):
        bounds.drifts[by_user.indices[entry]] += weight * by_user.data[entry]
