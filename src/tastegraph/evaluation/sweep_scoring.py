"""Scores the points of a sweep on each fold. The workflow and the API use the two subclasses."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.estimators.base import Estimator, clone, iter_nested_values
from tastegraph.estimators.search import GridSearch, ParameterUpdate
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.sweep_grids import Label, expand_grid, get_point_value
from tastegraph.numerics.parallel import map_parallel


@dataclass(frozen=True)
class SweepScorer[E: Estimator](ABC):
    """Fits a variant of an estimator for each point of a grid, and scores it on a fold.

    Attributes:
        folds: The study's folds.
        validation: The `seed` and `temporal` of each fold's validation set; None omits validation scores.
    """

    folds: Folds
    validation: dict[str, Any] | None

    @abstractmethod
    def get_fold_indices(self) -> Sequence[int]:
        """Returns the indices of the folds to score, or raises `NotApplicableError` if there are none."""

    @abstractmethod
    def score_variants(
        self, model: E, updates: Sequence[ParameterUpdate], fold: Fold, index: int
    ) -> Iterator[dict[str, Any]]:
        """Yields the scores of a `SweepPoint` for `model` with each of `updates`, on `fold` with `index`."""

    def score_fold(
        self,
        estimator: E,
        grid: Mapping[str, Sequence[Any]],
        labels: Mapping[str, Sequence[Label]],
        index: int,
    ) -> list[dict[str, Any]]:
        """Returns a `SweepPoint` without `sweep` for each combination of the values in `grid`.

        Args:
            estimator: The unfitted estimator. If it is a search, hyperparameters outside `grid` stay tuned.
            grid: The values of each hyperparameter.
            labels: The label of each of those values.
            index: The fold index.
        """
        fold = self.folds[index]
        updates = map_parallel(
            partial(tune_other_hyperparameters, estimator, train=fold.train), expand_grid(grid)
        )
        scores = self.score_variants(get_untuned_estimator(estimator), updates, fold, index)
        mask = fold.train.evaluation_mask
        ratio = len(fold.test) / max(len(fold.train) if mask is None else int(mask.sum()), 1)
        return [
            {"value": get_point_value(point), "fold": index, "test_to_training": ratio, **score}
            for point, score in zip(expand_grid(labels), scores, strict=True)
        ]


def get_untuned_estimator[E: Estimator](estimator: E) -> E:
    """Returns the estimator that the search `estimator` tunes, or `estimator` if it is not a search."""
    return estimator.model if isinstance(estimator, GridSearch) else estimator


def tune_other_hyperparameters(
    estimator: Estimator, update: ParameterUpdate, train: Ratings
) -> ParameterUpdate:
    """Returns `update`, with the values that the search `estimator` selects on `train` while it is fixed."""
    if not isinstance(estimator, GridSearch):
        return update
    stages = [
        {name: values for name, values in stage.items() if name not in update} for stage in estimator.stages
    ]
    if not any(stages):
        return update
    search = clone(estimator, model=clone(estimator.model, **update), grid=list(filter(None, stages)))
    if any(isinstance(value, Estimator) for value in iter_nested_values(update)):
        train = replace(train)  # no other point reuses the cached fits of those estimators, so they are freed
    return update | search.select_hyperparameters(train)
