"""Aggregates scores across studies and seeds.

Seeds resplit the same ratings, so they are not independent samples. Their standard deviation is reported, but
no confidence interval is derived from it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean, stdev
from typing import Any, NamedTuple

from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS, Metric

COLUMNS = (
    *("study", "seed", "task", "method", "metric", "value"),
    *("difference", "difference_low", "difference_high", "difference_p", "reference", "left_out"),
)
PRIMARY_METRICS = {"rating": "rmse", "ranking": "ndcg"}

Row = Mapping[str, Any]


class ScoreSummary(NamedTuple):
    """One method's score in one study, aggregated over the seeds."""

    mean: float
    standard_deviation: float | None  # None for a single seed
    difference: float | None  # the mean difference from the reference
    low: float | None  # [low, high] spans every seed's interval, so it excludes 0 only if they all do
    high: float | None


def melt_scores(
    study: str, seed: int, task: str, score_rows: Iterable[Row], skip_reasons: Mapping[str, str]
) -> Iterator[dict[str, Any]]:
    """Converts one comparison member's scores to long format.

    Args:
        study: The study's label.
        seed: The member's seed.
        task: "rating" or "ranking".
        score_rows: The rows of the member's metrics.csv or ranking.csv.
        skip_reasons: The skip reason of each method that did not run.

    Yields:
        A row with the keys `COLUMNS` for each method and metric, then one for each skipped method.
    """
    empty_row = dict.fromkeys(COLUMNS) | {"study": study, "seed": seed, "task": task}
    for row in score_rows:
        for metric in (name for name in row if f"{name}_difference" in row and row[name] is not None):
            differences = {name: row[f"{metric}_{name}"] for name in COLUMNS if name.startswith("difference")}
            yield (
                empty_row
                | differences
                | {
                    "method": row["method"],
                    "metric": metric,
                    "value": row[metric],
                    "reference": row["reference"] or None,
                }
            )
    for method, reason in sorted(skip_reasons.items()):
        yield empty_row | {"method": method, "metric": PRIMARY_METRICS[task], "left_out": reason}


def summarize_scores(rows: Iterable[Row], metric: str) -> dict[str, dict[str, ScoreSummary]]:
    """Aggregates the long-format `rows` of `metric` over seeds, and returns study -> method -> summary.

    A method that was skipped for any seed has no summary.
    """
    grouped_rows: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    seeds_by_study = defaultdict(set)
    for row in rows:
        seeds_by_study[row["study"]].add(row["seed"])
        if row["metric"] == metric and row["value"] is not None:
            grouped_rows[row["study"]][row["method"]].append(row)
    return {
        study: {
            method: _aggregate_seeds(seed_rows)
            for method, seed_rows in methods.items()
            if len(seed_rows) == len(seeds_by_study[study])
        }
        for study, methods in grouped_rows.items()
    }


def sort_methods(scores: Mapping[str, ScoreSummary], metric: str | Metric) -> list[str]:
    """Returns the methods in `scores` from best to worst. `metric` may be the name of a built-in metric."""
    definition = (RATING_METRICS | RANKING_METRICS)[metric] if isinstance(metric, str) else metric
    sign = -1 if definition.higher_is_better else 1
    return sorted(scores, key=lambda method: (sign * scores[method].mean, method))


def sort_methods_across_studies(
    by_study: Mapping[str, Mapping[str, ScoreSummary]], metric: str | Metric
) -> list[str]:
    """Returns the first study's methods sorted by `metric`, then the additional methods of later studies."""
    return list(
        dict.fromkeys(method for scores in by_study.values() for method in sort_methods(scores, metric))
    )


def count_concordant_pairs(
    first: Mapping[str, ScoreSummary], second: Mapping[str, ScoreSummary]
) -> tuple[int, int]:
    """Compares the order of the methods that the studies `first` and `second` have in common.

    Returns:
        The number of concordant pairs of methods, and the number of pairs that are tied in neither study.
    """
    products = [
        (first[a].mean - first[b].mean) * (second[a].mean - second[b].mean)
        for a, b in combinations(first.keys() & second.keys(), 2)
    ]
    return sum(product > 0 for product in products), sum(product != 0 for product in products)


def _aggregate_seeds(rows: Sequence[Row]) -> ScoreSummary:
    def aggregate_column(column: str, aggregate: Any) -> Any:
        values = [row[column] for row in rows]
        # Differences from references that vary with the seed cannot be combined.
        has_mixed_references = column != "value" and len({row["reference"] for row in rows}) > 1
        return None if None in values or has_mixed_references else aggregate(values)

    standard_deviation = aggregate_column("value", stdev) if len(rows) > 1 else None
    return ScoreSummary(
        aggregate_column("value", fmean),
        standard_deviation,
        aggregate_column("difference", fmean),
        aggregate_column("difference_low", min),
        aggregate_column("difference_high", max),
    )
