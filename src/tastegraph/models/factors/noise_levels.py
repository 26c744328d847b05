"""Heteroscedastic noise: each rating's precision, from the other residuals of its user and its business."""

import numpy as np

from tastegraph.numerics.jit import jit_nonallocating


def update_precisions(
    nodes: tuple[np.ndarray, ...],
    counts: tuple[np.ndarray, ...],
    precision: np.ndarray,
    weighted_residual: np.ndarray,
) -> None:
    """Reestimates the noise precision of each rating.

    Args:
        nodes: The user indices, then the business indices, of the ratings (n_ratings,).
        counts: The rating counts of the users, then of the businesses.
        precision: The precision of each rating (n_ratings,), updated in place.
        weighted_residual: The precision times the residual (n_ratings,), updated in place.
    """
    weighted_residual /= precision
    squares = np.square(weighted_residual)  # divided by the variance factors so far
    precision.fill(1)
    for side_nodes, side_counts in zip(nodes, counts, strict=True):
        scale, sums = 1 / _compute_smoothed_mean(squares), np.zeros((len(side_counts), 2), np.float32)
        _divide_by_node_variance(side_nodes, side_counts, scale, squares, precision, sums)
    precision /= _compute_smoothed_mean(squares)
    weighted_residual *= precision


@jit_nonallocating
def _divide_by_node_variance(
    nodes: np.ndarray,
    counts: np.ndarray,
    scale: np.float32,
    squares: np.ndarray,
    precision: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Divides `squares` and `precision` by each rating's relative noise variance, in place.

    That variance is the shrunk leave-one-out mean square of the node's residuals, over the global mean
    square. Including the rating itself would downweight outliers, which biases every mean if the stars are
    skewed.

    Args:
        nodes: The user, or the business, of each rating (n_ratings,).
        counts: The rating count of each node (n_nodes,).
        scale: The reciprocal of the global mean square.
        squares: The squared residuals (n_ratings,).
        precision: The precision of each rating (n_ratings,).
        sums: Workspace of zeros (n_nodes, 2).
    """
    one = np.float32(1)
    for row in range(len(nodes)):
        deviation = squares[row] * scale - one
        sums[nodes[row], 0] += deviation
        sums[nodes[row], 1] += deviation * deviation
    covariance_sum, square_sum, paired_rating_count = 0.0, 0.0, 1
    for node in range(len(counts)):
        square_sum += sums[node, 1]
        if counts[node] > 1:
            covariance_sum += (sums[node, 0] * sums[node, 0] - sums[node, 1]) / (counts[node] - 1)
            paired_rating_count += counts[node]
    prior_count = max(square_sum / len(nodes) / max(covariance_sum / paired_rating_count, 1e-3) - 1, 2.0)
    for node in range(len(counts)):
        sums[node, 1] = prior_count + counts[node] - 1  # from here on, the weight of a leave-one-out mean
    for row in range(len(nodes)):
        deviation_sum, weight = sums[nodes[row], 0], sums[nodes[row], 1]
        inverse_variance = weight / (weight + deviation_sum - (squares[row] * scale - one))
        squares[row] *= inverse_variance
        precision[row] *= inverse_variance


def _compute_smoothed_mean(squares: np.ndarray) -> np.float32:
    """Returns the mean of `squares` (n,) and one pseudo-observation of 1, which keeps it positive."""
    return (squares.sum() + 1) / (len(squares) + 1)
