"""Compares each variant with its parent, by the same paired tests as the main tables."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

import pyarrow as pa

from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import score_lists
from tastegraph.evaluation.rating import RatingEvaluator, extract_prediction
from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS, Metric

type Variants = Mapping[str, Mapping[str, str]]  # parent -> variant -> description of its changes
type TableLoader = Callable[[str], pa.Table]  # returns an estimator's predictions or lists


class AblationRow(TypedDict):
    """A row of ablations.csv: one metric of a variant, or of its parent, which has no difference."""

    task: str  # "rating" or "ranking"
    parent: str
    method: str
    changes: str | None
    metric: str
    score: float
    score_low: float | None
    score_high: float | None
    difference: float | None  # the variant's score minus the parent's
    difference_low: float | None
    difference_high: float | None
    difference_p: float | None
    # The metric's heading and direction, which the report needs. They are not columns of the file.
    label: str
    higher_is_better: bool


COLUMNS = tuple(name for name in AblationRow.__annotations__ if name not in ("label", "higher_is_better"))


def compare_method_variants(
    variants: Variants,
    folds: Folds,
    load_predictions: TableLoader,
    added_metrics: Sequence[Metric] = (),
    skipped_names: Collection[str] = (),
) -> list[AblationRow]:
    """Returns the rows of RMSE, MAE and `added_metrics`, except for `skipped_names` and their variants."""
    metrics = [*RATING_METRICS.values(), *added_metrics]
    metrics_by_column = {metric.name: metric for metric in metrics}
    rows: list[AblationRow] = []
    for parent, changes in _iter_groups(variants, skipped_names):
        evaluator = RatingEvaluator.from_folds(
            folds, list(changes), lambda name: extract_prediction(load_predictions(name))
        )
        rows += _build_rows(
            "rating", parent, changes, evaluator.compute_rows(parent, added_metrics), metrics_by_column
        )
    return rows


def compare_ranker_variants(
    variants: Variants,
    evaluator: RankingEvaluator,
    metric_options: Mapping[str, Any],
    load_lists: TableLoader,
    added_metrics: Sequence[Metric] = (),
    skipped_names: Collection[str] = (),
) -> list[AblationRow]:
    """Returns the rows of nDCG, recall and `added_metrics`. `metric_options` are passed to `score_lists`."""
    metrics, top = [RANKING_METRICS["ndcg"], RANKING_METRICS["recall"], *added_metrics], metric_options["top"]
    metrics_by_column = {
        metric.name + ("" if length == top else f"@{length}"): replace(
            metric, name=f"{metric.name}@{length}", label=f"{metric.label}@{length}"
        )
        for length in (top, *metric_options["cutoffs"])
        for metric in metrics
    }
    rows: list[AblationRow] = []
    for parent, changes in _iter_groups(variants, skipped_names):
        tables = {name: load_lists(name) for name in changes}
        scores = score_lists(
            tables, evaluator, **{**metric_options, "reference": parent}, metrics=added_metrics
        )
        rows += _build_rows("ranking", parent, changes, scores, metrics_by_column)
    return rows


def _iter_groups(
    variants: Variants, skipped_names: Collection[str]
) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Yields each parent that has a scored variant, with the changes by name, the parent's None first."""
    for parent, group in sorted(variants.items()):
        changes = {name: group[name] for name in sorted(group) if name not in skipped_names}
        if changes and parent not in skipped_names:
            yield parent, {parent: None, **changes}


def _build_rows(
    task: str,
    parent: str,
    changes: Mapping[str, str | None],
    scores: Sequence[Mapping[str, Any]],
    metrics_by_column: Mapping[str, Metric],
) -> list[Any]:
    """Reshapes `scores`, whose reference is `parent`. It has a row for each of `metrics_by_column`."""
    scores_by_name = {row["method"]: row for row in scores}
    return [
        {"task": task, "parent": parent, "method": name, "changes": changes[name], "metric": metric.name}
        | {"label": metric.label, "higher_is_better": metric.higher_is_better}
        | {f"score{suffix}": scores_by_name[name][column + suffix] for suffix in ("", "_low", "_high")}
        | {
            f"difference{suffix}": None
            if name == parent
            else scores_by_name[name][f"{column}_difference{suffix}"]
            for suffix in ("", "_low", "_high", "_p")
        }
        for name in changes
        for column, metric in metrics_by_column.items()
    ]
