"""The factorization machine's Markov chain: its state, its iterations and the variance updates.

It receives only nodes with ratings, and stars standardized to mean 0 and variance 1.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
from scipy import sparse

from tastegraph.data.ratings import counts_to_indptr, radix_argsort
from tastegraph.models.factors.crossed_columns import DesignMatrix
from tastegraph.models.factors.gibbs import (
    BIAS_DIMENSIONS,
    BLOCK_SIZE,
    BUSINESS_BIAS,
    MOMENT_COUNT,
    USER_BIAS,
    GroupedCsc,
    RegressionState,
    SideState,
    copy_block_factors,
    sample_block,
    sample_weights,
    subtract_products,
    sum_block_moments,
)
from tastegraph.models.factors.noise_levels import update_precisions
from tastegraph.models.side_information import FeatureMatrix
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.sparse_dense import allocate_block

PRIOR_VARIANCE_MODE = 0.1  # the mode of each variance's weak prior
POOLING_STRENGTH = 4.0  # the strength of the prior that ties the variances of the latent dimensions
EXTRA_NORMAL_COUNT = 1 << 16


class _SideSampler:
    """Samples `dimensions` of one side's nodes, block by block.

    Args:
        counts: The rating count of each node.
        opposite_nodes: The node of the opposite side of each rating, with the ratings sorted by node.
        opposite_count: The number of those nodes.
        dimensions: The dimensions to sample.
    """

    def __init__(
        self, counts: np.ndarray, opposite_nodes: np.ndarray, opposite_count: int, dimensions: np.ndarray
    ) -> None:
        self.indptr, self.opposite_nodes = counts_to_indptr(counts).astype(np.uint64), opposite_nodes
        self.nodes = np.repeat(np.arange(len(counts), dtype=np.uint32), counts)
        self.blocks = np.split(dimensions, range(BLOCK_SIZE, len(dimensions), BLOCK_SIZE))
        padded_count = ceil(len(counts) / BLOCK_SIZE) * BLOCK_SIZE
        self.moments = np.zeros((MOMENT_COUNT, BLOCK_SIZE, padded_count), np.float32)
        self.deltas = np.zeros((BLOCK_SIZE, len(counts)), np.float32)
        self.marginals = np.zeros((3, len(counts)), np.float32)
        cache_lines = allocate_block(opposite_count // 2 + 1, np.float32).reshape(-1, 2 * BLOCK_SIZE)
        self.factors = cache_lines[:opposite_count]

    def sample_nodes(
        self,
        side: SideState,
        opposite_side: SideState,
        rating_state: tuple[np.ndarray, np.ndarray],
        normal_pool: np.ndarray,
        rng: np.random.Generator,
        with_features: bool,
    ) -> None:
        """Updates `side`, and the precisions and weighted residuals `rating_state` in this side's order."""
        max_offset = len(normal_pool) - max(side.samples.shape[1], len(side.features.indptr))
        arguments = self.opposite_nodes, self.factors, *rating_state
        tiles = np.zeros((MOMENT_COUNT, BLOCK_SIZE, BLOCK_SIZE), np.float32)
        for block in self.blocks:
            copy_block_factors(opposite_side.samples, block, self.factors)
            sum_block_moments(self.indptr, *arguments, with_features, self.moments, tiles)
            offsets = rng.integers(max_offset, size=(len(block), 2))
            sample_block(
                side, block, normal_pool, offsets, with_features, self.moments, self.deltas, self.marginals
            )
            subtract_products(self.nodes, *arguments, self.deltas.T.copy())


class GibbsSampler:
    """The state of the Gibbs sampler.

    Args:
        nodes: The user indices, then the business indices (n_ratings,), of ratings sorted by user.
        stars: The standardized ratings (n_ratings,).
        features: The feature matrices of the users, then of the businesses, with a row for each node.
        terms: The design matrix (n_ratings, columns) of each rating term. Only its repeated columns are used.
        rank: The number of latent dimensions.
        seed: The seed of the random generator.
    """

    def __init__(
        self,
        nodes: Sequence[IndexArray],
        stars: FloatArray,
        features: Sequence[Sequence[FeatureMatrix]],
        terms: Sequence[DesignMatrix],
        rank: int,
        seed: int,
    ) -> None:
        # With unsigned indices, numba omits the check for negative ones.
        self.nodes = tuple(indices.astype(np.uint32) for indices in nodes)
        self.counts = tuple(np.bincount(indices) for indices in nodes)
        self.business_order = radix_argsort(nodes[1], len(self.counts[1]))
        self.users = _initialize_side(features[0], rank, BUSINESS_BIAS)
        self.businesses = _initialize_side(features[1], rank, USER_BIAS)
        self.terms = [
            GroupedCsc(np.array([0, len(term.indptr) - 1]), term.indptr, term.rows, term.values)
            for term in terms
        ]
        self.term_indptr = counts_to_indptr(np.array([len(term.indptr) - 1 for term in terms]))
        self.weights = _initialize_regression((), self.term_indptr[-1], len(terms))
        self.precision, self.weighted_residual = np.ones(len(stars), np.float32), stars.astype(np.float32)
        self.business_precision = self.precision.copy()  # in `business_order`
        widths = self.term_indptr[-1], len(self.users.features.indptr), len(self.businesses.features.indptr)
        self.rng = np.random.default_rng(seed)
        # A slice of this pool at a random offset replaces new draws, at no cost.
        self.normal_pool = self.rng.standard_normal(max(len(stars), *widths) + EXTRA_NORMAL_COUNT, np.float32)
        self.side_samplers = self._create_side_samplers()

    def update_nodes(self) -> None:
        """Samples only the biases and the latent factors, which is the cheaper half of `update_factors`."""
        self._sample_factors(with_features=False)

    def update_factors(self, step_size: float) -> None:
        """Samples the nodes and the feature weights. `step_size` is the fraction of a full variance step."""
        self._sample_factors(with_features=True)
        for side in (self.users, self.businesses):
            _, _, variances, fisher_statistics = side.weights
            variances[:BIAS_DIMENSIONS] *= _compute_variance_multiplier(
                variances[:BIAS_DIMENSIONS], fisher_statistics[:BIAS_DIMENSIONS], step_size
            )
            if len(variances) > BIAS_DIMENSIONS:
                variances[BIAS_DIMENSIONS:] *= _compute_pooled_multiplier(
                    variances[BIAS_DIMENSIONS:], fisher_statistics[BIAS_DIMENSIONS:], step_size
                )

    def update_terms(self, step_size: float) -> None:
        """Samples the term weights, updates their variances by `step_size`, and updates the precisions."""
        offset = self.rng.integers(len(self.normal_pool) - len(self.weights.samples))
        normals = self.normal_pool[offset:]
        samples, means, variances, fisher_statistics = self.weights
        for index, term in enumerate(self.terms):
            columns, group = slice(*self.term_indptr[index : index + 2]), slice(index, index + 1)
            weights = RegressionState(
                samples[columns], means[columns], variances[group], fisher_statistics[group]
            )
            sample_weights(term, weights, self.precision, self.weighted_residual, normals[columns])
        self.weights.variances[:] *= _compute_variance_multiplier(
            self.weights.variances, self.weights.fisher_statistics, step_size
        )
        update_precisions(self.nodes, self.counts, self.precision, self.weighted_residual)
        self.business_precision = self.precision.take(self.business_order, mode="clip")

    def _create_side_samplers(self) -> tuple[_SideSampler, _SideSampler]:
        (users, businesses), (user_counts, business_counts) = self.nodes, self.counts
        dimensions = np.arange(len(self.users.samples))
        business_dimensions = dimensions[dimensions != USER_BIAS]  # there, a business's factor is constant
        return (
            _SideSampler(user_counts, businesses, len(business_counts), dimensions),
            _SideSampler(business_counts, users[self.business_order], len(user_counts), business_dimensions),
        )

    def _sample_factors(self, with_features: bool) -> None:
        (user_sampler, business_sampler), order = self.side_samplers, self.business_order
        arguments = self.normal_pool, self.rng, with_features
        rating_state = self.precision, self.weighted_residual
        user_sampler.sample_nodes(self.users, self.businesses, rating_state, *arguments)
        rating_state = self.business_precision, self.weighted_residual.take(order, mode="clip")
        business_sampler.sample_nodes(self.businesses, self.users, rating_state, *arguments)
        self.weighted_residual[order] = rating_state[1]


def _compute_variance_multiplier(
    variances: np.ndarray,
    fisher_statistics: np.ndarray,
    step_size: float,
    mode: float | np.ndarray = PRIOR_VARIANCE_MODE,
    strength: float = 1.0,
) -> np.ndarray:
    """Returns the multiplier of `variances` for one Fisher scoring step, under a gamma prior.

    Args:
        variances: The current prior variances, of any shape.
        fisher_statistics: The score and the information of each variance, on a last axis of length 2.
        step_size: The fraction of a full step.
        mode: The mode of the gamma prior.
        strength: The weight of the gamma prior.
    """
    ratio = variances / mode
    score = fisher_statistics[..., 0] * variances + strength * (1 - ratio)
    information = np.maximum(fisher_statistics[..., 1], 0) * variances**2 + strength * np.maximum(ratio, 1)
    return np.clip(1 + step_size * score / information, 0.5, 2)


def _compute_pooled_multiplier(
    variances: np.ndarray, fisher_statistics: np.ndarray, step_size: float
) -> np.ndarray:
    """Returns multipliers of the latent `variances` (rank, groups): a common step times individual steps."""
    geometric_mean = np.exp(np.log(variances).mean(axis=0))
    relative = (variances / geometric_mean)[..., None] ** [1, 2]
    common_multiplier = _compute_variance_multiplier(
        geometric_mean, (fisher_statistics * relative).sum(axis=0), step_size
    )
    individual_multipliers = _compute_variance_multiplier(
        variances, fisher_statistics, step_size, geometric_mean, POOLING_STRENGTH
    )
    return common_multiplier * individual_multipliers / np.exp(np.log(individual_multipliers).mean(axis=0))


def _stack_column_groups(groups: Sequence[FeatureMatrix]) -> GroupedCsc:
    """Concatenates the columns of the matrices `groups`."""
    matrices = [sparse.csc_array(group) for group in groups]
    return GroupedCsc(
        counts_to_indptr(np.array([matrix.shape[1] for matrix in matrices])),
        counts_to_indptr(np.concatenate([np.diff(matrix.indptr) for matrix in matrices])).astype(np.uint64),
        np.concatenate([matrix.indices for matrix in matrices], dtype=np.uint32, casting="unsafe"),
        np.concatenate([matrix.data for matrix in matrices], dtype=np.float32),
    )


def _initialize_regression(shape: tuple[int, ...], column_count: int, group_count: int) -> RegressionState:
    """Returns zero weights for an array of regressions with the leading dimensions `shape`."""
    samples = np.zeros((*shape, column_count), np.float32)
    variances = np.full((*shape, group_count), PRIOR_VARIANCE_MODE / 10, np.float32)
    return RegressionState(samples, samples.copy(), variances, np.zeros((*shape, group_count, 2)))


def _initialize_side(features: Sequence[FeatureMatrix], rank: int, constant_dimension: int) -> SideState:
    """Returns the initial state of a side with these `features` and `rank` latent dimensions.

    Nodes start at 1 in `constant_dimension`, where they multiply the bias of the opposite side, and at 0
    elsewhere.
    """
    columns = _stack_column_groups(features)
    weights = _initialize_regression((BIAS_DIMENSIONS + rank,), len(columns.indptr) - 1, len(features) + 1)
    weights.variances[:, -1] = PRIOR_VARIANCE_MODE / 2
    weights.variances[constant_dimension] = PRIOR_VARIANCE_MODE / 30
    prior_means = np.zeros((BIAS_DIMENSIONS + rank, features[0].shape[0]), np.float32)
    prior_means[constant_dimension] = 1
    return SideState(columns, weights, prior_means, prior_means.copy(), prior_means.copy())
