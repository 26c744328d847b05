"""Suggested commands, parsed by Snakemake's parser, give a valid study with the expected config."""

import shlex

import pytest
from graphs import DEFAULTS
from project import ROOT
from report.fixtures import PAPERS, SAWANT, extract_commands, make_ranking_rows, make_results, render_study
from snakemake.cli import parse_config

from tastegraph.config.command_line import Command
from tastegraph.config.comparison import build_study_or_comparison, merge_configs
from tastegraph.config.recommender import is_serializable
from tastegraph.config.schema import check_config
from tastegraph.config.study import Study
from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError
from tastegraph.papers.published import diff_settings

RMSE = {"mine": 0.8, "naive_baseline": 0.9, "projection": 1.0}
CUSTOM_METHOD = {"methods": {"mine": {"model": "means", "user": False}}, "reference": "mine"}


def parse_overrides(command):
    arguments = shlex.split(command)
    return parse_config(arguments[arguments.index("--config") + 1 :])


def build_suggested_studies(results):
    commands = [text for text in extract_commands(render_study(results)) if text.startswith("snakemake rep")]
    studies = [Study(merge_configs(results.config, parse_overrides(command))) for command in commands]
    return {study.name: study for study in studies}


def test_paper_protocol_runs_user_methods_and_main_claim_methods():
    config = CUSTOM_METHOD | {"filter": {"cities": ["Tempe"]}}
    results = make_results(RMSE, make_ranking_rows({"popularity": 0.1}), config=config)
    study = build_suggested_studies(results)["s-sawant-2013"]
    main_claims = [claim for claim in SAWANT["claims"] if claim["id"] in SAWANT["rests_on"]]
    required = {claim[role] for claim in main_claims for role in ("method", "rival")}
    assert set(study.selected_methods) == {*RMSE, *required}
    assert (study.config.reference, list(study.selected_rankers)) == ("mine", ["popularity"])
    assert diff_settings(SAWANT["protocol"], study.protocol) == []


def test_paper_protocol_is_not_suggested_without_its_category():
    rmse = {"knn": 0.9, "converged_baseline": 1.0}
    study = build_suggested_studies(make_results(rmse))["s-ha-2014"]
    assert diff_settings(PAPERS["Ha 2014"]["protocol"], study.protocol) == []
    assert build_suggested_studies(make_results(rmse, config={"filter": {"categories": []}})) == {}


def test_another_split_omits_imported_entries():
    config = {
        "methods": {"mine": {"predictions": "mine.csv"}},
        "reference": "mine",
        "rankers": {"theirs": {"lists": "theirs.csv"}},
        "ranking": {"reference": "theirs"},
    }
    rankers = make_ranking_rows({"theirs": 0.2, "popularity": 0.1})
    results = make_results(RMSE, rankers, config=config, share_before_training_ends=0.9)
    study = build_suggested_studies(results)["s-later"]
    assert (study.config.split.kind, list(study.selected_methods), list(study.selected_rankers)) == (
        "temporal",
        ["naive_baseline", "projection"],
        ["popularity"],
    )


@pytest.mark.parametrize("name", ["stacked", "by_pearson", "imported", "custom"])
def test_is_serializable_agrees_with_recommend_method(tmp_path, name):
    module = tmp_path / f"serializable_{name}.py"
    module.write_text(
        "from tastegraph.rankers.popularity.most_popular import Popularity\nclass Custom(Popularity): ...\n"
    )
    rankers = {"imported": {"lists": str(ROOT / "config.yaml")}, "custom": {"model": f"{module}:Custom"}}
    config = merge_configs(DEFAULTS, {"rankers": rankers})
    assert is_serializable(Study(config).rankers[name]) == (name == "stacked")
    if name != "stacked":
        with pytest.raises(InputError, match="cannot be saved"):
            Study(merge_configs(config, {"recommend": {"method": name}}))


@pytest.mark.parametrize("column_name", ["usage", "Used for", "set: a, b", "part [1]", "x #1", "007"])
def test_split_hint_sets_both_keys(tmp_path, column_name):
    path = tmp_path / "ratings.csv"
    path.write_text(f'user,item,rating,"{column_name}"\nann,a,4,train\nann,b,5,test\n')
    with pytest.raises(InputError) as error:
        read_source(path)
    commands = Command(["report"]).format_error(str(error.value), error.value.overrides).splitlines()[-2:]
    split_config, no_split_config = (check_config(parse_overrides(command)) for command in commands)
    assert (split_config.split.kind, split_config.columns.split, no_split_config.columns.split) == (
        "given",
        column_name,
        False,
    )
    assert read_source(path, **split_config.reader_options).reviews["split"].to_pylist() == ["train", "test"]


def test_redacted_url_is_announced_as_placeholder():
    command = Command(["--config", "data=https://example.org/a.csv?key=1"])
    text = command.format_error("Invalid quotes.", [{"quotes": "literal"}])
    assert text.endswith("for a word in capitals:\n  snakemake --config data=URL quotes=literal")


@pytest.mark.parametrize("null", [None, "null"])
def test_null_compare_selects_single_study(null):
    assert isinstance(build_study_or_comparison(DEFAULTS | {"compare": null}), Study)
