"""Ha's matrix factorization, by alternating least squares with weighted-lambda regularization (ALS-WR)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Count, NonNegative, Positive, PositiveCount
from tastegraph.models.base import Model, Prediction
from tastegraph.models.factors.ridge_rows import RowRegressions, SortedRows
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray


@dataclass(kw_only=True)
class ExplicitALS(Model):
    """The global mean plus the dot product of the user's and the business's latent factors.

    This is Ha's matrix factorization mu + p(u).q(b), fitted by alternating least squares.

    Attributes:
        rank: The number of latent factors.
        penalty: The L2 regularization, which is multiplied by each node's rating count.
        tolerance: The relative decrease of the objective at or below which the iteration stops.
        max_rounds: The maximum number of iterations.
        seed: The seed of the initial business factors.
    """

    rank: PositiveCount = 8
    penalty: Positive = 0.2
    tolerance: NonNegative = 1e-4
    max_rounds: PositiveCount = 100
    seed: Count = 0

    required_tables = ()
    estimated_seconds = 1.0
    model_key = "svd"

    def fit(self, train: Ratings) -> Self:
        """Fits `user_factors_` (n_users, rank) and `business_factors_` (n_businesses, rank) on `train`."""
        self.train_ = train
        users, businesses = (
            RowRegressions(targets, self.rank, self.penalty)
            for targets in train.get_or_compute("sorted centered rows", lambda: _sort_centered_rows(train))
        )
        self.user_factors_ = users.factors[:, : self.rank]
        self.business_factors_ = businesses.factors[:, : self.rank]
        self.business_factors_[:] = self.initialize_factors(train)
        objective = np.inf
        for iteration in range(1, self.max_rounds + 1):
            users.solve_rows(businesses.factors)
            previous_objective = objective
            objective = businesses.solve_rows(users.factors) + users.compute_penalty()
            converged = previous_objective - objective <= self.tolerance * objective
            self.convergence_ = {"factors": (iteration, converged)}
            if converged:
                break
        return self

    def initialize_factors(self, train: Ratings) -> FloatArray:
        """Returns the initial business factors (n_businesses, rank) for `train`.

        As in the ALS-WR paper, they are small random values, plus the centered business mean in the first
        factor.
        """
        is_rated = train.business_counts > 0
        factors = np.zeros((train.n_businesses, self.rank))
        factors[is_rated] = np.random.default_rng(self.seed).normal(
            0, 0.1, (np.count_nonzero(is_rated), self.rank)
        )
        factors[:, 0] += train.business_means - train.mean
        return factors

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair with a cold user or business is a fallback."""
        train = self.train_
        interaction = (self.user_factors_[users] * self.business_factors_[businesses]).sum(axis=1)
        is_cold = (train.user_counts[users] == 0) | (train.business_counts[businesses] == 0)
        return Prediction(train.mean + interaction, is_cold)


def _sort_centered_rows(train: Ratings) -> list[SortedRows]:
    """Returns the mean-centered ratings by user, then by business."""
    centered = train.stars - train.mean
    return [SortedRows.from_csr(to_csr(centered)) for to_csr in (train.to_user_csr, train.to_business_csr)]
