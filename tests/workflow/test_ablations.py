"""A study with a trial budget and variants, from the config to the report."""

import json

import pandas as pd
from project import Project


def test_budget_and_variants_reach_the_tables_and_the_report(tmp_path):
    methods = {
        "parent": {"model": "baseline", "business_penalty": 2, "tune": {"user_penalty": [1, 30]}},
        "variant": {"extends": "parent", "user_penalty": 1000},
        "searched": {"extends": "parent", "tune": {"business_penalty": {"low": 1, "high": 9}}},
    }
    project = Project(
        tmp_path, methods=methods, run=["variant", "searched"], tuning={"trials": 5}, claims=False
    )
    project.run_snakemake()

    directory = project.output_directory
    assert set(pd.read_csv(directory / "metrics.csv").method) == {"variant", "searched"}
    trials = pd.read_csv(directory / "trials.csv").query("fold == 0")
    searches = json.loads((directory / "fits/searched.json").read_bytes())["searches"]
    assert [len(search["losses"]) for search in searches] == [5, 5]
    assert list(trials.loss.round(9)) == [round(loss, 9) for loss in searches[0]["losses"]]
    ablations = pd.read_csv(directory / "ablations.csv").query("metric == 'rmse'").set_index("method")
    assert list(ablations.index) == ["parent", "searched", "variant"]
    assert (
        abs(ablations.score["variant"] - ablations.score["parent"] - ablations.difference["variant"]) < 1e-9
    )
    assert "user_penalty: 1000" in (directory / "ablations.md").read_text(encoding="utf-8")
    page = (project.root / "report/s.html").read_text(encoding="utf-8")
    for text in ("table-ablations-rating", "figure-tuning_rating", "1 to 9; user_penalty: [1, 30]"):
        assert text in page

    project.update_config(methods={"parent": {"business_penalty": 3}})
    pending = project.get_pending_rules()
    assert {"fit_parent", "fit_variant", "ablations"} <= pending
    assert "fit_searched" not in pending  # it tunes the edited hyperparameter
