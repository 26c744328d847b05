"""A sweep gives the scores of the corresponding cross-validation, and is validated before it runs."""

from dataclasses import dataclass

import numpy as np
import pytest
import yaml
from graphs import DEFAULTS
from project import ROOT

from tastegraph import api
from tastegraph.config.comparison import merge_configs
from tastegraph.config.study import Study
from tastegraph.config.sweeps import find_reusable_batches
from tastegraph.data.demo import write_demo_city
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.evaluation.sweeps import build_sweep_rows
from tastegraph.models.base import Model
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.papers.published import read_papers
from tastegraph.report.figures.sweep_axes import format_label, needs_log_axis

NO_BUILT_IN_SWEEPS = {"user_clusters": [], "business_clusters": [], "walk_steps": []}
ENTRY_NAMES = {"methods": ["svd", "projection", "clustered"], "rankers": ["spreading"]}


@dataclass
class ConstantModel(Model):
    stars: float = 3.0
    unit: str = "whole"

    def fit(self, train):
        if self.unit == "none":
            raise NotApplicableError("it has no unit")
        return self

    def predict(self, users, businesses, dates=None):
        return np.full(len(users), self.stars / (2 if self.unit == "half" else 1))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("demo")
    write_demo_city(directory, size=0.03)
    return api.load(directory).filter(min_user_reviews=4, min_business_reviews=4)


def plan_sweep(definition):
    """Returns the sweep with the YAML `definition` in a study of few entries."""
    entries = {
        section: {name: DEFAULTS[section][name] for name in names} for section, names in ENTRY_NAMES.items()
    }
    sweeps = NO_BUILT_IN_SWEEPS | {"a": yaml.safe_load(definition)}
    return Study(entries | {"sweeps": sweeps, "recommend": {"method": None}}).sweeps["a"]


def test_points_of_a_tuned_sweep_share_the_baseline_fits(data, monkeypatch):
    training_sets, fit = [], BiasModel.fit
    monkeypatch.setattr(BiasModel, "fit", lambda self, train: training_sets.append(train) or fit(self, train))
    method = {
        "model": "walk",
        "centre": "converged_baseline",
        "normalise": True,
        "tune": {"shrinkage": [1, 9]},
    }
    api.sweep(data, method=method, grid={"decay": [0.2, 0.5, 1]}, kind="holdout", folds=1)
    assert len(training_sets) == 2  # the inner fold's and the outer fold's


def test_custom_model_is_scored_at_each_pair_of_values(data):
    grid = {"unit": ["whole", "half"], "stars": np.array([4, 2, 4])}
    metrics, fold_scores = api.sweep(data, method=ConstantModel(), grid=grid, folds=2)
    assert metrics[["stars", "unit"]].to_numpy().tolist() == [
        [2, "whole"],
        [2, "half"],
        [4, "whole"],
        [4, "half"],
    ]
    expected = [np.abs(data.ratings.stars - stars).mean() for stars in (2, 1, 4, 2)]
    assert list(metrics.mae) == pytest.approx(expected, abs=0.005)
    assert list(fold_scores.groupby(["stars", "unit"], sort=False).mae.mean()) == pytest.approx(
        list(metrics.mae)
    )
    assert (metrics.mae_low < metrics.mae).all() and (metrics.mae < metrics.mae_high).all()


def test_other_hyperparameters_stay_tuned(data):
    penalties = [0.01, 8, 1000]
    method = api.method("tuned_baseline", tune={"user_penalty": penalties, "business_penalty": penalties})
    metrics = api.sweep(data, method=method, grid={"user_penalty": [1, 50]}, folds=2).metrics
    expected = {
        str(value): api.method("tuned_baseline", user_penalty=value, tune={"business_penalty": penalties})
        for value in (1, 50)
    }
    expected["untuned"] = api.method("tuned_baseline", user_penalty=1, business_penalty=5, tune=None)
    rmse = api.cross_validate(expected, data, folds=2).metrics.rmse
    assert list(metrics.rmse) == pytest.approx([rmse["1"], rmse["50"]], abs=1e-12)
    assert abs(rmse["1"] - rmse["untuned"]) > 1e-6


def test_value_may_name_an_entry(data):
    metrics = api.sweep(data, method="projection", grid={"centre": [None, "naive_baseline"]}, folds=2).metrics
    methods = {"plain": "projection", "centered": api.method("projection", centre="naive_baseline")}
    rmse = api.cross_validate(methods, data, folds=2).metrics.rmse
    assert list(metrics.rmse) == pytest.approx([rmse["plain"], rmse["centered"]], abs=1e-12)


def test_ranker_scores_match_cross_validation(data):
    metrics = api.sweep(
        data, ranker="spreading", grid={"beta": [0, 0.9]}, validation=True, folds=2, top=5
    ).metrics
    rankers = {str(beta): api.ranker("spreading", beta=beta) for beta in (0, 0.9)}
    expected = api.cross_validate_rankers(rankers, data, folds=2, top=5).metrics.loc[list(rankers)]
    assert metrics[["ndcg", "recall"]].to_numpy() == pytest.approx(expected[["ndcg", "recall"]].to_numpy())
    assert metrics.validation_ndcg.nunique() == 2


def test_api_reports_inapplicable_model_and_missing_estimator(data):
    with pytest.raises(InputError, match="cannot run: it has no unit"):
        api.sweep(data, method=ConstantModel(), grid={"unit": ["none"]}, folds=2)
    with pytest.raises(InputError, match="exactly one of"):
        api.sweep(data, grid={"unit": ["none"]})


@pytest.mark.parametrize(
    ("definition", "expected_message"),
    [
        ("[1, 2]", "sweeps.a: expected a mapping"),
        ("{grid: {rank: [1]}}", "exactly one of `method` and `ranker`"),
        ("{method: svd, gird: {}}", "sweeps.a.gird: unknown key 'gird'. Did you mean 'grid'"),
        ("{method: sdv, grid: {rank: [1]}}", "sweeps.a.method: unknown method 'sdv'"),
        ("{method: svd}", "sweeps.a.grid: expected one or two"),
        ("{method: svd, grid: {a: [1], b: [1], c: [1]}}", "Found: a, b, c"),
        ("{method: svd, grid: {rnak: [1]}}", "unknown hyperparameter 'rnak'. Did you mean 'rank'"),
        ("{method: svd, grid: {rank: 4}}", "sweeps.a.grid.rank: expected a list"),
        ("{method: svd, grid: {rank: [[4]]}}", "it should be a number, a boolean"),
        ("{method: projection, grid: {steps: [2, 3]}}", "sweeps.a.grid.steps: 3 is not allowed"),
        ("{method: projection, grid: {centre: [nobody]}}", "sweeps.a.grid.centre: unknown method"),
        (
            "{method: projection, grid: {normalise: [true, false], shrinkage: [0, 3]}}",
            "with normalise False and shrinkage 3.0: shrinkage has no effect",
        ),
        (f"{{method: svd, grid: {{rank: {list(range(501))}}}}}", "501 values, and the limit is 500"),
        (f"{{method: svd, grid: {{rank: &v {list(range(71))}, penalty: *v}}}}", "5,041 points"),
    ],
    ids=lambda value: value[:40],
)
def test_invalid_sweep_is_rejected_in_planning(definition, expected_message):
    with pytest.raises(InputError) as error_info:
        plan_sweep(definition)
    assert expected_message in str(error_info.value)


@pytest.mark.parametrize(
    ("template", "expected_batches"),
    [
        ("{method: svd, grid: {rank: [2, %s8]}}", {"a_at_4"}),
        ("{method: clustered, grid: {user_clusters: [0, %s300], steps: [2, 4]}}", {"a_to_250"}),
        ("{method: projection, grid: {steps: [2, %s8]}}", {"a_all"}),
    ],
)
def test_new_value_changes_only_its_batch(template, expected_batches):
    before, after = (plan_sweep(template % value).batches for value in ("", "'4', "))
    assert {name for name in after if after[name] != before.get(name)} == expected_batches


def test_selected_methods_reuse_only_matching_batches():
    study = Study(merge_configs(DEFAULTS, {"methods": {"multistep": {"decay": 0.9}}}))
    batches = find_reusable_batches(study.sweeps, study.methods["hybrid_selected"])
    assert batches == {
        f"{name}_to_{end}": name
        for name in ("user_clusters", "business_clusters")
        for end in (250, 500, 750, 1000)
    }
    assert find_reusable_batches(study.sweeps, study.methods["multistep_selected"]) == {}


def test_grid_study_has_papers_protocol_and_one_batch():
    study = Study(
        merge_configs(DEFAULTS, yaml.safe_load((ROOT / "workflow/studies/sawant-2013-grid.yaml").read_text()))
    )
    for section, options in read_papers()["Sawant 2013"]["protocol"].items():
        assert options.items() <= study.protocol[section].items()
    (batch,) = study.sweeps["clusters"].batches.values()
    counts = list(range(0, 1001, 25))
    assert batch.values == {"user_clusters": counts, "business_clusters": counts}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 4, 8, 16], True),
        ([0, 0.1, 1, 10], True),
        (range(0, 1001, 25), False),
        ([-1, 1, 10, 100], False),
    ],
)
def test_log_axis_follows_spacing(values, expected):
    assert needs_log_axis(values) == expected


def test_figure_label_omits_directory():
    assert format_label("/home/ann/weights.csv") == "weights.csv"


def test_interval_stays_in_the_range_of_the_metric():
    points = [
        {"value": 1, "fold": fold, "test_to_training": 1, "ndcg": score, "recall": 1 - score}
        for fold, score in enumerate([0.01, 0.05])
    ]
    (row,) = build_sweep_rows(points, {"beta": [1]}, "rankers")
    assert row["ndcg_low"] == 0 < row["ndcg"] < row["ndcg_high"] < row["recall_high"] == 1


def test_arguments_that_a_sweep_would_ignore_are_rejected(data):
    with pytest.raises(InputError, match=r"^cutoffs, metrics: not an argument of `sweep`"):
        api.sweep(data, ranker="spreading", grid={"beta": [0]}, metrics=["novelty"], cutoffs=[5])
