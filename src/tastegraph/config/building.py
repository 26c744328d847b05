"""Instantiates estimators from specs, which hold a class path and validated hyperparameters as JSON."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any


def import_class(class_path: str, directory: str | None = None) -> Any:
    """Returns the class at `class_path` (`module:Class`), also searching `directory` for a user's module."""
    if directory is not None:
        add_import_directory(directory)
    module, _, attribute = class_path.partition(":")
    return getattr(import_module(module), attribute)


def add_import_directory(directory: str) -> None:
    """Appends `directory` to `sys.path` unless it is already there."""
    # Appended last, so that a user's module never shadows a library.
    if directory not in sys.path:
        sys.path.append(directory)


def instantiate_spec(spec: Any) -> Any:
    """Returns `spec` with every {"class": ..., "settings": ...} instantiated, innermost first."""
    if isinstance(spec, list):
        return [instantiate_spec(item) for item in spec]
    if not isinstance(spec, dict):
        return spec
    if spec.keys() == {"$path"}:
        return Path(spec["$path"])
    if spec.keys() >= {"class", "settings"}:
        settings = {name: instantiate_spec(value) for name, value in spec["settings"].items()}
        return import_class(spec["class"], spec.get("directory"))(**settings)
    return {key: instantiate_spec(spec[key]) for key in sorted(spec)}
