"""Synthetic ratings in which each user prefers one city and one cuisine, and the default rankers."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
from graphs import DEFAULTS, make_ratings_from_matrix

from tastegraph.config.building import instantiate_spec
from tastegraph.config.entries import resolve_entries
from tastegraph.config.schema import check_config
from tastegraph.data import schema
from tastegraph.data.business.cuisines import assign_groups, read_cuisine_tree
from tastegraph.data.indexing import align_records
from tastegraph.recommend.fitting import build_recommender

BUSINESSES = np.arange(60)
CUISINES = np.array(["Thai", "Mexican", "Pizza"])[BUSINESSES % 3]
CITIES = np.where(BUSINESSES < 30, "Northby", "San José")
# The businesses that lists must exclude are also the most popular ones.
CLOSED_BUSINESSES = [0, 1, 32]
POOR_BUSINESSES = [4, 5, 33, 34]
CHAIN_NAMES = {3: "Noodle Bros", 6: "The Noodle Bros.", 9: "Noodle Bros Takeaway", 36: "Noodle Bros"}
BUSINESS_NAMES = CHAIN_NAMES | {12: "Café Olé", 13: "=1+1 \x1b[31mDiner"}


@cache
def _resolve_ranker_entries(temporal, scale):
    config = check_config(DEFAULTS | {"split": {"kind": "temporal" if temporal else "kfold"}, "scale": scale})
    return resolve_entries(config)["rankers"]


def build_default_ranker(name, temporal=False, scale=(1, 5), **hyperparameters):
    """Builds the unfitted ranker `name` of the default config, with `hyperparameters` overridden."""
    spec = _resolve_ranker_entries(temporal, scale)[name].spec
    return instantiate_spec(spec | {"settings": spec["settings"] | hyperparameters})


def make_ratings(user_count=300):
    """Generates the ratings of `user_count` users for 60 businesses, with dates and business attributes."""
    rng = np.random.default_rng(0)
    user_cities, user_cuisines = rng.integers(2, size=(user_count, 1)), rng.integers(3, size=(user_count, 1))
    probabilities = np.where(user_cities == BUSINESSES // 30, 0.1, 0.01) * np.where(
        user_cuisines == BUSINESSES % 3, 4, 1
    )
    probabilities[:, [*CLOSED_BUSINESSES, *POOR_BUSINESSES, *CHAIN_NAMES]] *= 1.8
    stars = np.clip(
        np.round(
            rng.normal(np.where(np.isin(BUSINESSES, POOR_BUSINESSES), 2.8, 4.1), 0.9, probabilities.shape)
        ),
        1,
        5,
    )
    is_rated = rng.random(probabilities.shape) < probabilities
    is_rated[np.arange(user_count), rng.integers(60, size=user_count)] = True
    ratings = make_ratings_from_matrix(np.where(is_rated, stars, np.nan))
    rows = [
        {
            "business_id": business,
            "name": BUSINESS_NAMES.get(code, f"Table {code}"),
            "city": CITIES[code],
            "categories": ["Restaurants", CUISINES[code]],
            "latitude": 10 + code // 30 * 0.3 + rng.random() * 0.02,
            "longitude": 20 + rng.random() * 0.02,
            "is_open": code not in CLOSED_BUSINESSES,
            "ambience": [],
        }
        for code, business in enumerate(ratings.business_ids)
    ]
    businesses = pa.Table.from_pylist(rows, schema.BUSINESSES)
    records = align_records(
        pa.array(ratings.business_ids), [businesses, assign_groups(businesses, read_cuisine_tree())]
    )
    return replace(ratings, records=records, user_ids=np.array(["-dash", *ratings.user_ids[1:]], object))


@cache
def get_recommender(name="blend"):
    """Returns a cached recommender from the default ranker `name`, fitted on `make_ratings()`."""
    ratings = make_ratings()
    return build_recommender(build_default_ranker(name).fit(ratings), ratings)
