"""The contract of every ranker in config.yaml, including the absence of test-set leakage."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from graphs import DEFAULTS, make_random_matrix, make_ratings_from_matrix
from leaks import find_leaks, parametrize_protocols
from models.test_contract import drop_unrated_nodes, make_ratings_and_test_mask
from ranking.synthetic_data import build_default_ranker
from review_texts import add_tokens

from tastegraph.errors import NotApplicableError
from tastegraph.estimators.base import make_cache_key
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.lists import compute_top_k_lists

pytestmark = pytest.mark.parametrize("name", DEFAULTS["rankers"])


def make_reviewed_ratings(matrix):
    return add_tokens(make_ratings_from_matrix(matrix))


def get_all_users(ratings):
    return np.arange(ratings.n_users, dtype=np.int32)


def compute_warm_outputs(name, ratings, held_out, temporal):
    """Returns the scores and top-5 business ids, for the users and businesses with a training rating."""
    train = ratings.take(~held_out)
    model, users = build_default_ranker(name, temporal).fit(train), np.unique(train.users)
    lists = compute_top_k_lists(model, train, users, 5)
    return model.scores(users)[:, train.business_counts > 0], train.business_ids[
        lists[lists != PADDING_INDEX]
    ]


@parametrize_protocols
def test_no_test_set_leakage(name, kind, train_on):
    assert find_leaks(build_default_ranker(name, kind == "temporal"), kind, train_on) == set()


@pytest.mark.parametrize("temporal", [False, True])
def test_outputs_are_invariant_to_cold_codes(name, temporal):
    ratings, held_out = make_ratings_and_test_mask(temporal)
    expected = compute_warm_outputs(name, ratings, held_out, temporal)
    train_only = drop_unrated_nodes(ratings.take(~held_out))
    assert train_only.n_users < ratings.n_users and train_only.n_businesses < ratings.n_businesses
    np.testing.assert_equal(
        compute_warm_outputs(name, train_only, np.zeros(len(train_only), bool), temporal), expected
    )


def test_fit_and_scores_follow_estimator_contract(name):
    ratings, held_out = make_ratings_and_test_mask(False)
    train, model = ratings.take(~held_out), build_default_ranker(name)
    initial_key, stars = make_cache_key(model), train.stars.copy()
    assert model.fit(train) is model
    scores = model.scores(get_all_users(train))
    assert make_cache_key(model) == initial_key
    np.testing.assert_array_equal(train.stars, stars)
    assert scores.shape == (train.n_users, train.n_businesses)
    users = np.array([7, 0, 7, 3], np.int32)
    np.testing.assert_allclose(model.scores(users), scores[users], atol=1e-9)


@pytest.mark.parametrize("min_stars", [1, 0])  # a sparse matrix can drop a rating of 0
def test_list_has_each_unrated_business_once_then_padding(name, min_stars):
    matrix = make_random_matrix(3)
    train = replace(make_reviewed_ratings(matrix - np.nanmin(matrix) + min_stars), scale=(min_stars, 5))
    lists = compute_top_k_lists(build_default_ranker(name).fit(train), train, get_all_users(train), 40)
    for user, ranked_list in enumerate(lists):
        unrated = set(train.businesses) - set(train.businesses[train.users == user])
        assert sorted(ranked_list[: len(unrated)]) == sorted(unrated)
        assert (ranked_list[len(unrated) :] == PADDING_INDEX).all()


def test_scores_are_invariant_to_is_open(name):
    train = make_reviewed_ratings(make_random_matrix(4))
    column_index = train.records.column_names.index("is_open")
    records = train.records.set_column(column_index, "is_open", [np.arange(train.n_businesses) % 2 == 0])
    scores = [
        build_default_ranker(name).fit(ratings).scores(get_all_users(ratings))
        for ratings in (train, replace(train, records=records))
    ]
    np.testing.assert_array_equal(*scores)


@pytest.mark.parametrize("stars", [None, 1.0, 5.0])
def test_handles_missing_metadata_and_constant_stars(name, stars):
    train = replace(make_reviewed_ratings(make_random_matrix(5)), dates=None, records=None)
    train = train if stars is None else replace(train, stars=np.full(len(train), stars))
    with (
        pytest.raises(NotApplicableError, match="dates") if name in ("trending", "markov") else nullcontext()
    ):
        assert (
            compute_top_k_lists(build_default_ranker(name).fit(train), train, get_all_users(train), 2)
            != PADDING_INDEX
        ).all()


def test_lists_are_invariant_to_rating_scale(name):
    train = make_reviewed_ratings(make_random_matrix(6, 60, 30))
    doubled = replace(train, stars=2 * train.stars, scale=(2.0, 10.0))
    lists = [
        compute_top_k_lists(
            build_default_ranker(name, scale=ratings.scale).fit(ratings), ratings, get_all_users(ratings), 5
        )
        for ratings in (train, doubled)
    ]
    np.testing.assert_array_equal(*lists)


def test_concurrent_fits_are_deterministic(name):
    def compute_score_bytes(seed):
        train = make_reviewed_ratings(make_random_matrix(seed, 60, 30))
        return build_default_ranker(name).fit(train).scores(get_all_users(train)).tobytes()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(compute_score_bytes, [1, 2])) == [compute_score_bytes(1), compute_score_bytes(2)]
