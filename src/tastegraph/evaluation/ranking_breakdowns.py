"""Ranking scores of each user, and their means by user activity and by business popularity."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tastegraph.evaluation.breakdowns import group_by_count
from tastegraph.evaluation.list_scores import ACCURACY_METRICS, FOLD_LEVEL_METRICS, compute_accuracy
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import RankingScores
from tastegraph.metrics.beyond_accuracy import find_tail
from tastegraph.metrics.ranking import Hits, find_hits
from tastegraph.metrics.significance import ClusterRobustEstimator
from tastegraph.numerics.arrays import BoolArray, FloatArray

_USER_FIELDS = (
    ("method", pa.string()),
    ("fold", pa.int32()),
    ("user_id", pa.string()),
    ("user_ratings", pa.int64()),
    ("relevant_ratings", pa.int64()),
)


class RankingBreakdowns:
    """Builds ranking_users.parquet and ranking_breakdowns.csv.

    Args:
        scores: The scores of the lists.
        evaluator: The protocol under which the lists were generated.
        rankers: The names of the rankers in `scores`, in the order of the output.

    Attributes:
        columns: The columns of ranking_breakdowns.csv.
        value_columns: Those of `columns` that hold a mean or a bound of its interval.
    """

    def __init__(self, scores: RankingScores, evaluator: RankingEvaluator, rankers: Sequence[str]) -> None:
        self._scores, self._rankers = scores, rankers
        self._score_columns = [
            column for column, (metric, _) in scores.columns.items() if metric.name not in FOLD_LEVEL_METRICS
        ]
        self.value_columns = [
            name + suffix for name in self._score_columns for suffix in ("", "_low", "_high")
        ]
        self.columns = ["method", "by", "group", "lists", *self.value_columns]
        arrays = defaultdict(list)
        self._hits: dict[tuple[str, str], list[Hits]] = defaultdict(list)  # by ranker and "head" or "tail"
        self._list_counts = []
        for index in range(len(evaluator)):
            fold, users = evaluator.folds[index], evaluator.select_users(index)
            relevant = fold.test.take(fold.test.stars >= evaluator.relevant_stars)
            self._list_counts.append(len(users))
            arrays["fold"].append(np.full(len(users), index))
            arrays["user"].append(users)
            arrays["user_ratings"].append(fold.train.user_counts[users])
            arrays["relevant_ratings"].append(relevant.user_counts[users])
            is_tail = find_tail(fold.train)[relevant.businesses]
            for group, test in (("head", relevant.take(~is_tail)), ("tail", relevant.take(is_tail))):
                arrays[group].append(test.user_counts[users] > 0)
                for ranker in rankers:
                    hits = find_hits(scores.lists[ranker][index], test, evaluator.relevant_stars)
                    self._hits[ranker, group].append(hits)
        self._list_attributes = {name: np.concatenate(by_fold) for name, by_fold in arrays.items()}
        self._user_ids = evaluator.folds.ratings.user_ids[self._list_attributes["user"]]

    def build_user_table(self) -> pa.Table:
        """Returns a row for each ranker, fold and user. A score that is undefined for the list is null."""
        schema = pa.schema([*_USER_FIELDS, *((column, pa.float64()) for column in self._score_columns)])
        list_count, tables = len(self._user_ids), [schema.empty_table()]
        for ranker in self._rankers:
            values: dict[str, Any] = {"method": [ranker] * list_count, "user_id": self._user_ids}
            values |= self._list_attributes | self._scores.get_list_scores(ranker)
            arrays = [
                pa.array(values.get(field.name, [None] * list_count), field.type, from_pandas=True)
                for field in schema
            ]
            tables.append(pa.table(arrays, schema=schema))
        return pa.concat_tables(tables).combine_chunks()

    def compute_rows(self) -> list[dict[str, Any]]:
        """Returns a row for each ranker and nonempty group. Folds are pooled, and users are the clusters."""
        return [
            dict.fromkeys(self.columns)
            | {"method": ranker, "by": grouping, "group": group, "lists": int(is_member.sum())}
            | self._estimate_means(list_scores, is_member)
            for ranker in self._rankers
            for grouping, group, is_member, list_scores in self._iter_groups(ranker)
            if is_member.any()
        ]

    def _iter_groups(self, ranker: str) -> Iterator[tuple[str, str, BoolArray, dict[str, FloatArray]]]:
        """Yields each group's grouping, label and list mask, and the scores of all lists for that group."""
        labels, codes = group_by_count(self._list_attributes["user_ratings"])
        list_scores = self._scores.get_list_scores(ranker)
        for code, label in enumerate(labels):
            yield "user_ratings", label, codes == code, list_scores
        for group in ("head", "tail"):
            by_fold = list(zip(self._hits[ranker, group], self._list_counts, strict=True))
            group_scores = {
                column: np.concatenate(
                    [compute_accuracy(hits, metric.name, length, list_count) for hits, list_count in by_fold]
                )
                for column, (metric, length) in self._scores.columns.items()
                if metric.name in ACCURACY_METRICS
            }
            yield "business_popularity", group, self._list_attributes[group], group_scores

    def _estimate_means(self, list_scores: Mapping[str, FloatArray], is_member: BoolArray) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for column, values in list_scores.items():
            if (is_included := is_member & ~np.isnan(values)).any():
                users = self._list_attributes["user"][is_included]
                estimator = ClusterRobustEstimator(np.zeros(len(users), int), users)
                interval = estimator.compute_interval(estimator.estimate_mean(values[is_included]))
                row |= self._scores.format_interval_columns(column, interval)
        return row
