"""The base class of neighborhood models: a baseline plus a similarity-weighted sum of residuals."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import clone, fit_cached, make_cache_key
from tastegraph.estimators.parameter_types import NonNegative
from tastegraph.models.base import Model, Prediction
from tastegraph.models.neighborhood.coarsening import Grouping, coarsen_ratings
from tastegraph.models.prediction import unpack_prediction
from tastegraph.models.query_times import convert_query_times, get_query_times
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.tolerances import EPSILON
from tastegraph.numerics.transpose import transpose_matrix


class NeighborSums(NamedTuple):
    """Sums (n,) over the neighbors of each pair: the raters of its business."""

    weighted_residuals: FloatArray
    weights: FloatArray  # absolute similarities; without `normalise`, only whether they are 0 matters


@dataclass(kw_only=True)
class NeighborhoodModel(Model, ABC):
    """Predicts baseline(u, b) + sum(s * residual) / (sum(abs(s)) + shrinkage).

    A subclass supplies the similarity s, and may group users or businesses. With `side: business`, `table_`
    and `residuals_` are transposed, so subclasses are independent of `side`.

    Attributes:
        side: Whether the neighbors are users or businesses.
        centre: The baseline model. None means the user's mean, or with `side: business` the business's.
        normalise: Whether to divide by the sum of absolute similarities.
        shrinkage: The constant added to that divisor.
        evidence: The source of the baseline and the residuals, if nodes are grouped. `cells` is the coarsened
            table. `ratings` is the original ratings, so that the groups only supply the similarities.
        table_: The ratings on which similarities are computed.
        residuals_: The residuals, with a row for each target node and a column for each row of `table_`.
    """

    side: Literal["user", "business"] = "user"
    centre: Model | None = None
    normalise: bool = True
    shrinkage: NonNegative = 0.0
    evidence: Literal["cells", "ratings"] = "cells"

    required_tables: ClassVar[tuple[str, ...]] = ()
    # Hyperparameters that `fit` does not read, so that variants that differ only in them share one fit.
    predict_time_params: ClassVar[tuple[str, ...]] = ("shrinkage",)

    def __post_init__(self) -> None:
        if self.shrinkage and not self.normalise:
            raise ValueError("shrinkage has no effect without `normalise: true`")

    def build_grouping(self, train: Ratings) -> Grouping:
        """Returns the groups of the users and businesses of `train`. By default there are none."""
        return Grouping()

    @abstractmethod
    def compute_neighbor_sums(
        self, variants: Sequence[Self], rows: IndexArray, columns: IndexArray
    ) -> list[NeighborSums]:
        """Returns the sums of each of `variants`, which differ only in `predict_time_params`.

        `rows` (n,) are row indices of `table_`, and `columns` (n,) are row indices of `residuals_`.
        """

    def fit(self, train: Ratings) -> Self:
        """Groups the nodes of `train`, fits the baseline and stores its residuals."""
        self.grouping_ = self.build_grouping(train)
        table = coarsen_ratings(train, self.grouping_, keep_split_metadata=self.centre is not None)
        self.residual_source_ = source = table if self.evidence == "cells" else train
        self.baseline_ = None if self.centre is None else fit_cached(self.centre, source)
        residuals = source.stars - self._predict_baseline(
            source.users, source.businesses, get_query_times(self, source)
        )
        by_user = source.to_user_csr(residuals)
        if self.side == "user":
            self.table_, self.residuals_ = table, transpose_matrix(by_user, source.n_businesses)
        else:
            self.table_, self.residuals_ = table.transposed, by_user
        row_groups = self.grouping_.users if self.side == "user" else self.grouping_.businesses
        if self.evidence == "ratings" and row_groups is not None:
            self.residuals_ = self.residuals_._replace(indices=row_groups[self.residuals_.indices])
        return self

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. A pair without a neighbor of nonzero weight is a fallback."""
        return self._predict_from_fit([self], users, businesses, dates)[0]

    def predict_variants(
        self,
        updates: Sequence[Mapping[str, Any]],
        train: Ratings,
        users: IndexArray,
        businesses: IndexArray,
        dates: DateArray | None = None,
    ) -> Iterator[Prediction]:
        """Implements `Model.predict_variants` with one fit for each distinct fit-time configuration."""
        predict_time_values = {name: getattr(self, name) for name in self.predict_time_params}
        variant_groups: dict[Hashable, list[int]] = defaultdict(list)
        for index, update in enumerate(updates):
            variant_groups[make_cache_key(clone(self, **{**update, **predict_time_values}))].append(index)

        def predict_group(indices: list[int]) -> list[Prediction]:
            variants = [clone(self, **updates[index]) for index in indices]  # local, so that the fit is freed
            return variants[0].fit(train)._predict_from_fit(variants, users, businesses, dates)

        results = map_parallel(predict_group, variant_groups.values())
        predictions = dict(zip(chain(*variant_groups.values()), chain(*results), strict=True))
        return (predictions[index] for index in range(len(updates)))

    def _predict_from_fit(
        self, variants: Sequence[Self], users: IndexArray, businesses: IndexArray, dates: DateArray | None
    ) -> list[Prediction]:
        group_pairs = self.grouping_.map_pairs(users, businesses)
        source_pairs = group_pairs if self.evidence == "cells" else (users, businesses)
        baseline = self._predict_baseline(*source_pairs, dates)
        rows, columns = (
            (group_pairs[0], source_pairs[1]) if self.side == "user" else (group_pairs[1], source_pairs[0])
        )
        predictions = []
        for model, (total, weight) in zip(
            variants, self.compute_neighbor_sums(variants, rows, columns), strict=True
        ):
            has_neighbors = weight >= EPSILON
            divisor = weight + model.shrinkage if self.normalise else 1.0
            correction = np.divide(total, divisor, out=np.zeros(len(total)), where=has_neighbors)
            predictions.append(Prediction(baseline + correction, ~has_neighbors))
        return predictions

    def _predict_baseline(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None
    ) -> FloatArray:
        if self.baseline_ is not None:
            result = self.baseline_.predict(users, businesses, convert_query_times(self.baseline_, dates))
            return unpack_prediction(result, len(users)).values
        source = self.residual_source_
        return (
            source.user_means.take(users) if self.side == "user" else source.business_means.take(businesses)
        )
