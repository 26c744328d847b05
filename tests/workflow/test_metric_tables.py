"""A ranking-only study with added metrics, and the jobs that an edit of a metric's file reruns."""

import json

import pandas as pd
import pytest
from project import Project

from tastegraph import api

METRIC_SOURCE = "def hit_count(lists):\n    return lists.hits.sum(axis=1)\n"


def test_study_without_stars_has_ranking_tables_only_and_metric_edit_refits_nothing(tmp_path):
    ranking = {"run": ["popularity"], "metrics": ["novelty", "code/hit_metrics.py:hit_count"]}
    project = Project(
        tmp_path, data="visits.csv", filter={"categories": []}, run=["global_mean"], ranking=ranking
    )
    visits = api.load(project.root / "my city").to_frame()[["user_id", "business_id"]]
    visits.to_csv(project.root / "visits.csv", index=False)
    project.write_file("code/hit_metrics.py", METRIC_SOURCE)
    project.run_rules("report")
    study = api.open_study(project.output_directory)
    tables = {path.stem for suffix in ("csv", "tex", "md") for path in study.directory.glob(f"*.{suffix}")}
    assert tables == {"ranking", "ranking_breakdowns", "times"}
    figures = {path.stem for path in study.directory.glob("figures/*")}
    assert "ranking_breakdowns" in figures and not figures & {"rmse", "calibration", "stars"}
    assert study.times[["task", "method", "folds"]].values.tolist() == [["ranking", "popularity", 2]]
    page = (project.root / "report/s.html").read_text(encoding="utf-8")
    assert (
        "hit_count@10" in page
        and "inputs/hit_metrics.py:hit_count" in page
        and "figure-ranking_breakdowns" in page
    )

    data = api.from_frame(visits).filter(categories=[], min_user_reviews=4, min_business_reviews=4)
    metrics = ["novelty", f"{project.root}/code/hit_metrics.py:hit_count"]
    results = api.cross_validate_rankers("popularity", data, folds=2, metrics=metrics)
    details = json.loads((study.directory / "ranking_details.json").read_bytes())
    assert details["novelty"] == {"popularity": pytest.approx(results.metrics.novelty.item())}
    pd.testing.assert_frame_equal(study.ranking_users, results.users)
    pd.testing.assert_frame_equal(study.ranking_breakdowns, results.breakdowns)
    pd.testing.assert_frame_equal(study.read_lists(), results.lists)

    project.write_file("code/hit_metrics.py", METRIC_SOURCE.replace("return", "return 2 *"))
    project.update_config(ranking={"metrics": [*ranking["metrics"], "map"]})
    assert project.run_rules("report") == {"ranking", "ranking_sample", "figure_ranking", "report"}
    assert study.ranking.hit_count.item() == pytest.approx(2 * results.metrics.hit_count.item())
