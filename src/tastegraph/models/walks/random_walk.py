"""Sawant's projection and multi-step walks: neighbors weighted by recommendation power."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.estimators.parameter_types import UnitInterval, WalkLength
from tastegraph.models.neighborhood.base import NeighborhoodModel, NeighborSums
from tastegraph.models.walks.propagation import compute_power_terms, should_extrapolate
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.tolerances import EPSILON

MAX_TOTAL_ERROR = 1e-7  # relative to the largest residual: a smaller total may be an extrapolation of 0


@dataclass(kw_only=True)
class RandomWalk(NeighborhoodModel):
    """Corrects a baseline by the ratings of the users that a random walk on the rating graph reaches.

    This is Sawant's weighted bipartite graph projection, or with `steps` above 2 the multi-step walk. The
    similarity is (W + decay W^2 + ...) / (1 + decay + ...), up to the power `steps` / 2. The unit of
    `shrinkage` is the weight of an average rater, who receives 1 / users of the power.
    """

    normalise: bool = False
    steps: WalkLength = 2
    decay: UnitInterval = 0.5

    estimated_seconds = 4.0
    predict_time_params = ("shrinkage", "steps", "decay")
    model_key = "walk"

    def compute_neighbor_sums(
        self, variants: Sequence[Self], rows: IndexArray, columns: IndexArray
    ) -> list[NeighborSums]:
        """Returns the power-weighted sums; see `NeighborhoodModel.compute_neighbor_sums`."""
        table, residuals = self.table_, self.residuals_
        term_count = max(model.steps for model in variants) // 2
        # A division by small weights would amplify the absolute error of extrapolated terms.
        may_extrapolate = not self.normalise and should_extrapolate(table)
        terms = compute_power_terms(table, residuals, rows, columns, term_count, may_extrapolate)
        totals = [model._combine_terms(terms) for model in variants]

        # The weights require a second walk. Without `normalise`, they only determine the fallback flag, and a
        # total too large to come from weights below EPSILON already determines it.
        has_ratings = (table.user_counts[rows] > 0) & (np.diff(residuals.indptr)[columns] > 0)
        tolerance = MAX_TOTAL_ERROR if may_extrapolate else EPSILON
        max_total = np.inf if self.normalise else tolerance * np.abs(residuals.data).max()
        required_term_counts = np.zeros(len(rows), int)
        for model, total in zip(variants, totals, strict=True):
            needs_weights = has_ratings & (np.abs(total) <= max_total)
            np.maximum(required_term_counts, needs_weights * (model.steps // 2), out=required_term_counts)
        weight_terms = np.tile(has_ratings.astype(float), (term_count, 1))
        for count in np.unique(required_term_counts[required_term_counts > 0]).tolist():
            pairs = np.flatnonzero(required_term_counts == count)
            rater_indicators = residuals._replace(data=np.ones(len(residuals.data)))
            weight_terms[:count, pairs] = compute_power_terms(
                table, rater_indicators, rows[pairs], columns[pairs], count
            )

        weight_scale = np.count_nonzero(table.user_counts) if self.normalise else 1
        weights = (model._combine_terms(weight_terms) for model in variants)
        return [
            NeighborSums(total * weight_scale, np.where(weight < EPSILON, 0, weight * weight_scale))
            for total, weight in zip(totals, weights, strict=True)
        ]

    def _combine_terms(self, terms: FloatArray) -> FloatArray:
        """Returns the mean (n,) of the first `steps` / 2 rows of `terms`, weighted by powers of `decay`."""
        weights = float(self.decay) ** np.arange(self.steps // 2)
        weighted_sum = np.zeros(terms.shape[1])
        for weight, term in zip(weights / weights.sum(), terms, strict=False):
            weighted_sum += weight * term
        return weighted_sum
