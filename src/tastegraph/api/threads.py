"""Selects the number of threads of an API call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from tastegraph.config.values import validate_value
from tastegraph.estimators.base import Estimator, iter_nested_values
from tastegraph.estimators.parameter_types import PositiveCount
from tastegraph.numerics.parallel import use_threads
from tastegraph.pipeline.system_limits import count_usable_cores


def select_thread_count(threads: int | None, estimators: Any) -> int:
    """Returns `threads`, or by default the number of usable cores.

    The result is 1 if `estimators`, an estimator or a container of them, holds a user's class or a command at
    any depth: the class may have global state, and the runs of a command may write the same files.
    """
    if threads is not None:
        threads = validate_value(PositiveCount, threads, "threads")
    return (threads or count_usable_cores()) if _is_thread_safe(estimators) else 1


@contextmanager
def limit_threads(thread_count: int) -> Iterator[None]:
    """Gives `map_parallel` `thread_count` threads, and BLAS one, since its results depend on the count."""
    with threadpool_limits(1), use_threads(thread_count):
        yield


def _is_thread_safe(value: Any) -> bool:
    return all(
        item.is_thread_safe and _is_thread_safe(item.get_params())
        for item in iter_nested_values(value)
        if isinstance(item, Estimator)
    )
