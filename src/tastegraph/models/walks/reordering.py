"""Reorders the nodes of a graph for memory locality: a community, such as a city, becomes contiguous."""

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.models.neighborhood.coarsening import Grouping
from tastegraph.numerics.arrays import FloatArray, IndexArray

SMOOTHING_ITERATIONS = 8
DEGREE_BLOCK_SIZE = 512  # consecutive nodes that are sorted by degree, to help branch prediction


def reorder_for_locality(ratings: Ratings) -> Grouping:
    """Returns a new index for each node of `ratings`. Nodes without ratings share the last index.

    Nodes are sorted by a random value that is repeatedly averaged over neighbors, and so becomes nearly
    constant within each community.
    """
    is_rated = ratings.business_counts > 0
    business_values = np.zeros(ratings.n_businesses)
    business_values[is_rated] = np.random.default_rng(0).random(np.count_nonzero(is_rated))
    for _ in range(SMOOTHING_ITERATIONS):
        user_values = _compute_node_means(
            ratings.users, business_values[ratings.businesses], ratings.user_counts
        )
        business_values = _compute_node_means(
            ratings.businesses, user_values[ratings.users], ratings.business_counts
        )
    return Grouping(
        _assign_indices(user_values, ratings.user_counts),
        _assign_indices(business_values, ratings.business_counts),
    )


def _compute_node_means(nodes: IndexArray, values: FloatArray, degrees: np.ndarray) -> FloatArray:
    """Returns each node's mean of `values` (n_ratings,), or 0 for a cold node."""
    return np.bincount(nodes, values, len(degrees)) / np.maximum(degrees, 1)


def _assign_indices(sort_keys: FloatArray, degrees: np.ndarray) -> IndexArray:
    """Returns each node's index in the order of `sort_keys`, and within a block in the order of `counts`."""
    rated_nodes = np.flatnonzero(degrees)
    rated_nodes = rated_nodes[np.argsort(sort_keys[rated_nodes], kind="stable")]
    rated_nodes = rated_nodes[
        np.lexsort((degrees[rated_nodes], np.arange(len(rated_nodes)) // DEGREE_BLOCK_SIZE))
    ]
    new_indices = np.full(len(degrees), len(rated_nodes), np.int32)
    new_indices[rated_nodes] = np.arange(len(rated_nodes))
    return new_indices
