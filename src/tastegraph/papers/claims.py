"""Evaluates each claim of the papers against a study's results."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, cast

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.evaluation.rating import RatingEvaluator
from tastegraph.evaluation.sweep_definitions import BUILT_IN_SWEEPS
from tastegraph.evaluation.sweeps import SweepCurve
from tastegraph.metrics.significance import interval_to_columns
from tastegraph.papers import verdicts
from tastegraph.papers.published import (
    Paper,
    StudyCount,
    diff_settings,
    get_paper_methods,
    get_published_rmse,
    matches_release,
)
from tastegraph.papers.verdicts import Outcome, Verdict


class ClaimRow(TypedDict):
    """A row of claims.csv. A column that does not apply to the claim's `kind` is None."""

    paper: str
    id: str
    claim: str
    kind: str  # "statistic", "lower_rmse", "optimum" or "settles"
    method: str | None
    rival: str | None  # the comparator of `method`
    published: float
    measured: float | None
    measured_low: float | None
    measured_high: float | None
    verdict: Outcome
    reason: str
    note: str | None
    published_rmse: float | None
    published_rival_rmse: float | None
    rmse: float | None
    rival_rmse: float | None
    same_data: bool
    same_protocol: bool
    context: str
    main: bool  # whether the paper's main claim depends on this one


COLUMNS = tuple(ClaimRow.__annotations__)

Claim = Mapping[str, Any]  # an entry of a paper's `claims` in claims.yaml


@dataclass(frozen=True)
class StudyResults:
    """The results and configuration of a study, against which claims are evaluated."""

    evaluator: RatingEvaluator
    skip_reasons: Mapping[str, str]  # by method
    curves: Mapping[str, SweepCurve]
    graph: Mapping[str, Any]  # statistics of the unfiltered graph
    counts: Mapping[str, int]  # of the study's ratings, by `StudyCount`
    raw_counts: Mapping[str, Any]  # the counts before filtering: the first entry of funnel.json
    synthetic: bool
    protocol: Mapping[str, Any]  # the `filter` and `split` sections of the config
    method_params: Mapping[str, Mapping[str, Any]]  # method -> its hyperparameters


def compute_study_counts(ratings: Ratings) -> dict[str, int]:
    """Returns each `StudyCount` of `ratings`. Users and businesses with no rating are not counted."""
    rated_businesses = [
        (count, cuisine, style)
        for count, cuisine, style in zip(
            ratings.business_counts.tolist(),
            ratings.get_business_attribute("cuisine"),
            ratings.get_business_attribute("style"),
            strict=True,
        )
        if count
    ]
    return {
        StudyCount.RATINGS: len(ratings),
        StudyCount.USERS: int(np.count_nonzero(ratings.user_counts)),
        StudyCount.BUSINESSES: len(rated_businesses),
        StudyCount.CUISINES: len({cuisine for _, cuisine, _ in rated_businesses} - {None}),
        StudyCount.STYLED_RATINGS: sum(
            count for count, _, style in rated_businesses if style not in (None, "unknown")
        ),
    }


def evaluate_claims(papers: Mapping[str, Paper], results: StudyResults) -> list[ClaimRow]:
    """Returns a row for each claim of those `papers` that have at least one scored method in `results`.

    Intervals are Bonferroni-corrected for the number of testable `lower_rmse` claims.
    """
    papers = {
        name: paper
        for name, paper in papers.items()
        if get_paper_methods(paper) & results.evaluator.rmse.keys()
    }
    comparison_count = sum(
        claim["kind"] == "lower_rmse" and not _get_untestable_reason(claim, results)
        for paper in papers.values()
        for claim in paper["claims"]
    )
    rows = []
    for name, paper in papers.items():
        context = _build_context_columns(paper, results)
        for claim in paper["claims"]:
            row = dict.fromkeys(COLUMNS) | {key: claim[key] for key in COLUMNS if key in claim}
            row |= {"paper": name, "main": claim["id"] in paper["rests_on"]} | context
            if claim["kind"] == "lower_rmse":
                row |= _get_published_columns(paper, claim)
            row["note"] = _build_note(paper, claim, results)
            rows.append(row | _evaluate_claim(claim, results, context["same_data"], comparison_count))
    return cast(list[ClaimRow], rows)


def _evaluate_claim(
    claim: Claim, results: StudyResults, same_data: bool, comparison_count: int
) -> dict[str, Any]:
    """Returns the verdict and measurement columns of `claim`."""
    if reason := _get_untestable_reason(claim, results):
        return Verdict(Outcome.NOT_TESTABLE, reason)._asdict()
    if claim["kind"] == "lower_rmse":
        evaluator, method, comparator = results.evaluator, claim["method"], claim["rival"]
        difference = evaluator.compute_difference(method, comparator, comparison_count)
        measured = interval_to_columns("measured", difference) | {
            "rmse": evaluator.rmse[method],
            "rival_rmse": evaluator.rmse[comparator],
        }
        return verdicts.evaluate_difference_claim(difference, method, comparator)._asdict() | measured
    expected = (claim["published"], claim["tolerance"])
    if claim["kind"] == "statistic":
        value = results.graph[claim["id"]]
        if not same_data:
            return Verdict(Outcome.NOT_TESTABLE, "This is not the paper's data.", value)._asdict()
        return verdicts.evaluate_statistic_claim(value, *expected)._asdict()
    curve = results.curves[claim["sweep"]]
    evaluate_curve = (
        verdicts.evaluate_optimum_claim if claim["kind"] == "optimum" else verdicts.evaluate_convergence_claim
    )
    return evaluate_curve(curve.rmse, *expected, curve.test_train_ratio)._asdict()


def _get_untestable_reason(claim: Claim, results: StudyResults) -> str | None:
    """Returns the reason why `claim` cannot be tested on `results`, or None if it can."""
    methods = [claim[role] for role in ("method", "rival") if role in claim]
    for method in methods:
        if method in results.skip_reasons:
            return f"{method} was left out: {results.skip_reasons[method]}"
    if missing_methods := [method for method in methods if method not in results.evaluator.rmse]:
        return f"{' and '.join(missing_methods)} did not run."
    if "sweep" in claim and claim["sweep"] not in results.curves:
        swept_values = "numbers of clusters" if claim["kind"] == "optimum" else "lengths of walk"
        return f"The study did not try several {swept_values}."
    if claim["kind"] == "statistic" and results.graph[claim["id"]] is None:
        return "It is too costly to compute on this graph."
    for count_name, threshold in claim.get("needs", {}).items():
        if (count := results.counts[StudyCount(count_name)]) <= threshold:
            reason = f"It needs more than {threshold} {count_name}, and the study has {count}."
            return reason if count else f"The study has no {count_name}."
    return None


def _get_published_columns(paper: Paper, claim: Claim) -> dict[str, Any]:
    method_rmse, comparator_rmse = (get_published_rmse(paper, claim[role]) for role in ("method", "rival"))
    return {
        "published": round(method_rmse - comparator_rmse, 4),
        "published_rmse": method_rmse,
        "published_rival_rmse": comparator_rmse,
    }


def _build_note(paper: Paper, claim: Claim, results: StudyResults) -> str | None:
    """Joins the claim's `note` and each hyperparameter in which its methods differ from the paper's."""
    expected = {
        claim[role]: paper["settings"].get(claim[role], {}) for role in ("method", "rival") if role in claim
    }
    if "sweep" in claim:
        sweep = BUILT_IN_SWEEPS[claim["sweep"]]
        params = paper["settings"][sweep.method]
        expected[sweep.method] = {
            name: value for name, value in params.items() if name not in sweep.param_overrides
        }
    notes = [
        f"This study's {method} is not the paper's: its setting {difference}."
        for method, params in expected.items()
        for difference in diff_settings(params, results.method_params.get(method, {}))
    ]
    return " ".join(filter(None, [claim.get("note"), *notes])) or None


def _build_context_columns(paper: Paper, results: StudyResults) -> dict[str, Any]:
    """Returns the columns that compare the study's data and protocol with those of `paper`."""
    same_data = matches_release(paper["data"], results.raw_counts, results.synthetic)
    changed_sections = [
        key
        for key, paper_options in paper["protocol"].items()
        if diff_settings(paper_options, results.protocol[key])
    ]
    if results.synthetic:
        data_text = "The data is synthetic, so these verdicts say nothing about the paper."
    elif same_data:
        data_text = f"The paper used {paper['data']['name']}, and this study's data matches it in its counts."
    else:
        data_text = f"The paper used {paper['data']['name']}, and this study uses other data."
    study_text = (
        f"This study has another {' and another '.join(changed_sections)}."
        if changed_sections
        else "So does this study."
    )
    protocol_text = f"The paper {paper['protocol_in_words']}. {study_text}"
    return {
        "same_data": same_data,
        "same_protocol": not changed_sections,
        "context": f"{data_text} {protocol_text}",
    }
