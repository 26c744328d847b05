"""Builds the estimators of a cross-validation, some of which may be entries that extend others."""

import inspect
from collections.abc import Mapping
from typing import Any

from tastegraph.api import entries
from tastegraph.config.building import instantiate_spec
from tastegraph.config.inheritance import expand_entries
from tastegraph.config.resolver import TUNING_OPTION_TYPES, parse_stages
from tastegraph.config.schema import Config
from tastegraph.config.values import allows_null, get_parameter_types
from tastegraph.config.variants import Variants, group_variants
from tastegraph.estimators.base import Estimator, clone, clone_recursively
from tastegraph.estimators.search import GridSearch
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.tuning import TunedRanker

type Item[E: Estimator] = str | E | Mapping[str, Any]  # a name, an instance, or an entry as in config.yaml


def resolve_items[E: Estimator](
    items: Mapping[str, Item[E]], base_class: type[E], config: Config
) -> tuple[dict[str, E], Variants]:
    """Returns the estimator of each label in `items` and of each parent outside them, and the variants.

    `extends` names another label, or else an entry of config.yaml.
    """
    section = "rankers" if base_class is Ranker else "methods"
    sections = entries.get_default_sections()
    default_entries, estimators = sections[section], {}
    raw_entries: dict[str, Mapping[str, Any]] = dict(default_entries)
    for label, item in items.items():
        if isinstance(item, Mapping):  # as in a config file, it overrides the default entry of its name
            is_new = item.keys() & {"model", "command", "extends"}
            raw_entries[label] = item if is_new else {**default_entries.get(label, {}), **item}
        elif isinstance(item, str):
            estimators[label] = entries.build_named_estimator(item, base_class, config)
            raw_entries[label] = default_entries[item] | {"extends": None}
        else:
            estimators[label] = _apply_protocol(item, base_class, config)
            raw_entries[label] = _convert_to_entry(entries.resolve_estimator(item, base_class))
    expanded = expand_entries(section, raw_entries)
    variants = group_variants(expanded, items)
    for label in dict.fromkeys([*items, *variants]):
        if label in estimators:
            continue
        entry = {key: value for key, value in expanded[label].items() if key != "description"}
        if isinstance(model := entry.get("model"), Estimator):
            estimators[label] = _apply_protocol(
                _build_from_instance(model, entry, base_class), base_class, config
            )
        else:
            entry.pop("tuner", None)  # of a parent instance whose model this entry replaces
            # Components name default entries, whatever the labels are.
            resolver = entries.create_resolver(sections, config.estimator_context)
            estimators[label] = instantiate_spec(resolver.resolve_inline_entry(section, entry, label))
    return {label: estimators[label] for label in [*items, *variants]}, variants


def _convert_to_entry(estimator: Estimator) -> dict[str, Any]:
    """Returns an entry whose `model` is the untuned instance, so that a variant can override its search."""
    if not isinstance(estimator, GridSearch):
        # With its `command` in the entry, a variant that overrides it keeps the other hyperparameters.
        params = estimator.get_params()
        return {"model": estimator, **({"command": params["command"]} if "command" in params else {})}
    search_options = {name: getattr(estimator, name) for name in TUNING_OPTION_TYPES}
    return _convert_to_entry(estimator.model) | {"tune": estimator.grid, "tuner": estimator, **search_options}


def _build_from_instance[E: Estimator](model: Estimator, entry: Mapping[str, Any], base_class: type[E]) -> E:
    """Returns the instance `model` with the hyperparameters and the search of `entry`."""
    hyperparameters = {key: value for key, value in entry.items() if key not in ("model", "extends", "tuner")}
    hyperparameters = _replace_nulls(type(model), hyperparameters)
    hyperparameters["tune"] = parse_stages(hyperparameters.get("tune") or [], "tune")
    estimator = entries.resolve_estimator(model, base_class, **hyperparameters)
    if "tuner" in entry and isinstance(estimator, GridSearch):  # the parent's search has the seed
        updates = {name: getattr(estimator, name) for name in ("model", "grid", *TUNING_OPTION_TYPES)}
        return clone(entry["tuner"], **updates)
    return estimator


def _replace_nulls(estimator_class: type, hyperparameters: Mapping[str, Any]) -> dict[str, Any]:
    """Returns `hyperparameters`, with the default in place of each None that is not a valid value."""
    defaults = {
        name: parameter.default
        for name, parameter in inspect.signature(estimator_class).parameters.items()
        if parameter.default is not parameter.empty
        and not allows_null(get_parameter_types(estimator_class).get(name))
    }
    return {name: defaults.get(name) if value is None else value for name, value in hyperparameters.items()}


def _apply_protocol[E: Estimator](instance: E, base_class: type[E], config: Config) -> E:
    """Returns a validated copy of `instance` with the budget, validation split and objective of `config`."""
    estimator = entries.apply_budget(entries.resolve_estimator(instance, base_class), config.tuning.trials)
    if isinstance(estimator, TunedRanker):
        estimator = clone(estimator, top=config.ranking.top, relevant_stars=config.ranking.relevant_stars)
    return clone_recursively(estimator, temporal=True) if config.split.temporal else estimator
