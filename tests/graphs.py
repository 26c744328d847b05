"""Builds small rating graphs, and the methods of the default config, for tests."""

from functools import cache

import numpy as np
import pyarrow as pa
import yaml

from tastegraph.config.building import instantiate_spec
from tastegraph.config.entries import resolve_entries
from tastegraph.config.schema import check_config
from tastegraph.data import schema
from tastegraph.data.business.cuisines import assign_groups, read_cuisine_tree
from tastegraph.data.indexing import align_records
from tastegraph.data.ratings import Ratings
from tastegraph.pipeline.bundle import BUNDLE

DEFAULTS = yaml.safe_load((BUNDLE / "config.yaml").read_text(encoding="utf-8"))
SMALL_SWEEPS = {"user_clusters": [0, 3, 6], "business_clusters": [0, 2, 5], "walk_steps": [2, 4, 6]}


@cache
def _resolve_method_entries(temporal):
    config = check_config(
        DEFAULTS | {"sweeps": SMALL_SWEEPS, "split": {"kind": "temporal" if temporal else "kfold"}}
    )
    return resolve_entries(config)["methods"]


def build_method(name, temporal=False, **params):
    """Returns the default config's method `name`, with the hyperparameters `params` replaced."""
    spec = _resolve_method_entries(temporal)[name].spec
    return instantiate_spec(spec | {"settings": spec["settings"] | params})


def make_ratings_from_matrix(matrix, seed=0):
    """Returns the ratings in `matrix` (users, businesses; NaN if missing), with random dates and records."""
    rng = np.random.default_rng(seed)
    users, businesses = (indices.astype(np.int32) for indices in np.nonzero(~np.isnan(matrix)))
    user_ids, business_ids = (
        np.array([f"{side}{index:03}" for index in range(count)], object)
        for side, count in zip("ub", matrix.shape, strict=True)
    )
    cuisines = ["Pizza", "Italian", "Thai", "Sushi Bars", "Japanese", "Laundromat"]
    records = pa.Table.from_pylist(
        [
            {
                "business_id": business,
                "name": f"Place {rng.integers(len(business_ids))}",
                "city": str(rng.choice(["North", "South"])),
                "categories": ["Restaurants", str(rng.choice(cuisines))],
                "latitude": 10 + rng.random(),
                "longitude": 20 + rng.random(),
                "is_open": True,
                "price": int(rng.integers(1, 5)),
                "ambience": [style for style in ("casual", "classy") if rng.random() < 0.4],
            }
            for business in business_ids
        ],
        schema.BUSINESSES,
    )
    return Ratings(
        users,
        businesses,
        matrix[users, businesses],
        user_ids,
        business_ids,
        np.datetime64("2020-01-01") + rng.integers(0, 400, len(users)),
        records=align_records(pa.array(business_ids), [records, assign_groups(records, read_cuisine_tree())]),
    )


def make_random_matrix(seed, n_users=24, n_businesses=16, density=0.3):
    """Returns a random rating matrix (n_users, n_businesses), NaN where missing.

    It has a cold user, a cold business, constant raters, a user with one rating and a disconnected component.
    """
    rng = np.random.default_rng(seed)
    expected_stars = 3.4 + rng.normal(0, 0.6, (n_users, 1)) + rng.normal(0, 0.6, n_businesses)
    stars = np.clip(np.round(expected_stars + rng.normal(0, 0.9, expected_stars.shape)), 1, 5)
    stars[1], stars[2] = 4, 5
    is_rated = rng.random(stars.shape) < density
    is_rated[-4:, :-3] = is_rated[:-4, -3:] = False
    is_rated[-4:, -3:] = rng.random((4, 3)) < 0.7
    is_rated[3] = np.arange(n_businesses) == 0
    is_rated[5] = is_rated[:, 4] = False
    return np.where(is_rated, stars, np.nan)


def predict_all_pairs(model, train):
    """Fits `model` on `train`, and returns the values and fallback flags of all pairs as matrices."""
    users, businesses = (
        indices.ravel().astype(np.int32) for indices in np.indices((train.n_users, train.n_businesses))
    )
    return [array.reshape(train.n_users, -1) for array in model.fit(train).predict(users, businesses)]
