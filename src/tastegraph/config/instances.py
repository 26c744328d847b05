"""Validates estimator instances from the Python API, as the resolver validates config entries."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, get_origin

import numpy as np

from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config.ranges import build_search_space, resolve_range
from tastegraph.config.resolver import parse_stages
from tastegraph.config.values import get_parameter_types, to_list, validate_value
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, clone, map_estimators
from tastegraph.estimators.search import GridSearch
from tastegraph.estimators.search_space import has_range, is_range


def validate_estimator[E: Estimator](estimator: E, overrides: Mapping[str, Any] | None = None) -> E:
    """Returns an unfitted copy of `estimator` with `overrides`, after validating it recursively."""
    estimator_class = type(estimator)
    try:
        params = estimator.get_params()
    except AttributeError as error:
        raise InputError(
            f"{estimator_class.__name__} cannot be copied: {error}. Its constructor must accept each "
            "hyperparameter and store it under the same name."
        ) from error
    params = {**params, **(overrides or {})}
    grid = params.pop("grid") if isinstance(estimator, GridSearch) else None
    params = {
        name: _validate_param(estimator_class, name, value, estimator_class.__name__)
        for name, value in params.items()
    }
    if grid is not None:
        stages = [_validate_grid(params["model"], stage) for stage in parse_stages(grid, "tune")]
        if stages and (params["trials"] is not None or has_range(stages)):
            stages = [build_search_space(type(params["model"]), stages, params["trials"], "tune")]
        params["grid"] = stages[0] if stages and isinstance(grid, Mapping) else stages
    return _clone_with(estimator, params, estimator_class.__name__)


def _validate_grid(model: Estimator, grid: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `grid` with each value validated as a hyperparameter of `model`."""
    valid_grid: dict[str, Any] = {}
    for name, raw_values in grid.items():
        if is_range(raw_values):
            valid_grid[name] = resolve_range(type(model), name, raw_values, "tune")
            values = [valid_grid[name]["low"], valid_grid[name]["high"]]
        elif items := to_list(raw_values):
            valid_grid[name] = values = [_validate_param(type(model), name, item, "tune") for item in items]
        else:
            raise InputError(f"tune: {name} needs a list of one or more values, not {raw_values!r}.")
        for value in values:
            _clone_with(model, {name: value}, f"tune.{name}")
    return valid_grid


def _validate_param(estimator_class: type, name: str, value: Any, prefix: str) -> Any:
    """Returns `value`, converted to the annotated type if it is a scalar. A default is not validated."""
    types, key = get_parameter_types(estimator_class), f"{prefix}.{name}"
    if name not in types and "**" not in types:
        raise build_unknown_name_error(key, "setting", name, types)
    parameter = inspect.signature(estimator_class).parameters.get(name)
    if parameter and value is parameter.default:
        return value
    annotation = types.get(name, Any)
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float):
        return validate_value(annotation, value, key)
    items = to_list(value) if get_origin(annotation) in (Sequence, list, tuple) else None
    validate_value(annotation, value if items is None else items, key)
    return map_estimators(validate_estimator, value)


def _clone_with[E: Estimator](estimator: E, overrides: Mapping[str, Any], key: str) -> E:
    try:
        return clone(estimator, **overrides)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}: {str(error).rstrip('.')}.") from error
