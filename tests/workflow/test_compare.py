"""Several studies and seeds in one run."""

import pandas as pd
import pytest
from project import Project, parse_finished_rules, read_tree

RATINGS = "user,item,rating\n" + "".join(
    f"u{user},b{item},{1 + (user * item + item) % 5}\n"
    for user in range(12)
    for item in range(9)
    if (user + item) % 4
)
COMPARE = {"seeds": [0], "studies": {"city": {"ranking": {"run": ["popularity"]}}, "bare one": "bare.yaml"}}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(
        tmp_path_factory.mktemp("compare"),
        renders_figures=False,
        run=["global_mean", "knn_cuisine"],
        compare=COMPARE,
    )
    project.write_file("ratings.csv", RATINGS)
    project.write_file("bare.yaml", "data: ratings.csv\nfilter: {categories: []}")
    return project


def test_invalid_member_is_reported_by_name_before_any_job(project):
    invalid_config = "compare={studies: {third: {filter: {min_user_review: 1}}}}"
    output = project.run_snakemake("compare", "--config", invalid_config, expect_failure=True)
    assert "compare.studies.third: filter.min_user_review: unknown key" in output
    output = project.run_snakemake(
        "compare", "--config", "compare={studies: {third: {data: ratings.csv}}}", expect_failure=True
    )
    assert (
        "compare.studies.third: filter.categories cannot apply" in output
        and "for that member alone" in output
    )
    assert not (project.root / "results").exists()


def test_members_match_standalone_studies_and_run_incrementally(project):
    output = project.run_snakemake("compare")
    assert {"city_seed0_read", "bare_one_seed0_read", "compare"} <= parse_finished_rules(output)
    assert "Skipped knn_cuisine in bare one: " in output and output.endswith("Report: report/s.html\n")
    page = (project.root / "report/s.html").read_text(encoding="utf-8")
    assert (
        'href="s-bare%20one-seed0.html"' in page and (project.root / "report/s-bare one-seed0.html").exists()
    )
    assert "Left out: it needs the businesses' categories" in (
        project.output_directory / "comparison.md"
    ).read_text(encoding="utf-8")

    comparison_rules = {"comparison", "figure_comparison", "compare"}
    new_seed_rules = (
        project.get_pending_rules("compare", "--config", "compare={seeds: [0, 1]}") - comparison_rules
    )
    assert {"city_seed1_split", "bare_one_seed1_split"} <= new_seed_rules
    assert all("_seed1_" in rule and not rule.endswith("read") for rule in new_seed_rules)
    new_method_rules = project.get_pending_rules(
        "compare", "--config", "run=[global_mean, knn_cuisine, cosine]"
    )
    assert {rule for rule in new_method_rules if "_fit_" in rule or "split" in rule} == {
        "city_seed0_fit_cosine",
        "bare_one_seed0_fit_cosine",
    }

    standalone_arguments = [
        "--config",
        "compare={seeds: [], studies: {city: null, bare one: null}}",
        "ranking={run: [popularity]}",
    ]
    assert project.get_pending_rules("report", *standalone_arguments, "study=s-city-seed0") == set()
    project.run_rules("aggregate", *standalone_arguments, "study=alone")
    for name in ("metrics.csv", "predictions/knn_cuisine.parquet"):
        assert (
            len(
                {
                    (project.root / "results" / study / name).read_bytes()
                    for study in ("alone", "s-city-seed0")
                }
            )
            == 1
        )

    rows = pd.read_csv(project.output_directory / "comparison.csv").set_index(
        ["study", "task", "method", "metric"]
    )
    standalone_metrics = (
        pd.read_csv(project.root / "results/alone/metrics.csv").set_index("method").loc["knn_cuisine"]
    )
    row = rows.loc["city", "rating", "knn_cuisine", "mae"]
    assert (row.value, row.difference_low, row.reference) == (
        standalone_metrics.mae,
        standalone_metrics.mae_difference_low,
        "global_mean",
    )
    assert rows.value["city", "ranking", "popularity", "ndcg"] > 0

    error_output = project.run_snakemake(
        "split", *standalone_arguments, "study=s-city-seed0", "seed=4", expect_failure=True
    )
    assert "holds a member of the comparison s" in error_output


def test_member_rejects_directory_of_standalone_study(project):
    standalone_config = "compare={seeds: [], studies: {city: null, bare one: null}}"
    project.run_rules("split", "--config", standalone_config, "study=s-city-seed7")
    before = read_tree(project.root / "results/s-city-seed7")
    error_output = project.run_snakemake("compare", "--config", "compare={seeds: [7]}", expect_failure=True)
    assert "results/s-city-seed7 holds a standalone study" in error_output
    assert read_tree(project.root / "results/s-city-seed7") == before
