"""A method and a ranker of your own. examples/own-methods.yaml adds them to the study."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Codes, Dates, Floats, Ratings
from tastegraph.models.base import Model, Prediction
from tastegraph.rankers.base import Ranker


@dataclass
class DampedAverage(Model):
    """Predicts each business's Bayesian average, with `damping` pseudo-ratings at the global mean."""

    damping: float = 5.0

    def fit(self, train: Ratings) -> Self:
        self.counts_ = train.business_counts
        self.means_ = (train.business_sums + self.damping * train.mean) / (self.counts_ + self.damping)
        return self

    def predict(self, users: Codes, businesses: Codes, dates: Dates | None = None) -> Prediction:
        return Prediction(self.means_[businesses], fallback=self.counts_[businesses] == 0)


class MostLoved(Ranker):
    """Non-personalized: ranks businesses by their number of ratings at the maximum of `scale`."""

    def fit(self, train: Ratings) -> Self:
        self.top_ratings_ = np.bincount(train.businesses, train.stars == train.scale[1], train.n_businesses)
        return self

    def scores(self, users: Codes) -> Floats:
        return np.tile(self.top_ratings_, (len(users), 1))
