"""Resolves the config keys `metrics` and `ranking.metrics`, and the API's `metrics` argument."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tastegraph.config.user_code import UserReference, import_reference, parse_reference
from tastegraph.errors import InputError, format_close_matches
from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS, SCORE_SUFFIXES, Metric

type MetricItem = str | Callable[..., Any]
type MetricCollection = MetricItem | Iterable[MetricItem] | Mapping[str, MetricItem] | None

_CONFIG_KEYS = {"rating": "metrics", "ranking": "ranking.metrics"}
_PARAMETERS = {"rating": ("stars", "predictions"), "ranking": ("lists",)}
_RESERVED_NAMES = {
    *RATING_METRICS,
    *RANKING_METRICS,
    *("method", "reference", "study", "top", "lists", "fold", "folds", "comparisons", "by", "group"),
    *("user_id", "user_ratings", "relevant_ratings", "test_ratings", "fallback_share", "rmse_behind_best"),
}


def resolve_metrics(task: str, items: MetricCollection) -> list[Metric]:
    """Returns the metrics that `items` adds to the tables, in order. It imports the user's files.

    Args:
        task: "rating" or "ranking".
        items: Names of built-in metrics, `FILE.py:FUNCTION` references or functions; or a mapping from column
            names to the latter two.
    """
    key = _CONFIG_KEYS[task]
    named_items: Iterable[tuple[str | None, Any]]
    if isinstance(items, Mapping):
        named_items = items.items()
    elif isinstance(items, Iterable) and not isinstance(items, str):
        named_items = [(None, item) for item in items]
    else:
        named_items = [] if items is None else [(None, items)]
    metrics: list[Metric] = []
    used_columns = {name + suffix for name in _RESERVED_NAMES for suffix in SCORE_SUFFIXES}
    for name, item in named_items:
        if isinstance(item, str) and ":" not in item:
            metric = _get_built_in_metric(task, item, name)
            metrics += [metric] * (
                metric not in metrics and task == "ranking"
            )  # RMSE and MAE are always shown
            continue
        metric = _build_user_metric(task, item, name)
        columns = {metric.name + suffix for suffix in SCORE_SUFFIXES}
        if columns & used_columns:
            raise InputError(
                f"{key}: the name {metric.name} conflicts with another metric or column. Rename the function."
            )
        used_columns |= columns
        metrics.append(metric)
    return metrics


def find_user_references(items: Iterable[str]) -> list[UserReference]:
    """Returns the location of each user's function in `items`, the value of a config key."""
    return [parse_reference(item) for item in items if ":" in item]


def _get_built_in_metric(task: str, name: str, column_name: str | None) -> Metric:
    key, built_in = _CONFIG_KEYS[task], RATING_METRICS if task == "rating" else RANKING_METRICS
    if name not in built_in:
        hint = " It belongs under ranking.metrics." if name in RANKING_METRICS else ""
        raise InputError(
            f"{key}: unknown metric {name!r}.{hint or format_close_matches(name, built_in)} Allowed: "
            f"{', '.join(sorted(built_in))}, or FILE.py:FUNCTION."
        )
    if column_name not in (None, name):
        raise InputError(f"{key}: the built-in metric {name} cannot be renamed to {column_name!r}.")
    return built_in[name]


def _build_user_metric(task: str, item: Any, name: str | None) -> Metric:
    key, parameters = _CONFIG_KEYS[task], _PARAMETERS[task]
    function = import_reference(item, key, "FUNCTION") if isinstance(item, str) else item
    if not callable(function):
        raise InputError(f"{key}: {item!r} is not a function.")
    if name is None:
        name = parse_reference(item).attribute if isinstance(item, str) else getattr(item, "__name__", "")
    if not (isinstance(name, str) and name.isidentifier()):
        raise InputError(
            f"{key}: {item!r} needs a column name of letters, digits and _. Pass a mapping such as "
            "{'my_metric': function}."
        )
    try:
        inspect.signature(function).bind(*parameters)
    except ValueError:  # a compiled function may have no signature
        pass
    except TypeError as error:
        raise InputError(
            f"{key}: {name} must accept the call {name}({', '.join(parameters)}): {error}."
        ) from None
    higher_is_better = getattr(function, "higher_is_better", task == "ranking")
    if not isinstance(higher_is_better, bool):
        raise InputError(f"{key}: {name}.higher_is_better is {higher_is_better!r}. It must be True or False.")
    docstring = inspect.getdoc(function) if inspect.isroutine(function) else None
    description = " ".join((docstring or "A user-defined metric.").partition("\n\n")[0].split())
    return Metric(name, name, higher_is_better, description, function=function)
