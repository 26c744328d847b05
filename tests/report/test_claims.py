"""Tests of the decision rules for the papers' claims, and of the rows of claims.csv."""

from collections import Counter
from dataclasses import replace
from math import nan
from pathlib import Path

import numpy as np
import pytest
import yaml

from tastegraph.evaluation.rating import RatingEvaluator
from tastegraph.metrics.significance import ClusterRobustEstimator, Interval
from tastegraph.models.base import Prediction
from tastegraph.papers import verdicts
from tastegraph.papers.claims import StudyResults, evaluate_claims
from tastegraph.papers.published import diff_settings, read_papers

ROOT = Path(__file__).parents[2]
PAPERS = read_papers()
SAWANT = PAPERS["Sawant 2013"]
PUBLISHED_RMSE = SAWANT["rmse"] | PAPERS["Ha 2014"]["rmse"]


@pytest.mark.parametrize(
    ("difference", "expected_verdict", "expected_reason"),
    [
        ((-0.01, -0.015, -0.005), "supported", "a is better by 0.0100"),
        ((0.01, 0.005, 0.015), "contradicted", "b is better by 0.0100"),
        ((-0.01, -0.03, 0.01), "inconclusive", "includes zero"),
        ((-0.01, nan, nan), "inconclusive", "Too few"),
        ((-0.001, -0.0011, -0.0009), "inconclusive", "a is better, but only by 0.0010"),
        ((-0.0001, -0.001, 0.0008), "contradicted", "neither is clearly better"),
        ((0.0019, 0.0008, 0.003), "contradicted", "b is better by 0.0019"),
        ((-0.0019, -0.003, -0.0008), "inconclusive", "No practical difference"),
        ((0, nan, nan), "inconclusive", "Too few"),
    ],
)
def test_difference_claim_verdicts(difference, expected_verdict, expected_reason):
    result = verdicts.evaluate_difference_claim(Interval(*difference, 0), "a", "b")
    assert result.verdict == expected_verdict
    assert expected_reason in result.reason


def make_curve(means, fold_count=5):
    rng = np.random.default_rng(0)
    fold_effects = rng.normal(0, 0.02, fold_count)
    return {value: mean + fold_effects + rng.normal(0, 1e-5, fold_count) for value, mean in means.items()}


@pytest.mark.parametrize(
    ("means", "fold_count", "expected_verdict", "expected_measured"),
    [
        ({0: 1.0, 350: 0.9, 900: 0.95}, 5, "supported", 350),
        ({0: 1.0, 350: 0.9, 900: 0.95}, 1, "inconclusive", 350),
        ({0: 1.0, 375: 1.01, 425: 0.99, 900: 1.02}, 5, "inconclusive", 425),  # 375 is worse than 0
        ({0: 1.0, 25: 0.9, 375: 0.91, 900: 0.95}, 5, "contradicted", 25),
        ({0: 1.0, 25: 0.9, 375: 0.91, 900: 0.95}, 1, "inconclusive", 25),
        ({0: 1.0, 25: 0.9, 375: 0.901, 900: 0.95}, 5, "inconclusive", 25),
        ({0: 1.001, 375: 1.0, 900: 1.001}, 5, "inconclusive", 375),
        ({0: 1.0, 25: 0.9}, 5, "not testable", None),
        ({0: 1.0, 375: 0.9}, 5, "not testable", None),
    ],
)
def test_optimum_claim_verdicts(means, fold_count, expected_verdict, expected_measured):
    result = verdicts.evaluate_optimum_claim(make_curve(means, fold_count), 375, 75, 0.25)
    assert (result.verdict, result.measured) == (expected_verdict, expected_measured)


@pytest.mark.parametrize(
    ("means", "expected_verdict", "expected_measured"),
    [
        ({2: 1.0, 8: 0.95, 12: 0.9, 20: 0.899}, "supported", 12),
        ({2: 0.8, 8: 0.85, 12: 0.9, 20: 0.9}, "inconclusive", 12),
        ({2: 1.0, 4: 0.9, 12: 0.9, 20: 0.9}, "inconclusive", 4),
        ({2: 1.0, 12: 1.0, 20: 1.0}, "inconclusive", 2),
        ({2: 1.0, 12: 0.9, 14: 0.8}, "inconclusive", None),
        ({2: 1.0, 12: 0.9}, "not testable", None),
    ],
)
def test_convergence_claim_verdicts(means, expected_verdict, expected_measured):
    result = verdicts.evaluate_convergence_claim(make_curve(means), 12, 2, 0.25)
    assert (result.verdict, result.measured) == (expected_verdict, expected_measured)


def test_convergence_claim_requires_significant_decrease():
    means = {2: 1.0, 8: 0.95, 12: 0.9, 20: 0.899}
    noisy = make_curve(means) | {2: 1.0 + np.array([-0.4, 0.4, -0.2, 0.2, 0])}
    for rmse in (make_curve(means, fold_count=1), noisy):
        assert verdicts.evaluate_convergence_claim(rmse, 12, 2, 0.25)[::2] == ("inconclusive", 12)


def simulate_optimum_verdicts(true_rmse, fold_count, noise):
    """Returns the fraction of 300 noisy curves around `true_rmse(value)` that get each verdict."""
    rng, counts = np.random.default_rng(0), Counter()
    for _ in range(300):
        rmse = {value: rng.normal(true_rmse(value), noise, fold_count) for value in range(0, 1001, 25)}
        counts[verdicts.evaluate_optimum_claim(rmse, 375, 75, 1 / 9).verdict] += 1 / 300
    return counts


@pytest.mark.parametrize("fold_count", [1, 2, 10])
def test_noisy_flat_curve_is_inconclusive(fold_count):
    assert simulate_optimum_verdicts(lambda _: 1.0, fold_count, 0.01)["inconclusive"] > 0.97


@pytest.mark.parametrize(("optimum", "expected"), [(375, "supported"), (700, "contradicted")])
def test_true_optimum_is_detected_in_noise(optimum, expected):
    fractions = simulate_optimum_verdicts(lambda value: 1 + abs(value - optimum) / 10_000, 10, 0.002)
    assert fractions[expected] > 0.9


def make_study_results(rmse, **overrides):
    """Returns results with Sawant's data and protocol, in which each method has the RMSE in `rmse`."""
    errors = np.random.default_rng(0).normal(size=3000)
    errors /= np.sqrt(np.mean(errors**2))
    score_estimator = ClusterRobustEstimator(
        np.zeros(3000, int), np.arange(3000) % 100, np.arange(3000) // 100
    )
    evaluator = RatingEvaluator(
        score_estimator, np.zeros(3000), list(rmse), lambda name: Prediction(rmse[name] * errors, errors > 9)
    )
    graph = {claim["id"]: claim["published"] for claim in SAWANT["claims"] if claim["kind"] == "statistic"}
    counts = SAWANT["data"] | {"cuisines": 9, "ratings with a known style": 5}
    return replace(
        StudyResults(evaluator, {}, {}, graph, counts, SAWANT["data"], False, SAWANT["protocol"], {}),
        **overrides,
    )


def get_claim_rows(*args, **overrides):
    return {row["id"]: row for row in evaluate_claims(PAPERS, make_study_results(*args, **overrides))}


def test_published_scores_support_and_reversed_scores_contradict_all_comparisons():
    scores = PUBLISHED_RMSE | {
        variant: PUBLISHED_RMSE[published_method]
        for paper in PAPERS.values()
        for variant, published_method in paper["forms"].items()
    }
    comparisons = [row for row in get_claim_rows(scores).values() if row["kind"] == "lower_rmse"]
    assert {row["verdict"] for row in comparisons} == {"supported"}
    assert [row["measured"] for row in comparisons] == pytest.approx(
        [row["published"] for row in comparisons]
    )
    reversed_rows = get_claim_rows({method: 3 - rmse for method, rmse in scores.items()})
    assert {reversed_rows[row["id"]]["verdict"] for row in comparisons} == {"contradicted"}


def test_untestable_claims_have_reasons():
    counts = {"users": 200, "businesses": 900, "cuisines": 4, "ratings with a known style": 0}
    rows = get_claim_rows(PUBLISHED_RMSE, counts=counts, skip_reasons={"svd": "it has no use here."})
    reasons = {key: row["reason"] for key, row in rows.items() if row["verdict"] == "not testable"}
    assert reasons["style_over_cuisine"] == "The study has no ratings with a known style."
    assert reasons["clustering_helps"] == "It needs more than 375 users, and the study has 200."
    assert reasons["svd_over_baseline"] == "svd was left out: it has no use here."
    assert reasons["baseline_over_knn_printed"] == "knn_printed did not run."
    assert reasons["walks_settle"] == "The study did not try several lengths of walk."
    assert "does not say" in rows["walks_settle"]["note"]


def test_statistic_claims_require_the_papers_data():
    graph = make_study_results({}).graph | {"clustering": 0.16}
    rows = get_claim_rows({"pearson": 1}, graph=graph)
    assert (rows["users"]["verdict"], rows["clustering"]["verdict"]) == ("supported", "contradicted")
    for overrides in ({"synthetic": True}, {"raw_counts": PAPERS["Ha 2014"]["data"]}):
        row = get_claim_rows({"pearson": 1}, graph=graph, **overrides)["clustering"]
        assert (row["verdict"], row["measured"], row["same_data"]) == ("not testable", 0.16, False)


def test_protocol_and_param_differences_are_reported():
    protocol = SAWANT["protocol"] | {"split": {"kind": "holdout", "folds": 3}}
    rows = get_claim_rows(PUBLISHED_RMSE, protocol=protocol, method_params={"multistep": {"steps": 4}})
    assert rows["walks_help"]["context"].endswith("10 times over. This study has another split.")
    assert (
        rows["walks_help"]["note"]
        == "This study's multistep is not the paper's: its setting steps is 4, not 12."
    )
    assert get_claim_rows(PUBLISHED_RMSE)["walks_help"]["same_protocol"]


def test_sweep_claim_note_reports_replaced_model_but_not_swept_param():
    rows = get_claim_rows(PUBLISHED_RMSE, method_params={"multistep": {"model": "mine", "steps": 4}})
    assert rows["walks_settle"]["note"].endswith(
        "does not say. This study's multistep is not the paper's: its setting model is mine, not walk."
    )


def test_main_claim_compares_tuned_hybrid_with_baseline():
    rows = get_claim_rows({"naive_baseline": 1.192, "hybrid": 1.232, "hybrid_selected": 1.172})
    fixed, tuned = rows["hybrid_over_baseline"], rows["hybrid_over_baseline_selected"]
    assert (fixed["verdict"], fixed["main"]) == ("contradicted", False)
    assert (tuned["verdict"], tuned["main"]) == ("supported", True)


def test_main_claims_exclude_svd():
    rows = [row for row in get_claim_rows(PUBLISHED_RMSE).values() if "svd" in (row["method"], row["rival"])]
    assert [(row["main"], "incomplete" in row["note"]) for row in rows] == [(False, True)] * 2


@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_bundled_studies_match_paper_protocols(paper):
    default, study = (
        yaml.safe_load((ROOT / name).read_bytes())
        for name in ("config.yaml", f"workflow/studies/{paper['study']}.yaml")
    )
    assert not diff_settings(
        paper["protocol"], {key: default[key] | study[key] for key in ("filter", "split")}
    )
    assert {*paper["rmse"], *paper["forms"]} <= set(study["run"])


def test_paper_without_scored_methods_is_omitted():
    assert {row["paper"] for row in get_claim_rows({"svd": 1, "tuned_baseline": 1}).values()} == {"Ha 2014"}
    assert get_claim_rows({"tuned_baseline": 1}) == {}


def test_main_claim_depends_on_comparisons_of_same_paper():
    main = [
        (row["paper"], key, row["kind"]) for key, row in get_claim_rows(PUBLISHED_RMSE).items() if row["main"]
    ]
    assert sorted(main) == sorted(
        (name, key, "lower_rmse") for name in PAPERS for key in PAPERS[name]["rests_on"]
    )
