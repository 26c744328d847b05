"""Tests the stacking ensemble on synthetic signals."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pytest
from accuracy.synthetic_signal import (
    START_DATE,
    compute_test_rmse,
    draw_normal,
    make_synthetic_signal,
    split_train_test,
)
from graphs import build_method, make_ratings_from_matrix, predict_all_pairs

from tastegraph.data import schema
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.models.base import Model, Prediction
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.baselines.mean_predictor import MeanPredictor
from tastegraph.models.ensemble.pair_features import PairFeatures
from tastegraph.models.ensemble.stacking import StackingRegressor


@dataclass
class MemorizingModel(Model):
    """Predicts its training ratings exactly, and has a large error on every other pair."""

    def fit(self, train):
        self.table_ = np.full((train.n_users, train.n_businesses), train.mean + 3)
        self.table_[train.users, train.businesses] = train.stars
        return self

    def predict(self, users, businesses, dates=None):
        return Prediction(self.table_[users, businesses], np.zeros(len(users), bool))


@dataclass
class MinimumSizeModel(MeanPredictor):
    """Is not applicable to fewer than `min_ratings` training ratings."""

    min_ratings: int = 10**9

    def fit(self, train):
        if len(train) < self.min_ratings:
            raise NotApplicableError("Too few ratings.")
        return super().fit(train)


def make_bias_ratings(**options):
    user_biases, business_biases = draw_normal(200), draw_normal(80)
    return make_synthetic_signal(
        lambda user, business, _: user_biases[user] + business_biases[business], **options
    )


def test_weights_are_fitted_out_of_fold():
    train, test = split_train_test(make_bias_ratings(density=0.2))
    stack = StackingRegressor([MemorizingModel(), BiasModel()])
    assert compute_test_rmse(stack, train, test) < 0.35
    assert stack.weights_ == pytest.approx([0, 1], abs=0.02)


def test_meta_learner_fits_nonlinear_interaction():
    user_biases, business_biases = draw_normal(500), draw_normal(100)
    ratings = make_synthetic_signal(
        lambda user, business, _: np.minimum(user_biases[user] + business_biases[business], 0.5),
        500,
        100,
        0.6,
        noise_std=0.2,
    )
    train, test = split_train_test(ratings)
    assert compute_test_rmse(StackingRegressor([BiasModel()]), train, test) < 0.8 * compute_test_rmse(
        BiasModel(), train, test
    )


def test_member_components_are_features():
    signal = draw_normal(500, 100)

    class WithOracleComponent(BiasModel):
        def components(self, users, businesses, dates=None):
            return {"oracle": signal[users, businesses]}

    train, test = split_train_test(
        make_synthetic_signal(lambda user, business, _: signal[user, business], 500, 100, 0.6, noise_std=0.1)
    )
    assert compute_test_rmse(
        StackingRegressor([WithOracleComponent()]), train, test
    ) < 0.5 * compute_test_rmse(StackingRegressor([BiasModel()]), train, test)


def test_prediction_is_bitwise_independent_of_batch_and_cold_users():
    ratings = make_bias_ratings()
    train, test = split_train_test(
        ratings, (ratings.users % 7 == 0) & (ratings.businesses < 30) | (ratings.users == 199)
    )
    full_model = build_method("ensemble").fit(train)
    assert full_model.meta_learner_.networks_
    reduced_model = build_method("ensemble").fit(replace(train, user_ids=train.user_ids[:-1]))
    np.testing.assert_array_equal(
        reduced_model.predict(test.users[:3], test.businesses[:3], test.dates[:3]).values,
        full_model.predict(test.users, test.businesses, test.dates).values[:3],
    )


def test_inapplicable_members_are_dropped():
    train, test = split_train_test(make_bias_ratings(density=0.05))
    # The last member fails only on inner folds.
    stack = StackingRegressor([MinimumSizeModel(), BiasModel(), MinimumSizeModel(min_ratings=len(train))])
    assert compute_test_rmse(stack, train, test) == compute_test_rmse(
        StackingRegressor([BiasModel()]), train, test
    )
    assert list(stack.members_) == [1]
    with pytest.raises(NotApplicableError, match="Too few ratings"):
        StackingRegressor([MinimumSizeModel()]).fit(train)
    with pytest.raises(InputError, match="at least one"):
        StackingRegressor([]).fit(train)


@pytest.mark.parametrize("enough_ratings, expected_fit_count", [(1, 2), (10**6, 6)])
def test_temporal_inner_folds_stop_at_enough_ratings(enough_ratings, expected_fit_count):
    last_training_dates = []

    class Spy(MeanPredictor):
        def fit(self, train):
            self.last_date_ = train.dates.max()
            last_training_dates.append(self.last_date_)
            return super().fit(train)

        def predict(self, users, businesses, dates=None):
            assert dates is None or (dates > self.last_date_).all()
            return super().predict(users, businesses, dates)

    StackingRegressor([Spy()], enough_ratings=enough_ratings, temporal=True).fit(
        make_bias_ratings(density=0.05)
    )
    assert len(set(last_training_dates)) == expected_fit_count


def test_dates_false_equals_missing_dates():
    train, test = split_train_test(make_synthetic_signal(lambda user, business, day: day / 200, density=0.15))
    dates_disabled, dates_missing = (
        build_method("ensemble", dates=False).fit(train),
        build_method("ensemble").fit(replace(train, dates=None)),
    )
    np.testing.assert_array_equal(
        dates_disabled.predict(test.users, test.businesses, test.dates),
        dates_missing.predict(test.users, test.businesses),
    )


@pytest.mark.parametrize("temporal", [False, True])
def test_tiny_dataset_gives_predictions_within_scale(temporal):
    missing = np.nan
    train = make_ratings_from_matrix(
        np.array([[5, 3, missing, 1], [4, missing, 2, missing], [missing, 4, 5, 2], [1, missing, 4, 5]])
    )
    values, _ = predict_all_pairs(build_method("ensemble", temporal), train)
    assert np.all((values >= 1) & (values <= 5))


def test_temporal_validation_works_with_dates_false():
    ratings = make_synthetic_signal(lambda user, business, day: day / 200, density=0.1)
    train, test = split_train_test(ratings, ratings.dates > START_DATE + np.timedelta64(600, "D"))
    assert compute_test_rmse(build_method("ensemble", True), train, test) < 0.8
    assert compute_test_rmse(build_method("ensemble", True, dates=False), train, test) > 1


def test_null_business_records_are_accepted():
    train, test = split_train_test(make_bias_ratings(density=0.15))
    empty = pa.Table.from_pylist([{}] * train.n_businesses, schema.BUSINESSES)
    assert compute_test_rmse(build_method("ensemble"), replace(train, records=empty), test) < 0.4


def test_temporal_features_match_worked_example():
    train = replace(
        make_ratings_from_matrix(np.array([[1.0, 2, 3, 4, np.nan]])),
        dates=START_DATE + np.array([9, 0, 5, 5], "timedelta64[D]"),
    )
    query = np.array([0], np.int32), np.array([4], np.int32), START_DATE + np.array([5], "timedelta64[D]")
    features = {name: np.expm1(values[0]) for name, values in PairFeatures(train).transform(*query)}
    expected = {
        "user earlier ratings": 1,
        "user ratings that day": 2,
        "user later ratings": 1,
        "user days since the previous": 5,
        "user days until the next": 4,
        "business earlier ratings": 0,
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected)
