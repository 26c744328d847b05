"""Wraps any scikit-learn regressor, with user and business statistics as its features."""

import inspect
from importlib import import_module
from typing import Any, Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import build_inner_folds
from tastegraph.estimators.base import fit_cached
from tastegraph.models.base import Model, Prediction
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray

BIAS_REGULARIZATION = 5.0


class SklearnRegressor(Model):
    """A scikit-learn regressor on user and business features.

    `estimator` is a class or its dotted name. Every other setting goes to its constructor.

    The training features are out-of-fold: those of a rating are computed from the other inner folds.
    """

    required_tables = ()
    estimated_seconds = 30.0
    model_key = "regressor"

    def __init__(self, estimator: Any, seed: int = 0, temporal: bool = False, **parameters: Any) -> None:
        self.estimator, self.seed, self.temporal, self.parameters = estimator, seed, temporal, parameters
        self._create_estimator()  # an invalid name or parameter fails here, before any job runs

    def get_params(self) -> dict[str, Any]:
        """Returns the constructor arguments, including those of the wrapped regressor."""
        return {"estimator": self.estimator, "seed": self.seed, "temporal": self.temporal, **self.parameters}

    @property
    def is_thread_safe(self) -> bool:
        """Whether the wrapped regressor is scikit-learn's own."""
        return super().is_thread_safe and self._load_estimator_class().__module__.startswith("sklearn.")

    def get_dynamic_imports(self) -> list[str]:
        """Returns the module that defines the wrapped regressor."""
        return [self._load_estimator_class().__module__]

    def fit(self, train: Ratings) -> Self:
        """Fits the regressor on out-of-fold features of `train`."""
        folds = build_inner_folds(train, self.temporal, self.seed)
        fold_features = [build_features(fold.train, fold.test.users, fold.test.businesses) for fold in folds]
        stars = np.concatenate([fold.test.stars for fold in folds])
        self.train_, self.estimator_ = train, self._create_estimator().fit(np.vstack(fold_features), stars)
        return self

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair with a cold user or business is a fallback."""
        train = self.train_
        values = (
            self.estimator_.predict(build_features(train, users, businesses)) if len(users) else np.empty(0)
        )
        return Prediction(values, (train.user_counts[users] == 0) | (train.business_counts[businesses] == 0))

    def _load_estimator_class(self) -> type:
        if isinstance(self.estimator, type):
            return self.estimator
        module, _, name = str(self.estimator).replace(":", ".").rpartition(".")
        try:
            return getattr(import_module(module), name)
        except (ImportError, AttributeError, ValueError) as error:
            example = "sklearn.ensemble.RandomForestRegressor"
            raise ValueError(
                f"cannot load the estimator {self.estimator!r}; expected a dotted name such as {example}"
            ) from error

    def _create_estimator(self) -> Any:
        estimator_class = self._load_estimator_class()
        seed_parameters = (
            {"random_state": self.seed}
            if "random_state" in inspect.signature(estimator_class).parameters
            else {}
        )
        return estimator_class(**seed_parameters | self.parameters)


def build_features(train: Ratings, users: IndexArray, businesses: IndexArray) -> FloatArray:
    """Returns features (n, 8) of the pairs `users` (n,) and `businesses` (n,), computed from `train`.

    The columns are the regularized bias, the mean, the standard deviation and log(1 + rating count) of the
    user, then the same for the business.
    """
    baseline = fit_cached(
        BiasModel(user_penalty=BIAS_REGULARIZATION, business_penalty=BIAS_REGULARIZATION), train
    )
    columns = []
    for side, biases, indices in (
        (train, baseline.user_biases_, users),
        (train.transposed, baseline.business_biases_, businesses),
    ):
        squared_deviations = np.bincount(
            side.users, (side.stars - side.user_means[side.users]) ** 2, side.n_users
        )
        standard_deviations = np.sqrt(squared_deviations / np.maximum(side.user_counts, 1))
        columns += [
            values[indices]
            for values in (biases, side.user_means, standard_deviations, np.log1p(side.user_counts))
        ]
    return np.column_stack(columns)
