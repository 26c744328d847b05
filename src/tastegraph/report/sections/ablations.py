"""The tables that compare each variant with its parent."""

from collections.abc import Iterator, Mapping
from typing import Any

from tastegraph.metrics.definitions import RATING_METRICS
from tastegraph.report.components import Cell, PageTable, make_difference_cell, make_estimate_cell
from tastegraph.report.differences import DifferenceLabel, classify_difference, classify_interval
from tastegraph.report.numbers import MISSING
from tastegraph.report.prose import format_code
from tastegraph.report.results import EstimatorResults, Results
from tastegraph.report.sections.glossary import shorten_paths
from tastegraph.report.tables.ablation_tables import describe_ablations, group_rows
from tastegraph.report.tables.result_tables import Rows


def make_tables(results: Results) -> Iterator[PageTable]:
    """Yields a table for the methods and one for the rankers, if they have variants."""
    for task, estimators in (("rating", results.methods), ("ranking", results.rankers)):
        if lines := group_rows(results.ablations, task):
            headers = [estimators.estimator_type.capitalize(), "Changes"]
            for title in (row["label"] for row in lines[0]):
                headers += [title, f"{title} difference"]
            yield PageTable(
                f"ablations-{task}",
                describe_ablations(lines[0]),
                headers,
                [_make_cells(estimators, line) for line in lines],
                context=results.table_context,
                wraps_text=True,
            )


def _make_cells(estimators: EstimatorResults, line: Rows) -> list[Cell]:
    name, parent = line[0]["method"], line[0]["parent"]
    changes = shorten_paths(line[0]["changes"] or "")
    cells = [
        estimators.make_name_cell(name)
        if name in estimators.metadata
        else Cell(name, html=format_code(name)),
        Cell("parent") if name == parent else Cell(changes, html=format_code(changes)),
    ]
    for row in line:
        cells += [
            make_estimate_cell(row, "score"),
            Cell(MISSING)
            if row["difference"] is None
            else make_difference_cell({**row, "reference": parent}, "difference", _classify_difference(row)),
        ]
    return cells


def _classify_difference(row: Mapping[str, Any]) -> DifferenceLabel:
    """Returns the label of the difference in `row`, by the rules of the main tables."""
    if row["metric"] in RATING_METRICS:
        return classify_difference(row, "difference", is_error=True)
    return classify_interval(row["difference_low"], row["difference_high"], row["higher_is_better"])
