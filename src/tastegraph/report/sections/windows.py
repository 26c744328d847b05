"""The tables of scores in each window of a rolling split."""

from collections.abc import Iterator

from tastegraph.report.components import ASCENDING, DESCENDING, PageTable, make_estimate_cell
from tastegraph.report.results import Results
from tastegraph.report.windows import format_window


def make_tables(results: Results) -> Iterator[PageTable]:
    """Yields a table of the methods' RMSE and one of the rankers' nDCG, with a column per window."""
    for estimators, metric, label, order in (
        (results.methods, "rmse", "RMSE", ASCENDING),
        (results.rankers, "ndcg", f"nDCG@{results.config['ranking']['top']}", DESCENDING),
    ):
        if not estimators.window_scores:
            continue
        windows = results.summary["windows"]
        rows = {(row["method"], row["fold"]): row for row in estimators.window_scores}
        yield PageTable(
            f"{metric}-by-window",
            f"{label} in each test window{', with 95% intervals in small print' * estimators.has_intervals}. "
            f"{'Lower' if order == ASCENDING else 'Higher'} is better.",
            [estimators.estimator_type.capitalize(), *map(format_window, windows)],
            [
                [
                    estimators.make_name_cell(name),
                    *(make_estimate_cell(rows[name, index], metric) for index in range(len(windows))),
                ]
                for name in estimators.names
            ],
            [ASCENDING, *[order] * len(windows)],
            context=results.table_context,
        )
