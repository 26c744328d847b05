"""Validates the grid of a sweep against its estimator, for the workflow and the API.

This module imports the models, which is slow, so sweeps.py calls it only on a cache miss.
"""

import json
from collections.abc import Mapping
from typing import Any

from tastegraph.config.building import instantiate_spec
from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config.resolver import Resolver
from tastegraph.config.values import get_parameter_types
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, clone
from tastegraph.evaluation.sweep_grids import Label, ResolvedGrid, expand_grid
from tastegraph.evaluation.sweep_scoring import get_untuned_estimator


def resolve_grid(
    resolver: Resolver, estimator: Estimator, raw_grid: Mapping[str, list[Label]], key: str
) -> ResolvedGrid:
    """Validates every point of `raw_grid` by constructing its estimator.

    Args:
        resolver: An unused resolver with the entries that a value may name.
        estimator: The swept estimator, which may be a search.
        raw_grid: The values of each hyperparameter, as `parse_grid` returns them.
        key: The dotted config key of `raw_grid`, for error messages.
    """
    model = get_untuned_estimator(estimator)
    values, labels = {}, {}
    for name, raw_values in raw_grid.items():
        values[name], labels[name] = _resolve_values(resolver, type(model), name, raw_values, key)
    requirements = resolver.requirements
    for update, point in zip(expand_grid(instantiate_spec(values)), expand_grid(labels), strict=True):
        try:
            variant = clone(model, **update)
        except (TypeError, ValueError) as error:
            description = " and ".join(f"{name} {label!r}" for name, label in point.items())
            raise InputError(f"{key}: with {description}: {str(error).rstrip('.')}.") from None
        requirements.modules.update(variant.get_dynamic_imports())
        requirements.required_tables.update(variant.required_tables)
        requirements.serial_classes.update([] if variant.is_thread_safe else [type(variant).__name__])
    specs = [spec for name in values for spec in values[name] if isinstance(spec, dict)]
    requirements.files.update(spec["$path"] for spec in specs if "$path" in spec)
    return {
        "values": values,
        "labels": labels,
        "requirements": {
            name: sorted(getattr(requirements, name))
            for name in ("modules", "module_directories", "files", "required_tables", "serial_classes")
        },
        "predict_time_params": list(getattr(model, "predict_time_params", ())),
        "batch_widths": getattr(model, "sweep_batch_widths", {}),
        "disabled_at_zero": list(model.disabled_at_zero),
    }


def _resolve_values(
    resolver: Resolver, estimator_class: type, name: str, raw_values: list[Label], key: str
) -> tuple[list[Any], list[Label]]:
    """Returns the specs and the labels of the distinct `raw_values`. Numbers are sorted."""
    parameter_types = get_parameter_types(estimator_class)
    if name not in parameter_types and "**" not in parameter_types:
        raise build_unknown_name_error(f"{key}.{name}", "hyperparameter", name, parameter_types)
    pairs_by_label: dict[str, tuple[Any, Any]] = {}
    for raw_value in raw_values:
        spec = resolver.resolve_hyperparameter(estimator_class, name, raw_value, key)
        label = raw_value if isinstance(spec, dict | list) else spec  # the name of an entry, or a path
        pairs_by_label[json.dumps(label)] = (spec, label)
    pairs = list(pairs_by_label.values())
    if all(isinstance(label, int | float) for _, label in pairs):
        pairs.sort(key=lambda pair: pair[1])
    return [spec for spec, _ in pairs], [label for _, label in pairs]
