"""Validates the entries under `methods` and `rankers` against their classes, and converts them to specs.

This module imports the models, which is slow, so entries.py calls it only on a cache miss.
"""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from tastegraph.config.building import instantiate_spec
from tastegraph.config.classes import resolve_class
from tastegraph.config.commands import COMMAND_MODEL_KEY, add_command_model
from tastegraph.config.inheritance import override_entry
from tastegraph.config.labels import LABEL_KEYS, extract_labels, get_docstring_summary
from tastegraph.config.messages import UNSET_HINT, build_unknown_name_error
from tastegraph.config.ranges import build_search_space, resolve_range
from tastegraph.config.values import allows_null, get_parameter_types, normalize_value, to_list
from tastegraph.config_format import IMPORT_KEYS, is_null
from tastegraph.errors import InputError, format_close_matches
from tastegraph.estimators.base import Estimator, clone, iter_nested_values
from tastegraph.estimators.search import validate_grid_size
from tastegraph.estimators.search_space import BUDGET_KEY, count_points, has_range, is_range
from tastegraph.models.base import Model
from tastegraph.rankers.base import Ranker
from tastegraph.registry import MODEL_KEYS, REGISTRIES

type Spec = dict[str, Any]
TUNING_OPTION_TYPES = {"search": Literal["joint", "separate"], "validation_folds": Literal[1, 2, 3, 4, 5]}
ENTRY_KEYS = ("model", "extends", *LABEL_KEYS, "tune", "start", *TUNING_OPTION_TYPES)


@dataclass
class Requirements:
    """The requirements of an entry and its components. `EstimatorConfig` documents the fields."""

    modules: set[str] = field(default_factory=set)
    model_keys: set[str] = field(default_factory=set)
    module_directories: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    required_tables: set[str] = field(default_factory=set)
    serial_classes: set[str] = field(default_factory=set)
    sweeps: set[str] = field(default_factory=set)
    dependencies: set[tuple[str, str]] = field(default_factory=set)  # referenced (section, name) pairs
    is_tuned: bool = False
    estimated_seconds: float = 0.0
    skip_reason: str | None = None
    resolved_config: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    class_file: str = ""


class Resolver:
    """Converts config entries to specs, and follows the references between entries.

    Args:
        sections: The raw entries, by section ("methods", "rankers") and name.
        context: Study-wide constructor arguments, such as `seed`.
        sweeps: The values of each sweep, by its key under `sweeps`.
    """

    def __init__(
        self, sections: Mapping[str, Mapping[str, Any]], context: Mapping[str, Any], sweeps: Mapping[str, Any]
    ) -> None:
        self.sections, self.context, self.sweeps = sections, context, sweeps
        self.requirements = Requirements()
        self.resolution_stack: list[str] = []

    def resolve_entry(self, section: str, name: str) -> dict[str, Any]:
        """Returns the spec of the entry `section`.`name` under "spec", with the fields of `Requirements`."""
        self.requirements, self.resolution_stack = Requirements(), []
        spec = self._resolve_component(section, name, f"{section}.{name}")
        requirements = {
            key: sorted(value) if isinstance(value, set) else value
            for key, value in vars(self.requirements).items()
        }
        return {"spec": spec, **requirements}

    def resolve_hyperparameter(self, estimator_class: type, name: str, value: Any, key: str) -> Any:
        """Returns the spec of `value` for the hyperparameter `name`, and adds to `requirements`."""
        return self._resolve_param(get_parameter_types(estimator_class), name, value, key)

    def resolve_inline_entry(self, section: str, entry: Mapping[str, Any], key: str) -> Spec:
        """Returns the spec of `entry`, which is not in `section` and already has the keys it inherits."""
        return self._build_spec(section, dict(entry), key)

    def _resolve_component(
        self, section: str, component: Any, key: str, overrides: Mapping[str, Any] | None = None
    ) -> Spec:
        """Returns the spec of `component`: an inline entry, or the name of an entry to take `overrides`."""
        if isinstance(component, Estimator):  # from the Python API
            return component  # type: ignore[return-value]
        if isinstance(component, Mapping):
            if not is_null(parent := component.get("extends")):
                return self._resolve_component(section, parent, f"{key}.extends", component)
            return self._build_spec(section, dict(component), key)
        if not isinstance(component, str) or component not in self.sections[section]:
            raise build_unknown_name_error(key, section.removesuffix("s"), component, self.sections[section])
        name = f"{section}.{component}"
        if name in self.resolution_stack:
            raise InputError(f"{key}: circular reference: {' -> '.join([*self.resolution_stack, name])}.")
        if not is_null(self.sections[section][component].get(import_key := IMPORT_KEYS[section])):
            raise InputError(
                f"{key}: {component} is an imported file of {import_key}, so it cannot be a component."
            )
        self.requirements.dependencies.add((section, component))
        self.resolution_stack.append(name)
        entry = self.sections[section][component]
        spec = (
            self._build_spec(section, override_entry(entry, overrides), key.removesuffix(".extends"))
            if overrides
            else self._build_spec(section, dict(entry), name)
        )
        self.resolution_stack.pop()
        return spec

    def _build_spec(self, section: str, entry: dict[str, Any], key: str) -> Spec:
        """Returns the spec of the raw `entry` at the config key `key`, and records its requirements."""
        entry = add_command_model(entry, key)
        options = {name: value for name, value in entry.items() if name in ENTRY_KEYS and not is_null(value)}
        if "model" not in options:
            name = key.rpartition(".")[2]
            other_names = self.sections[section].keys() - {name}
            raise InputError(
                f"{key}: a new entry requires the key `model`.{format_close_matches(name, other_names)}"
            )
        estimator_class, spec = resolve_class(section, options["model"], f"{key}.model")
        stages, initial_seconds = (
            parse_stages(options.get("tune", []), f"{key}.tune"),
            self.requirements.estimated_seconds,
        )
        trials = self.context.get(BUDGET_KEY)
        has_budget = trials is not None or has_range(stages)
        if not has_budget:
            validate_grid_size(stages, options.get("search", "joint"), f"{key}.tune")
        tuned_params = {name: values for stage in stages for name, values in stage.items()}
        entry_keys = _get_entry_keys(estimator_class)
        fixed_params = _select_fixed_params(
            {
                parameter_name: value
                for parameter_name, value in entry.items()
                if parameter_name not in entry_keys
            },
            get_parameter_types(estimator_class),
            tuned_params,
            key,
        )
        start_params = (
            normalize_value(dict[str, Any], options.get("start", {}), f"{key}.start") if stages else {}
        )
        spec["settings"] = self._resolve_params(
            estimator_class, fixed_params, start_params, tuned_params, key
        )
        estimator = _construct_estimator(spec, key)

        # The outermost entry is recorded last. Explicit defaults override later edits of config.yaml.
        other_params = self._select_context(estimator_class) | tuned_params | start_params
        default_params = {
            parameter_name: value
            for parameter_name, value in _get_scalar_defaults(estimator_class).items()
            if parameter_name not in other_params
        }
        resolved_config = default_params | entry | {"tune": stages}
        labels = {"description": get_docstring_summary(estimator_class)} | extract_labels(
            {parameter_name: entry.get(parameter_name) for parameter_name in entry_keys}
        )
        outermost_fields = {
            "resolved_config": resolved_config,
            "labels": labels,
            "class_file": inspect.getfile(estimator_class),
        }
        vars(self.requirements).update(outermost_fields)
        self.requirements.modules.update([spec["class"].partition(":")[0], *estimator.get_dynamic_imports()])
        self.requirements.model_keys.update(filter(None, [MODEL_KEYS.get(spec["class"])]))
        self.requirements.module_directories.update([spec["directory"]] if "directory" in spec else [])
        self.requirements.required_tables.update(estimator.required_tables)
        self.requirements.serial_classes.update(
            [] if estimator.is_thread_safe else [type(estimator).__name__]
        )
        self.requirements.files.update(_iter_paths(estimator.get_params()))
        self.requirements.estimated_seconds += estimator.estimated_seconds
        if not stages:
            return spec
        grids = [self._resolve_grid(estimator, stage, f"{key}.tune") for stage in stages]
        vars(self.requirements).update(outermost_fields, is_tuned=True)  # a grid may contain entries too
        self.requirements.files.update(_iter_paths(instantiate_spec(grids)))
        if has_budget:
            grids = [build_search_space(estimator_class, grids, trials, f"{key}.tune")]
        tuner_spec = self._wrap_in_tuner(
            section,
            spec,
            grids,
            {name: options[name] for name in TUNING_OPTION_TYPES if name in options},
            key,
        )
        tuner = instantiate_spec(tuner_spec)
        self.requirements.modules.update(tuner.get_dynamic_imports())
        # Candidates share computation, so at most 8 of a grid count, and half of those that are sampled.
        trial_count = tuner.budget / 2 if tuner.strategy == "tpe" else min(sum(map(count_points, grids)), 8)
        self.requirements.estimated_seconds += (
            self.requirements.estimated_seconds - initial_seconds
        ) * trial_count
        return tuner_spec

    def _resolve_params(
        self,
        estimator_class: type,
        fixed_params: dict[str, Any],
        start_params: dict[str, Any],
        tuned_params: dict[str, Any],
        key: str,
    ) -> dict[str, Any]:
        """Returns all constructor arguments. Defaults are included, so stating one does not change a spec."""
        parameter_types, implied_params = (
            get_parameter_types(estimator_class),
            self._select_context(estimator_class),
        )
        for name, parameter in _get_signature(estimator_class).parameters.items():
            if parameter.default is not parameter.empty:
                continue
            if is_range(values := tuned_params.get(name)):
                implied_params[name] = resolve_range(estimator_class, name, values, f"{key}.tune")["low"]
            elif values := to_list(values):
                implied_params[name] = values[0]
        params = _get_scalar_defaults(estimator_class)
        for prefix, raw_params in (
            (key, implied_params),
            (f"{key}.start", start_params),
            (key, fixed_params),
        ):
            params |= {
                name: self._resolve_param(parameter_types, name, value, prefix)
                for name, value in raw_params.items()
            }
        return params

    def _select_context(self, estimator_class: type) -> dict[str, Any]:
        """Returns the context that `estimator_class` accepts. Only a ranker's `top` is the list length."""
        names = self.context if issubclass(estimator_class, Ranker) else ("seed", "temporal")
        return {name: self.context[name] for name in names if name in get_parameter_types(estimator_class)}

    def _wrap_in_tuner(
        self, section: str, spec: Spec, grids: list[Any], raw_options: dict[str, Any], key: str
    ) -> Spec:
        tuner_class, tuner_spec = resolve_class(section, REGISTRIES[section].tuner, key)
        self.requirements.modules.add(tuner_class.__module__)
        options = {
            name: normalize_value(
                TUNING_OPTION_TYPES[name], int(value) if str(value).isdigit() else value, f"{key}.{name}"
            )
            for name, value in raw_options.items()
        }
        context = self._select_context(tuner_class)
        if trials := self.context.get(BUDGET_KEY):
            options["trials"] = trials
        return {
            "class": tuner_spec["class"],
            "settings": {"model": spec, "grid": grids, **context, **options},
        }

    def _resolve_grid(self, model: Estimator, stage: dict[str, Any], key: str) -> dict[str, Any]:
        estimator_class: type = type(model)
        grid: dict[str, Any] = {}
        parameter_types = get_parameter_types(estimator_class)
        for name, values in stage.items():
            if isinstance(values, str) and values in self.sweeps:
                self.requirements.sweeps.add(values)
                if not (values := self.sweeps[values]):
                    continue
            elif not is_range(values) and not (values := to_list(values)):
                sweep_names = ", ".join(sorted(self.sweeps))
                raise InputError(
                    f"{key}.{name}: expected a list of values or the name of a sweep ({sweep_names}), "
                    "or a range such as {low: 1, high: 100}."
                )
            if is_range(values):
                grid[name] = resolve_range(estimator_class, name, values, key)
                values = [grid[name]["low"], grid[name]["high"]]
            else:
                grid[name] = values = [
                    self._resolve_param(parameter_types, name, value, key) for value in values
                ]
            for value in values:
                try:
                    clone(model, **{name: instantiate_spec(value)})
                except (TypeError, ValueError) as error:
                    raise InputError(f"{key}.{name}: {error}.") from None
        if not grid:
            self.requirements.skip_reason = "it chooses its settings from a sweep that is turned off"
        return grid

    def _resolve_param(self, parameter_types: Mapping[str, Any], name: str, value: Any, key: str) -> Any:
        if name not in parameter_types and "**" not in parameter_types:
            error = build_unknown_name_error(
                f"{key}.{name}", "setting", name, {*parameter_types, *ENTRY_KEYS}
            )
            raise InputError(f"{error} {UNSET_HINT}")
        return self._resolve_value(parameter_types.get(name, Any), value, f"{key}.{name}")

    def _resolve_value(self, annotation: Any, value: Any, key: str) -> Any:
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin in (Union, UnionType) and type(None) in arguments:
            if is_null(value):
                return None
            if len(arguments) == 2:
                return self._resolve_value(
                    next(argument for argument in arguments if argument is not type(None)), value, key
                )
        if section := _get_section(annotation):
            return self._resolve_component(section, value, key)
        if origin in (Sequence, list, tuple) and arguments and _get_section(arguments[0]):
            return [
                self._resolve_value(arguments[0], item, key) for item in normalize_value(list, value, key)
            ]
        if origin in (Mapping, dict) and arguments and _get_section(arguments[1]):
            components = {
                name: component
                for name, component in normalize_value(dict, value, key).items()
                if not is_null(component)
            }
            return {
                name: self._resolve_value(arguments[1], component, f"{key}.{name}")
                for name, component in components.items()
            }
        return normalize_value(annotation, value, key)


def _get_entry_keys(estimator_class: type) -> set[str]:
    """Returns the reserved entry keys. `family` is not one if `estimator_class` accepts it as an argument."""
    if getattr(estimator_class, "model_key", None) == COMMAND_MODEL_KEY:
        return set(ENTRY_KEYS)
    return set(ENTRY_KEYS) - (
        {"family"} if {"family", "**"} & get_parameter_types(estimator_class).keys() else set()
    )


def _iter_paths(params: Any) -> Iterator[str]:
    """Yields every `Path` in `params`, recursively and including the defaults of nested estimators."""
    for value in iter_nested_values(params):
        if isinstance(value, Estimator):
            yield from _iter_paths(value.get_params())
        elif isinstance(value, Path):
            yield str(value.expanduser())


def parse_stages(tune: Any, key: str) -> list[dict[str, Any]]:
    """Returns the non-empty grids of `tune`, which is one grid or a list of them."""
    grids = tune if isinstance(tune, list | tuple) else [tune]
    if not all(isinstance(grid, Mapping) for grid in grids):
        raise InputError(f"{key}: expected a list of values for each hyperparameter, as in {{rank: [2, 4]}}.")
    stages = [{name: values for name, values in grid.items() if not is_null(values)} for grid in grids]
    return [stage for stage in stages if stage]


def _select_fixed_params(
    raw_params: dict[str, Any], parameter_types: dict[str, Any], tuned_params: dict[str, Any], key: str
) -> dict[str, Any]:
    """Returns the hyperparameters of `raw_params` that have a fixed value.

    A config merge cannot delete a key, so null unsets any hyperparameter that is tuned or not nullable.
    """
    fixed_params = {}
    for name, value in raw_params.items():
        is_nullable = name not in tuned_params and allows_null(
            parameter_types.get(name, parameter_types.get("**"))
        )
        if is_null(value) and not is_nullable:
            continue
        if name in tuned_params:
            raise InputError(
                f"{key}.{name} is both set and tuned. To use {value!r}, set `tune` to null or to a grid "
                f"without {name}. To tune it, set `{name}` to null."
            )
        fixed_params[name] = value
    return fixed_params


@cache
def _get_signature(estimator_class: type) -> inspect.Signature:
    """A comparison resolves each entry again for every seed."""
    return inspect.signature(estimator_class)


def _get_scalar_defaults(estimator_class: type) -> dict[str, Any]:
    defaults = {
        name: parameter.default for name, parameter in _get_signature(estimator_class).parameters.items()
    }
    return {name: value for name, value in defaults.items() if isinstance(value, str | int | float | None)}


def _get_section(annotation: Any) -> str | None:
    """Returns the config section for the estimator type `annotation`, or None for any other type."""
    for base, section in ((Ranker, "rankers"), (Model, "methods")):
        if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, base):
            return section
    return None


def _construct_estimator(spec: Spec, key: str) -> Estimator:
    try:
        model = instantiate_spec(spec)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key}: {str(error).rstrip('.')}.") from None
    try:
        return clone(model)
    except AttributeError as error:
        raise InputError(
            f"{key}: the constructor must store each argument under its own name ({error})."
        ) from None
