"""Renders the HTML page of a comparison."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from math import comb
from typing import Any, NamedTuple
from urllib.parse import quote

from markupsafe import Markup

from tastegraph.evaluation.comparison import (
    PRIMARY_METRICS,
    count_concordant_pairs,
    sort_methods,
    summarize_scores,
)
from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS
from tastegraph.papers import robustness, verdicts
from tastegraph.papers.published import Paper, read_papers
from tastegraph.papers.robustness import ClaimRobustness
from tastegraph.papers.verdicts import Outcome
from tastegraph.report.comparison.tables import (
    ScoreTable,
    describe_studies,
    describe_study_protocols,
    get_study_labels,
    has_multiple_seeds,
    make_score_tables,
)
from tastegraph.report.components import (
    ASCENDING,
    Cell,
    EmbeddedFigure,
    PageTable,
    make_verdict_cell,
)
from tastegraph.report.differences import DIFFERENCE_PHRASES, classify_difference
from tastegraph.report.prose import (
    Finding,
    format_code,
    format_html,
    join_truncated,
    join_with_and,
    pluralize,
)
from tastegraph.report.rendering import render_template
from tastegraph.report.sections.added_metrics import get_sort_order
from tastegraph.report.tables.result_tables import Rows
from tastegraph.report.terms import COMMON_TERMS, define_metrics

_MAX_EXPANDED_CLAIMS = 4  # a longer list is initially collapsed
_SUPPORT_HEADINGS = {
    robustness.SUPPORTED_IN_ALL: "Supported in every study that could test them",
    robustness.PAPER_PROTOCOL_ONLY: "Supported only under the paper's own protocol",
    robustness.SUPPORTED_IN_SOME: "Supported in some studies or with some seeds",
    robustness.SUPPORTED_IN_NONE: "Supported in no study, and contradicted in at least one",
    robustness.UNDECIDED: "No study decides",
    robustness.UNTESTED: "Could not be tested",
}
_BUILT_IN_METRICS = RATING_METRICS | RANKING_METRICS


class Agreement(NamedTuple):
    """Counts of the concordant, discordant and tied pairs among the methods that ran in two studies."""

    studies: str
    same_count: int
    swapped_count: int
    tied_count: int  # tied in either study
    pair_count: int


def render_comparison_page(
    name: str, rows: Rows, summary: Mapping[str, Any], embedded_figures: Mapping[str, EmbeddedFigure]
) -> str:
    """Returns the page as a self-contained HTML document. Sections without content are omitted.

    Args:
        name: The name of the comparison.
        rows: The rows of comparison.csv.
        summary: The contents of comparison.json.
        embedded_figures: The figures by name.
    """
    studies = dict(summary["studies"])
    claims = [ClaimRobustness(*claim) for claim in summary["claims"]]
    by_paper = {paper: [claim for claim in claims if claim.paper == paper] for paper in read_papers()}
    papers = {
        paper: metadata
        for paper, metadata in read_papers().items()
        if any(claim.support != robustness.UNTESTED for claim in by_paper[paper])
    }
    scores_by_metric = {
        metric: by_study
        for metric in PRIMARY_METRICS.values()
        if (by_study := {study: scores for study, scores in summarize_scores(rows, metric).items() if scores})
    }
    tables = make_score_tables(rows, studies)
    findings = [
        _make_order_finding(by_study, metric, studies) for metric, by_study in scores_by_metric.items()
    ]
    claim_findings = {
        paper: _make_claims_finding(paper, metadata, by_paper[paper], studies)
        for paper, metadata in papers.items()
    }
    order_tables = [
        table for item in scores_by_metric.items() if (table := _make_order_table(*item, studies)).rows
    ]
    sections = {
        "findings": ("Findings", True),
        "scores": ("Scores", tables),
        "order": ("Does the order hold?", order_tables),
        "claims": ("Each claim in each study", papers),
        "terms": ("Terms", True),
    }
    seed_count = len(next(iter(studies.values()))["pages"])
    interval_note = (
        "A mark is the mean over the seeds, and a line spans all their 95% intervals."
        if has_multiple_seeds(rows)
        else "A line is a 95% interval."
    )
    return render_template(
        "comparison.html",
        name,
        summary["synthetic"],
        embedded_figures,
        dict.fromkeys(embedded_figures, interval_note),
        [*COMMON_TERMS, *define_metrics((table.metric for table in tables.values()), links_all_labels=True)],
        summary["has_restaurants"],
        title=f"A comparison of {len(studies)} studies"
        if len(studies) > 1
        else f"One study with {pluralize(seed_count, 'seed')}",
        menu={key: title for key, (title, is_visible) in sections.items() if is_visible},
        protocol_descriptions=describe_study_protocols(studies),
        synthetic_studies=[f"“{study}”" for study, metadata in studies.items() if metadata["synthetic"]],
        links={
            study: {seed: quote(page) for seed, page in metadata["pages"]}
            for study, metadata in studies.items()
        },
        papers=papers,
        findings=[*findings, *claim_findings.values()],
        claim_findings=claim_findings,
        overview_figure=next(iter(embedded_figures), None),
        overview_caveats=[],
        has_varying_verdicts=any(Outcome.SEED_DEPENDENT in claim.verdicts.values() for claim in claims),
        score_tables=[_make_score_page_table(metric, table, studies) for metric, table in tables.items()],
        order_tables=order_tables,
        claim_tables={
            paper: _make_claim_table(metadata, by_paper[paper], studies) for paper, metadata in papers.items()
        },
    )


def _make_claims_finding(
    name: str, paper: Paper, claims: Sequence[ClaimRobustness], studies: Mapping[str, Any]
) -> Finding:
    """Returns the finding on `paper`: its main claim in each study, then `claims` by level of support."""
    main_claims = {claim["claim"] for claim in paper["claims"] if claim["id"] in paper["rests_on"]}
    by_verdict: dict[str, list[str]] = {}
    for study in studies:
        verdict = verdicts.combine_verdicts(
            [_get_verdict(claim, study) for claim in claims if claim.claim in main_claims]
        )
        by_verdict.setdefault(verdict.replace(Outcome.SEED_DEPENDENT, "dependent on the seed"), []).append(
            study
        )
    verdict_list = Markup("; ").join(
        format_html("<strong>{}</strong> in {}", key, _join_study_labels(study_names, studies))
        for key, study_names in by_verdict.items()
    )
    answer = [format_html("Its main claim: <i>{}</i> This is {}.", paper["main_claim"], verdict_list)]
    claim_lists = []
    for support_level, heading in _SUPPORT_HEADINGS.items():
        if texts := [claim.claim for claim in claims if claim.support == support_level]:
            items = Markup().join(format_html("<li>{}</li>", text) for text in texts)
            tag = Markup("<details open>" if len(texts) <= _MAX_EXPANDED_CLAIMS else "<details>")
            claim_lists.append(
                format_html(
                    "{}<summary>{} ({})</summary><ul>{}</ul></details>", tag, heading, len(texts), items
                )
            )
    return Finding(f"Do the claims of {name} hold?", answer, claim_lists)


def _get_verdict(claim: ClaimRobustness, study: str) -> str:
    return claim.verdicts.get(study, Outcome.NOT_TESTABLE)


def _join_study_labels(names: Iterable[str], studies: Mapping[str, Any]) -> Markup:
    labels = get_study_labels(studies)
    return join_with_and(f"“{labels[name]}”" for name in names)


def _compute_agreements(by_study: Mapping[str, Any], studies: Mapping[str, Any]) -> Iterator[Agreement]:
    for first, second in combinations(by_study, 2):
        same_count, untied_count = count_concordant_pairs(by_study[first], by_study[second])
        if pair_count := comb(len(by_study[first].keys() & by_study[second].keys()), 2):
            names = _join_study_labels([first, second], studies).striptags()
            yield Agreement(
                names, same_count, untied_count - same_count, pair_count - untied_count, pair_count
            )


def _make_order_finding(by_study: Mapping[str, Any], metric: str, studies: Mapping[str, Any]) -> Finding:
    """Returns the finding on the order by `metric`. `by_study` has only the studies that measure it."""
    estimator_type, metric_description = (
        ("method", "the typical error in stars") if metric == "rmse" else ("ranker", "the accuracy of a list")
    )
    studies_by_best: dict[tuple[str, ...], list[str]] = {}
    single_method_sentences = []
    for study, scores in by_study.items():
        ranked = sort_methods(scores, metric)
        if len(ranked) == 1:
            single_method_sentences.append(
                format_html(
                    "Only {} ran in {}.", format_code(ranked[0]), _join_study_labels([study], studies)
                )
            )
        else:
            best_names = tuple(method for method in ranked if scores[method].mean == scores[ranked[0]].mean)
            studies_by_best.setdefault(best_names, []).append(study)
    clauses = [
        format_html(
            "{}{} in {}",
            "a tie of " * (len(best_names) > 1),
            join_truncated(list(map(format_code, best_names))),
            "every study" if 1 < len(names) == len(studies) else _join_study_labels(names, studies),
        )
        for best_names, names in studies_by_best.items()
    ]
    sentences = []
    if clauses:
        text = "By {}, {}, the best of those that ran is {}."
        sentences.append(
            format_html(text, _BUILT_IN_METRICS[metric].label, metric_description, Markup("; ").join(clauses))
        )
    sentences += [*_describe_leads(by_study, metric, studies), *single_method_sentences]
    if unscored := [study for study in studies if study not in by_study]:
        sentences.append(
            format_html("No {} has a score in {}.", estimator_type, _join_study_labels(unscored, studies))
        )
    if agreements := list(_compute_agreements(by_study, studies)):
        sentences.append(format_html("{}", _describe_agreements(agreements, estimator_type)))
        sentences += [
            format_html("{}", note) for note in [_describe_list_lengths(by_study, metric, studies)] if note
        ]
    return Finding(f"Which {estimator_type} is best?", [Markup(" ").join(sentences)])


def _describe_leads(by_study: Mapping[str, Any], metric: str, studies: Mapping[str, Any]) -> Iterator[Markup]:
    """Yields sentences on whether each study's best leads beyond chance.

    The lead is over the reference, or over the runner-up if the best is the reference.
    """
    studies_by_outcome: dict[str, dict[str, list[str]]] = {}
    for study, scores in by_study.items():
        for comparator, name in zip(
            ("the reference", "the next best"), sort_methods(scores, metric), strict=False
        ):
            if (score := scores[name]).difference:
                row = {
                    "difference": score.difference,
                    "difference_low": score.low,
                    "difference_high": score.high,
                }
                phrase = DIFFERENCE_PHRASES[classify_difference(row, "difference", is_error=metric == "rmse")]
                studies_by_outcome.setdefault(comparator, {}).setdefault(phrase, []).append(study)
                break
    for comparator, studies_by_phrase in studies_by_outcome.items():
        clauses = (
            format_html("<strong>{}</strong> in {}", phrase, _join_study_labels(names, studies))
            for phrase, names in studies_by_phrase.items()
        )
        yield format_html("The lead over {} {}.", comparator, join_with_and(clauses))


def _describe_agreements(agreements: Sequence[Agreement], estimator_type: str) -> str:
    least_agreement = max(agreements, key=lambda counts: counts.swapped_count / counts.pair_count)
    if not least_agreement.swapped_count:
        return f"No two {estimator_type}s swap their order between studies."
    prefix = "It differs most between" if len(agreements) > 1 else "It differs between"
    return (
        f"The order changes. {prefix} {least_agreement.studies}, which "
        f"swap {least_agreement.swapped_count} of "
        f"{pluralize(least_agreement.pair_count, 'pair')} of {estimator_type}s."
    )


def _describe_list_lengths(by_study: Mapping[str, Any], metric: str, studies: Mapping[str, Any]) -> str:
    """Returns a sentence if `metric` is measured at different values of `ranking.top`, otherwise ""."""
    lengths = {study: studies[study]["top"] for study in by_study} if metric == "ndcg" else {}
    if len(set(lengths.values())) < 2:
        return ""
    return f"The lists differ in length: {', '.join(f'{top} in “{name}”' for name, top in lengths.items())}."


def _make_score_page_table(metric: str, table: ScoreTable, studies: Mapping[str, Any]) -> PageTable:
    def format_method_link(method: str) -> Markup:
        """Links `method` to its glossary entry in the report of the first study in which it ran."""
        pages = [studies[study]["pages"][0][1] for study in table.studies_by_method[method]]
        anchor = f"{'method' if table.task == 'rating' else 'ranker'}-{method}"
        return (
            format_html('<a href="{}#{}">{}</a>', quote(pages[0]), anchor, format_code(method))
            if pages
            else format_code(method)
        )

    return PageTable(
        metric.replace("@", "-at-"),
        table.caption,
        table.headers,
        [[name._replace(html=format_method_link(name.text)), *cells] for name, *cells in table.rows],
        [ASCENDING, *[get_sort_order(table.metric)] * len(table.headers[1:])],
        context=table.context,
    )


def _make_order_table(metric: str, by_study: Mapping[str, Any], studies: Mapping[str, Any]) -> PageTable:
    caption = f"How two studies order, by {_BUILT_IN_METRICS[metric].label}, the pairs that ran in both."
    return PageTable(
        f"order-by-{metric}",
        f"{caption} {_describe_list_lengths(by_study, metric, studies)}".strip(),
        ["Studies", "Same order", "Swapped", "Tied in either", "All pairs"],
        [
            [Cell(names), *(Cell(str(count), count) for count in counts)]
            for names, *counts in _compute_agreements(by_study, studies)
        ],
        is_wide=False,
        context=describe_studies(by_study, studies),
    )


def _make_claim_table(
    paper: Paper, claims: Sequence[ClaimRobustness], studies: Mapping[str, Any]
) -> PageTable:
    rows = [
        [Cell(claim.claim), *(make_verdict_cell(_get_verdict(claim, study)) for study in studies)]
        for claim in claims
    ]
    return PageTable(
        f"claims-{paper['study']}",
        f"The verdict on each claim of {claims[0].paper} in each study.",
        ["Claim", *get_study_labels(studies).values()],
        rows,
        context=describe_studies(studies, studies),
    )
