"""A Bayesian factorization machine: latent factors whose priors are regressions on side information."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from annotated_types import Ge, Le
from scipy import sparse

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import clone
from tastegraph.models.base import Model, Prediction
from tastegraph.models.factors.crossed_columns import DesignMatrix
from tastegraph.models.factors.gibbs import BIAS_DIMENSIONS, BUSINESS_BIAS, USER_BIAS
from tastegraph.models.factors.mcmc import GibbsSampler
from tastegraph.models.factors.rating_terms import RatingTerms
from tastegraph.models.side_information import (
    FeatureMatrix,
    build_business_labels,
    build_count_features,
    build_implicit_features,
)
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.numerics.jit import jit_nonallocating

MAX_SNAPSHOTS = 10  # the latent basis slowly rotates, so factors are averaged only within short segments
BURN_IN_STEP, SAMPLING_STEP = 1.0, 0.6  # step sizes of the variance updates


@dataclass(kw_only=True)
class BayesianFactorizationMachine(Model):
    """A Bayesian factorization machine with biases, latent factors, label effects and temporal drift.

    This is a Bayesian factorization machine, fitted by Gibbs sampling, with empirical Bayes estimates of the
    prior variances.

    Attributes:
        rank: The number of latent dimensions. None selects more for denser ratings.
        sweeps: The number of Gibbs iterations. None selects fewer for more ratings.
        dates: Whether to include the temporal terms.
        temporal: Whether the test ratings are later than the training ratings. It disables the count
            features.
        seed: The seed of the sampler.
    """

    rank: Annotated[int, Ge(0), Le(256)] | None = None
    sweeps: Annotated[int, Ge(4)] | None = None
    dates: bool = True
    temporal: bool = False
    seed: int = 0

    required_tables = ("businesses",)
    estimated_seconds = 12.0
    model_key = "factor_machine"

    def fit(self, train: Ratings) -> Self:
        """Runs the sampler on `train` and stores the posterior means."""
        self.mean_, self.standard_deviation_ = train.mean, float(train.stars.std())
        self.rank_ = _select_rank(train) if self.rank is None else self.rank
        self.iterations_ = _select_iteration_count(train, self.dates) if self.sweeps is None else self.sweeps
        self.rated_masks_ = [train.user_counts > 0, train.business_counts > 0]
        self.terms_ = RatingTerms(train, self.dates)
        terms, features = self.terms_.fit_transform(train), _build_node_features(train, self.temporal)
        sides = list(zip(self.rated_masks_, (train.users, train.businesses), features, strict=True))
        sampler = GibbsSampler(
            [compact_indices(is_rated)[indices] for is_rated, indices, _ in sides],
            (train.stars - self.mean_) / (self.standard_deviation_ or 1),
            [[matrix[is_rated] for matrix in matrices] for is_rated, _, matrices in sides],
            list(terms.values()),
            self.rank_,
            self.seed,
        )
        weights, variances, weighted_residual, precision = self._run_sampler(sampler, features)
        self.variances_ = dict(zip(terms, (variances * self.standard_deviation_**2).tolist(), strict=True))
        self.weights_ = _compute_term_weights(terms, weights, variances, weighted_residual, precision)
        return self

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair with a cold user or business is a fallback."""
        values = sum(self.compute_effects(users, businesses, dates).values(), np.full(len(users), self.mean_))
        return Prediction(values, ~(self.rated_masks_[0][users] & self.rated_masks_[1][businesses]))

    def compute_effects(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> dict[str, FloatArray]:
        """Returns each term's addition (n,) to the global mean, in stars. See `predict` for the arguments."""
        products = np.empty((BIAS_DIMENSIONS + 1, len(users)))
        _compute_mean_products(self.factors_[0], self.factors_[1], users, businesses, products)
        effects = {
            "business": products[BUSINESS_BIAS],
            "user": products[USER_BIAS],
            "latent": products[BIAS_DIMENSIONS],
        }
        effects |= self.terms_.compute_effects(self.weights_, users, businesses, dates)
        return {name: self.standard_deviation_ * values for name, values in effects.items()}

    def get_surrogate(self) -> Model:
        """Returns a clone with a third of the iterations, but at least 24 and at most the fitted number."""
        return clone(self, sweeps=min(self.iterations_, max(self.iterations_ // 3, 24)))

    def _run_sampler(
        self, sampler: GibbsSampler, features: Sequence[Sequence[FeatureMatrix]]
    ) -> list[np.ndarray]:
        """Runs `sampler` and stores snapshots of the factors in `factors_`.

        It averages the conditional mean of each sample (Rao-Blackwellization), which has a lower variance.

        Args:
            sampler: The initialized Markov chain.
            features: The feature matrices of all users, then of all businesses, including cold ones.

        Returns:
            The posterior means of the term weights, the term variances, the weighted residuals and the
                precisions.
        """
        # The term and feature weights are sampled once for every two iterations over the nodes.
        cycle_count = self.iterations_ // 2
        burn_in_count = max(cycle_count // 6, 1)
        for _ in range(burn_in_count):
            sampler.update_factors(BURN_IN_STEP)
            sampler.update_terms(BURN_IN_STEP)
            sampler.update_nodes()

        sample_count = cycle_count - burn_in_count
        segments = np.array_split(np.arange(sample_count), min(MAX_SNAPSHOTS, sample_count))
        dimensions = BIAS_DIMENSIONS + self.rank_
        self.factors_ = [
            np.empty((len(is_rated), dimensions, len(segments)), np.float32) for is_rated in self.rated_masks_
        ]
        cold_features = [
            sparse.hstack([matrix[~mask] for matrix in matrices], "csr")
            for matrices, mask in zip(features, self.rated_masks_, strict=True)
        ]
        term_mean = _RunningMean()
        for snapshot, segment in enumerate(segments):
            self._store_snapshot(snapshot, _run_segment(sampler, len(segment), term_mean), cold_features)
        return term_mean.compute_means()

    def _store_snapshot(
        self, snapshot: int, means: Sequence[_RunningMean], cold_features: Sequence[FeatureMatrix]
    ) -> None:
        """Writes each side's `means` to `factors_`. Cold nodes get the prediction of `cold_features`."""
        for factors, is_rated, side_cold_features, mean, constant_dimension in zip(
            self.factors_, self.rated_masks_, cold_features, means, (BUSINESS_BIAS, USER_BIAS), strict=True
        ):
            node_means, feature_weights = mean.compute_means()
            factors[is_rated, :, snapshot] = node_means.T
            factors[~is_rated, :, snapshot] = side_cold_features @ feature_weights.T + (
                np.arange(len(node_means)) == constant_dimension
            )


class _RunningMean:
    """The element-wise running means of several arrays."""

    def __init__(self) -> None:
        self.totals: list[np.ndarray] = []
        self.count = 0

    def add_observation(self, *arrays: np.ndarray) -> None:
        """Adds one observation of each of `arrays`."""
        self.totals = self.totals or [np.zeros_like(array) for array in arrays]
        for total, array in zip(self.totals, arrays, strict=True):
            total += array
        self.count += 1

    def compute_means(self) -> list[np.ndarray]:
        """Returns the mean of each array."""
        return [total / self.count for total in self.totals]


def _run_segment(sampler: GibbsSampler, cycle_count: int, term_mean: _RunningMean) -> list[_RunningMean]:
    """Runs `cycle_count` cycles, and adds the terms' state in each to `term_mean`.

    Returns:
        The means of the factors and of the feature weights: for the users, then for the businesses.
    """
    means, sides = [_RunningMean(), _RunningMean()], (sampler.users, sampler.businesses)
    for _ in range(cycle_count):
        sampler.update_factors(SAMPLING_STEP)
        for mean, side in zip(means, sides, strict=True):
            mean.add_observation(side.means, side.weights.means)
        sampler.update_terms(SAMPLING_STEP)
        weights = sampler.weights
        term_mean.add_observation(
            weights.means, weights.variances, sampler.weighted_residual, sampler.precision
        )
        sampler.update_nodes()
        for mean, side in zip(means, sides, strict=True):
            mean.add_observation(side.means, side.weights.means)
    return means


def _compute_term_weights(
    terms: dict[str, DesignMatrix],
    sampled_weights: np.ndarray,
    variances: np.ndarray,
    weighted_residual: np.ndarray,
    precision: np.ndarray,
) -> dict[str, np.ndarray]:
    """Returns the weights of all columns of each term.

    A column with one rating is not sampled. Those of a rating divide its residual among them, in proportion
    to their prior variances.

    Args:
        terms: The design matrix (n_ratings, columns) of each term.
        sampled_weights: The posterior means of the sampled columns, concatenated.
        variances: The prior variance of each term (terms,).
        weighted_residual: The precision times the residual of each rating (n_ratings,).
        precision: The noise precision of each rating (n_ratings,).
    """
    unsampled_variance = sum(
        variance * np.bincount(matrix.single_rows, matrix.single_values**2, len(precision))
        for matrix, variance in zip(terms.values(), variances, strict=True)
    )
    weighted_residual = weighted_residual / (1 + precision * unsampled_variance)
    weights, start = {}, 0
    for (name, matrix), variance in zip(terms.items(), variances, strict=True):
        weights[name], stop = np.empty(len(matrix.is_repeated), np.float32), start + len(matrix.indptr) - 1
        weights[name][matrix.is_repeated], start = sampled_weights[start:stop], stop
        weights[name][~matrix.is_repeated] = (
            variance * matrix.single_values * weighted_residual[matrix.single_rows]
        )
    return weights


def _select_rank(train: Ratings) -> int:
    """Returns a rank that grows with the ratings per node. An excess costs time but little accuracy."""
    node_count = np.count_nonzero(train.user_counts) + np.count_nonzero(train.business_counts)
    return int(np.clip(len(train) // node_count - 8, 4, 32))


def _select_iteration_count(train: Ratings, dates: bool) -> int:
    """Returns the default number of iterations for `train`.

    The variances converge faster with more ratings. Without dates, an iteration costs a third less.
    """
    max_iterations = 96 if dates and train.dates is not None else 144
    return int(np.clip(20_000_000 // len(train), 64, max_iterations))


def _build_node_features(train: Ratings, temporal: bool) -> list[list[FeatureMatrix]]:
    """Returns the feature matrices of the users, then those of the businesses."""
    user_counts, business_counts = train.user_counts, train.business_counts
    # A count includes later ratings, so it is biased for future queries: a new user may become an active one.
    user_count_features, business_count_features = (
        build_count_features(np.ones_like(counts) if temporal else counts)
        for counts in (user_counts, business_counts)
    )
    labels = build_business_labels(train).values()
    return [
        [
            user_count_features,
            build_implicit_features(train.users, train.businesses, user_counts, business_counts),
        ],
        [
            business_count_features,
            build_implicit_features(train.businesses, train.users, business_counts, user_counts),
            *labels,
        ],
    ]


@jit_nonallocating
def _compute_mean_products(
    user_factors: np.ndarray,
    business_factors: np.ndarray,
    users: IndexArray,
    businesses: IndexArray,
    products: FloatArray,
) -> None:
    """Computes the products of user and business factors, averaged over the snapshots.

    Args:
        user_factors: Shape (n_users, dimensions, snapshots).
        business_factors: Shape (n_businesses, dimensions, snapshots).
        users: User indices (n,).
        businesses: Business indices (n,).
        products: Output (BIAS_DIMENSIONS + 1, n): a row for each bias, then the latent dot product.
    """
    _, dimension_count, snapshot_count = user_factors.shape
    for pair in range(len(users)):
        user_factor, business_factor = user_factors[users[pair]], business_factors[businesses[pair]]
        for row in range(BIAS_DIMENSIONS + 1):
            total = 0.0
            for dimension in range(row, row + 1 if row < BIAS_DIMENSIONS else dimension_count):
                for snapshot in range(snapshot_count):
                    total += user_factor[dimension, snapshot] * business_factor[dimension, snapshot]
            products[row, pair] = total / snapshot_count
