"""Ranges, trial budgets, `extends` and ablations, through the config and the API."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from tastegraph import api
from tastegraph.api.variants import resolve_items
from tastegraph.config.building import instantiate_spec
from tastegraph.config.comparison import merge_configs
from tastegraph.config.defaults import load_default_config
from tastegraph.config.entries import resolve_entries
from tastegraph.config.inheritance import expand_entries
from tastegraph.config.metrics import resolve_metrics
from tastegraph.config.schema import check_config
from tastegraph.errors import InputError
from tastegraph.estimators.base import clone, make_cache_key
from tastegraph.estimators.parameter_types import WalkLength
from tastegraph.estimators.search_space import DEFAULT_TRIAL_COUNT, count_points
from tastegraph.evaluation.ablations import compare_method_variants
from tastegraph.models.base import Model
from tastegraph.report.sections.glossary import shorten_paths
from tastegraph.report.tables.ablation_tables import make_ablation_table
from tastegraph.report.tables.result_tables import BETTER_MARK

DEFAULTS = load_default_config()
LOG_RANGE = {"low": 0.01, "high": 100, "log": True}


@dataclass
class Constant(Model):
    """Predicts the training mean at `scale` 1 and `steps` 6, and deviates more with their distance."""

    scale: float = 1.0
    steps: WalkLength = 6
    mode: Literal[1, 5] = 1

    def fit(self, train):
        self.value_ = train.mean + abs(np.log10(self.scale)) / 2 + abs(self.steps - 6) / 50
        return self

    def predict(self, users, businesses, dates=None):
        return np.full(len(users), self.value_)


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(np.argwhere(random.random((40, 30)) < 0.5), columns=["user", "item"])
    return api.from_frame(frame.assign(rating=random.integers(1, 6, len(frame))))


def run_search(data, tune, **options):
    return api.fit(Constant(), data, tune=tune, **options).model


def get_values(search, name):
    return [trial.settings[name] for trial in search.trials_]


def resolve_methods(text, **config):
    return resolve_entries(check_config({"methods": yaml.safe_load(text), **config}))["methods"]


def test_range_search_is_seeded_quiet_and_finds_the_optimum(data, capfd, caplog):
    with ThreadPoolExecutor(2) as pool:
        first, second, other = pool.map(
            lambda seed: run_search(data, {"scale": LOG_RANGE}, seed=seed), [0, 0, 1]
        )
    assert first.trials_ == second.trials_
    assert get_values(first, "scale") != get_values(other, "scale")
    assert len(first.trials_) == DEFAULT_TRIAL_COUNT
    assert 0.5 < first.best_model_.scale < 2
    assert capfd.readouterr() == ("", "")
    assert not caplog.records


@pytest.mark.parametrize("log", [False, True])
def test_integer_range_has_distinct_valid_values(data, log):
    values = get_values(run_search(data, {"steps": {"low": 2, "high": 24, "log": log}}, trials=11), "steps")
    assert len(set(values)) == len(values) == 11
    assert set(values) < set(range(2, 25, 2))
    assert {type(value) for value in values} == {int}


@pytest.mark.parametrize("trials", [1, 4, 9])
def test_budget_covers_all_stages(data, trials):
    stages = [{"scale": [0.1, 10], "mode": [1, 5]}, {"steps": [2, 8]}]
    search = run_search(data, stages, trials=trials, search="separate")
    assert len({json.dumps(trial.settings) for trial in search.trials_}) == len(search.trials_) == trials
    assert set(get_values(search, "mode")) <= {1, 5}
    assert (set(get_values(search, "scale")) <= {0.1, 10}) == (trials <= 8)


def test_small_finite_space_is_exhausted(data):
    search = run_search(data, {"steps": [2, 8]}, trials=9)
    assert (search.strategy, get_values(search, "steps")) == ("exhaustive", [2, 4, 6, 8])


def test_every_shipped_search_gets_the_budget():
    sections = resolve_entries(check_config(DEFAULTS | {"tuning": {"trials": "30"}}))
    searches = {
        name: instantiate_spec(entry.spec)
        for entries in sections.values()
        for name, entry in entries.items()
        if entry.resolved_config["tune"]
    }
    assert {search.budget for search in searches.values()} == {30}
    assert [name for name, search in searches.items() if count_points(search.space) < 30] == [
        "multistep_selected"
    ]
    assert searches["knn_tuned"].model.centre.budget == 30


def test_budget_reaches_the_components_of_an_instance():
    assert api.method(api.method("ensemble"), trials=7).models[1].budget == 7


def test_cached_losses_do_not_change_a_sampled_search(data):
    search = api.method(Constant(), tune={"steps": list(range(2, 30, 2))}, trials=6)
    expected = clone(search).fit(replace(data.ratings))
    losses = {make_cache_key(Constant(**trial.settings)): trial.loss for trial in expected.trials_[::2]}
    assert clone(search).fit(replace(data.ratings), losses).trials_ == expected.trials_


def test_grid_search_does_not_import_optuna():
    script = (
        "import sys, tastegraph.models.tuning as tuning, tastegraph.models.base as base;"
        "assert not tuning.TunedPredictor(base.Model(), {'a': [1]}).get_dynamic_imports();"
        "assert 'optuna' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_range_from_the_command_line_is_parsed():
    entry = resolve_methods("a: {model: svd, tune: {penalty: {low: '1e-2', high: '1', log: 'true'}}}")["a"]
    assert entry.spec["settings"]["grid"] == [
        {"penalty": {"low": 0.01, "high": 1, "log": True, "step": None}}
    ]
    assert "tastegraph.estimators.tpe" in entry.modules


@pytest.mark.parametrize(
    ("tune", "message"),
    [
        ("{steps: {low: 3, high: 8}}", r"steps\.low: 3 is not allowed.*even"),
        ("{steps: {low: 2, high: 8, step: 3}}", "multiple of 2"),
        ("{decay: {low: 0, high: 2}}", r"decay\.high: 2 is not allowed"),
        ("{decay: {low: 0, high: 1, log: true}}", "greater than 0"),
        ("{decay: {low: 1, high: 0}}", "low < high"),
        ("{decay: {low: 0}}", "needs `low` and `high`"),
        ("{decay: {low: 0, hihg: 1}}", "Did you mean 'high'"),
        ("{side: {low: 0, high: 1}}", "Give a list"),
        ("{shrinkage: {low: 0, high: 1}}", "no effect without"),
        ("[{decay: [0.5]}, {decay: {low: 0, high: 1}}]", "one stage only"),
    ],
)
def test_invalid_range_is_rejected(tune, message):
    with pytest.raises(InputError, match=rf"^methods\.a\.tune\..*{message}"):
        resolve_methods(f"a: {{model: walk, tune: {tune}}}")


@pytest.mark.parametrize("trials", [0, 1001, 2.5])
def test_invalid_budget_is_rejected(trials):
    with pytest.raises(InputError, match=r"^tuning\.trials"):
        api.method("svd", trials=trials)


PARENT = "{model: walk, normalise: true, decay: 0.9, tune: [{steps: [2, 4]}, {shrinkage: [1, 2]}]}"


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ("steps: 8", "decay: 0.9, steps: 8, tune: {shrinkage: [1, 2]}"),
        ("decay: null, steps: 'null', shrinkage: 3", "shrinkage: 3"),
        ("tune: null", "decay: 0.9"),
        ("tune: [{decay: [0.1]}]", "tune: {decay: [0.1]}"),
        ("tune: {steps: [6], decay: [0.1]}", "tune: [{steps: [6]}, {shrinkage: [1, 2], decay: [0.1]}]"),
        ("tune: {steps: null}", "decay: 0.9, tune: {shrinkage: [1, 2]}"),
    ],
)
def test_variant_equals_the_entry_written_in_full(overrides, expected):
    entries = resolve_methods(
        f"{{a: {{extends: b}}, b: {{extends: c, {overrides}}}, c: {PARENT}, "
        f"full: {{model: walk, normalise: true, {expected}}}, "
        f"inline: {{model: walk, centre: {{extends: c, {overrides}}}}}}}"
    )
    assert entries["a"].spec == entries["b"].spec == entries["full"].spec
    assert entries["inline"].spec["settings"]["centre"] == entries["full"].spec


def test_variant_labels_and_saved_config():
    methods = yaml.safe_load("""
        parent: {model: walk, description: Walks., family: Walks, centre: {model: baseline, user_penalty: 2}}
        merged: {extends: parent, centre: {business_penalty: 3}}
        other: {extends: parent, model: neighbours, centre: {model: means}}
    """)
    entries = resolve_entries(check_config({"methods": methods}))["methods"]
    assert entries["merged"].labels == {"description": "A variant of parent.", "family": "Walks"}
    assert entries["other"].labels == {"description": "A variant of parent."}
    baseline = instantiate_spec(entries["merged"].spec).centre
    assert (baseline.user_penalty, baseline.business_penalty) == (2, 3)
    saved = merge_configs(methods, {name: entry.resolved_config for name, entry in entries.items()})
    assert resolve_entries(check_config({"methods": saved}))["methods"] == entries


@pytest.mark.parametrize(
    ("parent", "message"),
    [("a", "circular reference: a -> b -> a"), ("c", "unknown method 'c'"), (["a"], "unknown method")],
)
def test_invalid_parent_is_rejected(parent, message):
    with pytest.raises(InputError, match=rf"^methods\.b\.extends: {message}"):
        expand_entries("methods", {"a": {"extends": "b"}, "b": {"extends": parent}})


def test_api_returns_trials_times_and_ablations(data):
    methods = {
        "full": api.method(Constant(), tune={"scale": LOG_RANGE}),
        "fixed": {"extends": "full", "scale": 50},
    }
    results = api.cross_validate(methods, data, folds=2, trials=3, reference="full")
    assert results.trials.groupby(["method", "fold"]).size().to_dict() == {("full", 0): 3, ("full", 1): 3}
    assert results.times.tuning_seconds["full"] > results.times.tuning_seconds["fixed"] == 0
    row = results.ablations.set_index(["method", "metric"]).loc["fixed", "rmse"]
    metrics, _ = results
    assert (row.parent, row.changes) == ("full", "scale: 50")
    for suffix in ("", "_low", "_high", "_p"):
        assert row[f"difference{suffix}"] == metrics.loc["fixed", f"rmse_difference{suffix}"]


def test_unselected_parent_is_fitted_for_the_ablation_only(data):
    variant = {"p3alpha": {"extends": "rp3beta", "beta": 0}}
    results = api.cross_validate_rankers(variant, data, folds=2, trials=2)
    both = api.cross_validate_rankers(
        variant | {"rp3beta": "rp3beta"}, data, folds=2, trials=2, reference="rp3beta"
    )
    assert list(results.metrics.index) == list(results.lists.method.unique()) == ["p3alpha"]
    differences = results.ablations.set_index(["method", "metric"]).difference
    assert differences["p3alpha", "ndcg@10"] == both.metrics.ndcg_difference["p3alpha"] != 0
    assert api.ranker("p3alpha", **variant["p3alpha"]).grid == [{"alpha": [0.6, 1]}]


def test_ablations_have_the_added_metrics_with_their_direction(data):
    rankers = {"spreading": "spreading", "damped": {"extends": "spreading", "beta": 1}}
    metrics = ["average_popularity", "gini"]
    results = api.cross_validate_rankers(
        rankers, data, folds=2, reference="spreading", metrics=metrics, cutoffs=[3, 10]
    )
    differences = results.ablations.query("method == 'damped'").set_index("metric").difference
    assert list(differences.index) == [
        f"{name}@{k}" for k in (10, 3) for name in ("ndcg", "recall", *metrics)
    ]
    assert (
        differences["average_popularity@3"]
        == results.metrics["average_popularity@3_difference"]["damped"]
        < 0
    )

    def exact_hits(stars, predictions):
        return np.abs(stars - predictions) < 0.5

    exact_hits.higher_is_better = True
    folds = data.build_folds(check_config({"split": {"folds": 2}}).split, 0)
    stars = folds.test_ratings.stars
    tables = {
        name: pa.table({"prediction": stars + error, "fallback": stars < 0})
        for name, error in (("parent", np.arange(len(stars)) % 2), ("variant", 0))
    }
    rows = compare_method_variants(
        {"parent": {"variant": "none"}}, folds, tables.get, resolve_metrics("rating", exact_hits)
    )
    table = make_ablation_table(rows, "rating", "")
    assert table.cells[0][2::3] == ["RMSE", "MAE", "exact_hits"]
    assert [cell[-1] for cell in table.cells[2][3::3]] == [BETTER_MARK] * 3
    assert "below zero is better, except for exact_hits." in table.caption


def test_report_text_has_no_directories():
    text = "shift: [/home/ann/a/shift, ann's files/b/shift]; model: ../own/walk.py:Walk"
    assert shorten_paths(text) == "shift: [shift, shift]; model: walk.py:Walk"


def test_variant_switches_between_a_model_and_a_command():
    command = "run {params} {output}"
    methods = {
        "program": {"extends": "svd", "command": command},
        "built_in": {"extends": "program", "model": "svd"},
    }
    config = merge_configs(DEFAULTS, {"methods": methods})
    entries = resolve_entries(check_config(config))["methods"]
    search = instantiate_spec(entries["program"].spec)
    assert (search.model.command, search.grid) == (command, instantiate_spec(entries["svd"].spec).grid)
    assert entries["built_in"].spec == entries["svd"].spec

    saved = {name: entries[name].resolved_config for name in ("svd", *methods)}
    reloaded = resolve_entries(check_config(merge_configs(DEFAULTS, {"methods": saved})))["methods"]
    parameters = instantiate_spec(reloaded["program"].spec).model.parameters
    assert {name: value for name, value in parameters.items() if value is not None} == search.model.parameters
    assert reloaded["built_in"].spec == entries["svd"].spec


def test_instance_is_tuned_for_the_same_objective_as_its_entry(data):
    entry = {"model": "spreading", "tune": {"beta": [0, 0.5]}}
    rankers = {"entry": entry, "instance": api.ranker(api.ranker("spreading"), tune=entry["tune"])}
    trials = api.cross_validate_rankers(rankers, data, folds=2, top=3, relevant_stars=5).trials
    losses = trials.groupby("method").loss.agg(list)
    assert losses["instance"] == losses["entry"]


def test_null_in_the_variant_of_an_instance_restores_the_default(data):
    methods = {"a": Constant(scale=9), "b": {"extends": "a", "scale": None}, "c": Constant()}
    rmse = api.cross_validate(methods, data, folds=2).metrics.rmse
    assert rmse["b"] == rmse["c"] != rmse["a"]


def test_command_hyperparameter_of_a_class_does_not_replace_the_model():
    entries = {
        "wrapper": {"model": "wrapper.py:Wrapper", "command": "a {output}"},
        "variant": {"extends": "wrapper", "command": "b {output}"},
    }
    assert expand_entries("methods", entries)["variant"]["model"] == "wrapper.py:Wrapper"


def test_variant_of_an_instance_may_replace_its_command_or_model():
    items = {
        "program": api.method("mine", command="a {output}", k=3, tune={"steps": [2, 4]}),
        "other_program": {"extends": "program", "command": "b {output}"},
        "constant": api.method(Constant(), tune={"steps": [2, 4]}),
        "walk": {"extends": "constant", "model": "walk"},
    }
    estimators, _ = resolve_items(items, Model, check_config({}))
    program, walk = estimators["other_program"].model, estimators["walk"]
    assert (program.command, program.parameters) == ("b {output}", {"k": 3})
    assert (walk.model.model_key, walk.space) == ("walk", {"steps": [2, 4]})
