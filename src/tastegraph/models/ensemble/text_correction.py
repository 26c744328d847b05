"""Features of (user, business) pairs from the training reviews' text, and a linear correction from them."""

from collections.abc import Sequence
from functools import partial
from operator import call
from typing import Any, Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.data.text.profiles import compute_lsa_profiles, normalize_profiles
from tastegraph.estimators.base import fit_cached
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.ensemble.folds import select_first_folds
from tastegraph.models.text.interactions import FactorPair, RatedNodes, fit_bilinear_term, fit_row_weights
from tastegraph.models.text.sentiment import TextSentiment
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.reciprocal import compute_reciprocal

DIMENSION_COUNT = 64
BIAS_REGULARIZATION = 3.0  # as in `PairFeatures`, which shares the fit
SHARED_REGULARIZATION, ROW_REGULARIZATION = 150.0, 10.0
CORRECTION_REGULARIZATION = 3000.0  # in ratings, so that little data gives a small correction
ENOUGH_RATINGS = 100_000  # the correction has few weights, so it uses only the first folds with this many


class TextFeatures:
    """Precomputes the text terms of `train`. Raises `NotApplicableError` if it has no text.

    A user has two profiles: that of their own reviews, and the mean of the businesses that they rated.
    A business likewise has its own, and the mean of its raters'.
    """

    def __init__(self, train: Ratings, seed: int) -> None:
        self.sentiment = fit_cached(TextSentiment(seed=seed), train)
        self.baseline = fit_cached(
            BiasModel(user_penalty=BIAS_REGULARIZATION, business_penalty=BIAS_REGULARIZATION), train
        )
        self.nodes = nodes = RatedNodes(train)
        by_user = nodes.build_matrix(
            train.stars - self.baseline.predict(train.users, train.businesses).values
        )
        by_business, interactions = by_user.T.tocsr(), nodes.build_matrix(np.ones(len(train)))
        users, businesses = (
            normalize_profiles(compute_lsa_profiles(train, groups, DIMENSION_COUNT, seed))
            for groups in (nodes.users, nodes.businesses)
        )
        visited = normalize_profiles(multiply_sparse_dense(interactions, businesses), 0)
        raters = normalize_profiles(multiply_sparse_dense(interactions.T.tocsr(), users), 0)
        self.terms = [
            *(
                fit_bilinear_term(nodes, by_user, FactorPair(*profiles), SHARED_REGULARIZATION)
                for profiles in ((users, businesses), (visited, businesses), (users, raters))
            ),
            *(
                FactorPair(fit_row_weights(by_user, profiles, ROW_REGULARIZATION), profiles)
                for profiles in (businesses, raters)
            ),
            *(
                FactorPair(profiles, fit_row_weights(by_business, profiles, ROW_REGULARIZATION))
                for profiles in (users, visited)
            ),
        ]

    def transform(self, users: IndexArray, businesses: IndexArray) -> FloatArray:
        """Returns features (n_features, n), in stars, for pairs (n,) that are not in the training set."""
        sentiment, baseline = self.sentiment, self.baseline
        return np.array(
            [
                *(self.nodes.evaluate_term(term, users, businesses) for term in self.terms),
                (sentiment.user_biases_ - baseline.user_biases_)[users] * ~sentiment.cold_users_[users],
                (sentiment.business_biases_ - baseline.business_biases_)[businesses]
                * ~sentiment.cold_businesses_[businesses],
            ]
        )


class TextCorrection:
    """A ridge regression from `TextFeatures` to the residuals of a stack.

    The effects are too small and too linear for the meta-learner's networks.
    """

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, train: Ratings, folds: Sequence[Fold], residuals: FloatArray) -> Self:
        """Fits the weights to the `residuals` of the concatenated test sets of `train`'s inner `folds`."""
        folds = select_first_folds(folds, ENOUGH_RATINGS)

        def compute_fold_features(fold: Fold) -> FloatArray:
            return TextFeatures(fold.train, self.seed).transform(fold.test.users, fold.test.businesses)

        tasks: list[Any] = [
            partial(TextFeatures, train, self.seed),
            *(partial(compute_fold_features, fold) for fold in folds),
        ]
        self.features_, *fold_features = map_parallel(call, tasks)
        features = np.hstack(fold_features)
        residuals = residuals[: features.shape[1]]
        scales = compute_reciprocal(np.sqrt(np.mean(features**2, axis=1)))
        scaled = features * scales[:, None]
        gram = scaled @ scaled.T + CORRECTION_REGULARIZATION * np.eye(len(scaled))
        self.weights_ = scales * np.linalg.solve(gram, scaled @ (residuals - residuals.mean()))
        return self

    def predict(self, users: IndexArray, businesses: IndexArray) -> FloatArray:
        """Returns the corrections (n,) in stars, each bitwise independent of the other pairs."""
        features = self.features_.transform(users, businesses)
        return sum(map(np.multiply, self.weights_, features, strict=True), np.zeros(len(users)))
