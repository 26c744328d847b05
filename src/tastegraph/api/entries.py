"""Builds unfitted methods and rankers from default config entries or from instances."""

from collections.abc import Mapping
from functools import cache
from typing import Any, cast

from tastegraph.config.building import instantiate_spec
from tastegraph.config.classes import resolve_class
from tastegraph.config.defaults import load_default_config
from tastegraph.config.inheritance import expand_entries
from tastegraph.config.instances import validate_estimator
from tastegraph.config.messages import build_unknown_name_error
from tastegraph.config.resolver import TUNING_OPTION_TYPES, Resolver
from tastegraph.config.schema import Config, check_config
from tastegraph.config.values import get_parameter_types, normalize_value
from tastegraph.errors import InputError
from tastegraph.estimators.base import Estimator, clone, map_estimators
from tastegraph.estimators.search import GridSearch
from tastegraph.estimators.search_space import BUDGET_KEY
from tastegraph.models.base import Model
from tastegraph.models.tuning import TunedPredictor
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.tuning import TunedRanker


def method(
    name: str | Model, *, seed: int | None = None, temporal: bool | None = None, **settings: Any
) -> Model:
    """Builds an unfitted rating prediction method.

    Args:
        name: The name of an entry in config.yaml, or an instance, which is copied.
        seed: The random seed.
        temporal: Whether tuning validates on the latest training ratings instead of on a random sample.
        **settings: Hyperparameters that override those of the entry, and are validated like them. If they
            include `model` or `command`, they define a new entry instead, and with `extends` a variant of
            that entry. `trials` is the budget of each search, as `tuning.trials`.
    """
    return resolve_estimator(name, Model, seed=seed, temporal=temporal, **settings)


def ranker(
    name: str | Ranker, *, seed: int | None = None, temporal: bool | None = None, **settings: Any
) -> Ranker:
    """Builds an unfitted ranker. The parameters are those of `method`."""
    return resolve_estimator(name, Ranker, seed=seed, temporal=temporal, **settings)


def build_named_estimator[E: Estimator](name: str, base_class: type[E], config: Config) -> E:
    """Builds the default entry `name` as a study with `config` would. `base_class` is Model or Ranker."""
    return _build_from_entry(
        "rankers" if base_class is Ranker else "methods", name, config.estimator_context, {}
    )


@cache
def _get_default_config() -> Config:
    return check_config(load_default_config())


def get_default_sections() -> dict[str, dict[str, Any]]:
    """Returns the entries of config.yaml by section and name, with the keys that they inherit."""
    config = _get_default_config()
    return {
        section: expand_entries(section, {name: entry for name, entry in entries.items() if entry})
        for section, entries in (("methods", config.methods), ("rankers", config.rankers))
    }


def create_resolver(sections: dict[str, dict[str, Any]], context: dict[str, Any]) -> Resolver:
    """Returns a resolver of `sections`, in which `tune` may name the default sweeps."""
    config = _get_default_config()
    return Resolver(sections, context, config.sweeps.value_lists)


def _build_from_entry(section: str, name: str, context: dict[str, Any], overrides: dict[str, Any]) -> Any:
    sections = get_default_sections()
    if overrides.get("extends"):
        overrides = expand_entries(section, sections[section] | {name: overrides})[name]
    if "model" in overrides or "command" in overrides:
        sections[section][name] = {}
    if name not in sections[section]:
        raise build_unknown_name_error(section, section.removesuffix("s"), name, sections[section])
    sections[section][name] = sections[section][name] | overrides
    return instantiate_spec(create_resolver(sections, context).resolve_entry(section, name)["spec"])


def is_hyperparameter(
    name: str, name_or_instance: Any, base_class: type[Estimator], hyperparameters: Mapping[str, Any]
) -> bool:
    """Returns whether a user's class has a hyperparameter `name`, which an argument of the API also has."""
    estimator_class: type = type(name_or_instance)
    if isinstance(name_or_instance, str) and "model" in hyperparameters:
        section = "rankers" if base_class is Ranker else "methods"
        estimator_class, _ = resolve_class(section, hyperparameters["model"], "model")
    is_model = issubclass(estimator_class, Estimator) and not issubclass(estimator_class, GridSearch)
    return is_model and name in get_parameter_types(estimator_class)


def _pop_budget(
    name_or_instance: Any, base_class: type[Estimator], hyperparameters: dict[str, Any]
) -> int | None:
    """Removes and validates `trials`, unless it is a hyperparameter of a user's class."""
    if "trials" not in hyperparameters or is_hyperparameter(
        "trials", name_or_instance, base_class, hyperparameters
    ):
        return None
    return check_config({"tuning": {"trials": hyperparameters.pop("trials")}}).tuning.trials


def resolve_estimator[E: Estimator](
    name_or_instance: Any, base_class: type[E], /, **hyperparameters: Any
) -> E:
    """Returns a validated, unfitted estimator.

    Args:
        name_or_instance: The name of a default entry, or an instance of `base_class`, which is copied.
        base_class: `Model` or `Ranker`.
        **hyperparameters: Overrides, including `seed`, `temporal`, `tune` and the search options.
    """
    context = {
        name: value for name in ("seed", "temporal") if (value := hyperparameters.pop(name, None)) is not None
    }
    section = "rankers" if base_class is Ranker else "methods"
    trials = _pop_budget(name_or_instance, base_class, hyperparameters)
    if isinstance(name_or_instance, str):
        # Star thresholds stay unset, so that they are derived from the scale of the training data.
        defaults = {"seed": 0, "temporal": False, "top": _get_default_config().ranking.top}
        defaults |= {BUDGET_KEY: trials} if trials else {}
        return validate_estimator(
            _build_from_entry(section, name_or_instance, defaults | context, hyperparameters)
        )
    if not isinstance(name_or_instance, base_class):
        raise InputError(
            f"{name_or_instance!r} should be a name, or an instance of a subclass of "
            f"{base_class.__module__}.{base_class.__name__}."
        )
    search_options = {
        name: normalize_value(TUNING_OPTION_TYPES[name], hyperparameters.pop(name), name)
        for name in TUNING_OPTION_TYPES
        if name in hyperparameters
    }
    grid = hyperparameters.pop("tune", None)
    estimator_class: type = type(name_or_instance)
    hyperparameters |= {
        name: value for name, value in context.items() if name in get_parameter_types(estimator_class)
    }
    estimator = validate_estimator(name_or_instance, hyperparameters)
    tuner_class: Any = TunedRanker if base_class is Ranker else TunedPredictor
    if grid:
        estimator = validate_estimator(
            tuner_class(estimator, grid, trials=trials, **search_options, **context)
        )
    return apply_budget(estimator, trials)


def apply_budget[E: Estimator](estimator: E, trials: int | None) -> E:
    """Returns `estimator` with the budget `trials` for each search at any depth. None changes nothing."""

    def set_budget(component: Estimator) -> Estimator:
        params = {name: map_estimators(set_budget, value) for name, value in component.get_params().items()}
        return clone(component, **params | ({"trials": trials} if isinstance(component, GridSearch) else {}))

    return estimator if trials is None else cast(E, validate_estimator(set_budget(estimator)))
