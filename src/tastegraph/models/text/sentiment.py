"""A bias model fitted to the ratings that review texts imply."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.parameter_types import Positive
from tastegraph.models.baselines.bias_model import AdditivePredictor, BiasModel
from tastegraph.models.text.implied_ratings import compute_implied_ratings
from tastegraph.numerics.arrays import FloatArray

SCALE_PRIOR_RATINGS = 100  # shrinks each calibration factor toward 1


@dataclass(kw_only=True)
class TextSentiment(AdditivePredictor):
    """The global mean plus a user bias and a business bias, fitted to the ratings that the texts imply.

    A review's own stars reach the biases only through the shared regression from words to stars. Implied
    ratings vary less than stars, so one calibration factor for each side rescales the biases.

    Attributes:
        user_penalty: The L2 regularization of the user biases, in ratings.
        business_penalty: The L2 regularization of the business biases, in ratings.
        seed: The seed of the order in which the regression visits the reviews.
    """

    user_penalty: Positive = 4.0
    business_penalty: Positive = 4.0
    seed: int = 0

    required_tables = ("tokens",)
    estimated_seconds = 4.0
    model_key = "text_sentiment"

    def fit(self, train: Ratings) -> Self:
        """Fits `user_biases_` (n_users,) and `business_biases_` (n_businesses,) on the ratings with text."""
        implied = compute_implied_ratings(train, self.seed)
        has_text = ~np.isnan(implied)
        reviewed = replace(train.take(has_text), stars=implied[has_text])
        model = BiasModel(user_penalty=self.user_penalty, business_penalty=self.business_penalty).fit(
            reviewed
        )
        residuals = reviewed.stars - model.predict(reviewed.users, reviewed.businesses).values
        # Each rating's biases without that rating, as they would be for a test pair.
        held_out_biases = np.array(
            [
                biases[nodes] - residuals / (counts[nodes] - 1 + penalty)
                for biases, nodes, counts, penalty in (
                    (model.user_biases_, reviewed.users, reviewed.user_counts, self.user_penalty),
                    (
                        model.business_biases_,
                        reviewed.businesses,
                        reviewed.business_counts,
                        self.business_penalty,
                    ),
                )
            ]
        )
        self.scales_ = _fit_scales(held_out_biases, train.stars[has_text] - train.mean)
        self.mean_ = train.mean
        self.user_biases_ = self.scales_[0] * model.user_biases_
        self.business_biases_ = self.scales_[1] * model.business_biases_
        self.cold_users_, self.cold_businesses_ = model.cold_users_, model.cold_businesses_
        return self


def _fit_scales(biases: FloatArray, deviations: FloatArray) -> FloatArray:
    """Returns the nonnegative factors (2,) of `biases` (2, n) that best fit `deviations` (n,)."""
    prior_weights = SCALE_PRIOR_RATINGS * np.mean(biases**2, axis=1)
    gram = biases @ biases.T + np.diag(prior_weights)
    return np.linalg.lstsq(gram, biases @ deviations + prior_weights)[0].clip(min=0)
