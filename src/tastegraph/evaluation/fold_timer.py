"""Divides the CPU time of one fold into tuning, fitting and scoring."""

from tastegraph.evaluation.fit_records import FitTimes
from tastegraph.numerics.cpu_clock import TUNING_CLOCK, read_cpu_seconds


class FoldTimer:
    """Measures the calling thread's CPU time from construction, which must directly precede the fit."""

    def __init__(self) -> None:
        self._initial_tuning_seconds = TUNING_CLOCK.total_seconds
        self._start_seconds = read_cpu_seconds()

    def finish_fit(self) -> None:
        """Marks the end of the fit and the start of scoring."""
        self._fit_seconds = read_cpu_seconds() - self._start_seconds
        self._tuning_seconds = TUNING_CLOCK.total_seconds - self._initial_tuning_seconds

    def finish_scoring(self) -> FitTimes:
        """Returns the times of the fold. The three phases add up to `fold_seconds`."""
        total_seconds = read_cpu_seconds() - self._start_seconds
        return {
            "fold_seconds": [total_seconds],
            "tuning_seconds": self._tuning_seconds,
            "fitting_seconds": self._fit_seconds - self._tuning_seconds,
            "scoring_seconds": total_seconds - self._fit_seconds,
        }
