"""Validates a hyperparameter value against the annotation of its constructor parameter."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from tastegraph.config.messages import convert_validation_error
from tastegraph.nested import map_leaves


def to_list(values: Any) -> list[Any] | None:
    """Returns the items of a list, range or array `values` as Python values, or None for any other type."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        return None
    return values.tolist() if hasattr(values, "tolist") else list(values)


def allows_null(annotation: Any) -> bool:
    """Returns whether None is a valid value of `annotation`."""
    return annotation is Any or type(None) in get_args(annotation)


@cache
def get_parameter_types(estimator_class: type) -> dict[str, Any]:
    """Returns the type of each constructor parameter of `estimator_class`, by name.

    A parameter without an annotation has the type of its default. The key "**" stands for `**kwargs`.
    """
    hints: dict[str, Any] = {}
    for owner in (estimator_class, estimator_class.__init__):  # type: ignore[misc]
        with suppress(NameError):  # a name that was imported for type checkers only
            hints |= get_type_hints(owner, include_extras=True)
    types: dict[str, Any] = {}
    for name, parameter in inspect.signature(estimator_class).parameters.items():
        default_type = type(parameter.default)
        inferred_type = (
            int | float
            if default_type is int
            else default_type
            if default_type in (bool, float, str)
            else Any
        )
        types["**" if parameter.kind is parameter.VAR_KEYWORD else name] = hints.get(name, inferred_type)
    return types


def normalize_value(annotation: Any, value: Any, key: str) -> Any:
    """Returns `value` validated against `annotation`, in JSON form. `key` prefixes error messages."""
    validated = validate_value(
        annotation, map_leaves(_parse_scalar, value) if annotation is Any else value, key
    )
    return _mark_paths(_build_adapter(annotation).dump_python([validated], mode="json")[0], validated)


def validate_value(annotation: Any, value: Any, key: str) -> Any:
    """Returns `value` converted to `annotation`. Raises an `InputError` that names `key`."""
    try:
        return _build_adapter(annotation).validate_python([value])[0]
    except ValidationError as error:
        raise convert_validation_error(error, key=key) from None


def _build_adapter(annotation: Any) -> TypeAdapter[Any]:
    """Returns an adapter for a list of `annotation`, since pydantic takes no config for a bare dataclass."""
    try:  # the repr distinguishes unions that compare equal, such as `int | float` and `float | int`
        return _create_adapter(annotation, repr(annotation))
    except TypeError:  # it is unhashable
        return _create_adapter.__wrapped__(annotation, "")


@cache
def _create_adapter(annotation: Any, cache_key: str) -> TypeAdapter[Any]:
    config = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
    return TypeAdapter(list[annotation], config=config)


def _mark_paths(json_value: Any, validated: Any) -> Any:
    """Returns `json_value` with {"$path": ...} wherever `validated` has a `Path`, at any depth."""
    if isinstance(validated, Path):
        return {"$path": str(validated.expanduser())}
    if isinstance(validated, Mapping):
        return {
            key: _mark_paths(json_value[key], item)
            for key, item in zip(json_value, validated.values(), strict=True)
        }
    if isinstance(validated, list | tuple | set | frozenset):
        return list(map(_mark_paths, json_value, validated, strict=True))
    return json_value


def _parse_scalar(value: Any) -> Any:
    """Parses a string `value` as a number, boolean or null. `--config` and YAML's 1e-3 yield strings."""
    if not isinstance(value, str):
        return value
    for number_type in (int, float):
        try:
            return number_type(value)
        except ValueError:
            continue
    return {"true": True, "false": False, "null": None}.get(value.lower(), value)
