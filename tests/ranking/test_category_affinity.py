"""`CategoryAffinity` boosts a category in which a user's liked businesses are concentrated."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from ranking.synthetic_data import BUSINESSES, build_default_ranker, make_ratings
from scipy.sparse import csr_array

from tastegraph.rankers.history import Histories
from tastegraph.rankers.hybrid.category_affinity import CategoryAffinity
from tastegraph.recommend.fitting import build_recommender

# A category that spans all cuisines and has no effect on the synthetic ratings.
VEGAN_BUSINESSES = [10, 11, 15, 19, 20, 24, 26, 28]
BASE_RATINGS = make_ratings()
CATEGORIES = [
    [*categories_of_business, *["Vegan"] * (code in VEGAN_BUSINESSES)]
    for code, categories_of_business in enumerate(BASE_RATINGS.get_business_attribute("categories"))
]
RATINGS = replace(
    BASE_RATINGS,
    records=BASE_RATINGS.records.drop_columns("categories").append_column("categories", pa.array(CATEGORIES)),
)


def make_history(stars):
    codes = sorted(stars)
    return Histories(csr_array(([float(stars[code]) for code in codes], codes, [0, len(codes)]), (1, 60)))


def test_lift_follows_bayes_rule():
    affinity, history = (
        CategoryAffinity.from_ratings(RATINGS, np.full(60, 0.5)),
        make_history({10: 5, 11: 4, 15: 5, 47: 1, 48: 3}),
    )
    prior = RATINGS.business_counts[VEGAN_BUSINESSES].sum() / len(RATINGS)
    affinity_likelihood, null_likelihood = 0.05 * prior * 0.7**3 * 0.3**0.5, prior**3 * (1 - prior) ** 0.5
    lift = 0.5 * np.log1p(affinity_likelihood / (affinity_likelihood + null_likelihood) * 0.7 / prior)
    assert affinity.compute_lifts(history, RATINGS.scale).toarray()[0] == pytest.approx(
        lift * np.isin(BUSINESSES, VEGAN_BUSINESSES)
    )
    contributions = affinity.compute_contributions(history, RATINGS.scale, np.array([19, 21]))
    assert contributions == pytest.approx(np.outer([1, 1, 1, 0, 0], [lift / 3, 0]))


@pytest.mark.parametrize("stars", [{10: 5}, {10: 2, 11: 1, 15: 2}, {}])
def test_single_or_low_ratings_give_no_lift(stars):
    assert (
        CategoryAffinity.from_ratings(RATINGS, np.ones(60))
        .compute_lifts(make_history(stars), RATINGS.scale)
        .nnz
        == 0
    )


def test_three_ratings_in_rare_category_boost_that_category():
    stars = {"b010": 5, "b011": 5, "b015": 5, "b047": 1}
    boosted, unboosted = (
        build_recommender(
            build_default_ranker("blend", **hyperparameters).fit(RATINGS), RATINGS
        ).recommend_for(stars, 8)
        for hyperparameters in ({}, {"devotion": 0})
    )
    is_vegan, was_vegan = (
        rows.business_id.str[1:].astype(int).isin(VEGAN_BUSINESSES) for rows in (boosted, unboosted)
    )
    assert is_vegan[:5].all() and not was_vegan[:5].all()
    assert boosted.reason[is_vegan].str.contains("Vegan, like").all()
