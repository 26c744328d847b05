"""Timestamps keep the order of ratings within a day."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.splitting.validation_sets import build_inner_folds
from tastegraph.models.base import Model
from tastegraph.models.ensemble.stacking import StackingRegressor

START_TIME = np.datetime64("2020-01-01T08:00", "ms")


def make_single_day_frame():
    """Returns 30 users who each rate 6 businesses on one day, a minute apart, in a random order."""
    rng = np.random.default_rng(0)
    rows = [
        (f"u{user:02}", f"b{business}", 1 + minute % 5, START_TIME + np.timedelta64(minute, "m"))
        for user in range(30)
        for minute, business in enumerate(rng.permutation(9)[:6])
    ]
    return pd.DataFrame(rows, columns=["user_id", "business_id", "stars", "date"])


def test_timestamps_align_with_ratings_and_dates_stay_days():
    frame = make_single_day_frame()
    ratings = api.from_frame(frame).ratings
    assert (ratings.timestamps.dtype, ratings.dates.dtype) == ("datetime64[ms]", "datetime64[D]")
    assert np.array_equal(ratings.timestamps, frame.sort_values(["user_id", "business_id"])["date"])
    assert np.array_equal(
        ratings.transposed.timestamps, frame.sort_values(["business_id", "user_id"])["date"]
    )
    assert api.from_frame(frame.drop(columns="date")).ratings.timestamps is None


def test_leave_last_out_validates_on_latest_rating_within_a_day():
    train = api.from_frame(make_single_day_frame()).build_folds(Split(kind="last"), 0)[0].train
    [outer_fold] = build_inner_folds(train, False, 0)
    [nested_fold] = build_inner_folds(outer_fold.train, False, 0)
    assert set(outer_fold.test.timestamps) == {START_TIME + np.timedelta64(4, "m")}
    assert set(nested_fold.test.timestamps) == {START_TIME + np.timedelta64(3, "m")}


@dataclass
class MinutePredictor(Model):
    """Predicts the stars of `make_single_day_frame` exactly, if `dates` has the time of day."""

    uses_timestamps = True
    offset: float = 0.0

    def fit(self, train):
        return self

    def predict(self, users, businesses, dates=None):
        if dates is None:
            return np.full(len(users), 3.0)
        return self.offset + 1 + (dates - START_TIME) // np.timedelta64(1, "m") % 5


class DayPredictor(MinutePredictor):
    """Checks that a model gets whole days by default."""

    uses_timestamps = False

    def predict(self, users, businesses, dates=None):
        assert dates is None or dates.dtype == "datetime64[D]"
        return np.full(len(users), 3.0)


def test_predict_receives_timestamps_only_on_request():
    data = api.from_frame(make_single_day_frame())
    methods = {
        "plain": MinutePredictor(),
        "tuned": api.method(MinutePredictor(), tune={"offset": [-0.5, 0.0, 0.5]}),
        "stacked": StackingRegressor(models=[DayPredictor(), MinutePredictor()]),
        "days": DayPredictor(),
    }
    rmse = api.cross_validate(methods, data, kind="holdout", folds=1).metrics["rmse"]
    assert rmse["plain"] == rmse["tuned"] == 0 and rmse["stacked"] < 0.2 < rmse["days"]
    assert api.fit(MinutePredictor(), data).predict("u00", "b0", "2020-01-01 08:03")["prediction"][0] == 4
