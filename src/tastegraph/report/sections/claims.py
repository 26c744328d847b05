"""The finding and the tables on the verdicts of each paper's claims."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from markupsafe import Markup

from tastegraph.papers import verdicts
from tastegraph.papers.published import Paper
from tastegraph.papers.verdicts import Outcome
from tastegraph.report.commands import suggest_variant
from tastegraph.report.components import Cell, PageTable, make_verdict_cell
from tastegraph.report.numbers import MISSING, format_interval, format_number, format_score, format_signed
from tastegraph.report.prose import Caveat, Finding, format_html, join_with_and, pluralize
from tastegraph.report.results import Results
from tastegraph.report.tables.result_tables import Rows

Row = Mapping[str, Any]

_OUTCOME_PHRASES = {
    Outcome.SUPPORTED: "holds",
    Outcome.CONTRADICTED: "does not hold",
    Outcome.INCONCLUSIVE: "is not settled",
    Outcome.NOT_TESTABLE: "cannot be tested",
}


class PaperSection(NamedTuple):
    """The template variables of one paper's subsection."""

    summary: Markup  # how the comparisons behind the main claim came out
    caveats: list[Caveat]
    claims: PageTable | None  # the testable claims
    collapsed_tables: dict[str, PageTable]  # by the text of their <summary>


def make_finding(results: Results) -> Finding:
    """Returns the finding on the main claim of each paper in `results.papers`."""
    answer = []
    for name, paper in results.papers.items():
        rows = [row for row in results.get_claims(name) if row["main"]]
        verdict = verdicts.combine_verdicts([row["verdict"] for row in rows])
        answer.append(
            format_html(
                '<strong>{}</strong>: <i>{}</i> This <a href="#claims" class="verdict {}">{}</a> {}.',
                name,
                paper["main_claim"],
                verdict.replace(" ", "-"),
                _OUTCOME_PHRASES[verdict],
                "on the paper's own data and protocol" if _is_replication(rows) else "in this study",
            )
        )
    is_plural = len(results.papers) > 1
    return Finding(
        "Do the papers' main claims hold?" if is_plural else "Does the paper's main claim hold?", answer
    )


def make_paper_sections(results: Results) -> Iterator[tuple[str, PaperSection]]:
    """Yields the short name and the subsection of each paper in `results.papers`."""
    for name, paper in results.papers.items():
        tested, untested, statistics = _partition_claims(results.get_claims(name))
        study, collapsed_tables = paper["study"], {}
        if untested:
            caption = f"The claims of {name} that this study cannot test."
            summary = f"{pluralize(len(untested), 'claim')} that this study cannot test"
            collapsed_tables[summary] = _make_claims_table(
                results, f"untested-claims-{study}", caption, untested
            )
        if statistics:
            caption = f"The data as {name} describes it, and this study's before its filter."
            summary = f"The paper's {pluralize(len(statistics), 'figure')} about its data"
            if any(row["verdict"] != Outcome.NOT_TESTABLE for row in statistics):
                summary += f": {sum(row['verdict'] == Outcome.SUPPORTED for row in statistics)} matched"
            collapsed_tables[summary] = _make_claims_table(results, f"counts-{study}", caption, statistics)
        caption = f"The claims of {name} that this study tests."
        table = _make_claims_table(results, f"claims-{study}", caption, tested) if tested else None
        main_claims = [row for row in results.get_claims(name) if row["main"]]
        caveats = [] if _is_replication(main_claims) else [_make_caveat(results, name, main_claims)]
        yield (
            name,
            PaperSection(_summarize_main_claims(results, main_claims), caveats, table, collapsed_tables),
        )


def describe_coverage(results: Results, paper: str) -> str:
    """Returns a sentence on how many claims of `paper`, a key of `results.papers`, the study tests."""
    tested, untested, _ = _partition_claims(results.get_claims(paper))
    if not tested:
        return "This study checks its figures about the data, and can test none of its other claims."
    total = len(tested) + len(untested)
    return f"This study tests {f'{len(tested)} of' if untested else 'all'} its {total} claims about methods."


def _is_replication(rows: Rows) -> bool:
    """Returns whether the study has the data and the protocol of the paper whose claims are `rows`."""
    return bool(rows[0]["same_data"] and rows[0]["same_protocol"])


def _summarize_main_claims(results: Results, rows: Rows) -> Markup:
    verdict_counts = Counter(row["verdict"] for row in rows)
    return format_html(
        "Of the {} that the paper's main claim rests on, {}.{} {}",
        pluralize(len(rows), "comparison"),
        join_with_and(
            f"{verdict_counts[outcome]} {'is' if verdict_counts[outcome] == 1 else 'are'} {outcome}"
            for outcome in _OUTCOME_PHRASES
            if verdict_counts[outcome]
        ),
        _describe_largest_contradiction(results, rows),
        rows[0]["context"] if _is_replication(rows) else "",
    )


def _make_caveat(results: Results, name: str, main_claims: Rows) -> Caveat:
    """Returns the caveat on how the study differs from that of the paper `name`."""
    row = main_claims[0]
    differences = " and ".join(part for part in ("data", "protocol") if not row[f"same_{part}"])
    text = format_html("{}", row["context"])
    if not row["same_protocol"]:
        text += _suggest_paper_protocol(results, results.papers[name], main_claims)
    return Caveat(f"This study differs from {name} in its {differences}, which can reverse a verdict.", text)


def _partition_claims(rows: Rows) -> tuple[Rows, Rows, Rows]:
    """Returns (tested claims, untestable claims, dataset statistics). Main claims are sorted first."""
    claims = sorted((row for row in rows if row["kind"] != "statistic"), key=lambda row: not row["main"])
    return (
        [row for row in claims if row["verdict"] != Outcome.NOT_TESTABLE],
        [row for row in claims if row["verdict"] == Outcome.NOT_TESTABLE],
        [row for row in rows if row["kind"] == "statistic"],
    )


def _suggest_paper_protocol(results: Results, paper: Paper, main_claims: Rows) -> Markup:
    """Returns the command for `paper`'s protocol; empty unless the study filters on its categories.

    Only the study's filter shows that the data has those categories.
    """
    required_categories, study_categories = (
        {category.casefold() for category in protocol["filter"]["categories"]}
        for protocol in (paper["protocol"], results.protocol)
    )
    if not required_categories <= study_categories:
        return Markup()
    methods = [row[role] for row in main_claims for role in ("method", "rival") if row[role]]
    return suggest_variant(
        results, "To follow the paper's protocol", paper["study"], paper["protocol"], methods
    )


def _describe_largest_contradiction(results: Results, rows: Rows) -> Markup:
    """Returns a sentence on the contradicted RMSE claim in `rows` with the largest difference, if any."""
    contradicted_rows = [
        row for row in rows if row["verdict"] == Outcome.CONTRADICTED and row["kind"] == "lower_rmse"
    ]
    if not contradicted_rows:
        return Markup()
    row = max(contradicted_rows, key=lambda row: row["measured"])
    method, comparator = (results.methods.format_link(row[role]) for role in ("method", "rival"))
    errors = format_score(row["rmse"]), format_score(row["rival_rmse"])
    is_worse = row["measured"] > 0 and errors[0] != errors[1]
    outcome = "their errors are {} and {}".format(*errors) if is_worse else "any gap is too small to matter"
    return format_html(" For example, {} should beat {}, but {}.", method, comparator, outcome)


def _make_claims_table(results: Results, name: str, caption: str, rows: Rows) -> PageTable:
    return PageTable(
        name,
        caption,
        ["Claim", "In the paper", "In this study", "Verdict"],
        [
            [
                _make_claim_cell(results, row),
                *_make_value_cells(row),
                make_verdict_cell(row["verdict"], f"{row['reason']} {row['note'] or ''}".strip()),
            ]
            for row in rows
        ],
        context=f"{results.table_context} {rows[0]['context']}",
        wraps_text=True,
    )


def _make_claim_cell(results: Results, row: Row) -> Cell:
    html = format_html(
        '<strong><bdi>{}</bdi></strong> <span class="verdict">main</span>'
        if row["main"]
        else "<bdi>{}</bdi>",
        row["claim"],
    )
    pair = [results.methods.format_link(name) for name in (row["method"], row["rival"]) if name]
    note = format_html("{} against {}", *pair) if pair else ""
    return Cell(row["claim"] + " (main)" * row["main"], note=note, html=html)


def _make_value_cells(row: Row) -> tuple[Cell, Cell]:
    """Returns the cells of the published and the measured value of the claim `row`."""
    if row["kind"] != "lower_rmse":
        unit = {"optimum": " clusters", "settles": " steps"}.get(row["kind"], "")
        published = Cell(format_number(row["published"]) + unit)
        if row["kind"] == "optimum" and row["measured"] == 0:
            return published, Cell("no clustering")
        return published, Cell(MISSING if row["measured"] is None else format_number(row["measured"]) + unit)
    published = _make_rmse_pair_cell(row["published_rmse"], row["published_rival_rmse"])
    if row["rmse"] is None:
        return published, Cell(MISSING)
    measured, low, high = (row[f"measured{suffix}"] for suffix in ("", "_low", "_high"))
    cell = _make_rmse_pair_cell(row["rmse"], row["rival_rmse"])
    return published, cell._replace(
        note=f"difference {format_signed(measured)}"
        + ("" if low is None else f", interval {format_interval(low, high)}"),
        fields={**cell.fields, "difference": measured, "low": low, "high": high},
    )


def _make_rmse_pair_cell(rmse: float, comparator_rmse: float) -> Cell:
    return Cell(
        f"RMSE {rmse:.3f} against {comparator_rmse:.3f}", fields={"RMSE": rmse, "rival RMSE": comparator_rmse}
    )
