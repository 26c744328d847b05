"""Builds the table of tuning, fitting and scoring time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tastegraph.evaluation.fit_records import TIME_KEYS
from tastegraph.report.components import ASCENDING, Cell, PageTable
from tastegraph.report.numbers import MISSING, format_duration, format_number
from tastegraph.report.results import EstimatorResults, Results
from tastegraph.report.tables.result_tables import Table, render_latex, render_markdown
from tastegraph.report.tables.spreadsheet import write_csv

COLUMNS = ("task", "method", "folds", *TIME_KEYS)
TIME_HEADERS = ("Tuning", "Fitting", "Scoring")


def make_time_cells(fit: Mapping[str, Any]) -> list[Cell]:
    """Returns a cell for each of `TIME_HEADERS`. `fit` is the content of an estimator's fit file."""
    return [Cell(format_duration(fit[key]), fit[key]) for key in TIME_KEYS]


def make_time_table(rankers: EstimatorResults, context: str) -> PageTable:
    """Returns the report's table of the times of `rankers`. `context` is appended to its LaTeX caption."""
    return PageTable(
        "ranking-times",
        "Each ranker's processor time over all folds.",
        ["Ranker", *TIME_HEADERS],
        [[rankers.make_name_cell(name), *make_time_cells(rankers.fits[name])] for name in rankers.names],
        [ASCENDING] * (1 + len(TIME_HEADERS)) * (len(rankers.names) > 1),
        is_wide=False,
        context=context,
    )


def write_time_tables(results: Results, csv_path: Path, latex_path: Path, markdown_path: Path) -> None:
    """Writes the CPU time of each scored method and ranker in `results`, in the order of their scores."""
    rows, cells = [], [["Name", "Task", "Folds", *TIME_HEADERS]]
    for task, estimators in (("rating", results.methods), ("ranking", results.rankers)):
        for name in estimators.names:
            fit = estimators.fits[name]
            fold_count = len(fit["fold_seconds"]) or None
            rows.append({**fit, "task": task, "method": name, "folds": fold_count})
            seconds = [MISSING if fit[key] is None else f"{fit[key]:,.3f}" for key in TIME_KEYS]
            cells.append([name, task, format_number(fold_count), *seconds])
    write_csv(csv_path, COLUMNS, rows)
    caption = f"CPU seconds, summed over the folds. {results.table_context}"
    if any(row["folds"] is None for row in rows):
        caption += " A dash marks results that were imported from a file."
    latex_path.write_text(render_latex(Table(cells, caption)), encoding="utf-8")
    markdown_path.write_text(render_markdown(Table(cells, caption)), encoding="utf-8")
