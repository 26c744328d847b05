"""Loads a job's folds, and maps a function over them."""

import gc
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import count

from tastegraph.data.splitting.test_sets import HeldOutPairs
from tastegraph.errors import locate_command_errors
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.rolling_folds import RollingFolds
from tastegraph.numerics.parallel import map_parallel
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.job_io.text import load_corpus
from tastegraph.pipeline.task import JobContext, read_json

PROGRESS_INTERVAL_SECONDS = 20
GC_THRESHOLD_SECONDS = 0.5  # faster folds produce too little garbage to justify a collection
_RATING_TABLES = ("ratings", "folds", "validation", "below_thresholds", "rolling", "rating_columns")
_RECORD_TABLES = ("businesses", "groups", "business_columns")


def load_folds(task: JobContext) -> Folds:
    """Builds the folds from the inputs of `task` that workflow/rules/common.smk lists as training data."""
    return replace(_load_rating_folds(task), corpus=load_corpus(task))


def _load_rating_folds(task: JobContext) -> Folds:
    tables = {
        key: read_table(path) for key in (*_RATING_TABLES, *_RECORD_TABLES) if (path := task.inputs.get(key))
    }
    records = [tables[key] for key in _RECORD_TABLES if key in tables]
    if "rolling" in tables:
        return RollingFolds.from_reviews(
            tables["rolling"], tables["folds"], task.params["scale"], records, tables.get("rating_columns")
        )
    return Folds.from_tables(
        tables["ratings"],
        HeldOutPairs(tables["folds"], tables["validation"]),
        task.params["scale"],
        records,
        tables.get("below_thresholds"),
        read_json(task.inputs["cut"])["first_test_day"] if "cut" in task.inputs else None,
        task.params["leave_last"],
        tables.get("rating_columns"),
    )


def map_folds[T](task: JobContext, process_fold: Callable[[int], T], fold_indices: Sequence[int]) -> list[T]:
    """Returns `process_fold(index)` for each of `fold_indices`, in order, on the job's threads.

    Threads that no fold needs serve the loops within a fold. Progress is written to stderr at most once every
    `PROGRESS_INTERVAL_SECONDS`.
    """
    progress = _FoldProgress(task.name, len(fold_indices))

    def process_and_collect(index: int) -> T:
        with locate_command_errors(f"fold {index}"):
            start_seconds, result = time.perf_counter(), process_fold(index)
        if time.perf_counter() - start_seconds > GC_THRESHOLD_SECONDS:
            gc.collect()  # a fold's ratings and the estimators cached on them form reference cycles
        progress.finish_fold()
        return result

    return map_parallel(process_and_collect, fold_indices)


class _FoldProgress:
    """Writes progress as whole lines, because other processes share the terminal."""

    def __init__(self, job_name: str, fold_count: int) -> None:
        self.job_name, self.fold_count, self._counter = job_name, fold_count, count(1)
        self._start_time = self._last_report_time = time.monotonic()

    def finish_fold(self) -> None:
        completed_count, now = next(self._counter), time.monotonic()
        if now - self._last_report_time > PROGRESS_INTERVAL_SECONDS and completed_count < self.fold_count:
            self._last_report_time = now
            seconds = (now - self._start_time) * (self.fold_count - completed_count) / completed_count
            sys.stderr.write(
                f"{self.job_name}: {completed_count} of {self.fold_count} folds done, "
                f"about {timedelta(seconds=round(seconds))} left\n"
            )
