"""The search space of a search with a trial budget. Planning imports this module, so it loads no numpy."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import inf, prod
from typing import Any, TypedDict, TypeIs

DEFAULT_TRIAL_COUNT = 20  # for a space with a range, if no budget is set
BUDGET_KEY = "tuning.trials"  # in the estimator context; no constructor argument can have this name
MAX_TRIAL_COUNT = 1000  # the sampler's time grows with the square of the trial count


class Range(TypedDict):
    """The numbers from `low` to `high`, both included."""

    low: float
    high: float
    log: bool  # whether to sample on a logarithmic scale
    step: int | None  # the distance between integers; None for real numbers


type Dimension = Range | Sequence[Any]
type SearchSpace = Mapping[str, Dimension]  # by hyperparameter name


def is_range(dimension: Any) -> TypeIs[Range]:
    """Returns whether `dimension` is a range instead of a list of values."""
    return isinstance(dimension, Mapping)


def has_range(stages: Sequence[Mapping[str, Any]]) -> bool:
    """Returns whether any hyperparameter of any of `stages` has a range."""
    return any(is_range(dimension) for stage in stages for dimension in stage.values())


def is_numeric(values: Sequence[Any]) -> bool:
    """Returns whether all `values` are numbers. Booleans are not."""
    return all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)


def list_values(dimension: Dimension) -> Sequence[Any] | None:
    """Returns the values of `dimension`, or None for a range of real numbers."""
    if not is_range(dimension):
        return dimension
    step = dimension["step"]
    return range(int(dimension["low"]), int(dimension["high"]) + 1, step) if step else None


def count_points(space: SearchSpace) -> float:
    """Returns the number of candidates in `space`, which is infinite with a range of real numbers."""
    return prod(inf if values is None else len(values) for values in map(list_values, space.values()))


def merge_stages(stages: Sequence[SearchSpace], make_key: Callable[[Any], Hashable]) -> dict[str, Dimension]:
    """Returns one space for all `stages`, sorted by name. Lists of one hyperparameter are united.

    A hyperparameter with a range must be in one stage only. Values with equal `make_key` count once.
    """
    space: dict[str, Dimension] = {}
    for name in sorted({name for stage in stages for name in stage}):
        dimensions: list[Any] = [stage[name] for stage in stages if name in stage]
        if is_range(dimensions[0]):
            space[name] = dimensions[0]
            continue
        values = [value for dimension in dimensions for value in dimension]
        space[name] = (
            sorted(set(values))
            if is_numeric(values)
            else list({make_key(value): value for value in values}.values())
        )
    return space
