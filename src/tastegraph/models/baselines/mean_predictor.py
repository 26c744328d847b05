"""Predictions from the global mean, the user means and the business means."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.models.base import Model, Prediction
from tastegraph.numerics.arrays import DateArray, IndexArray


@dataclass(kw_only=True)
class MeanPredictor(Model):
    """The overall mean, plus how far the user's mean and the business's mean each lie from it.

    With both terms, this is the naive baseline mean(u) + mean(b) - mu.

    Attributes:
        user: Whether to add the deviation of the user's mean.
        business: Whether to add the deviation of the business's mean.
    """

    user: bool = True
    business: bool = True

    required_tables = ()
    estimated_seconds = 0.05
    model_key = "means"

    def fit(self, train: Ratings) -> Self:
        """Stores `train`, which caches its means."""
        self.train_ = train
        return self

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair is a fallback if an enabled term has no ratings."""
        train = self.train_
        values, is_cold = np.full(len(users), train.mean), np.zeros(len(users), bool)
        if self.user:
            values = train.user_means[users]
            is_cold |= train.user_counts[users] == 0
        if self.business:
            values += train.business_means[businesses] - train.mean
            is_cold |= train.business_counts[businesses] == 0
        return Prediction(values, is_cold)
