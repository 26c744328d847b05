"""Maps functions over items on a bounded number of threads, at any depth of nesting.

Folds, trials, components and blocks of rows share one budget, so a thread that an outer loop no longer needs
moves to an inner one. Callers divide their work independently of the budget, which keeps results identical.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from threading import Lock, RLock, Thread
from typing import Any
from weakref import WeakValueDictionary

from tastegraph.numerics.cpu_clock import ClockReading, advance_clocks, read_clocks


class _ThreadBudget:
    """Counts the threads that may still be started."""

    def __init__(self, spare_count: int) -> None:
        self._spare_count, self._lock = spare_count, Lock()
        self.is_cancelled = False

    def try_acquire(self) -> bool:
        with self._lock:
            is_available = self._spare_count > 0
            self._spare_count -= is_available
        return is_available

    def adjust_count(self, change: int) -> None:
        with self._lock:
            self._spare_count += change


_BUDGET: ContextVar[_ThreadBudget | None] = ContextVar("thread_budget", default=None)
_KEY_LOCKS: WeakValueDictionary[Hashable, RLock] = WeakValueDictionary()
_KEY_LOCKS_LOCK = Lock()


@contextmanager
def use_threads(thread_count: int) -> Iterator[None]:
    """Lets the calls of `map_parallel` in the context run on `thread_count` threads in total."""
    budget = _ThreadBudget(thread_count - 1)
    try:
        with _BUDGET.set(budget if thread_count > 1 else None):
            yield
    finally:
        budget.is_cancelled = True  # after an interrupt, each worker stops at its next item of any loop


def map_parallel[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Returns `function(item)` for each of `items`, in order, using any spare threads of `use_threads`.

    The CPU time of those threads is added to the caller's clocks. After an exception no further item is
    started, and the exception of the first failed item is raised.
    """
    if (budget := _BUDGET.get()) is None:
        return list(map(function, items))
    return _ParallelMap(function, items, budget).collect_results()


class _ParallelMap[T, R]:
    """The state of one call of `map_parallel`. Whichever thread takes an item may start another worker."""

    def __init__(self, function: Callable[[T], R], items: Iterable[T], budget: _ThreadBudget) -> None:
        self._function, self._pending, self._budget = function, deque(enumerate(items)), budget
        self._results: list[Any] = [None] * len(self._pending)
        self._errors: dict[int, BaseException] = {}
        self._workers: list[Thread] = []
        self._readings: list[ClockReading] = []

    def collect_results(self) -> list[R]:
        self._process_items()
        with _release_thread_slot():
            for worker in self._workers:  # a worker appends those that it starts before it ends
                worker.join()
        for reading in self._readings:
            advance_clocks(reading)
        if self._errors:
            raise self._errors[min(self._errors)]
        return self._results

    def _process_items(self) -> None:
        while True:
            try:
                index, item = self._pending.popleft()
            except IndexError:
                return
            if self._pending and self._budget.try_acquire():
                worker = Thread(target=self._run_worker, daemon=True, context=copy_context())
                worker.start()
                self._workers.append(worker)
            try:
                if self._budget.is_cancelled:
                    raise CancelledError
                self._results[index] = self._function(item)
            except (Exception, SystemExit) as error:
                self._pending.clear()
                self._errors[index] = error

    def _run_worker(self) -> None:
        self._process_items()
        self._readings.append(read_clocks())  # a new thread's clocks start at 0
        self._budget.adjust_count(1)


def compute_once[T](cache: dict[Hashable, Any], key: Hashable, compute: Callable[[], T]) -> T:
    """Returns `cache[key]`. On a miss, one thread stores `compute()` there while the others wait."""
    if key not in cache:
        with _KEY_LOCKS_LOCK:
            lock = _KEY_LOCKS.setdefault((id(cache), key), RLock())
        if not lock.acquire(blocking=False):
            with _release_thread_slot():
                lock.acquire()
        try:
            if key not in cache:
                cache[key] = compute()
        finally:
            lock.release()
    return cache[key]


@contextmanager
def _release_thread_slot() -> Iterator[None]:
    """Counts the calling thread as spare while it blocks in the context."""
    budget = _BUDGET.get() or _ThreadBudget(0)
    budget.adjust_count(1)
    try:
        yield
    finally:
        budget.adjust_count(-1)
