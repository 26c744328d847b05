"""Samples the candidates of a search with Optuna's tree-structured Parzen estimator (TPE).

`GridSearch` imports this module by name, so that a grid search neither loads Optuna nor depends on it.
"""

import logging
import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from tastegraph.estimators.search_space import Dimension, SearchSpace, is_numeric, is_range

MAX_RANDOM_TRIALS = 10  # the first half of the budget, up to this count, is sampled at random
BATCH_SIZE = 4  # candidates that are evaluated together, and so can share a fit
MAX_DUPLICATES = 3  # after this many repeated candidates, an untried one is drawn at random
_STUDY_NAME = "tastegraph-search"

type _Point = dict[str, Any]  # Optuna's parameter values; see `_build_distribution`

# Optuna announces each study. Its verbosity is global, and so is left to the user's own studies.
logging.getLogger("optuna.storages._in_memory").addFilter(
    lambda record: _STUDY_NAME not in record.getMessage()
)


def sample_trials(
    space: SearchSpace,
    trial_count: int,
    seed: int,
    compute_losses: Callable[[Sequence[dict[str, Any]]], Sequence[float]],
) -> tuple[list[dict[str, Any]], list[float]]:
    """Evaluates `trial_count` distinct candidates. The result depends only on the arguments.

    Args:
        space: The search space, which must have more than `trial_count` points.
        trial_count: The budget.
        seed: The seed of the sampler.
        compute_losses: Returns the loss of each candidate of a batch.

    Returns:
        The candidates in order of evaluation, and their losses.
    """
    batch_size = min(MAX_RANDOM_TRIALS, math.ceil(trial_count / 2))
    sampler = _DistinctSampler(space, batch_size, seed)
    candidates: list[dict[str, Any]] = []
    losses: list[float] = []
    while remaining_count := trial_count - len(candidates):
        trials = [sampler.ask_trial() for _ in range(min(batch_size, remaining_count))]
        batch = [{name: _decode_value(space[name], trial.params[name]) for name in space} for trial in trials]
        for trial, loss in zip(trials, compute_losses(batch), strict=True):
            sampler.study.tell(trial, math.inf if math.isnan(loss) else loss)
            losses.append(loss)
        candidates += batch
        batch_size = BATCH_SIZE
    return candidates, losses


class _DistinctSampler:
    """An Optuna study that never repeats a point, which in a discrete space would waste the budget."""

    def __init__(self, space: SearchSpace, random_trial_count: int, seed: int) -> None:
        sampler = optuna.samplers.TPESampler(n_startup_trials=random_trial_count, seed=seed % 2**32)
        self.study = optuna.create_study(study_name=_STUDY_NAME, sampler=sampler)
        self._distributions = {name: _build_distribution(space[name]) for name in sorted(space)}
        self._random = random.Random(seed)
        self._tried_points: list[_Point] = []

    def ask_trial(self) -> optuna.Trial:
        """Returns a running trial with an untried point."""
        for _ in range(MAX_DUPLICATES):
            trial = self.study.ask(self._distributions)
            if trial.params not in self._tried_points:
                break
            self.study.tell(trial, state=optuna.trial.TrialState.FAIL)
        else:
            while (point := self._draw_point()) in self._tried_points:
                pass
            self.study.enqueue_trial(point)
            trial = self.study.ask(self._distributions)
        self._tried_points.append(trial.params)
        return trial

    def _draw_point(self) -> _Point:
        point: _Point = {}
        for name, distribution in self._distributions.items():
            match distribution:
                case FloatDistribution(low=low, high=high):
                    point[name] = self._random.uniform(low, high)
                case IntDistribution():
                    point[name] = self._random.randint(distribution.low, distribution.high)
                case CategoricalDistribution(choices=choices):
                    point[name] = self._random.choice(choices)
        return point


def _build_distribution(dimension: Dimension) -> BaseDistribution:
    """Returns the distribution of a list's index, of an integer divided by its step, or of a real number."""
    if not is_range(dimension):
        # A list of numbers is sorted, so that neighboring indices have similar losses.
        count = len(dimension)
        return (
            IntDistribution(0, count - 1) if is_numeric(dimension) else CategoricalDistribution(range(count))
        )
    low, high, log = dimension["low"], dimension["high"], dimension["log"]
    if step := dimension["step"]:
        return IntDistribution(int(low // step), int(low // step + (high - low) // step), log=log)
    return FloatDistribution(low, high, log=log)


def _decode_value(dimension: Dimension, parameter: Any) -> Any:
    """Returns the hyperparameter value for `parameter`, a sample of `_build_distribution(dimension)`."""
    if not is_range(dimension):
        return dimension[parameter]
    step = dimension["step"]
    return int(parameter * step + dimension["low"] % step) if step else float(parameter)
