"""Aggregation of scores and verdicts over the studies and seeds of a comparison."""

import pytest

from tastegraph.config.schema import Filter, Split
from tastegraph.evaluation.comparison import count_concordant_pairs, melt_scores, summarize_scores
from tastegraph.papers.robustness import assess_robustness
from tastegraph.report.comparison.tables import make_comparison_tables
from tastegraph.report.tables.result_tables import render_latex, render_markdown

STUDY_METADATA = {
    "protocol": {"data": "d", "filter": Filter().model_dump(), "split": Split().effective_options},
    "synthetic": False,
    "metrics": {"rating": [], "ranking": []},
}


def make_member_rows(study, seed, skip_reasons=(), **rmse):
    """Returns the rows of comparison.csv for one `study` and `seed`. Intervals have half-width 0.01."""
    table = [
        {"method": method, "rmse": value, "reference": "base", "rmse_difference_p": None}
        | {
            f"rmse_difference{suffix}": value - rmse["base"] + offset
            for suffix, offset in (("", 0), ("_low", -0.01), ("_high", 0.01))
        }
        for method, value in rmse.items()
    ]
    return list(melt_scores(study, seed, "rating", table, dict(skip_reasons)))


ROWS = [
    *make_member_rows("one", 0, base=1, sure=0.9, lucky=0.95, bad=1.2),
    *make_member_rows("one", 1, base=1, sure=0.92, lucky=0.995, bad=1.2),
    *make_member_rows("two", 0, {"sure": "it needs dates."}, base=1, lucky=1.3, bad=1.1),
]


def test_significance_requires_every_seed():
    table = make_comparison_tables(ROWS, {"one": STUDY_METADATA, "two": STUDY_METADATA})["rmse"]
    assert render_markdown(table).splitlines()[2:6] == [
        "| sure | **0.9100 ± 0.0141↑** | (1) |",
        "| lucky | 0.9725 ± 0.0318 | 1.3000↓ |",
        "| base | 1.0000 ± 0.0000 | **1.0000** |",
        "| bad | 1.2000 ± 0.0000↓ | 1.1000↓ |",
    ]
    assert "(1) Left out: it needs dates." in table.caption and render_latex(table).isascii()


def test_more_seeds_do_not_narrow_interval():
    rows = [row for seed in range(20) for row in make_member_rows("one", seed, base=1, slight=0.995)]
    summary = summarize_scores(rows, "rmse")["one"]["slight"]
    assert (summary.low, summary.high) == pytest.approx((-0.015, 0.005))


def test_agreement_counts_only_common_pairs():
    assert count_concordant_pairs(*summarize_scores(ROWS, "rmse").values()) == (1, 3)


@pytest.mark.parametrize(
    ("same_protocol_verdicts", "other_verdicts", "expected"),
    [
        (["supported"] * 2, ["supported"], "everywhere"),
        (["supported"], ["inconclusive"], "own protocol"),
        (["contradicted"], ["supported"], "somewhere"),
        (["supported", "inconclusive"], ["contradicted"], "somewhere"),
        (["contradicted"], ["inconclusive"], "nowhere"),
        (["inconclusive"], ["not testable"], "undecided"),
        (["not testable"], ["not testable"], "untested"),
    ],
)
def test_claim_support_is_classified_across_studies(same_protocol_verdicts, other_verdicts, expected):
    row = {"paper": "P", "claim": "C", "kind": "lower_rmse"}
    members = [
        (study, [row | {"verdict": verdict, "same_protocol": study == "own"}])
        for study, verdicts in (("own", same_protocol_verdicts), ("other", other_verdicts))
        for verdict in verdicts
    ]
    assert [claim.support for claim in assess_robustness(members)] == [expected]
