"""Method targets, sharded folds, temporal splits, and custom or imported methods."""

import json
import os
import re
from functools import partial

import pandas as pd
import pytest
from project import Project

from tastegraph import api


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("options"), split={"folds": 3})


def read_predictions(project, method, study="s"):
    return pd.read_parquet(project.root / f"results/{study}/predictions/{method}.parquet")


def load_dataset(project, **options):
    return api.load(project.root / "my city").filter(min_user_reviews=4, min_business_reviews=4, **options)


def test_method_target_prints_scores_and_matches_api(project):
    project.run_snakemake("knn_cuisine")
    results = api.cross_validate("knn_cuisine", load_dataset(project), folds=3)
    line = re.search("^knn_cuisine: RMSE .*", project.run_snakemake("knn_cuisine"), re.MULTILINE)[0]
    assert f"RMSE {results.metrics.rmse.item():.4f}" in line
    assert line.endswith("Study s, data ./my city, which is synthetic.")
    pd.testing.assert_frame_equal(
        read_predictions(project, "knn_cuisine"),
        results.predictions.drop(columns="method"),
        check_dtype=False,
        check_exact=True,
    )


def test_ranker_target_matches_api_and_records_trials(project):
    config = ["--config", "ranking={run: [rp3beta]}", "filter={train_on: all}", "study=all", "run=[]"]
    output = project.run_snakemake("rp3beta", "aggregate", *config)
    scores, lists = api.cross_validate_rankers("rp3beta", load_dataset(project, train_on="all"), folds=3)
    assert f"rp3beta: nDCG@10 {scores.ndcg.item():.4f}" in output
    pd.testing.assert_frame_equal(
        pd.read_parquet(project.root / "results/all/lists/rp3beta.parquet"), lists.drop(columns="method")
    )
    trials = pd.read_csv(project.root / "results/all/trials.csv")
    assert set(zip(trials.task, trials.method, strict=True)) == {("ranking", "rp3beta")}
    assert trials.chosen.sum() == 3 and "alpha" in " ".join(trials.at_edge.dropna())


def test_sharded_folds_give_identical_outputs(project):
    path = project.output_directory / "predictions/svd.parquet"
    project.run_rules("fit_svd")
    unsharded_bytes, trials = (
        path.read_bytes(),
        json.loads((project.output_directory / "fits/svd.json").read_text())["trials"],
    )
    assert project.run_rules("svd", "--config", "split={folds_per_job: 2}") == {"fit_svd", "merge_svd", "svd"}
    assert path.read_bytes() == unsharded_bytes
    assert json.loads((project.output_directory / "fits/svd.json").read_text())["trials"] == trials
    assert {trial["fold"] for trial in trials} == {0, 1, 2}


def test_tuning_from_sweep_results_matches_api(project):
    sweeps = {"user_clusters": [0, 5, 40], "business_clusters": [0, 3, 20]}
    finished_rules = project.run_rules("clustered_selected", "--config", f"sweeps={json.dumps(sweeps)}")
    assert {"sweep_user_clusters_to_250", "sweep_business_clusters_to_250"} <= finished_rules
    api_results = api.cross_validate(
        api.method("clustered_selected", tune=sweeps), load_dataset(project), folds=3
    )
    assert list(read_predictions(project, "clustered_selected").prediction) == list(
        api_results.predictions.prediction
    )


def test_temporal_study_trains_only_before_cutoff(project):
    project.run_rules(
        "global_mean", "--config", "study=2013", "split={kind: temporal, folds: 1}", "filter={train_on: all}"
    )
    cutoff_date = json.loads((project.root / "results/2013/data/cut.json").read_text())["first_test_day"]
    dataset = api.load(project.root / "my city")
    all_ratings = dataset.filter(min_user_reviews=0, min_business_reviews=0, test_share=0.1).to_frame()
    test_ratings = read_predictions(project, "global_mean", "2013").merge(all_ratings)
    assert (test_ratings.date >= cutoff_date).all()
    assert (all_ratings.date >= cutoff_date).mean() == pytest.approx(0.1, abs=0.01)
    assert test_ratings.prediction.unique() == pytest.approx(
        [all_ratings[all_ratings.date < cutoff_date].stars.mean()]
    )


def test_custom_methods_are_tuned_reported_and_rerun(project):
    selection = ["--config", "run=[damped_average, ridge_on_features]", "ranking={run: [most_loved]}"]
    arguments = ["aggregate", "ranking", "--configfile", "examples/own-methods.yaml", *selection]
    project.run_rules(*arguments)
    metrics = pd.read_csv(project.output_directory / "metrics.csv")
    assert set(metrics.method) == {"damped_average", "ridge_on_features"}
    assert (metrics.rmse_low < metrics.rmse).all()
    assert "damping" in (project.output_directory / "trials.csv").read_text()
    assert list(pd.read_csv(project.output_directory / "ranking.csv").method) == ["most_loved"]

    module = project.root / "examples/item_average.py"
    module.write_text(module.read_text().replace("self.damping * train.mean", "self.damping * 3"))
    assert project.run_rules(*arguments) == {"fit_damped_average", "aggregate", "rank_most_loved", "ranking"}

    project.run_rules("aggregate")
    assert not (
        project.output_directory / "ranking.csv"
    ).exists()  # ranking is disabled, so the table is stale

    module.write_text(module.read_text().replace("self.damping * 3", "np.nan"))
    output = project.run_snakemake(
        "damped_average", "--configfile", "examples/own-methods.yaml", expect_failure=True
    )
    assert "Error in fit_damped_average: DampedAverage returned NaN" in output


def test_imported_predictions_match_their_source(project):
    project.run_rules("pearson")
    external = read_predictions(project, "pearson").sample(frac=1, random_state=0).drop(columns="stars")
    external.to_csv(project.root / "external.csv", index=False, sep=";", decimal=",")
    project.run_rules("external", "--config", "methods={external: {predictions: external.csv}}")
    pd.testing.assert_frame_equal(read_predictions(project, "external"), read_predictions(project, "pearson"))


MODEL_WITH_HELPER = """
from __future__ import annotations
import sys
from pathlib import Path
sys.path.insert(0, str(Path(__file__).parent / "lib"))
import helper
from tastegraph.models.base import Model

class WithHelper(Model):
    def __init__(self, bonus: Path, top: int = 1):
        self.bonus, self.top = bonus, top

    def fit(self, train):
        return self

    def predict(self, users, businesses, dates=None):
        return [helper.STARS + float(self.bonus.read_text()) + self.top] * len(users)
"""


def test_custom_model_tracks_helper_modules_and_files(project):
    write_file = project.write_file

    def fit_and_predict():
        project.run_rules("fit_with_helper", "--config", entry)
        return read_predictions(project, "with_helper").prediction[0]

    entry = "methods={with_helper: {model: 'custom/with_helper.py:WithHelper', bonus: bonus.txt}}"
    (
        write_file("custom/with_helper.py", MODEL_WITH_HELPER),
        write_file("custom/lib/helper.py", "STARS = 1"),
        write_file("bonus.txt", "0"),
    )
    assert fit_and_predict() == 2
    assert project.run_rules("fit_with_helper", "--config", entry) == set()
    write_file("custom/lib/helper.py", "STARS = 1.5")
    assert fit_and_predict() == 2.5
    write_file("bonus.txt", "1")
    assert fit_and_predict() == 3.5
    write_file("custom/helper.py", "STARS = 0")
    assert "have a module called helper" in project.run_snakemake(
        "--dry-run", "--config", entry, expect_failure=True
    )


@pytest.mark.parametrize("limit", [["--cores", "8", "--resources", "mem_mb=300"], ["-j", "8"]])
def test_memory_or_core_limit_serializes_jobs(project, limit):
    pin_to_one_core = (
        partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))]) if "-j" in limit else None
    )
    jobs = ["fit_global_mean", "fit_naive_baseline", "fit_cosine"]
    project.run_snakemake(*jobs, "--force", *limit, preexec_fn=pin_to_one_core)
    events = re.findall(r"^(localrule|Finished jobid).*fit_", project.read_full_log(), re.MULTILINE)
    assert events == ["localrule", "Finished jobid"] * 3
