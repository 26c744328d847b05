"""Tests that tuning and stacking are independent of how their hyperparameters are specified."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.data.demo import write_demo_city
from tastegraph.estimators.base import clone_recursively, make_cache_key
from tastegraph.evaluation.fit_metadata import collect_fit_metadata
from tastegraph.models.base import Model
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.ensemble.stacking import StackingRegressor
from tastegraph.models.factors.factorization_machine import BayesianFactorizationMachine
from tastegraph.models.tuning import TunedPredictor
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.tuning import TunedRanker


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    write_demo_city(directory := tmp_path_factory.mktemp("demo"), size=0.03)
    return api.load(directory)


def filter_dataset(dataset, **options):
    return dataset.filter(min_user_reviews=4, min_business_reviews=4, **options)


def test_selection_is_independent_of_grid_type_and_order(dataset):
    grids = [[0, 3, 1000], [1000, 0, 3], [3, 1000, 0]]
    models = {
        f"{container_type.__name__} {index}": TunedPredictor(
            BiasModel(), {"user_penalty": container_type(grid)}
        )
        for index, grid in enumerate(grids)
        for container_type in (list, np.array, pd.Series)
    }
    assert api.cross_validate(models, filter_dataset(dataset), folds=2).metrics.rmse.nunique() == 1
    tuned = api.fit(
        TunedPredictor(BiasModel(), {"user_penalty": np.array([3, 1000])}), filter_dataset(dataset)
    ).model
    assert [(trial["settings"], trial["at_edge"]) for trial in collect_fit_metadata(tuned, 0)["trials"]] == [
        ({"user_penalty": 3}, ["user_penalty"]),
        ({"user_penalty": 1000}, []),
    ]


def test_cache_keys_differ_for_temporary_objects_and_same_named_classes():
    def make_class():
        return type("Custom", (BiasModel,), {})

    keys = [
        make_cache_key(BiasModel(user_penalty=make_value()))
        for make_value in (object, lambda: np.zeros(1))
        for _ in range(50)
    ]
    keys += [make_cache_key(make_class()()) for _ in range(5)]
    assert len(set(keys)) == len(keys)
    assert make_cache_key(BiasModel(user_penalty=np.int64(3))) == make_cache_key(BiasModel(user_penalty=3))


@pytest.mark.parametrize("container", [list, tuple, lambda models: np.array(models, object)])
def test_temporal_validation_propagates_to_members_in_any_container(dataset, container):
    data, member = (
        filter_dataset(dataset, test_share=0.2),
        TunedPredictor(BiasModel(), {"user_penalty": [1, 8]}),
    )
    (copy,) = clone_recursively(StackingRegressor(container([member])), temporal=True).models
    assert copy.temporal and not member.temporal
    stacks = {
        "implicit": StackingRegressor(container([member])),
        "explicit": StackingRegressor([copy], temporal=True),
    }
    assert api.cross_validate(stacks, data, kind="temporal").metrics.rmse.nunique() == 1


def test_temporal_validation_propagates_to_grid_candidates():
    search = TunedPredictor(api.method("projection"), {"centre": [api.method("tuned_baseline")]})
    assert clone_recursively(search, temporal=True).grid["centre"][0].temporal


@pytest.mark.parametrize("name", ["clustered", "knn_cuisine"])
def test_tuned_baseline_on_groups_supports_temporal_split_and_records_trials(dataset, name):
    params = {"user_clusters": 30, "business_clusters": 20} if name == "clustered" else {}
    model, data = (
        api.method(name, temporal=True, centre="tuned_baseline", **params),
        filter_dataset(dataset, test_share=0.2),
    )
    assert 0.8 < api.cross_validate(model, data, kind="temporal").metrics.rmse.item() < 1.6
    assert {trial["part"] for trial in collect_fit_metadata(api.fit(model, data).model, 0)["trials"]} == {
        "Baseline"
    }


def test_tuned_member_provides_same_components(dataset):
    class WithComponents(BayesianFactorizationMachine):
        components = BayesianFactorizationMachine.compute_effects

    model = WithComponents(sweeps=4)
    stacks = {
        "plain": StackingRegressor([model]),
        "tuned": StackingRegressor([TunedPredictor(model, {"sweeps": [4]})]),
    }
    names = [api.fit(stack, filter_dataset(dataset)).model.feature_names_ for stack in stacks.values()]
    assert names[0] == names[1] and "0: latent" in names[1]


def test_default_reference_is_baseline_under_any_label(dataset):
    def get_reference(methods, **options):
        return api.cross_validate(
            methods, filter_dataset(dataset), folds=2, **options
        ).metrics.reference.iloc[0]

    custom_model = BiasModel(user_penalty=4, business_penalty=6)
    assert (
        get_reference({"custom": custom_model, "tuned": "tuned_baseline", "mean": "global_mean"}) == "tuned"
    )
    assert get_reference({"custom": custom_model, "built": api.method("naive_baseline")}) == "built"
    assert get_reference({"custom": custom_model, "tuned": "tuned_baseline"}, reference="custom") == "custom"
    with pytest.raises(api.InputError, match="unknown label 'other'"):
        get_reference({"custom": custom_model}, reference="other")


COLD_USER_FRACTIONS = []


@dataclass
class Spy(Model):
    """Appends the fraction of cold users in each `predict` call to `COLD_USER_FRACTIONS`."""

    parameter: int = 0

    def fit(self, train):
        self.counts_ = train.user_counts
        return self

    def predict(self, users, businesses, dates=None):
        COLD_USER_FRACTIONS.append(np.mean(self.counts_[users] == 0))
        return np.full(len(users), 3.0)


@dataclass
class RankingSpy(Spy, Ranker):
    def scores(self, users):
        self.predict(users, None)
        return np.zeros((len(users), self.business_count_))

    def fit(self, train):
        self.business_count_ = train.n_businesses
        return super().fit(train)


def test_train_on_all_validates_on_no_cold_user(dataset):
    data = dataset.filter(min_user_reviews=12, min_business_reviews=4, train_on="all")
    COLD_USER_FRACTIONS.clear()
    api.cross_validate(
        [TunedPredictor(Spy(), {"parameter": [0, 1]}), StackingRegressor([Spy()])], data, folds=5
    )
    api.cross_validate_rankers(TunedRanker(RankingSpy(), {"parameter": [0, 1]}), data, folds=5)
    assert len(COLD_USER_FRACTIONS) > 50 and max(COLD_USER_FRACTIONS) == 0


def test_review_after_cutoff_keeps_earlier_training_rating():
    rows = [("u", "a", 1, "2020-01-01"), ("v", "a", 1, "2020-01-02"), ("v", "b", 1, "2020-01-03")]
    later_rows = [("u", "b", 2, "2020-02-01"), ("u", "b", 4, "2020-02-02"), ("u", "a", 5, "2020-02-02")]
    data = api.from_frame(pd.DataFrame(rows + later_rows, columns=["user", "item", "stars", "date"]))
    split_data = data.filter(categories=[], min_user_reviews=0, min_business_reviews=0, test_share=0.5)
    assert list(split_data.to_frame().stars) == [1, 4, 1, 1]
    for input_data in (data, split_data):
        predictions = api.cross_validate(
            "global_mean", input_data, kind="temporal", test_share=0.5
        ).predictions
        assert predictions[["user_id", "business_id", "stars", "prediction"]].to_numpy().tolist() == [
            ["u", "b", 4, 1]
        ]


def test_rankers_without_als_have_reference(dataset):
    def get_metrics(rankers):
        return api.cross_validate_rankers(rankers, filter_dataset(dataset), folds=2).metrics

    assert set(get_metrics({"walk": "spreading", "counts": "popularity"}).reference) == {"counts"}
    metrics = get_metrics(["spreading", "trending"])
    assert set(metrics.reference) == {metrics.ndcg.idxmax()}
    assert metrics.ndcg_difference.tolist() == pytest.approx((metrics.ndcg - metrics.ndcg.max()).tolist())
