"""Statistics of the bipartite graph of users and businesses."""

from typing import TypedDict

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from tastegraph.data.ratings import Ratings, counts_to_indptr, radix_argsort
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.jit import jit_nonallocating


class GraphStatistics(TypedDict):
    """The statistics of one graph in graph.json."""

    users: int
    businesses: int
    ratings: int
    largest_component_nodes: float  # the fraction of nodes in the largest connected component
    largest_component_edges: float  # the fraction of edges in it
    mean_user_degree: float
    mean_business_degree: float
    clustering: float  # the mean clustering coefficient of all nodes
    user_degrees: list[list[int]]  # [degree, node count] pairs
    business_degrees: list[list[int]]


def compute_graph_statistics(ratings: Ratings) -> GraphStatistics:
    """Computes the statistics that Sawant tabulates, over the nodes with at least one edge in `ratings`."""
    user_degrees = ratings.user_counts[ratings.user_counts > 0]
    business_degrees = ratings.business_counts[ratings.business_counts > 0]
    node_count, matrix_size = (
        len(user_degrees) + len(business_degrees),
        ratings.n_users + ratings.n_businesses,
    )
    edges = (np.ones(len(ratings), bool), (ratings.users, ratings.n_users + ratings.businesses))
    _, component_labels = connected_components(
        coo_array(edges, shape=(matrix_size, matrix_size)), directed=False
    )
    component_sizes = np.bincount(component_labels)
    return {
        "users": len(user_degrees),
        "businesses": len(business_degrees),
        "ratings": len(ratings),
        "largest_component_nodes": float(component_sizes.max() / node_count),
        "largest_component_edges": float(
            np.mean(component_labels[ratings.users] == component_sizes.argmax())
        ),
        "mean_user_degree": float(user_degrees.mean()),
        "mean_business_degree": float(business_degrees.mean()),
        "clustering": (
            _sum_clustering_coefficients(ratings.users, ratings.businesses)
            + _sum_clustering_coefficients(ratings.businesses, ratings.users)
        )
        / node_count,
        "user_degrees": np.column_stack(np.unique(user_degrees, return_counts=True)).tolist(),
        "business_degrees": np.column_stack(np.unique(business_degrees, return_counts=True)).tolist(),
    }


def _sum_clustering_coefficients(nodes: IndexArray, hubs: IndexArray) -> float:
    """Sums Latapy's bipartite clustering coefficient over one node set.

    A node's coefficient is its mean Jaccard similarity to the nodes at distance 2, or 0 if there are none.

    Args:
        nodes: The endpoint of each edge in the node set, shape (n_edges,).
        hubs: Its endpoint in the other set, shape (n_edges,).
    """
    degrees, hub_degrees = np.bincount(nodes), np.bincount(hubs)
    # Most users of unfiltered data are leaves. A leaf's similarity to any node of its hub is 1 / that node's
    # degree, so those pairs are summed by hub.
    is_leaf = degrees[nodes] == 1
    leaf_counts = np.bincount(hubs[is_leaf], minlength=len(hub_degrees))
    leaf_similarity_sums = np.bincount(hubs, 1 / degrees[nodes]) - 1
    leaf_total = (leaf_counts * leaf_similarity_sums / np.maximum(hub_degrees - 1, 1)).sum()

    # In descending order of degree, the nodes that are reached most often share the CPU cache.
    ranks = np.empty(len(degrees), np.int32)
    ranks[np.argsort(-degrees, kind="stable")] = np.arange(len(degrees))
    nodes, hubs = ranks[nodes[~is_leaf]], hubs[~is_leaf]
    degrees, neighbor_counts = np.bincount(nodes), np.bincount(nodes, leaf_counts[hubs])
    totals = np.column_stack([neighbor_counts / degrees, neighbor_counts, degrees]).astype(float)
    _add_pair_similarities(
        counts_to_indptr(degrees),
        hubs[radix_argsort(nodes, len(degrees))],
        counts_to_indptr(hub_degrees - leaf_counts),
        totals,
        np.empty(len(hubs), np.int32),
        np.zeros(len(hub_degrees), np.int32),
        np.zeros(len(degrees), np.int32),
        np.empty(len(degrees) + 1, np.int32),
    )
    return float(leaf_total + (totals[:, 0] / np.maximum(totals[:, 1], 1)).sum())


@jit_nonallocating
def _add_pair_similarities(
    indptr: np.ndarray,
    hubs: IndexArray,
    hub_starts: np.ndarray,
    totals: FloatArray,
    members: IndexArray,
    member_counts: IndexArray,
    common_counts: IndexArray,
    neighbors: IndexArray,
) -> None:
    """Visits each pair of nodes at distance 2 once, and adds its Jaccard similarity to both nodes.

    Args:
        indptr: The offset in `hubs` of each node's edges, shape (nodes + 1,).
        hubs: The other endpoint of each edge.
        hub_starts: The cumulative degrees of those endpoints, from 0.
        totals: Each node's sum of similarities, neighbor count and degree (nodes, 3), updated in place.
        members: Workspace (edges,), for the nodes of each hub.
        member_counts: Workspace of zeros (hubs,).
        common_counts: Workspace of zeros (nodes,).
        neighbors: Workspace (nodes + 1,).
    """
    for node in range(len(totals)):
        neighbor_count = 0
        for edge in range(indptr[node], indptr[node + 1]):
            start = hub_starts[hubs[edge]]
            end = start + member_counts[hubs[edge]]  # `members` has only the earlier nodes
            for entry in range(np.uint64(start), np.uint64(end)):
                neighbor = np.uint32(members[entry])
                neighbors[np.uint64(neighbor_count)] = neighbor
                neighbor_count += common_counts[neighbor] == 0
                common_counts[neighbor] += 1
            members[end] = node
            member_counts[hubs[edge]] += 1
        similarity_sum, degree = 0.0, totals[node, 2]
        for index in range(neighbor_count):
            neighbor = np.uint32(neighbors[index])
            similarity = common_counts[neighbor] / (degree + totals[neighbor, 2] - common_counts[neighbor])
            similarity_sum += similarity
            totals[neighbor, 0] += similarity
            totals[neighbor, 1] += 1
            common_counts[neighbor] = 0
        totals[node, 0] += similarity_sum
        totals[node, 1] += neighbor_count
