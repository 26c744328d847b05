"""A directory that `tastegraph init` created in 0.2.0 runs unchanged.

`init-0.2.0/` has verbatim copies of that version's files. Do not edit them.
"""

import shutil
from pathlib import Path

import pandas as pd
import yaml
from project import ROOT, SMALL_CONFIG, Project


def test_directory_from_0_2_0_runs(tmp_path):
    project = Project(tmp_path, renders_figures=False)
    overrides = SMALL_CONFIG | {
        "data": str(project.root / SMALL_CONFIG["data"]),
        "run": ["tuned_baseline", "knn"],
        "ranking": {"run": ["blend"]},
        "recommend": {"method": "blend"},
    }
    directory = shutil.copytree(Path(__file__).with_name("init-0.2.0"), tmp_path / "study")
    project.set_root(directory, with_source=False)
    project.write_file("small.yaml", yaml.safe_dump(overrides))

    assert {"report", "recommender"} <= project.run_rules("--configfile", "small.yaml")
    assert list(pd.read_csv(project.output_directory / "metrics.csv").method) == ["tuned_baseline", "knn"]
    study_file = ROOT / "workflow/studies/ha-2014.yaml"
    assert project.get_pending_rules("--configfile", study_file) >= {"fit_svd", "report"}
