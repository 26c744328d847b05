"""Collects the tuning trials and convergence status of a fitted estimator and of its nested estimators."""

from collections.abc import Iterator
from typing import Any, cast

from tastegraph.estimators.base import Estimator, iter_nested_values, unwrap_tuned
from tastegraph.estimators.search import GridSearch
from tastegraph.evaluation.fit_records import ConvergenceRecord, FitMetadata, SearchRecord, TrialRecord


def get_model_label(estimator: object) -> str:
    """Returns the name of the estimator's class in outputs: its `model_key` in CamelCase.

    A user's class is labeled with its class name: an inherited `model_key` is ignored.
    """
    model_key = vars(type(estimator)).get("model_key")
    return model_key.title().replace("_", "") if model_key else type(estimator).__name__


def collect_fit_metadata(estimator: Estimator, fold: int) -> FitMetadata:
    """Returns the JSON-serializable history of the fitted `estimator`, labeled with the index `fold`."""
    trials, searches, convergence = [], [], []
    for component in _iter_estimators(estimator, set()):
        context = {
            "fold": fold,
            "part": "" if component is estimator else get_model_label(unwrap_tuned(component)),
        }
        for trial in getattr(component, "trials_", []):
            trials.append(context | trial._asdict() | {"settings": _to_json_value(trial.settings)})
        if isinstance(component, GridSearch) and getattr(component, "trials_", None):
            searches.append(
                context
                | {
                    "strategy": component.strategy,
                    "budget": component.budget,
                    "space": _to_json_value(component.space),
                    "losses": [trial.loss for trial in component.trials_],
                }
            )
        for name, (iteration_count, converged) in getattr(component, "convergence_", {}).items():
            convergence.append(context | {"what": name, "rounds": iteration_count, "settled": converged})
    return {
        "trials": cast(list[TrialRecord], trials),
        "searches": cast(list[SearchRecord], searches),
        "convergence": cast(list[ConvergenceRecord], convergence),
        "chosen": [_to_json_value(getattr(estimator, "best_hyperparameters_", {}))],
    }


def _iter_estimators(estimator: Estimator, visited_ids: set[int]) -> Iterator[Estimator]:
    """Yields `estimator` and, recursively, each estimator in its attributes, once.

    Hyperparameters hold unfitted estimators, which have no history; the fitted ones are set by `fit`.
    """
    visited_ids.add(id(estimator))
    yield estimator
    for item in iter_nested_values(vars(estimator)):
        if isinstance(item, Estimator) and id(item) not in visited_ids:
            yield from _iter_estimators(item, visited_ids)


def _to_json_value(value: Any) -> Any:
    """Converts `value` to JSON types. An estimator keeps its hyperparameters, which identify a candidate."""
    if isinstance(value, Estimator):
        omitted_names = ["model"] + ["trials"] * (isinstance(value, GridSearch) and value.trials is None)
        return {"model": get_model_label(value)} | {
            name: _to_json_value(item)
            for name, item in value.get_params().items()
            if name not in omitted_names
        }
    if isinstance(value, dict):
        return {str(name): _to_json_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_to_json_value, value))
    return value if isinstance(value, str | int | float | None) else str(value)
