"""Applies a sequence of changes to one study. Each must rerun exactly the jobs that it affects."""

import os
import random
import shutil

import yaml
from project import Project

METHOD_NAMES = ["global_mean", "tuned_baseline", "pearson", "knn_tuned", "knn_cuisine", "clustered_selected"]
FIT_RULES = {f"fit_{name}" for name in METHOD_NAMES}
SWEEP_RULES = {"sweep_user_clusters_to_250", "sweep_user_clusters_to_500"}
REPORT_RULES = {"aggregate", "figure_results", "figure_errors", "figure_overview", "figure_times", "report"}
FROM_SPLIT = {"split", *FIT_RULES, *SWEEP_RULES, "sweep_user_clusters", "figure_tuning", *REPORT_RULES}
FROM_FILTER = {"filter", "groups", "graph", "figure_data", "figure_cuisines", *FROM_SPLIT}
FROM_READ = {"read", *FROM_FILTER}


def reorder_config(project):
    def reverse_keys(node):
        return {key: reverse_keys(node[key]) for key in reversed(node)} if isinstance(node, dict) else node

    path = project.root / "config.yaml"
    path.write_text(yaml.safe_dump(reverse_keys(yaml.safe_load(path.read_bytes())), sort_keys=False))


def dry_run_with_other_seed(project):
    project.run_snakemake("--dry-run", "--config", "seed=5")


def upgrade_numba(project):
    (project.root / "src/numba-99.dist-info").mkdir()
    (project.root / "src/numba-99.dist-info/METADATA").write_text("Name: numba\nVersion: 99\n")


def replace_reviews_with_older_file(project):
    (path,) = (project.root / "my city").glob("*review*")
    initial_stat, text = path.stat(), path.read_bytes()
    changed = text.replace(b'"stars":2', b'"stars":1')
    assert changed != text
    path.write_bytes(changed)
    os.utime(path, ns=(initial_stat.st_atime_ns, initial_stat.st_mtime_ns - 10**15))


def change_config_without_metadata(project):
    shutil.rmtree(project.root / ".snakemake")
    project.update_config(methods={"pearson": {"shrinkage": 2}})


def make_config_change(**overrides):
    return lambda project: project.update_config(**overrides)


def make_module_change(module, *text):
    return lambda project: project.append_to_module(module, *text)


def apply_irrelevant_changes(project):
    project.append_to_module("pipeline/job_io/folds.py", "\n# A comment.\n")
    project.append_to_module("models/factors/explicit_als.py")  # a model that does not run
    reorder_config(project)
    dry_run_with_other_seed(project)


def revert_model_edit(project):
    module = project.root / "src/tastegraph/models/baselines/mean_predictor.py"
    module.write_text(module.read_text().replace("\nEDITED = True\n", ""))


# Each change, and the jobs that Snakemake must schedule. A job whose key is in the cache is only restored.
CHANGES = [
    ("nothing", lambda project: None, set()),
    ("a comment, an unused model, key order, a dry run", apply_irrelevant_changes, set()),
    (
        "a hyperparameter",
        make_config_change(methods={"pearson": {"side": "business"}}),
        {"fit_pearson", *REPORT_RULES},
    ),
    (
        "a hyperparameter of a referenced method",
        make_config_change(methods={"tuned_baseline": {"validation_folds": 2}}),
        {"fit_tuned_baseline", "fit_knn_tuned", "figure_tuning", *REPORT_RULES},
    ),
    (
        "a model's file",
        make_module_change("models/baselines/mean_predictor.py"),
        {"fit_global_mean", *REPORT_RULES},
    ),
    ("that edit reverted", revert_model_edit, {"fit_global_mean", *REPORT_RULES}),
    ("-R", lambda project: ["-R", "fit_pearson"], {"fit_pearson", *REPORT_RULES}),
    (
        "shared code",
        make_module_change("models/neighborhood/base.py"),
        {
            "fit_pearson",
            "fit_knn_tuned",
            "fit_knn_cuisine",
            "fit_clustered_selected",
            *SWEEP_RULES,
            "sweep_user_clusters",
            "figure_tuning",
            *REPORT_RULES,
        },
    ),
    ("a library", upgrade_numba, FROM_SPLIT - {"split", "fit_global_mean"} | {"graph", "figure_data"}),
    (
        "a sweep value",
        make_config_change(sweeps={"user_clusters": [0, 10, 20, 260]}),
        {
            "sweep_user_clusters_to_250",
            "fit_clustered_selected",
            "sweep_user_clusters",
            "figure_tuning",
            *REPORT_RULES,
        },
    ),
    ("a method added", make_config_change(run=[*METHOD_NAMES, "cosine"]), {"fit_cosine", *REPORT_RULES}),
    ("a method removed", make_config_change(run=METHOD_NAMES), REPORT_RULES),
    (
        "a deleted file",
        lambda project: (project.output_directory / "predictions/pearson.parquet").unlink(),
        {"fit_pearson", *REPORT_RULES},
    ),
    (
        "the cuisine tree",
        make_module_change("data/business/cuisine_tree.csv", "Restaurants,Anything,Anything,2.5\n"),
        {"groups", "fit_knn_cuisine", "figure_cuisines", *REPORT_RULES},
    ),
    ("a threshold", make_config_change(filter={"min_user_reviews": 5}), FROM_FILTER),
    ("the seed", make_config_change(seed=1), FROM_SPLIT),
    ("the folds", make_config_change(split={"folds": 3}), FROM_SPLIT),
    ("a data file", replace_reviews_with_older_file, FROM_READ),
    ("a figure's code", make_module_change("report/figures/data.py"), {"figure_data", "report"}),
    ("a description", make_config_change(methods={"tuned_baseline": {"description": "Mine."}}), {"report"}),
    (
        "a family",
        make_config_change(methods={"tuned_baseline": {"family": "Ha's methods"}}),
        REPORT_RULES - {"aggregate"},
    ),
    ("the template", make_module_change("report/templates/page.html", "{# edited #}"), {"report"}),
    (
        "a hyperparameter, with .snakemake deleted",
        change_config_without_metadata,
        {"fit_pearson", *REPORT_RULES},
    ),
]
RESTORED_FITS = {"that edit reverted", "a deleted file"}


def test_changes_rerun_only_affected_jobs_and_match_clean_run(tmp_path):
    project = Project(
        tmp_path, renders_figures=False, run=METHOD_NAMES, sweeps={"user_clusters": [0, 10, 260]}
    )
    assert project.run_rules("--cores", "8", environment={"PYTHONHASHSEED": "1"}) == FROM_READ
    for name, change, expected in CHANGES:
        arguments = change(project) or []
        _, computed, restored = project.run_workflow("--cores", "8", *arguments)
        assert computed | restored == expected, name
        assert not (computed if name in RESTORED_FITS else restored & (FIT_RULES | SWEEP_RULES)), name
    assert project.run_command("cache", "prune").returncode == 0
    assert len(list(project.root.glob("results/_raw/*"))) == 1  # the replaced file's tables are pruned
    assert "cosine" not in (project.output_directory / "metrics.csv").read_text()
    incremental_tables = project.read_tables()
    assert "predictions/cosine.parquet" not in incremental_tables  # it was computed on other folds

    project.remove_outputs()
    for path in (project.root / "my city").iterdir():
        lines = path.read_bytes().splitlines(keepends=True)
        random.Random(0).shuffle(lines)
        path.write_bytes(b"".join(lines))
    project.run_rules("aggregate", "--cores", "1", environment={"PYTHONHASHSEED": "2"})
    assert {
        "metrics.csv",
        "sweeps.csv",
        "folds.parquet",
        "predictions/pearson.parquet",
    } <= incremental_tables.keys()
    assert project.read_tables() == incremental_tables
