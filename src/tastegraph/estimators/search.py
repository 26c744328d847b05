"""Hyperparameter search on a validation set of the training ratings."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import product
from math import prod
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold, build_inner_folds
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, clone, fit_cached, make_cache_key
from tastegraph.estimators.search_space import (
    DEFAULT_TRIAL_COUNT,
    MAX_TRIAL_COUNT,
    Dimension,
    count_points,
    has_range,
    is_numeric,
    is_range,
    list_values,
    merge_stages,
)
from tastegraph.numerics.cpu_clock import TUNING_CLOCK
from tastegraph.numerics.parallel import map_parallel

type Grid = Mapping[str, Any]  # by hyperparameter, a list of values or a `Range`
type ParameterUpdate = dict[str, Any]
type LossCache = dict[Hashable, float]  # validation loss by the cache key of a candidate

MAX_CANDIDATES = 10_000  # in one search, over all its stages
_SAMPLER_MODULE = "tastegraph.estimators.tpe"


class Trial(NamedTuple):
    """One evaluated candidate of a search. The field names and their order are keys of the output files."""

    stage: int
    settings: ParameterUpdate
    loss: float
    chosen: bool
    at_edge: list[str]  # for a chosen trial, the hyperparameters whose value is on the grid boundary


@dataclass
class GridSearch[E: Estimator](Estimator):
    """Grid search that refits the best candidate on all training ratings. Ties go to the first candidate.

    With `trials` or a range, the search has a budget: all stages form one space, from which Optuna samples
    that many distinct candidates. A space that is no larger than the budget is evaluated in full.

    Attributes:
        model: The estimator to tune.
        grid: Candidate values by hyperparameter name, or a list of such stages. Each stage starts from the
            best hyperparameters so far, which are kept if the stage's best candidate has a higher loss.
        search: `joint` evaluates the Cartesian product of a stage. `separate` varies one hyperparameter at a
            time and combines the best values.
        validation_folds: The number of inner folds over which the loss is averaged.
        temporal: Whether the inner folds are split by date.
        seed: The seed of the inner folds and of the sampler.
        trials: The number of candidates to evaluate. None is `DEFAULT_TRIAL_COUNT` if `grid` has a range.
        trials_: Every evaluated candidate, in order.
        best_hyperparameters_: The selected values.
        best_model_: The refitted estimator.
    """

    model: E
    grid: Grid | Sequence[Grid]
    search: Literal["joint", "separate"] = "joint"
    validation_folds: int = 1
    temporal: bool = False
    seed: int = 0
    trials: int | None = field(default=None, kw_only=True)

    required_tables = ()
    estimated_seconds = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.stages, Sequence) or not all(
            isinstance(grid, Mapping) for grid in self.stages
        ):
            raise InputError(
                f"tune: expected a mapping from hyperparameters to values, or a list of them, "
                f"not {self.grid!r}."
            )
        if self.trials is not None and not 1 <= self.trials <= MAX_TRIAL_COUNT:
            raise InputError(f"trials: {self.trials} is not allowed: it should be 1 to {MAX_TRIAL_COUNT:,}.")
        if self.budget is None:
            validate_grid_size(self.stages, self.search)

    @property
    def stages(self) -> Sequence[Grid]:
        """The grid of each stage."""
        return [self.grid] if isinstance(self.grid, Mapping) else self.grid

    @property
    def budget(self) -> int | None:
        """The maximum number of trials, or None for a grid search."""
        return self.trials or (DEFAULT_TRIAL_COUNT if has_range(self.stages) else None)

    @property
    def space(self) -> dict[str, Dimension]:
        """The range or the values of each tuned hyperparameter, over all stages."""
        return merge_stages([_normalize_grid(grid) for grid in self.stages], make_cache_key)

    @property
    def strategy(self) -> Literal["grid", "exhaustive", "tpe"]:
        """How candidates are chosen: by the grid's stages, by enumerating `space`, or by sampling it."""
        if self.budget is None or not any(self.stages):
            return "grid"
        return "tpe" if count_points(self.space) > self.budget else "exhaustive"

    def get_dynamic_imports(self) -> list[str]:
        """Returns the sampler's module if the search uses it."""
        return [_SAMPLER_MODULE] if self.strategy == "tpe" else []

    def compute_fold_losses(
        self, model: E, updates: Sequence[ParameterUpdate], fold: Fold
    ) -> Iterator[float]:
        """Yields the loss on `fold.test` of `model` with each of `updates`, fitted on `fold.train`."""
        raise NotImplementedError

    def fit(self, train: Ratings, cached_losses: LossCache | None = None) -> Self:
        """Searches and refits on `train`, skipping the candidates that `cached_losses` has for it."""
        best_hyperparameters = self.select_hyperparameters(train, cached_losses)
        self.best_model_ = fit_cached(clone(self.model, **best_hyperparameters), train)
        return self

    def select_hyperparameters(
        self, train: Ratings, cached_losses: LossCache | None = None
    ) -> ParameterUpdate:
        """Runs the search of `fit` without the refit, and returns `best_hyperparameters_`."""
        self.trials_: list[Trial] = []
        self.best_hyperparameters_: ParameterUpdate = {}
        run_search = self._search_stages if self.strategy == "grid" else self._search_space
        with TUNING_CLOCK.measure():
            run_search(train, dict(cached_losses or {}))
        return self.best_hyperparameters_

    def _search_space(self, train: Ratings, loss_cache: LossCache) -> None:
        """Spends the budget on `space`, which sets `trials_` and `best_hyperparameters_`."""
        space = self.space
        if self.strategy == "exhaustive":
            grid = {name: list_values(dimension) for name, dimension in space.items()}
            self.best_hyperparameters_ = self._search_grid(self.model, grid, train, 0, loss_cache)
            return
        compute_losses = partial(self._compute_losses, self.model, train=train, loss_cache=loss_cache)
        updates, losses = import_module(_SAMPLER_MODULE).sample_trials(
            space, self.budget, self.seed, compute_losses
        )
        self.best_hyperparameters_ = self._record_trials(0, updates, losses)

    def _search_stages(self, train: Ratings, losses: LossCache) -> None:
        """Runs the grid search, which sets `trials_` and `best_hyperparameters_`."""
        for stage, raw_grid in enumerate(self.stages):
            initial_model, grid = clone(self.model, **self.best_hyperparameters_), _normalize_grid(raw_grid)
            best_update: ParameterUpdate = {}
            for subgrid in (
                [grid] if self.search == "joint" else [{name: grid[name]} for name in sorted(grid)]
            ):
                best_update |= self._search_grid(initial_model, subgrid, train, stage, losses)
            if stage > 0:
                initial_loss, best_loss = self._compute_losses(
                    initial_model, [{}, best_update], train, losses
                )
                if initial_loss < best_loss:
                    best_update = {
                        name: value for name, value in initial_model.get_params().items() if name in grid
                    }
                    self._override_chosen_trial(Trial(stage, best_update, initial_loss, True, []))
            self.best_hyperparameters_ |= best_update

    def compute_validation_losses(
        self, model: E, updates: Sequence[ParameterUpdate], train: Ratings
    ) -> list[float]:
        """Returns the mean loss of `model` with each of `updates` over the inner folds of `train`."""
        folds = build_inner_folds(train, self.temporal, self.seed, self.validation_folds)
        losses = map_parallel(lambda fold: list(self.compute_fold_losses(model, updates, fold)), folds)
        return np.mean(losses, axis=0).tolist()

    def _compute_losses(
        self, initial_model: E, updates: Sequence[ParameterUpdate], train: Ratings, loss_cache: LossCache
    ) -> list[float]:
        """Returns the validation loss of `initial_model` with each of `updates`, through `loss_cache`."""
        keys = [make_cache_key(clone(initial_model, **update)) for update in updates]
        if uncached := {
            key: update for key, update in zip(keys, updates, strict=True) if key not in loss_cache
        }:
            loss_cache.update(
                zip(
                    uncached,
                    self.compute_validation_losses(initial_model, list(uncached.values()), train),
                    strict=True,
                )
            )
        return [loss_cache[key] for key in keys]

    def _override_chosen_trial(self, best_trial: Trial) -> None:
        """Records `best_trial` as the only chosen trial of its stage."""
        self.trials_ = [
            trial._replace(chosen=False, at_edge=[]) if trial.stage == best_trial.stage else trial
            for trial in self.trials_
        ] + [best_trial]

    def _search_grid(
        self, initial_model: E, grid: Grid, train: Ratings, stage: int, loss_cache: LossCache
    ) -> ParameterUpdate:
        """Evaluates the Cartesian product of `grid`, records the trials and returns the best update."""
        names = sorted(grid)
        updates = [
            dict(zip(names, values, strict=True)) for values in product(*(grid[name] for name in names))
        ]
        losses = self._compute_losses(initial_model, updates, train, loss_cache)
        return self._record_trials(stage, updates, losses)

    def _record_trials(
        self, stage: int, updates: Sequence[ParameterUpdate], losses: Sequence[float]
    ) -> ParameterUpdate:
        """Appends `updates` and their `losses` to `trials_`, and returns the best update."""
        best_update, names = updates[int(np.argmin(losses))], sorted(updates[0])
        candidate_values = {
            name: [
                update[name] for update in updates if name not in self.model.disabled_at_zero or update[name]
            ]
            for name in names
        }
        boundary_names = [
            name for name in names if _is_at_grid_boundary(best_update[name], candidate_values[name])
        ]
        for update, loss in zip(updates, losses, strict=True):
            self.trials_.append(
                Trial(
                    stage,
                    update,
                    loss,
                    update is best_update,
                    boundary_names if update is best_update else [],
                )
            )
        return best_update


def validate_grid_size(stages: Sequence[Grid], search: str, key: str = "tune") -> None:
    """Raises `InputError` if `stages` hold more than `MAX_CANDIDATES`, without enumerating them."""
    count_candidates = sum if search == "separate" else prod
    candidate_count = sum(
        count_candidates(
            len(values) if isinstance(values, Sized) and not isinstance(values, str) else 1
            for values in grid.values()
        )
        for grid in stages
    )
    if candidate_count > MAX_CANDIDATES:
        raise InputError(
            f"{key}: the grid has {candidate_count:,} candidates, and the limit is {MAX_CANDIDATES:,}. Use "
            "fewer values, a list of smaller grids, or `search: separate`."
        )


def _normalize_grid(grid: Grid) -> Grid:
    """Validates `grid`, and converts NumPy scalars to Python scalars so that trials can be saved."""
    for name, values in grid.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
            raise InputError(f"tune: {name} needs a list of one or more values, not {values!r}.")
    return {
        name: _complete_range(name, values)
        if is_range(values)
        else [value.item() if isinstance(value, np.generic) else value for value in values]
        for name, values in grid.items()
    }


def _complete_range(name: str, bounds: Mapping[str, Any]) -> dict[str, Any]:
    """Adds the defaults of `log` and `step` to a range that config validation has not resolved."""
    if not is_numeric([bounds.get("low"), bounds.get("high")]) or bounds["low"] >= bounds["high"]:
        raise InputError(f"tune: the range of {name} needs numbers `low` < `high`, not {bounds!r}.")
    is_integer = isinstance(bounds["low"], int) and isinstance(bounds["high"], int)
    return {"log": False, "step": 1 if is_integer else None, **bounds}


def _is_at_grid_boundary(value: Any, candidates: Sequence[Any]) -> bool:
    return is_numeric(candidates) and len(set(candidates)) > 1 and value in (min(candidates), max(candidates))
