"""The API's `threads` parameter."""

import threading
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.api.threads import select_thread_count
from tastegraph.models.base import Model
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.regressor import SklearnRegressor
from tastegraph.rankers.hybrid.predicted_rating import PredictedRatingRanker
from tastegraph.rankers.popularity.most_popular import Popularity
from tastegraph.rankers.tuning import TunedRanker

USERS, ITEMS = np.nonzero(np.random.default_rng(0).random((60, 40)) < 0.4)
DATA = api.from_frame(pd.DataFrame({"user": USERS, "item": ITEMS, "stars": 1 + (USERS * ITEMS) % 5}))


@dataclass
class CustomModel(Model):
    threads: int = 1

    def fit(self, train):
        return self

    def predict(self, users, businesses, dates):
        return np.full(len(users), 3.0)


@pytest.mark.parametrize(
    "run",
    [
        lambda **options: api.cross_validate(["naive_baseline"], DATA, **options).predictions,
        lambda **options: api.cross_validate_rankers(["rp3beta"], DATA, **options).lists,
        lambda **options: api.sweep(DATA, ranker="spreading", grid={"beta": [0, 1]}, **options).fold_scores,
    ],
)
def test_threads_are_started_and_change_no_result(run, monkeypatch):
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started.append(thread), start(thread)))
    expected = run(folds=3, threads=1)
    assert not started
    pd.testing.assert_frame_equal(run(folds=3, threads=3), expected, check_exact=True)
    assert started


def test_default_is_every_usable_core(monkeypatch):
    monkeypatch.setattr("tastegraph.api.threads.count_usable_cores", lambda: 7)
    assert select_thread_count(None, {"label": api.ranker("stacked")}) == 7


def test_nested_custom_class_or_command_gets_one_thread():
    ranker = PredictedRatingRanker(stars=BiasModel())
    command = api.method("external", command="run {train} {test} {output}")
    assert select_thread_count(4, [Popularity(), ranker]) == 4
    assert select_thread_count(4, SklearnRegressor("sklearn.linear_model.Ridge")) == 4
    for model in (CustomModel(), command, SklearnRegressor(CustomModel)):
        assert select_thread_count(4, [Popularity(), PredictedRatingRanker(stars=model)]) == 1
        assert select_thread_count(4, TunedRanker(ranker, {"stars": [BiasModel(), model]})) == 1


@pytest.mark.parametrize("threads", [0, -1, 1.5, "all"])
def test_invalid_thread_count_is_rejected(threads):
    with pytest.raises(api.InputError, match="threads"):
        api.fit("global_mean", DATA, threads=threads)


def test_fit_passes_threads_to_a_class_with_that_hyperparameter():
    assert api.fit(CustomModel(), DATA, threads=5).model.threads == 5
