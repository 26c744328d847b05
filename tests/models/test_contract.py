"""The contract, including the leak tests, that every method in config.yaml must satisfy."""

from dataclasses import replace

import numpy as np
import pytest
from graphs import DEFAULTS, build_method, make_random_matrix, make_ratings_from_matrix
from leaks import find_leaks, parametrize_protocols
from review_texts import add_tokens

from tastegraph.data.splitting.cutoff import find_cutoff_date
from tastegraph.data.splitting.validation_sets import build_kfold_masks
from tastegraph.errors import NotApplicableError
from tastegraph.estimators.base import make_cache_key
from tastegraph.models.prediction import predict_ratings

pytestmark = pytest.mark.parametrize("name", DEFAULTS["methods"])
CLUSTER_COUNTS = {"user_clusters": 6, "business_clusters": 4}  # the defaults exceed these graphs' node counts


def build_model(name, temporal=False):
    return build_method(name, temporal, **(CLUSTER_COUNTS if name in ("clustered", "hybrid") else {}))


def make_ratings_and_test_mask(temporal):
    """Returns ratings and the test mask of one fold. Some users and businesses have only test ratings."""
    ratings = add_tokens(make_ratings_from_matrix(make_random_matrix(7, 60, 30, 0.3)))
    is_cold = np.isin(ratings.users, [0, 20, 21]) | np.isin(ratings.businesses, [1, 9])
    ratings = replace(ratings, dates=np.where(is_cold, ratings.dates.max(), ratings.dates))
    held_out = (
        ratings.dates >= find_cutoff_date(ratings.dates, 0.25)
        if temporal
        else build_kfold_masks(len(ratings), 5, 0)[0]
    )
    return ratings, held_out | is_cold


def fit_and_predict(name, ratings, held_out, temporal=False):
    return predict_ratings(build_model(name, temporal).fit(ratings.take(~held_out)), ratings.take(held_out))


def drop_unrated_nodes(ratings):
    """Returns `ratings` without the users and businesses that have no rating, with compacted indices."""
    user_rows, users = np.unique(ratings.users, return_inverse=True)
    business_rows, businesses = np.unique(ratings.businesses, return_inverse=True)
    return replace(
        ratings,
        users=users.astype(np.int32),
        businesses=businesses.astype(np.int32),
        user_ids=ratings.user_ids[user_rows],
        business_ids=ratings.business_ids[business_rows],
        records=ratings.records.take(business_rows),
    )


@parametrize_protocols
def test_no_leak(name, kind, train_on):
    assert find_leaks(build_model(name, kind == "temporal"), kind, train_on) == set()


@pytest.mark.parametrize("temporal", [False, True])
def test_predictions_are_independent_of_cold_nodes(name, temporal):
    ratings, held_out = make_ratings_and_test_mask(temporal)
    original = np.array(fit_and_predict(name, ratings, held_out, temporal))
    deleted = held_out & (
        (np.arange(len(ratings)) % 2 == 0) | (ratings.users == 20) | (ratings.businesses == 1)
    )
    reduced = drop_unrated_nodes(ratings.take(~deleted))
    assert reduced.n_users < ratings.n_users - 1
    np.testing.assert_array_equal(
        fit_and_predict(name, reduced, held_out[~deleted], temporal), original[:, ~deleted[held_out]]
    )


def test_interface(name):
    ratings, held_out = make_ratings_and_test_mask(False)
    train, test, model = ratings.take(~held_out), ratings.take(held_out), build_model(name)
    initial_key, stars = make_cache_key(model), train.stars.copy()
    assert model.fit(train) is model
    assert make_cache_key(model) == initial_key
    np.testing.assert_array_equal(train.stars, stars)

    values, fallback = model.predict(test.users, test.businesses, test.dates)
    assert (values.dtype, fallback.dtype, values.shape, fallback.shape) == (
        float,
        bool,
        (len(test),),
        (len(test),),
    )
    assert np.isfinite(values).all()

    rows = np.random.default_rng(0).integers(0, len(test), 50)  # any order, with repeats
    np.testing.assert_array_equal(
        model.predict(test.users[rows], test.businesses[rows], test.dates[rows])[0], values[rows]
    )
    assert len(model.predict(test.users[:0], test.businesses[:0], test.dates[:0])[0]) == 0
    assert np.isfinite(model.predict(test.users, test.businesses)[0]).all()


def test_other_scale_without_dates_or_records(name):
    ratings, held_out = make_ratings_and_test_mask(False)
    ratings_only = replace(ratings, stars=ratings.stars * 20, scale=(20, 100), dates=None, records=None)
    if name.startswith("knn_cuisine"):
        with pytest.raises(NotApplicableError, match="no business file"):
            fit_and_predict(name, ratings_only, held_out)
    else:
        assert 50 < np.mean(fit_and_predict(name, ratings_only, held_out).values) < 90


def test_constant_stars_are_predicted(name):
    ratings, held_out = make_ratings_and_test_mask(False)
    constant = replace(ratings, stars=np.full(len(ratings), 4.0))
    np.testing.assert_allclose(fit_and_predict(name, constant, held_out).values, 4, atol=0.02)


@pytest.mark.parametrize("scale", [(0, 4), (-10, 10)])
def test_scale_that_includes_zero(name, scale):
    ratings, held_out = make_ratings_and_test_mask(False)
    stars = np.where(ratings.users == 2, 0, np.interp(ratings.stars, (1, 5), scale))  # one user's norm is 0
    ratings = replace(ratings, stars=stars, scale=scale)
    values = fit_and_predict(name, ratings, held_out).values
    if name in ("projection", "multistep", "clustered", "hybrid"):
        standard_scale_ratings = replace(ratings, stars=np.interp(stars, scale, (1, 5)), scale=(1, 5))
        np.testing.assert_allclose(
            np.interp(values, scale, (1, 5)), fit_and_predict(name, standard_scale_ratings, held_out).values
        )
    assert abs(values.mean() - ratings.mean) < (scale[1] - scale[0]) / 4
