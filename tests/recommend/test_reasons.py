"""A reason names the terms that raise a business's score. Weights are planted, so the cause is known."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from graphs import make_ratings_from_matrix
from ranking.synthetic_data import get_recommender, make_ratings
from recommend.queries import get_codes, run_query

from tastegraph.rankers.history import Histories
from tastegraph.rankers.hybrid.hybrid_ranker import HybridRanker
from tastegraph.rankers.neighborhood.user_knn import UserKNN
from tastegraph.recommend.fitting import build_recommender

RATINGS = make_ratings()


def plant_weights(source, weight=1.0):
    """Returns the default recommender with `weight` for the term `source`, and 0.01 for all others."""
    model = get_recommender()
    ranker = copy(model.ranker)
    sources = [*(component.link_type for component in ranker.components_), "popularity", "quality", "age"]
    ranker.weights_ = np.where(np.array(sources) == source, weight, 0.01)
    ranker.penalties_, ranker.discovery, ranker.category_affinity_ = 0 * ranker.penalties_, 0.0, None
    return replace(model, ranker=ranker)


@pytest.mark.parametrize(
    ("source", "weight", "pattern"),
    [
        ("popularity", 1, "Popular"),
        ("popularity", -1, "Less known"),
        ("trend", 1, "Popular lately"),
        ("quality", 3, "Highly rated"),
        ("age", -100, "Relatively new"),
        ("area", 1, r"\d\.\d km from Table 15"),
        ("category", 1, "Thai, like Table 15"),
        ("customers", 1, r"(Liked by \d+ people who liked|Draws the same crowd as) Table 15(; popular)?"),
    ],
)
def test_reason_names_only_the_planted_source(source, weight, pattern):
    reasons = plant_weights(source, weight).recommend(like="Table 15", top=2).reason
    assert reasons.str.fullmatch(f"{pattern}; averages [^;]+").all(), reasons.tolist()


def test_source_shared_by_all_alternatives_is_not_named():
    rows = run_query(plant_weights("category"), like="Table 15", cuisine="Thai").rows
    assert rows and not any("Thai, like" in row.reason for row in rows)


def test_customers_shared_by_chance_are_attributed_to_popularity():
    rng = np.random.default_rng(0)
    is_rated = rng.random((3000, 30)) < np.geomspace(0.01, 0.6, 30)
    is_rated[:, 1] = is_rated[:, 10] & (rng.random(3000) < 0.7)  # the only true association
    ratings = make_ratings_from_matrix(np.where(is_rated, 5.0, np.nan))
    model = build_recommender(UserKNN().fit(ratings), ratings)
    rows = run_query(model, like=ratings.business_ids[10], top=5).rows
    reasons = dict(zip(get_codes(rows), (row.reason for row in rows), strict=True))
    assert reasons[1].startswith("Liked by") and reasons[29].startswith("Popular")


@pytest.mark.parametrize("is_nested", [False, True])
def test_terms_sum_to_scores_up_to_a_constant(is_nested):
    ranker = get_recommender().ranker
    if is_nested:
        ranker = HybridRanker(parts=[HybridRanker(parts=[UserKNN()])]).fit(RATINGS)
    for history in (ranker.get_user_histories(np.array([5])), Histories(ranker.histories_[[9]])):
        terms = ranker.explain_scores(history, np.arange(3))
        differences = ranker.score_all_businesses(history)[0] - sum(term.scores for term in terms)
        assert np.ptp(differences) < 1e-4
