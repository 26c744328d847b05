"""The base class of rating predictors."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Any, ClassVar, NamedTuple

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import Estimator, clone, fit_estimator
from tastegraph.models.query_times import convert_query_times
from tastegraph.numerics.arrays import BoolArray, DateArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel

VARIANT_BATCH_SIZE = 32  # bounds the number of predictions in memory


class Prediction(NamedTuple):
    """Predicted stars and fallback flags, each of shape (n,) for n pairs."""

    values: FloatArray  # not clipped to the rating scale; evaluation clips them
    fallback: (
        BoolArray  # true where the model had no data for the pair and used a default, as on a cold start
    )


class Model(Estimator):
    """Base class of rating predictors."""

    requires_stars = True
    # Whether `predict` receives `dates` as datetime64[ms] timestamps, rather than as whole days.
    uses_timestamps: ClassVar[bool] = False

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts the stars of n (user, business) pairs.

        Args:
            users: User indices (n,). A user may have no training rating.
            businesses: Business indices (n,). A business may have no training rating.
            dates: The date of each pair (n,), or None if unknown.

        Returns:
            The values (n,) in stars, and the fallback flags (n,).
        """
        raise NotImplementedError

    def components(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> dict[str, FloatArray]:
        """Returns named terms (n,) of the predictions, as features for a stack; see `predict`."""
        return {}

    def get_surrogate(self) -> Model:
        """Returns the model that a stack fits on inner folds: `self` or a cheaper one. Call after `fit`."""
        return self

    def predict_variants(
        self,
        updates: Sequence[Mapping[str, Any]],
        train: Ratings,
        users: IndexArray,
        businesses: IndexArray,
        dates: DateArray | None = None,
    ) -> Iterator[Prediction]:
        """Yields the predictions of one variant of this model for each of `updates`.

        A subclass overrides this method if its variants can share computation.

        Args:
            updates: The hyperparameters to replace, one mapping for each variant.
            train: The ratings on which each variant is fitted.
            users: User indices (n,).
            businesses: Business indices (n,).
            dates: The date of each pair (n,), or None.
        """

        def predict_variant(update: Mapping[str, Any]) -> Prediction:
            variant = fit_estimator(clone(self, **update), train)
            return variant.predict(users, businesses, convert_query_times(variant, dates))

        for batch in batched(updates, VARIANT_BATCH_SIZE, strict=False):
            yield from map_parallel(predict_variant, batch)
