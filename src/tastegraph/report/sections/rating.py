"""The finding and the table on rating prediction accuracy."""

from tastegraph.evaluation.rating import DEFAULT_RATING_REFERENCES
from tastegraph.papers.published import StudyCount, get_paper_methods
from tastegraph.report.components import ASCENDING, Cell, PageTable, make_difference_cell, make_estimate_cell
from tastegraph.report.differences import classify_difference
from tastegraph.report.numbers import format_percent, format_score
from tastegraph.report.prose import Finding, format_html
from tastegraph.report.results import Results
from tastegraph.report.sections.best import describe_best, describe_reference_difference
from tastegraph.report.tables.result_tables import describe_rating_intervals
from tastegraph.report.tables.times import TIME_HEADERS, make_time_cells


def make_finding(results: Results) -> Finding:
    """Returns the finding on the best method of `results`, and on the best method from the papers."""
    methods = results.methods
    paper_methods = {name for paper in results.papers.values() for name in get_paper_methods(paper)}
    best_paper_row = next(
        (row for row in methods.scores if row["method"] in paper_methods - {*DEFAULT_RATING_REFERENCES}), None
    )
    details = []
    if best_paper_row and best_paper_row["method"] not in methods.best_names:
        details.append(
            format_html(
                "The best method from the paper{}, not counting simple averages, is {}, at {}. {}",
                "s" * (len(results.papers) > 1),
                methods.format_link(best_paper_row["method"]),
                format_score(best_paper_row["rmse"]),
                describe_reference_difference(methods, best_paper_row),
            )
        )
    answer = describe_best(methods, "the best", "typical error, or RMSE,", " stars")
    return Finding("Which method predicts stars best?", [answer], details)


def make_table(results: Results) -> PageTable:
    """Returns the table of each method's errors, fallback fraction and CPU time in `results`."""
    methods, counts = results.methods, results.evaluation["counts"]
    styled_fraction = counts[StudyCount.STYLED_RATINGS] / counts[StudyCount.RATINGS]
    style_note = f"style known for {format_percent(styled_fraction)} of ratings"
    has_differences, rows = len(methods.scores) > 1, []
    for row in methods.scores:
        name = row["method"]
        uses_style = methods.configs[name].get("groups") == "family_and_style"
        rows.append(
            [
                methods.make_name_cell(name, style_note if uses_style else ""),
                make_estimate_cell(row, "rmse"),
                *[
                    make_difference_cell(
                        row, "rmse_difference", classify_difference(row, "rmse_difference", is_error=True)
                    )
                ]
                * has_differences,
                make_estimate_cell(row, "mae"),
                Cell(format_percent(row["fallback_share"]), row["fallback_share"]),
                *make_time_cells(methods.fits[name]),
            ]
        )
    headers = ["Method", "RMSE", *["Difference"] * has_differences, "MAE", "Fallbacks", *TIME_HEADERS]
    return PageTable(
        "metrics",
        "Each method's error on the test ratings"
        + (", with 95% intervals in small print." if methods.has_intervals else "."),
        headers,
        rows,
        [ASCENDING] * len(headers) * has_differences,
        context=results.table_context + describe_rating_intervals(methods.scores),
    )
