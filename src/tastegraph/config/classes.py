"""Resolves the `model` of a config entry to a class."""

from typing import Any

from tastegraph.config.building import import_class
from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config.user_code import import_reference, parse_reference
from tastegraph.errors import InputError
from tastegraph.registry import REGISTRIES


def resolve_class(section: str, model: Any, key: str) -> tuple[type, dict[str, Any]]:
    """Returns the class that `model` names, and the spec fields that identify it.

    Args:
        section: "methods" or "rankers".
        model: A registry key, or a user's `module:Class` or `file.py:Class`.
        key: The dotted config key, for error messages.
    """
    if isinstance(model, str) and ":" in model:
        return _resolve_user_class(section, model, key)
    models = REGISTRIES[section].models
    if (class_path := models.get(str(model))) is None:
        error = build_unknown_name_error(key, "model", model, models)
        raise InputError(f"{error} For a custom class, write FILE.py:CLASS.")
    return import_class(class_path), {"class": class_path}


def _resolve_user_class(section: str, model: str, key: str) -> tuple[type, dict[str, Any]]:
    module, attribute, directory, _ = parse_reference(model)
    estimator_class = import_reference(model, key, "CLASS")
    base_path = REGISTRIES[section].base
    if not (isinstance(estimator_class, type) and issubclass(estimator_class, import_class(base_path))):
        raise InputError(f"{key}: {model} must be a subclass of {base_path.replace(':', '.')}.")
    return estimator_class, {"class": f"{module}:{attribute}", "directory": directory}
