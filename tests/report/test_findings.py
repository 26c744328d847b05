"""Findings follow from the results, and published scores are shown only for the matching benchmark."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from report.fixtures import (
    PAPERS,
    SAWANT,
    SAWANT_RMSE,
    extract_text,
    make_ranking_rows,
    make_results,
    render_study,
)

from tastegraph.data.splitting.test_sets import HeldOutPairs
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.split_statistics import compute_split_counts, compute_temporal_overlap
from tastegraph.papers.benchmarks import read_dataset_metadata
from tastegraph.report.prose import strip_directories
from tastegraph.report.sections import ranking, rating
from tastegraph.report.sections.benchmark import make_section
from tastegraph.report.sections.caveats import describe_caveats

PHOENIX, MOVIELENS, YELP2018, BEAUTY = read_dataset_metadata()
HYBRIDS = ("hybrid", "hybrid_selected")


def make_ranker_row(name, ndcg, coverage=0.5, poor_fraction=None, top=20, list_count=31668, **overrides):
    row = dict.fromkeys(["ndcg_low", "reference"]) | {"method": name, "ndcg": ndcg, "recall": 2 * ndcg}
    return (
        row
        | {"coverage": coverage, "poor_share": poor_fraction, "top": top, "lists": list_count, "folds": 10}
        | overrides
    )


def extract_finding_text(finding):
    return " ".join(sentence.striptags() for sentence in [*finding.answer, *finding.details])


@pytest.mark.parametrize(
    ("rmse", "expected"),
    [
        ({"mine": 0.9, "tuned_baseline": 0.95}, "the reference (95% interval of the gap: 0.04"),
        ({"mine": 0.9, "tuned_baseline": 0.95}, "The gap is beyond chance."),
        ({"mine": 0.949, "tuned_baseline": 0.95}, "too small to matter"),
        ({"mine": 0.9, "twin": 0.901, "tuned_baseline": 0.95}, "Its lead over twin is too small"),
        (
            {"knn": 1.0, "tuned_baseline": 0.95, "converged_baseline": 0.96},
            "is knn, at 1.0000. That is 0.0500 worse than tuned_baseline",
        ),
        ({"mine": 0.9}, "mine is the only one that ran. Its typical error, or RMSE, is 0.9000"),
    ],
)
def test_rating_finding_describes_best_method(rmse, expected):
    assert expected in extract_finding_text(rating.make_finding(make_results(rmse)))


def test_caveats_appear_only_when_applicable():
    def get_finding_text(**arguments):
        return extract_text(render_study(make_results({"mine": 0.9}, **arguments)))

    results = make_results({"mine": 0.9}, data=PHOENIX["data"], share_before_training_ends=0)
    assert list(describe_caveats(results)) == []
    assert "flatters" not in get_finding_text(share_before_training_ends=0.9)
    assert "flatters mine" in get_finding_text(share_before_training_ends=0.9, metadata={"uses_dates": True})
    assert "no independent test" in get_finding_text(data=PHOENIX["data"], metadata={"models": ["stack"]})
    assert "no independent test" not in get_finding_text(metadata={"models": ["stack"]})
    unfiltered = make_results({"mine": 0.9})
    filtered = replace(unfiltered, funnel=[*unfiltered.funnel, {"step": "thresholds, one pass", "users": 7}])
    assert ["leave 7 of 100 users" in caveat.text for caveat in describe_caveats(filtered)] == [True]


def test_each_caveat_appears_once():
    results = make_results(
        SAWANT_RMSE,
        make_ranking_rows({"blend": 0.3, "als": 0.2}, "als"),
        PHOENIX["data"],
        metadata={"models": ["stack"]},
        share_before_training_ends=0.9,
    )
    results = replace(
        results, funnel=[*results.funnel, results.funnel[0] | {"step": "thresholds, one pass", "users": 7}]
    )
    headings = re.findall(r'class="caveat"><summary>(.*?)<', render_study(results))
    assert len(headings) == len(set(headings)) == 6


@pytest.mark.parametrize(
    ("overrides", "arguments", "expected"),
    [
        ({}, {"data": SAWANT["data"]}, "This holds on the paper's own data and protocol."),
        ({}, {"config": PAPERS["Ha 2014"]["protocol"]}, "differs from Sawant 2013 in its data and protocol"),
        (dict.fromkeys(HYBRIDS, 1.3), {}, "does not hold in this study."),
        (dict.fromkeys(HYBRIDS, 1.3), {}, "and 2 are contradicted"),
        (dict.fromkeys(HYBRIDS, 1.3), {}, "but their errors are 1.3000 and 1.1353"),
        (dict.fromkeys(HYBRIDS, 1.1353), {}, "but any gap is too small to matter"),
        (dict.fromkeys(HYBRIDS, 1.135), {}, "is not settled in this study"),
    ],
)
def test_claims_finding_states_main_verdict(overrides, arguments, expected):
    results = make_results(SAWANT_RMSE | overrides, **{"config": SAWANT["protocol"]} | arguments)
    assert expected in extract_text(render_study(results))


def test_ranking_finding_describes_trade_offs():
    rows = [
        make_ranker_row("sharp", 0.3, 0.2, 0.4),
        make_ranker_row("wide", 0.2, 0.9, 0.5),
        make_ranker_row("safe", 0.1, 0.1, 0.01),
    ]
    text = extract_finding_text(ranking.make_finding(make_results({}, rows)))
    assert "For more variety, wide reaches 90.0%" in text and "safe has one in 1.0% of its lists" in text


def test_published_scores_require_matching_split():
    def build_section(**overrides):
        return make_section(
            make_results({"mine": 0.885}, data=MOVIELENS["data"], given_split=MOVIELENS["split"] | overrides)
        )

    assert [row[0].text for row in build_section().table.rows][2:] == ["mine", "GLocal-K"]
    assert "mine scores 0.8850, against 0.8808" in extract_finding_text(build_section().finding)
    for overrides in ({"test_users": 653}, {"test_stars": 70000}, {"training_pairs": 79999}):
        assert build_section(**overrides).table is None and "not shown" in extract_finding_text(
            build_section(**overrides).finding
        )
    other_dataset = make_results({"mine": 0.885})
    assert make_section(other_dataset) is None
    assert "not shown" in extract_finding_text(
        make_section(replace(other_dataset, config=other_dataset.config | {"protocol": "ml-100k"})).finding
    )


def test_published_ranking_scores_require_same_cutoff_and_all_users():
    def build_section(**row):
        rows = [make_ranker_row("mine", 0.01, **row)]
        return make_section(make_results({}, rows, YELP2018["data"], given_split=YELP2018["split"]))

    assert [cell.text for cell in build_section().table.rows[-1][:3]] == ["mine", "0.0100", "0.0200"]
    assert build_section(top=10, **{"ndcg@20": 0.9, "recall@20": 0.8}).table.rows[0][1].value == 0.9
    assert "Add 20 to ranking.cutoffs" in extract_finding_text(build_section(top=10).finding)
    assert build_section(list_count=2000).table is None


@pytest.mark.parametrize("refit", [False, True])
def test_refit_on_next_item_benchmark_gets_a_caveat(refit):
    rows = [make_ranker_row("mine", 0.01, top=10, list_count=BEAUTY["split"]["test_users"])]
    config = {"split": {"kind": "last"}, "ranking": {"refit": refit}}
    section = make_section(make_results({}, rows, BEAUTY["data"], config, given_split=BEAUTY["split"]))
    assert section.table.rows[0][0].text == "BSARec"
    assert any("ranking.refit: false" in caveat.text for caveat in section.finding.caveats) == refit


def test_split_statistics():
    rows = [("a", "x", 1, 1), ("a", "y", 2, 2), ("b", "x", 3, 5), ("b", "y", 4, 5), ("c", "z", 5, 9)]
    users, businesses, stars, days = zip(*rows, strict=True)
    dates = pa.array(np.array(days, "datetime64[D]").astype("datetime64[s]"))
    table = pa.table(
        {"user_id": users, "business_id": businesses, "stars": np.array(stars, float), "date": dates}
    )
    test = table.take([1, 3, 4]).select([0, 1]).add_column(0, "fold", pa.array([0] * 3))
    folds = Folds.from_tables(table, HeldOutPairs(test, test.slice(0, 0)), (1, 5))
    assert compute_temporal_overlap(folds) == 1 / 3  # only user b trains on a rating from the test date
    assert list(compute_split_counts(folds).values()) == [2, 3, 3, 3, 3, 2, 11]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it cannot read /home/ann/my data/x.bin.", "it cannot read x.bin."),
        ("see '~/a/b.csv'", "see 'b.csv'"),
        ("../../ann/x", "x"),
        ("users and/or items, https://example.org/a/b", "users and/or items, https://example.org/a/b"),
    ],
)
def test_strip_directories_keeps_file_names_and_urls(text, expected):
    assert strip_directories({"why": [text]}) == {"why": [expected]}
