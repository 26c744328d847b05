"""Tests of the data that the fold loop passes to an estimator, and of the CPU time that it records."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from leaks import build_leak_test_folds, make_review_tables
from numba import njit

from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.models.base import Model
from tastegraph.numerics.cpu_clock import read_cpu_seconds
from tastegraph.rankers.base import Ranker

WORK_SECONDS = 0.05


def spin_cpu(seconds):
    deadline = time.thread_time() + seconds
    while time.thread_time() < deadline:
        pass


def compile_kernel():
    """Compiles a new function, and returns the CPU seconds that this took."""
    start = time.thread_time()
    njit(lambda values: np.sort(values).sum())(np.ones(3))
    return time.thread_time() - start


class CompilingEstimator(Model, Ranker):
    def fit(self, train):
        self.business_count_ = train.n_businesses
        compile_kernel()
        spin_cpu(WORK_SECONDS)
        return self

    def predict(self, users, businesses, dates=None):
        return np.full(len(users), 3.0)

    def scores(self, users):
        return np.zeros((len(users), self.business_count_))


@pytest.mark.parametrize("task", ["rating", "ranking"])
def test_recorded_time_excludes_compilation(task):
    folds, estimator, start = (
        build_leak_test_folds(make_review_tables()[0], "temporal", "kept"),
        CompilingEstimator(),
        time.thread_time(),
    )
    _, record = (
        folds.predict(estimator, 0)
        if task == "rating"
        else RankingEvaluator(folds, 5, 4, None, 0).rank_fold(estimator, "", 0)
    )
    overhead = time.thread_time() - start - WORK_SECONDS
    assert WORK_SECONDS <= record["fold_seconds"][0] < WORK_SECONDS + overhead / 2


def test_compilation_in_another_thread_is_not_subtracted():
    start = read_cpu_seconds()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(compile_kernel).result()
    spin_cpu(WORK_SECONDS)
    assert read_cpu_seconds() - start >= WORK_SECONDS


@pytest.mark.parametrize("train_on", ["kept", "all"])
@pytest.mark.parametrize(("split_kind", "expected"), [("temporal", False), ("last", False), ("kfold", True)])
def test_is_open_is_dropped_in_time_ordered_splits(split_kind, train_on, expected):
    train, test, _ = build_leak_test_folds(make_review_tables()[0], split_kind, train_on)[0]
    for ratings in (train, test):
        assert ("is_open" in ratings.records.column_names) == expected
        assert "categories" in ratings.records.column_names
