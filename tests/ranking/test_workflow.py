"""End-to-end tests of the workflow's ranking rules."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from project import Project

from tastegraph.cli import main
from tastegraph.config.schema import check_config
from tastegraph.evaluation.ranking import get_ranking_columns


def test_default_thresholds_follow_rating_scale():
    options = [check_config({"scale": scale}).ranking for scale in ([1, 5], [2, 10])]
    assert [(option.relevant_stars, option.poor_stars) for option in options] == [(4, 3.5), (8, 7)]


def test_ranking_and_recommendation_end_to_end(tmp_path):
    project = Project(
        tmp_path,
        filter={"train_on": "all", "min_business_reviews": 25},
        ranking={"run": ["popularity", "als"], "top": 5, "max_users": 30},
        rankers={"als": {"tune": None}},
        recommend={"method": "blend"},
    )
    project.run_rules("ranking", "recommend_all")
    filtered, below_thresholds, folds, businesses, popularity_lists, recommendations = (
        pd.read_parquet(project.output_directory / f"{name}.parquet")
        for name in (
            *("data/ratings", "data/below_thresholds", "folds", "data/businesses"),
            *("lists/popularity", "recommendations"),
        )
    )
    table = pd.read_csv(project.output_directory / "ranking.csv")
    assert list(table.columns) == get_ranking_columns() and set(table.method) == {"popularity", "als"}
    assert set(table.lists) == {60} and len(popularity_lists) == 60 * 5
    assert set(popularity_lists.business_id) <= set(filtered.business_id)

    relevant = (
        folds.merge(filtered)
        .query("stars >= 4")
        .merge(popularity_lists[["fold", "user_id"]].drop_duplicates())
    )
    hits = relevant.merge(popularity_lists, how="left").assign(hit=lambda rows: rows["rank"].notna())
    recall = hits.groupby(["fold", "user_id"]).hit.mean().mean()
    assert table.set_index("method").recall["popularity"] == pytest.approx(recall)

    all_ratings = pd.concat([filtered, below_thresholds])
    assert (
        set(recommendations.user_id) == set(all_ratings.user_id) and recommendations.merge(all_ratings).empty
    )
    assert recommendations.merge(businesses).is_open.all() and set(recommendations.business_id) - set(
        filtered.business_id
    )

    user = min(set(below_thresholds.user_id) - set(filtered.user_id))
    arguments = [
        "recommend",
        "--study",
        str(project.output_directory),
        "--user",
        user,
        "--top",
        "5",
        "--json",
    ]
    result = CliRunner().invoke(main, arguments)
    expected = recommendations[recommendations.user_id == user].business_id.tolist()
    assert [row["business_id"] for row in json.loads(result.stdout)] == expected and result.stderr == ""

    project.update_config(filter={"min_user_reviews": 5})
    saved_bytes = (project.output_directory / "recommender.npz").read_bytes()
    project.run_rules("filter")
    assert not list(project.output_directory.glob("recommend*"))  # their input ratings were superseded
    (project.output_directory / "recommender.npz").write_bytes(saved_bytes)
    assert "older than its study's data" in CliRunner().invoke(main, arguments).stderr


def test_large_fold_receives_user_quota_of_skipped_folds(tmp_path):
    ranking = {"run": ["popularity"], "max_users": 30, "enough_ratings": 1}
    project = Project(tmp_path, ranking=ranking, run=["global_mean"])
    project.run_rules("report")
    table, lists = (
        pd.read_csv(project.output_directory / "ranking.csv"),
        pd.read_parquet(project.output_directory / "lists/popularity.parquet"),
    )
    assert (table.lists.item(), table.folds.item(), set(lists.fold)) == (60, 1, {0})
    for file in (project.output_directory / "ranking.md", *tmp_path.glob("report/*.html")):
        assert "60 lists from the first fold" in file.read_text()
