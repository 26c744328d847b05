"""Page text is accurate in degenerate cases: one method, ties, no stars or no reference."""

import re
from dataclasses import replace

import pytest
from report.fixtures import (
    EMPTY_FIT,
    SAWANT,
    SAWANT_RMSE,
    extract_commands,
    extract_downloads,
    extract_text,
    make_member_rows,
    make_ranking_rows,
    make_results,
    render_comparison,
    render_study,
)

from tastegraph.papers.verdicts import Outcome
from tastegraph.report.sections import glossary

FIGURES = ["rmse", "error_by_stars", "cuisine_tree"]
TWO_RANKERS = {"stacked": 0.3, "blend": 0.2}
COLD_START = {
    "cold_share": 0.1,
    "overall_mean": 1.2,
    "methods": [{"method": "projection", "correct": 1.2, "zero_mean": 1.7, "zero_mean_clipped": 1.5}],
}

# name -> (results, expected phrases, forbidden phrases)
STUDIES = {
    "one method": (
        make_results({"global_mean": 1.0}),
        ["global_mean is the only one that ran."],
        ["Difference", "reference", "overlap.", "to sort", "Tuning tries", "paper", "nDCG"],
    ),
    "one method with temporal leakage": (
        make_results({"mine": 1.0}, share_before_training_ends=0.9),
        ["On future ratings the scores may differ."],
        ["the lead"],
    ),
    "two methods": (
        make_results({"mine": 0.5, "global_mean": 1.0}),
        ["Compare methods by their difference", "and the other method", "A difference below zero"],
        ["The bars overlap", "widened"],
    ),
    "tie with the reference": (
        make_results({"mine": 0.9, "tuned_baseline": 0.9, "other": 1.0}),
        ["mine and tuned_baseline tie as the best of 3 methods.", "The next best, other, is 0.1000 behind"],
        ["better than tuned", "worse than", "lead over"],
    ),
    "tie for second rank": (
        make_results({"mine": 0.8, "knn": 0.9, "tuned_baseline": 0.9, "converged_baseline": 1.0}),
        ["is knn, at 0.9000. That ties with tuned_baseline, the reference."],
        ["0.0000 worse"],
    ),
    "gap that rounds to zero": (
        make_results({"mine": 0.89999, "tuned_baseline": 0.9}),
        ["That is less than 0.0001 better than tuned_baseline"],
        ["0.0000 better", "gap: 0.0000 to 0.0000"],
    ),
    "no intervals": (
        make_results(
            {"a": 0.9, "b": 1}, make_ranking_rows(TWO_RANKERS, "blend", half_width=None), user_count=1
        ),
        ["too few users or businesses are tested for an interval"],
        ["95%", "The intervals are", "its interval includes"],
    ),
    "no testable claim": (
        make_results({"naive_baseline": 0.9, "global_mean": 1.0}),
        ["This page refers to one paper", "Sumedh Sawant"],
        ["claim", "not testable"],
    ),
    "only dataset statistics are testable": (
        make_results({"naive_baseline": 0.9}, data=SAWANT["data"]),
        ["can test none of its other claims", "claims that this study cannot test"],
        ["This study tests"],
    ),
    "one testable claim": (
        make_results({"naive_baseline": 0.9, "projection": 1.0}),
        ["This study tests 1 of its", "The paper's claims"],
        ["Ha 2014"],
    ),
    "a paper's method without its claims": (
        make_results({"svd": 0.9}, config={"claims": False}),
        ["Ha's methods", "Ha 2014: Chee Hoon Ha"],
        ["Sawant", "This study tests"],
    ),
    "no unseen users": (
        replace(make_results(SAWANT_RMSE), cold_start=COLD_START | {"cold_share": 0}),
        ["predicting the overall mean scores 1.20"],
        ["Could unseen users explain"],
    ),
    "another scale": (
        replace(make_results(SAWANT_RMSE, config={"scale": [0, 100]}), cold_start=COLD_START),
        ["from 0 to 100 stars"],
        ["predicting the overall mean scores"],
    ),
    "default cuisine tree": (make_results({"mine": 1}), ["model-labelled"], ["Ranker"]),
    "custom cuisine tree": (
        make_results({"mine": 1}, config={"cuisine_tree": "t.csv"}),
        [],
        ["model-labelled"],
    ),
    "nothing ran": (make_results({}), ["No method or ranker ran"], ["95%", "Choose a name", "is scored"]),
    "one ranker and no stars": (
        make_results({}, make_ranking_rows({"als": 0.1}, "als", poor_fraction=None), has_stars=False),
        ["als is the only one that ran.", "The data has no stars."],
        ["Difference", "Poor lists", "RMSE", "in bold"],
    ),
    "no reference": (
        make_results({}, make_ranking_rows(TWO_RANKERS, cutoffs=[5]), config={"ranking": {"cutoffs": [5]}}),
        ["The best is in bold.", "The next best, blend, is 0.1000 behind, which is beyond chance."],
        ["Difference", "mark a score", "None"],
    ),
    "tied rankers": (
        make_results({}, make_ranking_rows({"als": 0.0, "popularity": 0.0}, "als")),
        ["als and popularity tie as the most accurate of 2 rankers."],
        ["better than", "The next best", "For more variety"],
    ),
    "the reference is the best ranker": (
        make_results({}, make_ranking_rows({"als": 0.2, "ease": 0.195}, "als")),
        ["Its lead over ease could be chance.", "about other users"],
        ["better than"],
    ),
    "the best ranker cannot be saved": (
        make_results({}, make_ranking_rows({"by_pearson": 0.3, "als": 0.2}, "als")),
        ["by_pearson cannot be saved", "from als, the best that can be saved", "did not score"],
        ["method: by_pearson", "method: blend"],
    ),
}


def assert_phrases(html, expected, forbidden):
    text = extract_text(html)
    assert [phrase for phrase in expected if phrase not in text] == [], text
    assert [phrase for phrase in forbidden if phrase in text] == [], text


@pytest.mark.parametrize("name", STUDIES)
def test_study_page(name):
    results, expected, forbidden = STUDIES[name]
    html = render_study(results, FIGURES if results.methods.scores else [])
    assert_phrases(html, expected, forbidden)
    assert set(re.findall(r'href="#([^"]+)"', html)) <= set(re.findall(r'id="([^"]+)"', html))


@pytest.mark.parametrize(
    ("ndcg", "configured", "expected"),
    [
        (TWO_RANKERS, "blend", ["stacked", "blend"]),
        (TWO_RANKERS, None, ["stacked"]),
        ({"als": 0.2}, "blend", ["als"]),
        ({"blend": 0.3, "als": 0.2}, "blend", ["blend"]),
    ],
)
def test_recommender_commands_name_scored_rankers(ndcg, configured, expected):
    results = make_results({}, make_ranking_rows(ndcg), config={"recommend": {"method": configured}})
    commands = " ".join(extract_commands(render_study(results)))
    assert re.findall(r"recommend=\{method: (\w+)\}", commands) == expected


def test_cutoff_equal_to_top_repeats_no_column():
    rows = make_ranking_rows(TWO_RANKERS, "blend", cutoffs=[10, 20])
    html = render_study(make_results({}, rows, config={"ranking": {"cutoffs": [10, 20]}}))
    headers = re.findall(r">([\w ]+@\d+)</button>", html)
    assert len(headers) == len(set(headers)) == 10


def make_summary(name, stages):
    """Returns the ranker `name`'s summary. `stages` has a (hyperparameter, grid, selected value) each."""
    trials = [
        {"fold": 0, "part": "", "stage": stage, "settings": {param_name: value}, "chosen": value == selected}
        | {"at_edge": [param_name] * (value == selected)}
        for stage, (param_name, values, selected) in enumerate(stages)
        for value in values
    ]
    rankers = make_results({}, make_ranking_rows({name: 0.1})).rankers
    config = {
        "model": "als",
        "penalty": 25,
        "tune": [{param_name: values} for param_name, values, _ in stages],
    }
    rankers = replace(rankers, configs={name: config}, fits={name: EMPTY_FIT | {"trials": trials}})
    [[summary]] = glossary.summarize_by_family(rankers).values()
    return summary


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([([25, 100, 1000], 25)], "25. No value below 25 was tried."),
        ([([25, 100, 1000], 1000)], "1000. No value above 1000 was tried."),
        ([([0, 25, 1000], 25)], "25. No value between 0 and 25 was tried."),
        ([([4, 8], 8), ([8, 16], 8)], "8."),
        ([([4, 8], 4), ([8, 16], 16)], "16. No value above 16 was tried."),
    ],
)
def test_grid_boundary_names_its_direction(stages, expected):
    summary = make_summary("als", [("factors", *stage) for stage in stages])
    assert [sentence.striptags() for sentence in summary.tuning] == [f"factors = {expected}"]


def test_summary_omits_overridden_penalty():
    assert make_summary("als", [("penalty_ratio", [2, 4], 4)]).params == "model: als"
    assert make_summary("als", [("factors", [2, 4], 4)]).params == "model: als, penalty: 25"


RMSE = {"a": 0.8, "b": 0.9, "global_mean": 1.0}
TWO_STUDIES = {"x": {}, "y": {}}
MAIN_CLAIMS = [claim["claim"] for claim in SAWANT["claims"] if claim["id"] in SAWANT["rests_on"]]

# name -> (arguments of render_comparison, expected phrases, forbidden phrases)
COMPARISONS = {
    "same best method": (
        (make_member_rows("x", RMSE) + make_member_rows("y", RMSE, seed=7), TWO_STUDIES),
        [
            "is a in every study",
            "The lead over the reference is beyond chance in “x” and “y”.",
            "No two methods swap",
            "One seed in each study.",
        ],
        ["every seed", "ynthetic"],
    ),
    "nothing ran in one study": (
        (make_member_rows("x", RMSE) + make_member_rows("y", skip_reasons={"a": "no stars."}), TWO_STUDIES),
        ["is a in “x”.", "No method has a score in “y”.", "(1) Left out: no stars."],
        ["every study", "Does the order hold?"],
    ),
    "nothing ran at all": (([], TWO_STUDIES), ["No method or ranker ran."], ["best", "Scores"]),
    "one method": (
        (make_member_rows("x", {"a": 1}) + make_member_rows("y", {"a": 1}), TWO_STUDIES),
        ["Only a ran in “x”."],
        ["the best of", "mark a score", "Significant"],
    ),
    "tie": (
        (make_member_rows("x", RMSE | {"b": 0.8}) + make_member_rows("y", RMSE | {"b": 1.1}), TWO_STUDIES),
        ["a tie of a and b in “x”; a in “y”", "swap 1 of 3 pairs", "“x” and “y” 1 1 1 3"],
        ["every study"],
    ),
    "one synthetic member": (
        (make_member_rows("x", RMSE) + make_member_rows("y", RMSE), {"x": {"synthetic": True}, "y": {}}),
        ["Synthetic data in “x”.", "Method x (synthetic) y "],
        ["c (synthetic data)", "Synthetic data."],
    ),
    "no reference": (
        (make_member_rows("x", rankers=make_ranking_rows(TWO_RANKERS)), {"x": {}}),
        ["One study with 1 seed", "is stacked in “x”"],
        ["mark a score", "Reference"],
    ),
    "no testable claim": (
        (make_member_rows("x", RMSE), {"x": {}}, [("Sawant 2013", "C", {"x": "not testable"}, "untested")]),
        [],
        ["claim", "Sawant"],
    ),
    "verdict that varies": (
        (
            [],
            {"x": {}},
            [("Sawant 2013", claim, {"x": Outcome.SEED_DEPENDENT}, "somewhere") for claim in MAIN_CLAIMS],
        ),
        ["This is dependent on the seed in “x”."],
        ["is varies"],
    ),
}


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparison_page(name):
    arguments, expected, forbidden = COMPARISONS[name]
    assert_phrases(render_comparison(*arguments), expected, forbidden)


def test_comparison_has_one_table_for_each_list_length():
    rows = make_member_rows("x", rankers=make_ranking_rows(TWO_RANKERS, "blend", top=10, cutoffs=[10, 20]))
    rows += make_member_rows("y", rankers=make_ranking_rows(TWO_RANKERS, "blend", top=20))
    html = render_comparison(rows, {"x": {}, "y": {"top": 20}})
    headers = {
        name: [column for column in text.splitlines()[0].split(",") if column in ("x", "y")]
        for name, text in extract_downloads(html).items()
        if re.fullmatch(r"c-ndcg.*\.csv", name)
    }
    assert headers == {"c-ndcg-at-10.csv": ["x"], "c-ndcg-at-20.csv": ["x", "y"]}
    assert_phrases(html, ["The lists differ in length: 10 in “x”, 20 in “y”."], ["A dash", "±"])
