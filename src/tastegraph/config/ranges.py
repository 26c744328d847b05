"""Validates the ranges under `tune`, and builds the search space for a trial budget."""

from collections.abc import Iterator, Mapping, Sequence
from math import lcm
from types import NoneType, UnionType
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin

from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config.values import get_parameter_types, normalize_value
from tastegraph.config_format import is_null
from tastegraph.errors import InputError
from tastegraph.estimators.base import make_cache_key
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.estimators.search_space import (
    Dimension,
    Range,
    SearchSpace,
    count_points,
    is_numeric,
    is_range,
    merge_stages,
)

MAX_BOUND = 10**15  # below it, a float holds every integer
MIN_LOG_RATIO = 10  # a list whose largest value is this multiple of its smallest spans a logarithmic range


def resolve_range(estimator_class: type, name: str, raw_range: Mapping[str, Any], key: str) -> Range:
    """Returns `raw_range` validated against the hyperparameter `name` of `estimator_class`.

    The range is of integers if the annotation is `int`. If the annotation allows both integers and real
    numbers, or is missing, it is of integers if both bounds are. `key` is the config key of `tune`.
    """
    parameter_types, key = get_parameter_types(estimator_class), f"{key}.{name}"
    if name not in parameter_types and "**" not in parameter_types:
        raise build_unknown_name_error(key, "setting", name, parameter_types)
    annotation = parameter_types.get(name, Any)
    options = {option: value for option, value in raw_range.items() if not is_null(value)}
    if unknown_keys := [option for option in options if option not in Range.__annotations__]:
        raise build_unknown_name_error(key, "key of a range", unknown_keys[0], Range.__annotations__)
    if not options.keys() >= {"low", "high"}:
        raise InputError(f"{key}: a range needs `low` and `high`, as in {{low: 0.1, high: 100, log: true}}.")
    if not _supports_range(annotation):
        raise InputError(f"{key}: {name} does not take every number of a range. Give a list of values.")
    low, high = (normalize_value(annotation, options[end], f"{key}.{end}") for end in ("low", "high"))
    if not is_numeric([low, high]) or not -MAX_BOUND <= low < high <= MAX_BOUND:
        raise InputError(
            f"{key}: low {low!r} and high {high!r} are not allowed: they should be numbers with low < high, "
            f"of magnitude {MAX_BOUND:.0e} at most."
        )
    log = normalize_value(bool, options.get("log", False), f"{key}.log")
    if log and low <= 0:
        raise InputError(f"{key}.low: {low!r} is not allowed: with `log: true` it should be greater than 0.")
    if isinstance(low, float) or isinstance(high, float):
        if "step" in options:
            raise InputError(f"{key}.step: {name} is a real number, and only integers take a step.")
        return {"low": float(low), "high": float(high), "log": log, "step": None}
    multiple = lcm(*_get_multiples(annotation))
    step = normalize_value(PositiveCount, options.get("step", multiple), f"{key}.step")
    if step % multiple:
        raise InputError(f"{key}.step: {step} is not allowed: it should be a multiple of {multiple}.")
    if log and step > low:
        raise InputError(f"{key}.step: {step} is not allowed: with `log: true` it should be at most low.")
    return {"low": low, "high": high, "log": log, "step": step}


def build_search_space(
    estimator_class: type, stages: Sequence[SearchSpace], trial_count: int | None, key: str
) -> dict[str, Dimension]:
    """Returns one space for the validated `stages` of `estimator_class`.

    If it has fewer than `trial_count` points, each list of numbers becomes the range that it spans, so that
    the budget can be spent. `key` is the config key of `tune`.
    """
    for name in (name for stage in stages for name in stage if is_range(stage[name])):
        if sum(name in stage for stage in stages) > 1:
            raise InputError(f"{key}.{name}: a hyperparameter with a range may be in one stage only.")
    space = merge_stages(stages, make_cache_key)
    if trial_count is None or count_points(space) >= trial_count:
        return space
    for name, values in space.items():
        annotation = get_parameter_types(estimator_class).get(name, Any)
        if not is_range(values) and len(values) > 1 and is_numeric(values) and _supports_range(annotation):
            number_type = int if all(isinstance(value, int) for value in values) else float
            low, high = number_type(values[0]), number_type(values[-1])
            raw_range = {"low": low, "high": high, "log": 0 < MIN_LOG_RATIO * low <= high}
            space[name] = resolve_range(estimator_class, name, raw_range, key)
    return space


def _supports_range(annotation: Any) -> bool:
    """Returns whether `annotation` allows any number, or any integer multiple, between two valid bounds."""
    parts = list(_flatten_annotation(annotation))
    if _get_multiples(annotation):
        return int in parts and float not in parts
    return any(part in (int, float, Any) for part in parts)


def _get_multiples(annotation: Any) -> list[int]:
    """Returns the value of each `MultipleOf` constraint of `annotation`."""
    return [part.multiple_of for part in _flatten_annotation(annotation) if hasattr(part, "multiple_of")]


def _flatten_annotation(annotation: Any) -> Iterator[Any]:
    """Yields the types and constraints of `annotation`, through aliases, unions and pydantic's `Field`."""
    if isinstance(annotation, TypeAliasType):
        yield from _flatten_annotation(annotation.__value__)
    elif get_origin(annotation) in (Annotated, Union, UnionType):
        for argument in get_args(annotation):
            yield from _flatten_annotation(argument)
    elif annotation is not NoneType:
        yield from getattr(annotation, "metadata", [annotation])
