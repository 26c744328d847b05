"""The division of a fit's CPU time into tuning, fitting and scoring."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.estimators.base import fit_cached
from tastegraph.evaluation import fold_timer
from tastegraph.evaluation.fit_records import TIME_KEYS, sum_phase_seconds
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.models.base import Model
from tastegraph.models.tuning import TunedPredictor
from tastegraph.numerics import cpu_clock
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.tuning import TunedRanker


class FakeClock(threading.local):
    seconds = 0


CLOCK = FakeClock()


@dataclass
class TimedEstimator(Model, Ranker):
    """Takes 100 seconds of `CLOCK` to fit, and 1 to score."""

    parameter: int = 0
    component: Model | None = None

    def fit(self, train):
        CLOCK.seconds += 100
        self.business_count_ = len(train.business_ids)
        self.component_ = self.component and fit_cached(self.component, train)
        return self

    def predict(self, users, businesses, dates=None):
        CLOCK.seconds += 1
        return np.full(len(users), 3.0)

    def scores(self, users):
        CLOCK.seconds += 1
        return np.zeros((len(users), self.business_count_))


@pytest.fixture
def folds(monkeypatch):
    for module in (cpu_clock, fold_timer):
        monkeypatch.setattr(module, "read_cpu_seconds", lambda: CLOCK.seconds)
    rows = [(user, business, 4 + user % 2) for user in range(12) for business in range(9)]
    columns = dict(zip(("user", "item", "rating"), zip(*rows, strict=True), strict=True))
    return api.from_frame(pd.DataFrame(columns)).build_folds(Split(folds=4), 0)


def test_nested_searches_count_once_in_each_thread(folds):
    inner = TunedPredictor(TimedEstimator(), {"parameter": [1, 2, 3]})
    model = TunedPredictor(TimedEstimator(component=inner), {"parameter": [1, 2]})
    with ThreadPoolExecutor(2) as pool:
        records = [record for _, record in pool.map(lambda index: folds.predict(model, index), range(4))]
    # Each of 2 candidates takes 101, and 303 + 100 for its component. The refit searches the component again.
    expected = {"tuning_seconds": 2 * (101 + 403) + 303, "fitting_seconds": 200, "scoring_seconds": 1}
    assert sum_phase_seconds(records) == {key: 4 * seconds for key, seconds in expected.items()}
    assert records[0]["fold_seconds"] == [sum(expected.values())]


def test_ranker_times_are_divided(folds):
    ranker = TunedRanker(TimedEstimator(), {"parameter": [1, 2]})
    _, record = RankingEvaluator(folds, 5, 4, None, 0).rank_fold(ranker, "", 0)
    assert [record[key] for key in TIME_KEYS] == [202, 100, 1]


def test_times_are_null_without_a_fit():
    assert sum_phase_seconds([{"left_out": "no stars"}]) == dict.fromkeys(TIME_KEYS)
