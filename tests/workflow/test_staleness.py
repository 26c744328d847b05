"""Stale outputs are detected, and current outputs are not lost."""

import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from project import Project

MODEL_WITH_PATHS = """
from dataclasses import dataclass, field
from pathlib import Path
from helper import SETTINGS
from tastegraph.numerics.tolerances import EPSILON
from tastegraph.models.base import Model
from tastegraph.models.compiled import compiled

@compiled
def sum_constants():
    return STARS + EPSILON

STARS = SETTINGS["stars"]

@dataclass
class PathModel(Model):
    files: list[Path] = field(default_factory=list)
    directory: Path | None = None
    default: Path = Path("default.txt")

    def fit(self, train):
        return self

    def predict(self, users, businesses, dates=None):
        files = [self.default, *self.files, *self.directory.rglob("*.txt")]
        return [sum_constants() + sum(float(file.read_text()) for file in files)] * len(users)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("stale"), recommend={"method": "popularity"})
    project.run_rules("aggregate")
    return project


def test_kernel_constants_and_path_parameters_are_tracked(tmp_path):
    entry = {"model": "path_model.py:PathModel", "files": ["one.txt", "two.txt"], "directory": "more"}
    project = Project(tmp_path, methods={"mine": entry})

    def fit_and_predict():
        project.run_rules("fit_mine")
        return pd.read_parquet(project.output_directory / "predictions/mine.parquet").prediction[0]

    files = ["default.txt", "two.txt", "more/deep/a.txt"]
    for name, text in {
        "path_model.py": MODEL_WITH_PATHS,
        "helper.py": "SETTINGS = {'stars': 1.0}",
        **dict.fromkeys(["one.txt", *files], "0"),
    }.items():
        project.write_file(name, text)
    assert fit_and_predict() == pytest.approx(1)
    project.write_file("helper.py", "SETTINGS = {'stars': 1.25}")
    assert fit_and_predict() == pytest.approx(1.25)
    project.append_to_module("numerics/tolerances.py", "\nEPSILON = 0.5\n")
    assert fit_and_predict() == 1.75
    for count, name in enumerate([*files, "more/new.txt"], 1):
        project.write_file(name, "0.5")
        assert fit_and_predict() == 1.75 + count / 2, name


def test_dry_run_writes_nothing_and_preserves_numeric_names(project):
    before = set(project.root.glob("re*/**/*"))
    assert "results/007/metrics.csv" in project.run_snakemake("--dry-run", "--config", "study=007")
    assert set(project.root.glob("re*/**/*")) == before


def test_input_file_cannot_be_an_output(project):
    external_file = shutil.copy(
        project.output_directory / "predictions/pearson.parquet",
        project.output_directory / "predictions/external.parquet",
    )
    entry = "methods={external: {predictions: results/s/predictions/external.parquet}}"
    assert "is a file that this study writes" in project.run_snakemake(
        "external", "--config", entry, expect_failure=True
    )
    assert external_file.exists()
    external_file.unlink()


def test_repeated_config_flag_is_rejected_with_suggested_command(project):
    project.write_file(
        "ratings.csv",
        "user,item,rating\n"
        + "".join(
            f"u{user},b{business},{1 + user * business % 5}\n" for user in range(9) for business in range(9)
        ),
    )
    arguments = ["knn_cuisine", "--config", "data=ratings.csv", "study=bare"]
    expected_command = "snakemake knn_cuisine --config data=ratings.csv study=bare 'filter={categories: []}'"
    assert project.run_snakemake(*arguments, expect_failure=True).count(expected_command) == 1
    assert expected_command in project.run_snakemake(
        *arguments, "--config", "filter={categories: []}", expect_failure=True
    )
    assert "was left out: it needs the businesses' categories" in project.run_snakemake(
        *arguments, "filter={categories: []}"
    )


def test_duplicate_yaml_key_is_rejected(project):
    project.write_file("duplicate.yaml", "filter: {cities: []}\nseed: 1\nfilter: {repeat: false}\n")
    assert "line 3: duplicate key filter" in project.run_snakemake(
        "--configfile", "duplicate.yaml", expect_failure=True
    )


def test_named_study_rejects_other_data_without_overwrite(project):
    other_arguments = ["filter", "--config", "study=mine", "data=other"]
    project.run_rules(*other_arguments[:-1])
    shutil.copytree(project.root / "my city", project.root / "other")
    assert project.get_pending_rules(*other_arguments) == set()
    (reviews,) = project.root.glob("other/*review*")
    reviews.write_bytes(reviews.read_bytes().replace(b'"stars":2', b'"stars":1'))
    error_output = project.run_snakemake(*other_arguments, expect_failure=True)
    assert "./other would overwrite them" in error_output and error_output.endswith(
        "study=mine 'data=./my city'\n"
    )
    assert "Traceback" not in error_output
    assert project.run_rules(*other_arguments, "overwrite=true") == {"read", "filter"}
    assert "demo would overwrite them" in project.run_snakemake(
        "--config", "study=mine", "data=demo", expect_failure=True
    )


def test_reverting_a_failed_filter_recomputes_nothing(project):
    project.run_rules("aggregate")
    # Snakemake itself would not compare the content of larger files.
    checksum_arguments = ["--max-checksum-file-size", "1"]
    output = project.run_snakemake(
        "aggregate", *checksum_arguments, "--config", "filter={min_user_reviews: 9999}", expect_failure=True
    )
    assert output.count("No ratings are left") == 1 and len(output.splitlines()) < 30
    assert "Lower filter.min_user_reviews" in output and "Log: results/s/logs/filter.log" in output
    assert "Error in rule filter" in project.read_full_log()
    assert (
        yaml.safe_load((project.output_directory / "config.yaml").read_bytes())["filter"]["min_user_reviews"]
        == 4
    )
    assert project.run_workflow("aggregate", *checksum_arguments).computed == set()


def test_delete_all_output_keeps_other_studies(project):
    project.run_rules("aggregate")
    tables, other_arguments = project.read_tables(), ["--config", "study=other"]
    project.run_rules("fit_global_mean", *other_arguments)
    assert "--touch cannot" in project.run_snakemake(
        "fit_global_mean", "--touch", "--forceall", *other_arguments, expect_failure=True
    )
    project.run_snakemake("fit_global_mean", "--delete-all-output", *other_arguments)
    assert project.read_tables() == tables
    assert project.run_workflow("aggregate").computed == set()


def test_reader_change_invalidates_every_study_of_the_data(project):
    other_arguments, dependent_rules = ["--config", "study=other"], {"filter", "split", "fit_global_mean"}
    project.run_rules("fit_global_mean", *other_arguments)
    module = project.root / "src/tastegraph/steps/data/read.py"
    source = module.read_text()
    module.write_text(source.replace('("reviews", data.reviews)', '("reviews", data.reviews.slice(200))'))
    assert project.run_workflow("fit_global_mean").computed == dependent_rules | {"read"}
    assert project.run_workflow("fit_global_mean", *other_arguments).restored == dependent_rules
    module.write_text(source)
    assert project.run_workflow("fit_global_mean").restored == dependent_rules | {"read"}


def test_saved_config_is_updated_when_no_job_runs(project):
    project.run_rules("aggregate")
    project.run_rules("global_mean", "--config", "reference=pearson")
    assert "#   results/s/metrics.csv" in (project.output_directory / "config.yaml").read_text(
        encoding="utf-8"
    )
    assert project.run_rules("aggregate") == set()
    assert (project.output_directory / "config.yaml").read_text(encoding="utf-8").count("#") == 0


def test_output_belongs_to_the_last_rule_that_wrote_it(project):
    project.run_rules("fit_pearson")
    project.run_rules(
        "merge_pearson", "--config", "split={folds_per_job: 1}", "methods={pearson: {shrinkage: 3}}"
    )
    shutil.rmtree(project.root / ".snakemake")
    assert project.run_rules("aggregate") == {"fit_pearson", "aggregate"}


USER_RULES = """
rule plain:
    input: study.folder / "folds.parquet"
    output: "middle.txt"
    shell: "cksum {input:q} > {output}"

rule mine:
    input: middle="middle.txt"
    output: note=study.folder / "notes/{word}.txt"
    log: study.folder / "logs/figure_{word}.log"
    params: word=PARAM
    shell: step("note")
"""


def test_custom_step_rule_supports_wildcards_and_shell_rule_inputs(project):
    def append_rules(param, suffix="stamp_rules()"):
        project.write_file("Snakefile", snakefile + USER_RULES.replace("PARAM", param) + suffix)

    snakefile, target = (project.root / "Snakefile").read_text(), "results/s/notes/one.txt"
    project.write_file("note.py", "def run(task): task.outputs['note'].write_text(task.params['word'])")
    try:
        append_rules("'say {word}'", suffix="")
        assert "Call `stamp_rules()`" in project.run_snakemake(target, expect_failure=True)
        append_rules("lambda wildcards, input: 1")
        assert "can take `wildcards` only" in project.run_snakemake(target, expect_failure=True)
        append_rules("'say {word}'")
        project.run_rules(target), project.run_rules("aggregate", "results/s/notes/two.txt")
        assert (project.root / target).read_text() == "say one" and project.get_pending_rules(target) == set()
    finally:
        project.write_file("Snakefile", snakefile)
        shutil.rmtree(project.output_directory / "notes", ignore_errors=True)


def test_stale_outputs_are_listed_or_removed(project):
    project.run_rules("aggregate", "recommend_all")
    project.run_rules("aggregate", "--config", "seed=1")
    config = (project.output_directory / "config.yaml").read_text(encoding="utf-8")
    assert yaml.safe_load(config)["seed"] == 1
    assert [line.split()[1] for line in config.splitlines() if line.startswith("#  ")] == [
        "results/s/recommendations.parquet",
        "results/s/recommender.npz",
    ]
    project.run_rules("recommender", "--config", "seed=1", "recommend={method: spreading}")
    assert not (project.output_directory / "recommendations.parquet").exists()
    assert "#" not in (project.output_directory / "config.yaml").read_text(encoding="utf-8")
    project.run_rules("split")
    assert not [*project.output_directory.glob("metrics.*"), *project.output_directory.glob("predictions/*")]


def test_interpreter_name_permissions_and_location_invalidate_nothing(project, tmp_path):
    project.run_rules("aggregate")
    python = Path(sys.executable)
    assert (
        project.get_pending_rules(
            "aggregate", python=python.with_name("python" if python.name != "python" else "python3")
        )
        == set()
    )
    for file in (project.root / "my city").iterdir():
        file.rename(file.with_name(file.name.rpartition("_")[2])).chmod(0o400)
    assert project.get_pending_rules("aggregate") == set()
    before = project.root, project.environment
    project.root = project.root.rename(tmp_path / "moved")
    project.environment = os.environ | {"PYTHONPATH": str(project.root / "src")}
    try:
        assert project.get_pending_rules("aggregate", "--config", f"data={project.root / 'my city'}") == set()
    finally:
        project.root.rename(before[0])
        project.root, project.environment = before
