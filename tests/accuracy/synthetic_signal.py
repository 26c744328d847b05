"""Generates ratings from a known signal, to test that a model recovers it."""

import numpy as np
import pyarrow as pa

from tastegraph.data.ratings import Ratings
from tastegraph.metrics.rating import compute_rmse
from tastegraph.models.prediction import predict_ratings

START_DATE = np.datetime64("2020-01-01")


def make_synthetic_signal(
    signal, n_users=200, n_businesses=80, density=0.3, noise_std=0.3, day_count=700, seed=0
):
    """Returns ratings of 50 + `signal(users, businesses, days)` + noise, on a scale too wide to clip them.

    Business b is in category b % 4 and in chain b // 8.
    """
    rng = np.random.default_rng(seed)
    users, businesses = np.nonzero(rng.random((n_users, n_businesses)) < density)
    days = rng.integers(0, day_count, len(users))
    stars = 50 + signal(users, businesses, days) + rng.normal(0, noise_std, len(users))
    business_indices = range(n_businesses)
    records = {
        "categories": [[f"category {business % 4}"] for business in business_indices],
        "name": [f"Chain {business // 8}" for business in business_indices],
    }
    return Ratings(
        users.astype(np.int32),
        businesses.astype(np.int32),
        stars,
        np.arange(n_users),
        np.arange(n_businesses),
        START_DATE + days,
        (1.0, 100.0),
        pa.table(records),
    )


def draw_normal(*shape, seed=1):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def split_train_test(ratings, is_test=None):
    """Returns the training and test ratings. The mask `is_test` defaults to a random 15%."""
    if is_test is None:
        is_test = np.random.default_rng(5).random(len(ratings)) < 0.15
    return ratings.take(~is_test), ratings.take(is_test)


def compute_test_rmse(model, train, test):
    """Fits `model` on `train` and returns its RMSE on `test`."""
    return compute_rmse(test.stars, predict_ratings(model.fit(train), test).values)
