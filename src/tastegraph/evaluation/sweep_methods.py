"""Scores a rating method at the points of a sweep."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.errors import NotApplicableError
from tastegraph.estimators.base import clone
from tastegraph.estimators.search import ParameterUpdate
from tastegraph.evaluation.sweep_scoring import SweepScorer
from tastegraph.metrics.rating import compute_mae, compute_rmse
from tastegraph.models.base import Model
from tastegraph.models.neighborhood.base import NeighborhoodModel
from tastegraph.models.tuning import TunedPredictor, iter_variant_predictions

MAX_CONCURRENT_VARIANTS = 50  # a model may hold the predictions of all the variants that it is given


class MethodScorer(SweepScorer[Model]):
    """Computes RMSE and MAE. Variants share computation through `Model.predict_variants`."""

    def get_fold_indices(self) -> Sequence[int]:
        """Returns every fold index; see `SweepScorer.get_fold_indices`."""
        if not self.folds.ratings.has_stars:
            raise NotApplicableError("it predicts stars, and this data has none")
        return range(len(self.folds))

    def score_variants(
        self, model: Model, updates: Sequence[ParameterUpdate], fold: Fold, index: int
    ) -> Iterator[dict[str, Any]]:
        """Yields `rmse`, `mae`, `settled` and any `validation_rmse`; see `SweepScorer.score_variants`."""
        train, test = fold.train, fold.test
        for chunk in batched(updates, MAX_CONCURRENT_VARIANTS, strict=False):
            scores: list[dict[str, Any]] = [
                {"rmse": compute_rmse(test.stars, values), "mae": compute_mae(test.stars, values)}
                for values, _ in iter_variant_predictions(model, chunk, train, test)
            ]
            if self.validation is not None:
                tuner = TunedPredictor(model, {}, **self.validation)
                for score, loss in zip(
                    scores, tuner.compute_validation_losses(model, chunk, train), strict=True
                ):
                    score["validation_rmse"] = loss
            for update, score in zip(chunk, scores, strict=True):
                if isinstance(candidate := clone(model, **update), NeighborhoodModel):
                    candidate.build_grouping(train)  # cached; sets `convergence_` without clustering again
                convergence = getattr(candidate, "convergence_", {})
                yield score | {"settled": all(converged for _, converged in convergence.values())}
