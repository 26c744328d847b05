import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.demo import write_demo_city
from tastegraph.models.base import Model
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.walks.random_walk import RandomWalk
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.neighborhood.rp3beta import RP3beta

EXAMPLE = pd.DataFrame(
    [
        (user, business, stars)
        for user, row in {
            1: {"a": 5, "b": 3, "d": 1},
            2: {"a": 4, "c": 2},
            3: {"b": 4, "c": 5, "d": 2},
            4: {"a": 1, "c": 4, "d": 5},
        }.items()
        for business, stars in row.items()
    ],
    columns=["userId", "item_id", "rating"],
)


@pytest.fixture(scope="module")
def demo_data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    write_demo_city(directory, size=0.03)
    return api.load(directory)


def filter_small(demo_data, **options):
    return demo_data.filter(min_user_reviews=3, min_business_reviews=3, **options)


def test_predict_accepts_known_and_unknown_ids():
    model = api.fit("naive_baseline", api.from_frame(EXAMPLE))
    frame = model.predict([1, "2", 99, 1], ["c", "b", "a", "new"])
    assert list(frame.user_id) == ["1", "2", "99", "1"]
    assert list(frame.prediction) == pytest.approx([3.3939, 3.2273, 10 / 3, 3], abs=1e-4)
    assert list(frame.fallback) == [False, False, True, True]
    assert len(model.predict(1, ["a", "b", "c"])) == 3
    assert len(model.predict([], [])) == 0


@pytest.mark.parametrize("dtype", [object, "str", "category", int, float])
def test_predict_pairs_columns_by_position_for_any_index_or_dtype(dtype):
    model = api.fit("naive_baseline", api.from_frame(EXAMPLE))
    users, businesses = pd.Series([2, 99, 1, 2], index=[3, 2, 1, 1]).astype(dtype), pd.Series(list("bacc"))
    pd.testing.assert_frame_equal(
        model.predict(users, businesses), model.predict([2, 99, 1, 2], list("bacc"))
    )


def test_predictions_are_clipped_and_hyperparameters_are_validated():
    data = api.from_frame(EXAMPLE.set_index(["userId", "item_id"]))
    assert api.fit("knn_printed", data).predict(1, "c").prediction.item() == 5
    assert api.fit("multistep", data, steps=2).predict(1, "c").prediction.item() == pytest.approx(
        3.1521, abs=1e-4
    )
    with pytest.raises(api.InputError, match="even"):
        api.fit("multistep", data, steps=3)
    with pytest.raises(api.InputError, match="Did you mean 'pearson'"):
        api.fit("pearsen", data)


def test_from_frame_with_business_records_equals_load(demo_data):
    actual = api.from_frame(
        demo_data.to_frame().sample(frac=1, random_state=0), demo_data.businesses.to_pandas()
    )
    assert actual.table == demo_data.table
    assert actual.businesses == demo_data.businesses


@pytest.mark.parametrize("name", ["knn_cuisine_style", "hybrid_tuned", "ensemble"])
def test_unknown_pairs_are_predicted_by_models_that_use_records(demo_data, name):
    data = filter_small(demo_data)
    user, business = data.to_frame().iloc[0, :2]
    frame = api.fit(name, data).predict([user, "new", "new"], ["new", business, "new"], "2012-06-01")
    assert frame.prediction.between(2, 5).all()


def test_recommends_only_unrated_businesses(demo_data):
    data = filter_small(demo_data)
    ratings, recommender = data.to_frame(), api.fit_ranker("blend", data)
    user = ratings.user_id.mode()[0]
    user_ratings = ratings[ratings.user_id == user].set_index("business_id").stars
    recommendations = recommender.recommend(user, top=5)
    assert list(recommendations["rank"]) == [1, 2, 3, 4, 5]
    assert not set(recommendations.business_id) & set(user_ratings.index)
    assert list(recommender.recommend_for(user_ratings.to_dict(), top=5).business_id) == list(
        recommendations.business_id
    )
    with pytest.raises(api.InputError, match="'nobody'"):
        recommender.recommend("nobody")
    with pytest.raises(api.InputError, match="'nowhere'"):
        recommender.recommend_for({"nowhere": 5})


def test_cross_validate_accepts_instances_without_fitting_them(demo_data):
    data, instance = filter_small(demo_data), BiasModel(user_penalty=5, business_penalty=5)
    metrics, predictions = api.cross_validate({"custom": instance, "mean": "global_mean"}, data, folds=3)
    custom_rows = predictions[predictions.method == "custom"]
    by_fold = ((custom_rows.stars - custom_rows.prediction) ** 2).groupby(custom_rows.fold).mean()
    assert metrics.rmse["custom"] == pytest.approx(np.sqrt(by_fold).mean())
    assert len(custom_rows) == len(data)
    assert not hasattr(instance, "mean_")


def test_temporal_validation_rejects_thresholds_on_future_ratings(demo_data):
    with pytest.raises(api.InputError, match="future"):
        api.cross_validate("global_mean", filter_small(demo_data), kind="temporal")
    data = filter_small(demo_data, test_share=0.2)
    test_rows = api.cross_validate("global_mean", data, kind="temporal").predictions.merge(data.to_frame())
    assert (test_rows.date >= data.first_test_day).all()
    with pytest.raises(api.InputError, match="conflicts with the cutoff"):
        api.cross_validate("global_mean", data, kind="temporal", test_share=0.5)
    with pytest.raises(api.InputError, match="future"):
        filter_small(filter_small(demo_data), test_share=0.2)
    results = api.cross_validate(
        {"named": "knn_tuned", "built": api.method("knn_tuned")}, data, kind="temporal"
    )
    assert results.metrics.rmse["named"] == results.metrics.rmse["built"]


class MutatingModel(Model):
    """Mutates the training ratings in `fit`, and returns None instead of `self`."""

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, train):
        self.mean_ = train.stars.mean()
        train.stars[:] -= self.mean_

    def predict(self, users, businesses, dates=None):
        return np.full(len(users), self.mean_ + self.shift)


def test_mutating_model_does_not_affect_tuning_or_other_methods(demo_data):
    data = filter_small(demo_data)
    assert api.fit(MutatingModel(), data, tune={"shift": [2, 1, 0]}).model.best_hyperparameters_ == {
        "shift": 0
    }
    scores = api.cross_validate([MutatingModel(), "global_mean"], data, folds=2).metrics.rmse
    assert scores["MutatingModel"] == scores["global_mean"]
    with pytest.raises(api.InputError, match="an instance of"):
        api.cross_validate(MutatingModel, data)


def test_method_accepts_instances_array_grids_and_new_entries(demo_data):
    model = api.method(
        "custom", model="walk", centre=BiasModel(user_penalty=3), tune={"steps": np.arange(2, 7, 2)}
    )
    assert api.fit(model, filter_small(demo_data)).model.best_model_.centre.user_penalty == 3
    assert model.grid == [{"steps": [2, 4, 6]}]


@pytest.mark.parametrize(
    ("model", "hyperparameters", "message"),
    [
        (RandomWalk(steps=3), {}, r"RandomWalk\.steps: 3 is not allowed.*even"),
        (RandomWalk(), {"decay": 2}, r"RandomWalk\.decay: 2 is not allowed"),
        (RandomWalk(), {"stepz": 4}, "Did you mean 'steps'"),
        (RandomWalk(), {"shrinkage": 1}, "shrinkage has no effect"),
        (RandomWalk(centre=BiasModel(user_penalty=-1)), {}, r"BiasModel\.user_penalty: -1"),
        (RandomWalk(centre=RP3beta()), {}, r"RandomWalk\.centre: .*instance of Model"),
        ("knn", {"centre": RandomWalk(steps=3)}, r"RandomWalk\.steps: 3"),
        (RandomWalk(), {"tune": {"stepz": [2, 4]}}, r"tune\.stepz: .*Did you mean 'steps'"),
        (RandomWalk(), {"tune": {"steps": [2, 3]}}, r"tune\.steps: 3 is not allowed"),
        (RandomWalk(), {"tune": {"steps": 2}}, "steps needs a list"),
        (RandomWalk(), {"tune": "steps"}, "^tune: "),
        (RandomWalk(), {"tune": {"steps": [2]}, "search": "all"}, "search: 'all' is not allowed"),
        (MutatingModel(shift="much"), {}, r"MutatingModel\.shift: 'much'"),
    ],
)
def test_instances_are_validated_like_config_entries(model, hyperparameters, message):
    with pytest.raises(api.InputError, match=message):
        api.fit(model, api.from_frame(EXAMPLE), **hyperparameters)


def test_validation_converts_scalars_and_keeps_other_objects():
    class WithWeights(MutatingModel):
        def __init__(self, weights=None, label=None):
            self.weights, self.label = weights, label

    assert type(api.method(RandomWalk(steps=4.0)).steps) is int
    copy = api.method(WithWeights(weights := np.ones(3), "007"))
    assert (copy.weights is weights, copy.label) == (True, "007")


def test_ranker_instance_can_be_tuned(demo_data):
    model = api.ranker(RP3beta(alpha=2), tune={"beta": range(2)}, seed=3)
    assert (model.grid, model.seed) == ({"beta": [0, 1]}, 3)
    best = api.fit_ranker(model, filter_small(demo_data)).ranker
    assert (best.alpha, best.beta in (0, 1)) == (2, True)


def test_top_must_be_an_integer():
    recommender = api.fit_ranker("popularity", api.from_frame(EXAMPLE))
    assert len(recommender.recommend(2, top=2.0)) == 2
    for top in (1.5, "many", None, float("inf")):
        with pytest.raises(api.InputError, match=r"^top should be"):
            recommender.recommend(2, top=top)


@pytest.mark.parametrize("kind", ["temporal", "last"])
def test_several_folds_are_rejected_for_single_fold_splits(demo_data, kind):
    with pytest.raises(api.InputError, match=rf"split\.folds: 3 .*{kind}` has one fold.*`split\.folds: 1`"):
        api.cross_validate("global_mean", demo_data, kind=kind, folds=3)
    assert set(api.cross_validate("global_mean", demo_data, kind=kind, folds=1).predictions.fold) == {0}


def test_ranker_receives_the_same_codes_as_in_the_folds(demo_data):
    class IdRecordingRanker(Ranker):
        def fit(self, train):
            self.ids_ = list(train.user_ids), list(train.business_ids)
            return self

    data = filter_small(demo_data, test_share=0.2)
    expected = data.build_folds(Split(kind="temporal"), 0).ratings
    assert expected.n_businesses < data.businesses.num_rows
    assert api.fit_ranker(IdRecordingRanker(), data).ranker.ids_ == (
        list(expected.user_ids),
        list(expected.business_ids),
    )


def test_plain_array_is_accepted_from_centre_model():
    data = api.from_frame(EXAMPLE)
    actual, expected = (
        api.fit("knn", data, centre=baseline).predict(1, "c") for baseline in (MutatingModel(), "global_mean")
    )
    assert actual.prediction.item() == pytest.approx(expected.prediction.item())


def test_ranking_score_from_too_few_lists_is_rejected():
    frame = pd.DataFrame(
        {"user": np.arange(120) // 6, "item": np.arange(120) % 17, "stars": [9000] + [20] * 119}
    )
    with pytest.raises(api.InputError, match=r"Only 1 of \d+ lists.*`columns\.stars: false`"):
        api.cross_validate_rankers("popularity", api.from_frame(frame, scale=(1, 9000)))
