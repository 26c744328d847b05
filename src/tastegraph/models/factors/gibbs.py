"""The kernels of the factorization machine's Gibbs sampler.

Each row (a rating or a node) has a `precision` and a `weighted_residual`, which is its precision times its
residual. While sampling, each kernel accumulates `fisher_statistics`: the Fisher score and information of a
prior variance. Both sum only over pairs of distinct rows, so that noisy rows are not mistaken for a shared
effect.

Nodes are sampled one dimension at a time, but the ratings are read once for each block of `BLOCK_SIZE`
dimensions: a node's Gram matrix gives the effect of one dimension's change on the others of the block.
"""

from typing import NamedTuple

import numpy as np

from tastegraph.numerics.jit import jit_nonallocating
from tastegraph.numerics.simd import load_vector, make_zero_vector, store_vector, sum_lanes, transpose_square

BUSINESS_BIAS, USER_BIAS = 0, 1  # the dimensions that hold the business bias and the user bias
BIAS_DIMENSIONS = 2  # the latent dimensions follow
# Adler's overrelaxation: a sample is negatively correlated with the previous one. The stationary distribution
# is the same, but the noise of successive iterations cancels, so fewer are needed.
OVERRELAXATION = np.float32(0.6)
INNOVATION_SCALE = np.sqrt(1 - OVERRELAXATION**2)
BLOCK_SIZE = 8  # the float32 lanes of an AVX register
BLOCK_AREA = BLOCK_SIZE**2
# The moments of a node are sums over its ratings. Let x[d] be the opposite node's factor in the block's
# dimension d, p = x[d]^2 * precision and r = x[d] * weighted residual. Moment k < DIAGONAL_COUNT sums
# x[d] * x[(d + k) % BLOCK_SIZE] * precision; these cyclic diagonals determine the symmetric Gram matrix.
DIAGONAL_COUNT = BLOCK_SIZE // 2 + 1
PRECISION_SUM = 0  # of p
RESIDUAL_SUM, PRECISION_SQUARE_SUM, RESIDUAL_SQUARE_SUM, CROSS_SUM = range(DIAGONAL_COUNT, DIAGONAL_COUNT + 4)
MOMENT_COUNT = CROSS_SUM + 1  # the last three are the sums of p^2, r^2 and p r
ONE = np.float32(1)  # an integer 1 would promote an expression to float64


class GroupedCsc(NamedTuple):
    """A compressed sparse column matrix. Each group of columns shares a prior variance."""

    group_indptr: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray


class RegressionState(NamedTuple):
    """The sampler's state of a linear regression on a `GroupedCsc`."""

    samples: np.ndarray
    means: np.ndarray  # the conditional means from which `samples` were drawn
    variances: np.ndarray  # the prior variance of each group
    fisher_statistics: np.ndarray  # (groups, 2): the score and the information


class SideState(NamedTuple):
    """The state of the users or the businesses. Every array outside `features` has a row per dimension."""

    features: GroupedCsc
    weights: (
        RegressionState  # has one more group than `features`, for the nodes' deviations from their priors
    )
    prior_means: np.ndarray  # the prediction of the features for each node
    samples: np.ndarray
    means: np.ndarray


@jit_nonallocating
def sample_weights(
    columns: GroupedCsc,
    weights: RegressionState,
    precision: np.ndarray,
    weighted_residual: np.ndarray,
    normals: np.ndarray,
) -> None:
    """Samples the weight of each column in turn from its conditional distribution.

    Args:
        columns: The design matrix (rows, columns).
        weights: The regression's state. Its samples, means and Fisher statistics are updated in place.
        precision: The precision of each row (rows,).
        weighted_residual: The precision times the residual of each row (rows,), updated in place.
        normals: A standard normal value for each column.
    """
    group_indptr, indptr, rows, values = columns
    samples, means, variances, fisher_statistics = weights
    for group in range(len(group_indptr) - 1):
        variance, score, information = variances[group], 0.0, 0.0
        for column in range(np.uint64(group_indptr[group]), np.uint64(group_indptr[group + 1])):
            old_sample, start, stop = samples[column], indptr[column], indptr[column + np.uint64(1)]
            precision_sum = residual_sum = precision_square_sum = residual_square_sum = np.float32(0)
            for entry in range(start, stop):
                precision_term = values[entry] * values[entry] * precision[rows[entry]]
                residual_term = values[entry] * weighted_residual[rows[entry]] + precision_term * old_sample
                precision_sum += precision_term
                residual_sum += residual_term
                precision_square_sum += precision_term * precision_term
                residual_square_sum += residual_term * residual_term
            shrinkage = ONE / (ONE + variance * precision_sum)
            pair_information = (precision_sum * precision_sum - precision_square_sum) * shrinkage * shrinkage
            score += (
                residual_sum * residual_sum - residual_square_sum
            ) * shrinkage * shrinkage - variance * pair_information
            information += pair_information
            mean = variance * shrinkage * residual_sum
            new_sample = (
                mean
                - OVERRELAXATION * (old_sample - mean)
                + INNOVATION_SCALE * np.sqrt(variance * shrinkage) * normals[column]
            )
            means[column], samples[column] = mean, new_sample
            for entry in range(start, stop):
                weighted_residual[rows[entry]] -= (
                    (new_sample - old_sample) * values[entry] * precision[rows[entry]]
                )
        fisher_statistics[group, 0], fisher_statistics[group, 1] = score, information


@jit_nonallocating
def copy_block_factors(samples: np.ndarray, dimensions: np.ndarray, factors: np.ndarray) -> None:
    """Writes the `dimensions` of `samples` (all dimensions, n) twice to each row of `factors`.

    The shape of `factors` is (n, 2 * BLOCK_SIZE), and each copy is padded with zeros.
    """
    for node in range(len(factors)):
        for lane in range(BLOCK_SIZE):
            factor = samples[np.uint64(dimensions[lane]), node] if lane < len(dimensions) else np.float32(0)
            factors[node, lane] = factors[node, BLOCK_SIZE + lane] = factor


@jit_nonallocating
def sum_block_moments(
    indptr: np.ndarray,
    opposite_nodes: np.ndarray,
    opposite_factors: np.ndarray,
    precision: np.ndarray,
    weighted_residual: np.ndarray,
    with_features: bool,
    moments: np.ndarray,
    tiles: np.ndarray,
) -> None:
    """Computes the moments of each node for one block, from ratings that are sorted by node.

    Args:
        indptr: The offset of each node's first rating (n_nodes + 1,).
        opposite_nodes: The node of the opposite side of each rating (n_ratings,).
        opposite_factors: The block's factors of those nodes, repeated (n_opposite_nodes, 2 * BLOCK_SIZE).
        precision: The precision of each rating (n_ratings,).
        weighted_residual: The precision times the residual of each rating (n_ratings,).
        with_features: Whether to compute the last three moments, which only the Fisher statistics need.
        moments: Output (MOMENT_COUNT, BLOCK_SIZE, n_nodes rounded up to a multiple of BLOCK_SIZE).
        tiles: Workspace (MOMENT_COUNT, BLOCK_SIZE, BLOCK_SIZE), in which consecutive nodes are transposed.
    """
    for node in range(len(indptr) - 1):
        diagonal_0 = diagonal_1 = diagonal_2 = diagonal_3 = diagonal_4 = make_zero_vector(moments, BLOCK_SIZE)
        residual_sum = precision_square_sum = residual_square_sum = cross_sum = diagonal_0
        for entry in range(indptr[node], indptr[node + 1]):
            row = opposite_nodes[entry]
            factors = load_vector(opposite_factors, (row, 0), BLOCK_SIZE)
            weighted_factors, residual_term = factors * precision[entry], factors * weighted_residual[entry]
            precision_term = weighted_factors * factors
            diagonal_0 += precision_term
            diagonal_1 += weighted_factors * load_vector(opposite_factors, (row, 1), BLOCK_SIZE)
            diagonal_2 += weighted_factors * load_vector(opposite_factors, (row, 2), BLOCK_SIZE)
            diagonal_3 += weighted_factors * load_vector(opposite_factors, (row, 3), BLOCK_SIZE)
            diagonal_4 += weighted_factors * load_vector(opposite_factors, (row, 4), BLOCK_SIZE)
            residual_sum += residual_term
            if with_features:
                precision_square_sum += precision_term * precision_term
                residual_square_sum += residual_term * residual_term
                cross_sum += precision_term * residual_term
        diagonals = diagonal_0, diagonal_1, diagonal_2, diagonal_3, diagonal_4
        sums = diagonals + (residual_sum, precision_square_sum, residual_square_sum, cross_sum)  # noqa: RUF005
        tile_row = node % BLOCK_SIZE
        for moment in range(MOMENT_COUNT):
            store_vector(tiles, (moment, tile_row, 0), sums[moment])
        if tile_row == BLOCK_SIZE - 1 or node == len(indptr) - 2:
            for moment in range(MOMENT_COUNT if with_features else PRECISION_SQUARE_SUM):
                index = moment, 0, 0
                store_vector(tiles, index, transpose_square(load_vector(tiles, index, BLOCK_AREA)))
                for lane in range(BLOCK_SIZE):
                    lane_moments = load_vector(tiles, (moment, lane, 0), BLOCK_SIZE)
                    store_vector(moments, (moment, lane, node - tile_row), lane_moments)


@jit_nonallocating
def sample_block(
    side: SideState,
    dimensions: np.ndarray,
    normal_pool: np.ndarray,
    normal_offsets: np.ndarray,
    with_features: bool,
    moments: np.ndarray,
    deltas: np.ndarray,
    marginals: np.ndarray,
) -> None:
    """Samples, for each of `dimensions` in turn, the feature weights and then the nodes.

    The weights are sampled with the node effects marginalized out. Otherwise, nodes with few ratings would
    make the chain mix slowly. The Fisher statistics use the squared residuals from before the block, which
    have the same expectation as the current ones.

    Args:
        side: The state of the users or the businesses, updated in place.
        dimensions: The dimensions of the block.
        normal_pool: Standard normal values.
        normal_offsets: Where the values of the weights, then of the nodes, start (len(dimensions), 2).
        with_features: Whether to sample the feature weights. If not, the Fisher statistics are invalid.
        moments: The result of `sum_block_moments`. Its residual sums are modified.
        deltas: Output, the change of each sample (BLOCK_SIZE, n_nodes).
        marginals: Workspace (3, n_nodes), for the rows of the feature regression.
    """
    precision, weighted_residual, previous_residual = marginals[0], marginals[1], marginals[2]
    for lane in range(len(dimensions)):
        dimension = dimensions[lane]
        samples, means, prior_means = (
            side.samples[dimension],
            side.means[dimension],
            side.prior_means[dimension],
        )
        variances = side.weights.variances[dimension]
        fisher_statistics, variance = side.weights.fisher_statistics[dimension], variances[-1]
        for previous_lane in range(lane):
            offset = lane - previous_lane
            gram = (
                moments[offset, previous_lane]
                if offset < DIAGONAL_COUNT
                else moments[BLOCK_SIZE - offset, lane]
            )
            for node in range(len(samples)):
                moments[RESIDUAL_SUM, lane, node] -= gram[node] * deltas[previous_lane, node]
        for node in range(len(samples)):
            precision_sum = moments[PRECISION_SUM, lane, node] + np.float32(
                1e-6
            )  # positive, for the division below
            shrinkage = ONE / (ONE + variance * precision_sum)
            precision[node] = precision_sum * shrinkage
            weighted_residual[node] = previous_residual[node] = (
                moments[RESIDUAL_SUM, lane, node] + precision_sum * (samples[node] - prior_means[node])
            ) * shrinkage
        if with_features:
            weights = RegressionState(
                side.weights.samples[dimension], side.weights.means[dimension], variances, fisher_statistics
            )
            normals = normal_pool[normal_offsets[lane, 0] :]
            sample_weights(side.features, weights, precision, weighted_residual, normals)

        normals, score, information = normal_pool[normal_offsets[lane, 1] :], 0.0, 0.0
        for node in range(len(samples)):
            old_sample, residual = samples[node], weighted_residual[node]
            deviation = old_sample - prior_means[node] - variance * previous_residual[node]
            prior_mean = prior_means[node] + (previous_residual[node] - residual) / precision[node]
            shrinkage, node_effect = (
                ONE / (ONE + variance * moments[PRECISION_SUM, lane, node]),
                old_sample - prior_mean,
            )
            residual_square_sum = moments[RESIDUAL_SQUARE_SUM, lane, node] + node_effect * (
                np.float32(2) * moments[CROSS_SUM, lane, node]
                + node_effect * moments[PRECISION_SQUARE_SUM, lane, node]
            )
            pair_information = (
                precision[node] * precision[node]
                - moments[PRECISION_SQUARE_SUM, lane, node] * shrinkage * shrinkage
            )
            score += (
                residual * residual
                - residual_square_sum * shrinkage * shrinkage
                - variance * pair_information
            )
            information += pair_information
            mean = prior_mean + variance * residual
            new_sample = (
                mean
                - OVERRELAXATION * deviation
                + INNOVATION_SCALE * np.sqrt(variance * shrinkage) * normals[node]
            )
            prior_means[node], means[node], samples[node] = prior_mean, mean, new_sample
            deltas[lane, node] = new_sample - old_sample
        fisher_statistics[-1, 0], fisher_statistics[-1, 1] = score, information


@jit_nonallocating
def subtract_products(
    nodes: np.ndarray,
    opposite_nodes: np.ndarray,
    opposite_factors: np.ndarray,
    precision: np.ndarray,
    weighted_residual: np.ndarray,
    deltas: np.ndarray,
) -> None:
    """Updates `weighted_residual` for the `deltas` (n_nodes, BLOCK_SIZE) of the ratings' `nodes`.

    The other arguments are those of `sum_block_moments`.
    """
    for entry in range(len(nodes)):
        factors = load_vector(opposite_factors, (opposite_nodes[entry], 0), BLOCK_SIZE)
        change = sum_lanes(factors * load_vector(deltas, (nodes[entry], 0), BLOCK_SIZE))
        weighted_residual[entry] -= precision[entry] * change
