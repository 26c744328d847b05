"""The ranker of docs/tutorial.md. examples/paper.yaml evaluates it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Codes, Floats, Ratings
from tastegraph.rankers.base import Ranker


@dataclass
class SharedCustomers(Ranker):
    """Scores a business by the number of customers that it shares with those that the user rated."""

    damping: float = 0.5  # the exponent of the popularity penalty
    power: float = 1.0  # above 1, the most similar users get more weight

    def fit(self, train: Ratings) -> Self:
        shape = train.n_users, train.n_businesses
        self.visits_ = csr_array((np.ones(len(train)), (train.users, train.businesses)), shape)
        self.weights_ = (1.0 + train.business_counts) ** -self.damping
        return self

    def scores(self, users: Codes) -> Floats:
        overlaps = self.visits_[users] @ self.visits_.T  # with every other user
        return (overlaps.power(self.power) @ self.visits_).toarray() * self.weights_
