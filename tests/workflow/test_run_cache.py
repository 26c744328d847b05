"""No command loses finished outputs, and cached jobs are restored instead of recomputed."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from project import Project, read_tree

USER_RULES = """
rule worst:
    input: predictions=study.folder / "predictions/pearson.parquet"
    output: table="paper/worst.csv", inside=protected(study.folder / "protected.csv")
    log: study.folder / "logs/worst.log"
    shell: step("count_bytes")

rule edited:
    input: predictions=study.folder / "predictions/pearson.parquet"
    output: table=study.folder / "edited.csv", inside=study.folder / "intact.csv"
    log: study.folder / "logs/edited.log"
    shell: step("count_bytes")

stamp_rules()
"""
COUNT_BYTES = """
def run(task):
    for path in task.outputs.values():
        path.write_text(str(task.inputs["predictions"].stat().st_size))
"""
SHADOW_RULE = """
rule shadowed_{depth}:
    input: predictions=study.folder / "predictions/pearson.parquet"
    output: table=study.folder / "{depth}.csv"
    log: study.folder / "logs/{depth}.log"
    shadow: "{depth}"
    shell: step("count_bytes")
"""


@pytest.fixture(scope="module")
def finished_project(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("cache"), renders_figures=False, ranking={"run": ["popularity"]}
    )
    project.run_rules()
    return project


@pytest.fixture
def project(finished_project, tmp_path):
    """A copy of the finished project, which runs the original's source."""
    return finished_project.copy_to(tmp_path / "copy")


def read_results(project):
    results = read_tree(project.output_directory) | read_tree(project.root / "report")
    return {name: content for name, content in results.items() if not name.startswith("logs/")}


def test_reverting_a_change_restores_every_result(project):
    before = read_results(project)
    output = project.run_snakemake("global_mean", "--config", "seed=1")
    superseded = re.search("^Superseded in results/s, .*?: (.*)", output, re.MULTILINE)[1]
    for name in ("metrics.csv", "predictions/pearson.parquet", "lists/popularity.parquet", "report/s.html"):
        assert name in superseded
    assert not (project.output_directory / "metrics.csv").exists()
    assert "Best methods" not in output and "Report: not up to date" in output

    output, computed, restored = project.run_workflow()
    assert computed == set() and {"fit_pearson", "rank_popularity", "report"} <= restored
    assert f"Restored {len(restored)} of {len(restored)} jobs" in output
    assert read_results(project) == before
    best = pd.read_csv(project.output_directory / "metrics.csv").sort_values("rmse").iloc[0]
    for text in (output, project.run_snakemake()):  # the second run has nothing to do
        assert re.search(rf"^ 1 {best.method} +{best.rmse:.4f}", text, re.MULTILINE)
        assert " 1 popularity " in text and text.endswith("Report: report/s.html\n")


def test_cache_keys_depend_on_content_and_not_on_names(project):
    other_study = ["--config", "study=other", "rankers={renamed: {model: popularity}}"]
    assert project.run_workflow("fit_pearson", "rank_renamed", *other_study).computed == set()
    project.run_rules("fit_pearson", "--config", "filter={min_user_reviews: 0}")
    _, computed, restored = project.run_workflow("fit_pearson", "--config", "filter={min_user_reviews: 1}")
    assert computed == {"filter"} and restored == {"split", "fit_pearson"}
    renamed = "methods={renamed: {model: neighbours, similarity: pearson}}"
    assert project.run_workflow("fit_renamed", "--config", renamed).computed == set()


def test_forced_jobs_are_recomputed_to_the_same_bytes(project):
    tables = project.read_tables()
    _, computed, restored = project.run_workflow("aggregate", "-R", "split", "fit_pearson")
    assert computed == {"split", "fit_pearson", "aggregate"} and restored == {"fit_global_mean"}
    assert project.run_workflow("split", "-F").computed == {"read", "filter", "split"}
    assert project.read_tables() == tables


def test_corrupt_entries_are_recomputed(project):
    tables, cache = project.read_tables(), project.root / "results/_cache"
    for file in (cache / "objects").iterdir():
        if file.read_bytes() == tables["predictions/pearson.parquet"]:
            file.write_bytes(b"corrupt")
    key = re.search(
        r'"key": "(\w+)"', (project.output_directory / "receipts/fit_global_mean.json").read_text()
    )[1]
    for entry in (cache / "entries" / key).iterdir():
        entry.write_text(entry.read_text()[:40])
    shutil.rmtree(project.output_directory)
    assert project.run_workflow("fit_pearson", "fit_global_mean").computed == {
        "fit_pearson",
        "fit_global_mean",
    }
    assert project.read_tables().items() <= tables.items()


def test_copied_study_is_independent_of_original(project):
    for name in ("s2", "s.bak"):
        shutil.copytree(project.output_directory, project.root / "results" / name)
    before = read_tree(project.output_directory), read_tree(project.root / "report")
    project.run_rules("global_mean", "--config", "study=s2", "seed=1")
    assert not (project.root / "results/s2/metrics.csv").exists()
    assert (read_tree(project.output_directory), read_tree(project.root / "report")) == before
    project.run_rules("global_mean", "--config", "seed=2")
    assert read_tree(project.root / "results/s.bak") == before[0]


def test_only_intact_outputs_inside_the_study_are_removed(project):
    snakefile = (project.root / "Snakefile").read_text()
    project.write_file("Snakefile", snakefile + USER_RULES), project.write_file("count_bytes.py", COUNT_BYTES)
    project.run_rules("worst", "edited")
    project.write_file("Snakefile", snakefile), project.write_file("results/s/edited.csv", "mine")
    project.run_rules("fit_pearson", "--config", "methods={pearson: {shrinkage: 3}}")
    assert (project.root / "paper/worst.csv").exists() and (
        project.output_directory / "protected.csv"
    ).exists()
    assert (project.output_directory / "edited.csv").read_text() == "mine"
    assert not (project.output_directory / "intact.csv").exists()
    assert "#   paper/worst.csv" in (project.output_directory / "config.yaml").read_text()


def test_edited_files_are_backed_up_before_they_are_replaced(project):
    project.write_file("results/s/metrics.tex", "my caption")
    assert project.run_rules("aggregate") == set()
    project.write_file("results/s/config.yaml", "my notes")
    assert "Kept as results/s/backups/metrics." in project.run_snakemake(
        "aggregate", "--config", "reference=pearson"
    )
    assert sorted(read_tree(project.output_directory / "backups").values()) == [b"my caption", b"my notes"]


def test_uncached_results_are_stored_before_removal(project):
    shutil.rmtree(project.root / "results/_cache")
    project.write_file(
        "Snakefile", (project.root / "Snakefile").read_text() + "\nonstart:\n    print('my hook')\n"
    )
    assert "my hook" in project.run_snakemake("global_mean", "--config", "seed=1")
    assert project.run_workflow().computed == set()


def test_prune_keeps_parsed_file_used_as_data(project):
    (data_file,) = project.root.glob("results/_raw/*/reviews.parquet")
    before = read_tree(data_file.parent)
    project.run_rules("split", "--config", f"data={data_file}", "overwrite=true", "filter={categories: []}")
    assert project.run_command("cache", "prune").returncode == 0
    assert read_tree(data_file.parent) == before


def test_directory_of_other_project_or_user_is_rejected(project, tmp_path):
    other_project = project.copy_to(tmp_path / "other")
    shutil.rmtree(other_project.root / "results")
    (other_project.root / "results").symlink_to(project.root / "results")
    before = read_tree(project.output_directory)
    assert f"holds the results of the project in {project.root}" in other_project.run_snakemake(
        "--config", "seed=1", expect_failure=True
    )
    assert other_project.run_workflow("fit_pearson", "--config", "study=other").computed == set()
    assert read_tree(project.output_directory) == before

    project.write_file("results/thesis/metrics.csv", "mine")
    assert "would overwrite results/thesis/metrics.csv" in project.run_snakemake(
        "--config", "study=thesis", expect_failure=True
    )
    assert read_tree(project.root / "results/thesis") == {"metrics.csv": b"mine"}


def test_copied_or_cloned_project_is_up_to_date(finished_project, tmp_path):
    def run_git(directory, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *arguments], cwd=directory, check=True, capture_output=True)

    project_copy = finished_project.copy_to(tmp_path / "copy", with_source=True)
    assert project_copy.get_pending_rules("--max-checksum-file-size", "1") == set()

    project_copy.write_file(".gitignore", ".snakemake/\n__pycache__/\n/results/_*/\n")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Add results"], ["clone", ".", "../clone"]):
        run_git(project_copy.root, *arguments)
    project_copy.set_root(tmp_path / "clone", with_source=True)
    assert project_copy.run_workflow().computed == {
        "read"
    }  # the clone has neither the parsed data nor the cache


def test_steps_run_under_shadow_and_in_another_working_directory(project, tmp_path):
    depths = ("minimal", "shallow", "full")
    rules = "".join(SHADOW_RULE.format(depth=depth) for depth in depths)
    project.write_file("Snakefile", f"{(project.root / 'Snakefile').read_text()}{rules}\nstamp_rules()\n")
    project.write_file("count_bytes.py", COUNT_BYTES)
    targets = [f"shadowed_{depth}" for depth in depths]
    assert project.run_rules(*targets) == set(targets) and project.get_pending_rules(*targets) == set()
    expected = str((project.output_directory / "predictions/pearson.parquet").stat().st_size)
    assert [(project.output_directory / f"{depth}.csv").read_text() for depth in depths] == [expected] * 3

    data = f"data={project.root / 'my city'}"
    project.run_snakemake("shadowed_minimal", "--directory", str(tmp_path / "elsewhere"), "--config", data)
    assert (tmp_path / "elsewhere/results/s/minimal.csv").read_text() == expected


def test_cache_commands_and_eviction(project):
    def count_entries():
        return list(map(int, re.findall(r"entries: (\d+)", project.run_command("cache").stdout)))

    entry_count, unused_count = count_entries()
    assert entry_count > 10 and unused_count == 0
    project.run_rules("fit_pearson", "--config", "seed=1", "study=other")
    shutil.rmtree(project.root / "results/other")
    assert count_entries() == [entry_count + 2, 2]
    assert "(entries: 2)" in project.run_command("cache", "prune").stdout
    assert count_entries() == [entry_count, 0]

    assert "not a number with a unit" in project.run_command("cache", "limit", "5").stderr
    assert "Evicted the least recently used" in project.run_command("cache", "limit", "1kB").stdout
    tables = project.read_tables()
    assert "over its limit of 1 kB" in project.run_snakemake("fit_cosine")
    assert tables.items() < project.read_tables().items()
