"""Summarizes each estimator: its description, its hyperparameters and the values that tuning selected."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from tastegraph.config_format import is_null
from tastegraph.evaluation.fit_records import FitSummary
from tastegraph.evaluation.trials import find_boundary_selections
from tastegraph.report.prose import format_html, pluralize
from tastegraph.report.results import EstimatorResults

_TUNING_KEYS = {"tune", "start", "search", "validation_folds"}
_OVERRIDDEN_BY = {("als", "penalty"): "penalty_ratio"}  # (model, hyperparameter) -> its replacement


class EstimatorSummary(NamedTuple):
    """The glossary entry of one method or ranker."""

    name: str
    description: str
    params: str  # the formatted hyperparameters that were not tuned
    tuning: list[Markup]  # one sentence per tuned hyperparameter
    unconverged_fold_count: int  # the number of folds in which a fit reached its iteration limit


def summarize_by_family(estimators: EstimatorResults) -> dict[str, list[EstimatorSummary]]:
    """Returns the summaries of the scored `estimators`, by family."""
    return {
        family: [_summarize_estimator(estimators, name) for name in names]
        for family, names in estimators.families.items()
    }


def _summarize_estimator(estimators: EstimatorResults, name: str) -> EstimatorSummary:
    metadata, config, fit = estimators.metadata[name], estimators.configs[name], estimators.fits[name]
    tuned_names = {param_name for grid in config.get("tune", []) for param_name in grid}
    initial_values = (config.get("start") or {}) if tuned_names else {}
    hidden_keys = _TUNING_KEYS | tuned_names | (metadata.keys() & {"description", "family"})
    params = initial_values | config
    selected = [trial["settings"] for trial in fit["trials"] if trial["chosen"] and not trial["part"]]
    hidden_keys |= _find_overridden_params(params, selected)
    params = {key: value for key, value in params.items() if key not in hidden_keys}
    unconverged_folds = {run["fold"] for run in fit["convergence"] if not run["settled"]}
    return EstimatorSummary(
        name,
        metadata["description"],
        format_value(params),
        list(_describe_tuning(fit)),
        len(unconverged_folds),
    )


def _find_overridden_params(params: Mapping[str, Any], selected: Sequence[Mapping[str, Any]]) -> set[str]:
    """Returns the keys of `params` that are overridden in every fold. `selected` has the tuned values."""
    overridden = set()
    for (model, param_name), replacement in _OVERRIDDEN_BY.items():
        values = [trial_params[replacement] for trial_params in selected if replacement in trial_params]
        if params.get("model") == model and not any(map(is_null, values or [params.get(replacement)])):
            overridden.add(param_name)
    return overridden


def _describe_tuning(fit: FitSummary) -> Iterator[Markup]:
    """Yields a sentence per tuned hyperparameter of `fit`, with the value from the last stage that tunes it.

    A trial's `part` names a tuned component of the estimator, and is empty for the estimator itself.
    """
    selected: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for trial in sorted(fit["trials"], key=lambda trial: trial["stage"]):
        for param_name, value in trial["settings"].items() if trial["chosen"] else ():
            selected[trial["part"], param_name][trial["fold"]] = shorten_paths(format_value(value))
    boundary_values = defaultdict(list)
    for flag in find_boundary_selections({"": fit}):
        boundary_values[flag["part"], flag["setting"]].append(flag["value"])
    for (component, param_name), value_by_fold in sorted(selected.items()):
        value_counts = Counter(value_by_fold.values()).most_common()
        values = [f"{value} ({pluralize(fold_count, 'fold')})" for value, fold_count in value_counts]
        selection = (
            ", ".join(values)
            if len(value_counts) > 1
            else value_counts[0][0] + " in every fold" * (len(value_by_fold) > 1)
        )
        text = format_html(
            "<code>{}</code> = {}{}.",
            param_name,
            selection,
            f", for the {component} inside it" * bool(component),
        )
        selected_boundary_values = [
            value
            for value in boundary_values[component, param_name]
            if format_value(value) in value_by_fold.values()
        ]
        trials = [trial["settings"] for trial in fit["trials"] if trial["part"] == component]
        grid_values = [params[param_name] for params in trials if param_name in params]
        yield text + "".join(_describe_boundary(value, grid_values) for value in selected_boundary_values)


def _describe_boundary(value: float, grid_values: Sequence[Any]) -> str:
    """Returns a sentence if `value` is at the boundary of `grid_values`, the values of all stages.

    The smallest nonzero value is also a boundary, because 0 can disable a hyperparameter.
    """
    numbers = [number for number in grid_values if isinstance(number, int | float)]
    if value == max(numbers):
        return f" No value above {format_value(value)} was tried."
    if value == min(numbers):
        return f" No value below {format_value(value)} was tried."
    if value == min(filter(None, numbers)):
        return f" No value between 0 and {format_value(value)} was tried."
    return ""


def shorten_paths(text: str) -> str:
    """Removes the directories, absolute or relative, from the paths among the formatted values in `text`."""
    return re.sub(r"[^,:;{\[ ][^,:;{\[]*/|/", "", text)


def format_value(value: Any, is_nested: bool = False) -> str:
    """Formats a config `value` in YAML flow style. A mapping has braces only if `is_nested`."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key != "model", key))
        text = ", ".join(f"{key}: {format_value(value[key], True)}" for key in keys if value[key] is not None)
        return f"{{{text}}}" if is_nested else text
    if value is None:
        return "null"
    if isinstance(value, list):
        return f"[{', '.join(format_value(item, True) for item in value)}]"
    return (
        f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )
