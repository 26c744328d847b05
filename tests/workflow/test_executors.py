"""The same study through Slurm and in a conda environment. Both are opt-in; see docs/contributing.md."""

import os
import shutil

import pandas as pd
import pytest
from project import Project

METHOD_NAMES = ["global_mean", "pearson", "clustered_selected"]
SLURM_ARGUMENTS = [
    *("--profile", "profiles/slurm", "--slurm-status-command", "squeue"),
    *("--slurm-init-seconds-before-status-checks", "2", "--seconds-between-status-checks", "2"),
]


TIMEOUT_MODEL = """
import os, subprocess, time
from pathlib import Path
from tastegraph.models.baselines.mean_predictor import MeanPredictor

class TimesOutOnce(MeanPredictor):
    def fit(self, train):
        job_id, limits = os.environ["SLURM_JOB_ID"], Path("limits.txt")
        is_first = not limits.exists()
        if is_first or len(limits.read_text().split()) == 1:
            limit = subprocess.check_output(["squeue", "-h", "-j", job_id, "-o", "%l"], text=True)
            with limits.open("a") as file:
                print(limit.partition(":")[0], file=file)
        if is_first:  # Slurm kills the job at its next time limit check
            subprocess.run(["scontrol", "update", f"JobId={job_id}", "TimeLimit=1"], check=True)
            time.sleep(600)
        return super().fit(train)
"""


def require_variable(variable):
    return pytest.mark.skipif(not os.environ.get(variable), reason=f"set {variable}=1 to run it")


@pytest.fixture
def local_run(tmp_path):
    project = Project(tmp_path, run=METHOD_NAMES, sweeps={"user_clusters": [0, 10]})
    project.run_rules("aggregate")
    tables, metrics = project.read_tables(), pd.read_csv(project.output_directory / "metrics.csv")
    project.remove_outputs()
    return project, tables, metrics


@require_variable("TASTEGRAPH_TEST_SLURM")
def test_slurm_tables_match_local_run(local_run):
    project, tables, _ = local_run
    project.run_snakemake("aggregate", *SLURM_ARGUMENTS, "--config", "split={folds_per_job: 1}")
    assert project.read_full_log().count("has been submitted with SLURM jobid") >= 3 * len(METHOD_NAMES)
    assert project.read_tables() == tables
    assert project.run_rules("aggregate", "--config", "split={folds_per_job: 1}") == set()

    shutil.rmtree(project.output_directory)
    _, computed, restored = project.run_workflow("aggregate", "--config", "split={folds_per_job: 1}")
    assert computed == set() and "merge_pearson" in restored and project.read_tables() == tables


@require_variable("TASTEGRAPH_TEST_SLURM")
def test_slurm_restores_forces_and_retries_with_a_longer_time_limit(tmp_path):
    project = Project(tmp_path, methods={"times_out": {"model": "times_out.py:TimesOutOnce"}})
    project.write_file("times_out.py", TIMEOUT_MODEL)
    project.run_rules("split"), shutil.rmtree(project.output_directory)
    output = project.run_snakemake("fit_times_out", *SLURM_ARGUMENTS, "-R", "split")
    assert "Restored 1 of 3 jobs" in output
    first_limit, second_limit = map(int, (project.root / "limits.txt").read_text().split())
    assert second_limit == 2 * first_limit


@require_variable("TASTEGRAPH_TEST_SLURM")
def test_slurm_runs_comparison_with_numeric_name(tmp_path):
    project = Project(tmp_path, run=["global_mean"], compare={"seeds": [0, 1]})
    arguments = ["default_seed0_fit_global_mean", "default_seed1_fit_global_mean", "--config", "study=007"]
    project.run_snakemake(*arguments, *SLURM_ARGUMENTS)
    assert project.read_full_log().count("has been submitted with SLURM jobid") == 7
    assert (project.root / "results/007-default-seed1/predictions/global_mean.parquet").exists()
    assert project.run_rules(*arguments) == set()


@require_variable("TASTEGRAPH_TEST_CONDA")
def test_conda_metrics_match_local_run(local_run, tmp_path):
    project, _, metrics = local_run
    assert shutil.which("conda")
    project.run_snakemake(
        "report",
        "--config",
        "ranking={run: [als]}",
        "--sdm",
        "conda",
        "--conda-prefix",
        str(tmp_path / "envs"),
    )
    assert "Activating conda environment" in project.read_full_log()
    pd.testing.assert_frame_equal(pd.read_csv(project.output_directory / "metrics.csv"), metrics)
