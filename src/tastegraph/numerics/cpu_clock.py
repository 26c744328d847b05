"""Per-thread CPU clocks that exclude numba's compilation and its loading of cached kernels.

They do not import numba, so that a model without kernels neither loads it nor depends on its version.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple


class _CompilerTimer(threading.local):
    """Accumulates the CPU time that each thread spends under numba's reentrant compiler lock."""

    depth = 0
    start_seconds = 0.0
    total_seconds = 0.0

    def notify(self, event: Any) -> None:
        """Handles the acquisition or the release of the lock, as a `numba.core.event.Listener`."""
        if event.is_start and self.depth == 0:
            self.start_seconds = time.thread_time()
        self.depth += 1 if event.is_start else -1
        if self.depth == 0:
            self.total_seconds += time.thread_time() - self.start_seconds


class _ChildTimer(threading.local):
    """Accumulates the CPU time of the child processes and threads that each thread has waited for."""

    total_seconds = 0.0


class _TuningClock(threading.local):
    """Accumulates the CPU time that hyperparameter searches take, at any depth of an estimator."""

    total_seconds = 0.0

    @contextmanager
    def measure(self) -> Iterator[None]:
        """Adds the CPU time of the context to `total_seconds`. Nested contexts count once."""
        initial_total, start_seconds = self.total_seconds, read_cpu_seconds()
        try:
            yield
        finally:
            self.total_seconds = initial_total + read_cpu_seconds() - start_seconds


class ClockReading(NamedTuple):
    """One thread's CPU time, and the part of it that was spent on tuning."""

    cpu_seconds: float
    tuning_seconds: float


_COMPILER_TIMER, _CHILD_TIMER, TUNING_CLOCK = _CompilerTimer(), _ChildTimer(), _TuningClock()


def add_child_seconds(seconds: float) -> None:
    """Advances this thread's clock by the CPU `seconds` of a child process."""
    _CHILD_TIMER.total_seconds += seconds


@cache
def register_compiler_timer() -> None:
    """Starts to measure compilation time. numba must have been imported."""
    event = sys.modules["numba.core.event"]
    event.Listener.register(_CompilerTimer)
    event.register("numba:compiler_lock", _COMPILER_TIMER)


def read_cpu_seconds() -> float:
    """Returns this thread's CPU time, with its commands and less compilation. Only differences matter."""
    # A user's model may use numba directly. Another thread may be in the middle of importing it.
    if hasattr(sys.modules.get("numba.core.event"), "register"):
        register_compiler_timer()
    return time.thread_time() - _COMPILER_TIMER.total_seconds + _CHILD_TIMER.total_seconds


def read_clocks() -> ClockReading:
    """Returns this thread's CPU time and tuning time."""
    return ClockReading(read_cpu_seconds(), TUNING_CLOCK.total_seconds)


def advance_clocks(reading: ClockReading) -> None:
    """Adds the final `reading` of a worker thread to this thread's clocks."""
    add_child_seconds(reading.cpu_seconds)
    TUNING_CLOCK.total_seconds += reading.tuning_seconds
