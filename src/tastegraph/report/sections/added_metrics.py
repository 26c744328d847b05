"""The tables of the metrics that the config keys `metrics` and `ranking.metrics` add."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import Any

from tastegraph.metrics.definitions import DIFFERENCE_SUFFIXES, Metric, get_ranking_scores
from tastegraph.report.components import (
    ASCENDING,
    DESCENDING,
    Cell,
    PageTable,
    make_estimate_cell,
    make_score_cell,
)
from tastegraph.report.results import EstimatorResults
from tastegraph.report.tables.result_tables import (
    Rows,
    describe_directions,
    describe_marks,
    format_marked_score,
)

_MAX_METRICS_PER_TABLE = 4  # more would be wider than the page


def make_rating_tables(methods: EstimatorResults, context: str) -> Iterator[PageTable]:
    """Yields the tables of `methods.metrics`. `context` is appended to their LaTeX captions."""
    columns = {metric.name: metric for metric in methods.metrics if methods.scores}
    return _make_tables(methods, "added-metrics", columns, "", context)


def make_ranking_tables(
    rankers: EstimatorResults, cutoffs: Sequence[int], context: str
) -> Iterator[PageTable]:
    """Yields the tables of `rankers.metrics` at each list length, without the default tables' scores."""
    top = rankers.scores[0]["top"]
    shown = {(metric.name, length) for metric, length in get_ranking_scores(top, cutoffs).values()}
    for length in dict.fromkeys([top, *cutoffs]):
        columns = {
            metric.name + f"@{length}" * (length != top): metric
            for metric in rankers.metrics
            if (metric.name, length) not in shown
        }
        yield from _make_tables(rankers, f"added-metrics-at-{length}", columns, f"@{length}", context)


def get_sort_order(metric: Metric) -> str:
    """Returns the sort order that puts the best value of `metric` first."""
    return DESCENDING if metric.higher_is_better else ASCENDING


def _make_tables(
    estimators: EstimatorResults, name: str, columns: Mapping[str, Metric], header_suffix: str, context: str
) -> Iterator[PageTable]:
    rows = estimators.scores
    for number, batch in enumerate(batched(columns, _MAX_METRICS_PER_TABLE, strict=False), 1):
        metrics = [columns[column] for column in batch]
        yield PageTable(
            name + f"-{number}" * (number > 1),
            f"More metrics{', with 95% intervals in small print' * estimators.has_intervals}."
            + describe_directions(metrics)
            + describe_marks(rows, batch, is_ranking=estimators.estimator_type == "ranker"),
            [estimators.estimator_type.capitalize(), *(metric.label + header_suffix for metric in metrics)],
            [
                [
                    estimators.make_name_cell(row["method"]),
                    *(_make_cell(rows, row, column, columns[column]) for column in batch),
                ]
                for row in rows
            ],
            [ASCENDING, *map(get_sort_order, metrics)] * (len(rows) > 1),
            is_wide=len(batch) > 2,
            context=context,
        )


def _make_cell(rows: Rows, row: Mapping[str, Any], column: str, metric: Metric) -> Cell:
    estimate = make_estimate_cell(row, column)
    differences = {suffix[1:].replace("_", " "): row[column + suffix] for suffix in DIFFERENCE_SUFFIXES}
    text = format_marked_score(rows, row, column, metric.higher_is_better)
    cell = make_score_cell(text, estimate.value, **estimate.fields, **differences)
    return cell._replace(note=estimate.note)
