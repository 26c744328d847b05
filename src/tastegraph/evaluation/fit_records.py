"""Typed records of fits, as stored in fits/<method>.json and lists/<ranker>.json."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

TIME_KEYS = ("tuning_seconds", "fitting_seconds", "scoring_seconds")


class TrialRecord(TypedDict):
    """One hyperparameter candidate that was validated in one fold."""

    fold: int
    part: str  # the label of the nested estimator that was tuned; "" for the top-level estimator
    stage: int
    settings: dict[str, Any]  # hyperparameter -> JSON value
    loss: float
    chosen: bool
    at_edge: list[str]  # for a chosen trial, the hyperparameters whose value is on the grid's boundary


class ConvergenceRecord(TypedDict):
    """The result of one iterative algorithm in one fold."""

    fold: int
    part: str  # as in `TrialRecord`
    what: str  # the key in the estimator's `convergence_`
    rounds: int  # the iteration count
    settled: bool  # whether it converged


class FitMetadata(TypedDict):
    """The tuning and convergence history of a fitted estimator and of its nested estimators."""

    trials: list[TrialRecord]
    convergence: list[ConvergenceRecord]
    chosen: list[dict[str, Any]]  # the selected hyperparameters, one mapping per fold


class FitTimes(TypedDict):
    """The CPU time of one or more folds. The phases are totals over the folds, or None if no fold ran."""

    fold_seconds: list[float]
    tuning_seconds: float | None  # all searches, including those of nested estimators
    fitting_seconds: float | None  # the fit with the selected hyperparameters
    scoring_seconds: float | None  # predicting the test pairs, or generating the lists


class FitRecord(FitMetadata, FitTimes):
    """The metadata and the CPU time of one or more folds."""


class SkipRecord(TypedDict):
    """The record of an estimator that could not run."""

    left_out: str  # the skip reason


class FitSummary(FitRecord):
    """The content of a fit file: the records of its folds, concatenated."""

    seconds: float | None  # the median of `fold_seconds` times the fold count
    left_out: str | None  # the skip reason


def sum_phase_seconds(records: Sequence[Mapping[str, Any]]) -> dict[str, float | None]:
    """Returns the total of each of `TIME_KEYS` over `records`, or None if no record has a value for it."""
    seconds = {key: [record[key] for record in records if record.get(key) is not None] for key in TIME_KEYS}
    return {key: sum(values) if values else None for key, values in seconds.items()}
