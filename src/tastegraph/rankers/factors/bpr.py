"""Matrix factorization by Bayesian personalized ranking (Rendle et al.), fitted by the `implicit` library."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix

from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError
from tastegraph.estimators.parameter_types import NonNegative, Positive, PositiveCount
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.history import drop_cold_codes
from tastegraph.rankers.products import build_interaction_matrix, select_dtype


@dataclass(kw_only=True)
class BayesianPersonalizedRanking(Ranker):
    """Ranks by the dot product of latent factors, fitted to score rated businesses above unrated ones (BPR).

    Stochastic gradient descent runs on one thread, so it is deterministic. Each business also has a bias. A
    user's factors are trained and not computed from their history, so this is not a `HistoryRanker`.

    `implicit` samples negatives in proportion to their rating count, and the paper samples them uniformly.
    That lowers each optimal score by the log count, which is therefore added to the bias.

    Attributes:
        factors: The number of latent factors.
        penalty: The L2 regularization strength of each update.
        learning_rate: The step size.
        rounds: The number of epochs.
        seed: The seed of the initial factors and of the samples.
    """

    factors: PositiveCount = 32
    penalty: NonNegative = 0.03
    learning_rate: Positive = 0.05
    rounds: PositiveCount = 60
    seed: int = 0

    required_tables = ()
    estimated_seconds = 6.0
    model_key = "bpr"

    def fit(self, train: Ratings) -> Self:
        """Fits the factors of the users and businesses with a rating in `train`, and returns `self`."""
        from implicit.cpu.bpr import BayesianPersonalizedRanking as ImplicitModel
        from implicit.recommender_base import ModelFitError

        model = ImplicitModel(
            self.factors,
            self.learning_rate,
            self.penalty,
            iterations=self.rounds,
            num_threads=1,
            random_state=self.seed,
        )
        warm_train = drop_cold_codes(train)
        try:
            model.fit(csr_matrix(build_interaction_matrix(warm_train)), show_progress=False)
        except ModelFitError:
            raise InputError(
                f"bpr: training diverged with learning_rate {self.learning_rate:g} and penalty "
                f"{self.penalty:g}. Lower them."
            ) from None
        self.user_factors_ = np.zeros((train.n_users, self.factors + 1), select_dtype(warm_train))
        self.user_factors_[:, -1] = 1  # the last business factor is the bias
        self.user_factors_[train.user_counts > 0] = model.user_factors
        self.warm_mask_ = train.business_counts > 0
        self.business_factors_ = model.item_factors.astype(select_dtype(warm_train))
        self.business_factors_[:, -1] += np.log(warm_train.business_counts)
        return self

    def score_warm_businesses(self, users: IndexArray) -> FloatArray:
        """Returns the scores of `users` for the businesses where `warm_mask_` is true."""
        return self.user_factors_[users] @ self.business_factors_.T

    def scores(self, users: IndexArray) -> FloatArray:
        """Returns scores (len(users), n_businesses). A business without a training rating scores -inf."""
        scores = np.full((len(users), len(self.warm_mask_)), -np.inf, self.user_factors_.dtype)
        scores[:, self.warm_mask_] = self.score_warm_businesses(users)
        return scores
