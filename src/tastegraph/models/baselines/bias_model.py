"""The baseline predictor mu + b(u) + b(b), fitted by regularized least squares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import NonNegative
from tastegraph.models.base import Model, Prediction
from tastegraph.numerics.arrays import BoolArray, Csr, DateArray, FloatArray, IndexArray
from tastegraph.numerics.jit import jit_kernel, jit_nonallocating
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.numerics.transpose import transpose_matrix

TOLERANCE = 1e-10  # in stars: the root mean square of the preconditioned residual of the user biases


class AdditivePredictor(Model):
    """Base class of the models that predict `mean_` plus a user bias and a business bias.

    Attributes:
        mean_: The global mean.
        user_biases_: The biases (n_users,), in stars.
        business_biases_: The biases (n_businesses,), in stars.
        cold_users_: Marks the users (n_users,) whose bias has no data.
        cold_businesses_: The same for the businesses (n_businesses,).
    """

    mean_: float
    user_biases_: FloatArray
    business_biases_: FloatArray
    cold_users_: BoolArray
    cold_businesses_: BoolArray

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair with a cold user or business is a fallback."""
        values = self.mean_ + self.user_biases_.take(users) + self.business_biases_.take(businesses)
        return Prediction(values, self.cold_users_.take(users) | self.cold_businesses_.take(businesses))


@dataclass(kw_only=True)
class BiasModel(AdditivePredictor):
    """The global mean plus a user bias and a business bias, with L2 regularization.

    This is the standard bias model of collaborative filtering, solved by conjugate gradients.

    Attributes:
        user_penalty: The L2 regularization of the user biases, in ratings.
        business_penalty: The L2 regularization of the business biases, in ratings.
    """

    user_penalty: NonNegative = 0.0
    business_penalty: NonNegative = 0.0

    required_tables = ()
    estimated_seconds = 0.1
    model_key = "baseline"

    def fit(self, train: Ratings) -> Self:
        """Solves for `user_biases_` (n_users,) and `business_biases_` (n_businesses,) on `train`."""
        self.mean_ = train.mean
        self.cold_users_, self.cold_businesses_ = train.user_counts == 0, train.business_counts == 0
        user_weights = train.user_counts.astype(float) + self.user_penalty
        inverse_business_weights = compute_reciprocal(
            train.business_counts.astype(float) + self.business_penalty
        )
        self.user_biases_, self.business_biases_ = np.zeros(train.n_users), np.empty(train.n_businesses)
        _solve_biases(
            train.get_or_compute(
                "ratings by business", lambda: transpose_matrix(train.to_user_csr(), train.n_businesses)
            ),
            train.user_sums - train.mean * train.user_counts,
            train.business_sums - train.mean * train.business_counts,
            user_weights,
            compute_reciprocal(user_weights),
            inverse_business_weights,
            TOLERANCE**2 * len(train),
            self.user_biases_,
            self.business_biases_,
            np.zeros(train.n_users),
            np.empty(train.n_users),
        )
        return self


@jit_kernel
def _solve_biases(
    by_business: Csr,
    user_totals: FloatArray,
    business_totals: FloatArray,
    user_weights: FloatArray,
    inverse_user_weights: FloatArray,
    inverse_business_weights: FloatArray,
    tolerance: float,
    biases: FloatArray,
    business_biases: FloatArray,
    direction: FloatArray,
    product: FloatArray,
) -> None:
    """Runs preconditioned conjugate gradients on the user biases, with the business biases eliminated.

    Without regularization the solution is not unique. Starting from 0, with the counts as preconditioner,
    selects the solution whose user biases average 0 over the ratings of each connected component.

    Args:
        by_business: The rating matrix (n_businesses, n_users). Its values are ignored.
        user_totals: The sum of each user's mean-centered ratings (n_users,). It is overwritten.
        business_totals: The same for each business (n_businesses,). It is overwritten.
        user_weights: Each user's rating count plus the regularization (n_users,).
        inverse_user_weights: The reciprocals of `user_weights` (n_users,).
        inverse_business_weights: The same for each business (n_businesses,).
        tolerance: The squared preconditioned residual norm at which to stop.
        biases: Zeros on entry, and the user biases (n_users,) in stars on return.
        business_biases: Output (n_businesses,), in stars.
        direction: Workspace of zeros (n_users,).
        product: Workspace (n_users,).
    """
    user_count, business_count = len(user_totals), len(business_totals)
    residual, business_direction = user_totals, business_totals
    for business in range(business_count):
        business_biases[business] = business_totals[business] * inverse_business_weights[business]
        _subtract_from_raters(by_business, business, business_biases[business], residual)
    previous_squared_norm = np.inf
    for _ in range(10 * user_count + 10):
        squared_norm = 0.0
        for user in range(user_count):
            squared_norm += residual[user] ** 2 * inverse_user_weights[user]
        if squared_norm <= tolerance:
            break
        momentum, previous_squared_norm = squared_norm / previous_squared_norm, squared_norm
        for user in range(user_count):
            direction[user] = residual[user] * inverse_user_weights[user] + momentum * direction[user]
            product[user] = user_weights[user] * direction[user]
        for business in range(business_count):
            value = _sum_over_raters(by_business, business, direction) * inverse_business_weights[business]
            business_direction[business] = value
            _subtract_from_raters(by_business, business, value, product)
        curvature = 0.0
        for user in range(user_count):
            curvature += direction[user] * product[user]
        step_size = squared_norm / curvature
        for user in range(user_count):
            biases[user] += step_size * direction[user]
            residual[user] -= step_size * product[user]
        for business in range(business_count):
            business_biases[business] -= step_size * business_direction[business]


@jit_nonallocating
def _sum_over_raters(by_business: Csr, business: int, user_values: FloatArray) -> float:
    """Returns the sum of `user_values` (n_users,) over the raters of `business`."""
    total = 0.0
    for entry in range(np.uint64(by_business.indptr[business]), np.uint64(by_business.indptr[business + 1])):
        total += user_values[np.uint32(by_business.indices[entry])]
    return total


@jit_nonallocating
def _subtract_from_raters(by_business: Csr, business: int, value: float, user_values: FloatArray) -> None:
    """Subtracts `value` from `user_values` (n_users,) at the raters of `business`."""
    for entry in range(np.uint64(by_business.indptr[business]), np.uint64(by_business.indptr[business + 1])):
        user_values[np.uint32(by_business.indices[entry])] -= value
