"""The base class of models and rankers, and functions that clone, compare and fit estimators."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.errors import NotApplicableError
from tastegraph.nested import iter_leaves


class Estimator:
    """Base class of objects that are constructed from hyperparameters and then fitted.

    The constructor only stores each argument in the attribute of the same name. The config is validated
    against the arguments' annotations. Arguments named `seed` and `temporal` default to the study's values.
    `fit` stores its results in attributes that end in `_`.

    The first paragraph of a subclass's docstring is report text: it describes a config entry that has no
    `description`.
    """

    # The tables to join into `Ratings.records`. A change to any other table does not rerun the estimator.
    # "tokens" and "texts" request the review text, as the attributes of `Ratings` with those names.
    required_tables: ClassVar[tuple[str, ...]] = ("businesses", "groups")
    # Approximate CPU seconds to fit and score one fold of a million ratings, for job priority and resources.
    estimated_seconds: ClassVar[float] = 1.0
    # Hyperparameters for which 0 disables a feature, so that 0 does not count as a grid boundary.
    disabled_at_zero: ClassVar[tuple[str, ...]] = ()
    # Whether fitting requires explicit ratings.
    requires_stars: ClassVar[bool] = False

    def fit(self, train: Ratings) -> Self:
        """Fits the estimator on the ratings `train` and returns `self`."""
        raise NotImplementedError

    def get_params(self) -> dict[str, Any]:
        """Returns the constructor arguments that reproduce this estimator, by name."""
        estimator_class: type = type(self)
        return {name: getattr(self, name) for name in _get_parameter_names(estimator_class)}

    @property
    def is_thread_safe(self) -> bool:
        """Whether instances may run concurrently. A user's class may have global state, so by default not."""
        return is_built_in(self)

    def get_dynamic_imports(self) -> list[str]:
        """Returns the modules that the estimator imports by name at run time, for the job's fingerprint."""
        return []


@cache
def _get_parameter_names(estimator_class: type) -> tuple[str, ...]:
    return tuple(inspect.signature(estimator_class).parameters)


def clone[E: Estimator](estimator: E, /, **updates: Any) -> E:
    """Returns an unfitted copy of `estimator`, with the hyperparameters in `updates` replaced."""
    return type(estimator)(**estimator.get_params() | updates)


def clone_recursively(value: Any, /, **updates: Any) -> Any:
    """Returns a copy of `value` in which every estimator, at any depth, takes the `updates` that it has."""

    def clone_estimator(estimator: Estimator) -> Estimator:
        params = {
            name: updates[name] if name in updates else map_estimators(clone_estimator, parameter_value)
            for name, parameter_value in estimator.get_params().items()
        }
        return clone(estimator, **params)

    return map_estimators(clone_estimator, value)


def map_estimators(convert: Callable[[Estimator], Estimator], value: Any) -> Any:
    """Returns `value` with `convert` applied to each outermost estimator in it.

    A container that holds an estimator becomes a dictionary or a list. Any other value is returned unchanged.
    """
    if isinstance(value, Estimator):
        return convert(value)
    if not any(isinstance(item, Estimator) for item in iter_nested_values(value)):
        return value
    if isinstance(value, Mapping):
        return {name: map_estimators(convert, item) for name, item in value.items()}
    return [map_estimators(convert, item) for item in value]


def iter_nested_values(value: Any) -> Iterator[Any]:
    """Yields the leaves of `value` in insertion order. An array of objects counts as a container."""
    for leaf in iter_leaves(value, sort_keys=False):
        if isinstance(leaf, np.ndarray) and leaf.dtype == object:
            yield from iter_nested_values(leaf.tolist())
        else:
            yield leaf


def make_cache_key(value: Any) -> Any:
    """Returns a hashable key for `value`. An estimator's key is its class and its hyperparameters."""
    if isinstance(value, Estimator):
        return type(value), make_cache_key(sorted(value.get_params().items()))
    if isinstance(value, Mapping):
        return dict, make_cache_key(list(value.items()))
    if isinstance(value, list | tuple):
        return list, *map(make_cache_key, value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float | Path):
        return type(value), value
    return _IdentityKey(value)


class _IdentityKey:
    """Key that compares `value` by identity. It holds a reference, so that the id cannot be reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _IdentityKey) and other.value is self.value


def is_built_in(estimator: Estimator) -> bool:
    """Returns whether the class of `estimator` is defined in this package."""
    return type(estimator).__module__.startswith("tastegraph.")


def unwrap_search(estimator: Estimator) -> Any:
    """Returns the estimator that an unfitted search tunes, through nested searches, or else `estimator`."""
    # Not `isinstance`, so that the caller need not import the search. A user's estimator may have a `model`.
    inner = getattr(estimator, "model", None)
    return unwrap_search(inner) if isinstance(inner, Estimator) and hasattr(estimator, "grid") else estimator


def unwrap_tuned(estimator: Estimator) -> Any:
    """Returns the estimator that a fitted search selected, through nested searches, or else `estimator`."""
    # A user's estimator may have an unrelated `best_model_`; a search also has `best_hyperparameters_`.
    if hasattr(estimator, "best_model_") and hasattr(estimator, "best_hyperparameters_"):
        return unwrap_tuned(estimator.best_model_)
    return estimator


def fit_estimator[E: Estimator](estimator: E, train: Ratings) -> E:
    """Fits `estimator` in place on `train` and returns it.

    A user-defined class receives a copy of `train`, since it could modify arrays that other estimators read.
    """
    if estimator.requires_stars and not train.has_stars:
        raise NotApplicableError("it predicts stars, and this data has none")
    if "texts" in estimator.required_tables and train.texts is None:
        raise NotApplicableError("it needs review text, and the data has none")
    estimator.fit(train if is_built_in(estimator) else train.take(np.arange(len(train))))
    return estimator


def fit_cached[E: Estimator](estimator: E, train: Ratings) -> E:
    """Returns a fitted clone of `estimator`. It is cached on `train` and shared, so do not modify it."""
    return train.get_or_compute(
        ("fitted", make_cache_key(estimator)), lambda: fit_estimator(clone(estimator), train)
    )
