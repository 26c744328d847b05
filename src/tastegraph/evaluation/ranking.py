"""Ranking metrics over all folds, with confidence intervals and paired differences from a reference."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pyarrow as pa

from tastegraph.evaluation.list_scores import FoldScores, RankingFold, score_fold
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.pairwise import compare_pairs
from tastegraph.metrics.beyond_accuracy import compute_novelty
from tastegraph.metrics.definitions import (
    DIFFERENCE_SUFFIXES,
    SCORE_SUFFIXES,
    TOP_METRICS,
    Metric,
    get_ranking_scores,
)
from tastegraph.metrics.ranking import RankedLists
from tastegraph.metrics.significance import (
    ClusterRobustEstimator,
    Estimate,
    Interval,
    interval_to_columns,
    select_reference,
)
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray

DEFAULT_RANKING_REFERENCES = ("als", "popularity")

# Not a TypedDict, because the keys depend on `ranking.cutoffs` and `ranking.metrics`.
type RankingScoreRow = dict[str, Any]


def get_ranking_columns(cutoffs: Sequence[int] = (), metrics: Sequence[Metric] = ()) -> list[str]:
    """Returns the columns of ranking.csv for the list lengths `cutoffs` and the additional `metrics`."""

    def get_score_columns(scores: Iterable[str]) -> list[str]:
        return [score + suffix for score in scores for suffix in SCORE_SUFFIXES]

    *ndcg_columns, ndcg_p_column = (f"ndcg{suffix}" for suffix in DIFFERENCE_SUFFIXES)
    columns = [
        "method",
        *(score + suffix for score in TOP_METRICS for suffix in ("", "_low", "_high")),
        *(*ndcg_columns, "reference", "top", "lists", ndcg_p_column),
        *get_score_columns(get_ranking_scores(0, cutoffs)),
        *("folds", "comparisons"),
        *get_score_columns(get_ranking_scores(0, cutoffs, metrics)),
    ]
    return list(dict.fromkeys(columns))


class RankingScores:
    """The scores of several rankers' lists for the same users.

    Args:
        lists: Each ranker's lists by fold. Within a fold, all rankers must have the same users.
        folds: The data of each fold. It is iterated once, so one training set at a time is in memory.
        is_poor: Whether each business is poorly rated, shape (businesses,). None omits `poor_share`.
        relevant_stars: The minimum test rating that counts as relevant.
        top: The list length of the main metrics.
        cutoffs: Additional list lengths to score.
        metrics: Additional metrics, which are scored at `top` and at each of `cutoffs`.

    Attributes:
        columns: The metric and the list length of each score column.
        by_fold: Each ranker's scores in each fold that has a list.
    """

    def __init__(
        self,
        lists: Mapping[str, Sequence[RankedLists]],
        folds: Iterable[RankingFold],
        is_poor: BoolArray | None,
        relevant_stars: float,
        top: int,
        cutoffs: Sequence[int] = (),
        metrics: Sequence[Metric] = (),
    ) -> None:
        self.lists, self.top = lists, top
        self.columns = get_ranking_scores(top, cutoffs, metrics)
        self._table_columns = get_ranking_columns(cutoffs, metrics)
        self.by_fold: dict[str, list[FoldScores]] = {name: [] for name in lists}
        for index, fold in enumerate(folds):
            for name, by_fold in lists.items():
                if len(by_fold[index].users):
                    self.by_fold[name].append(
                        score_fold(name, by_fold[index], fold, self.columns, is_poor, relevant_stars)
                    )

    @classmethod
    def from_tables(
        cls,
        tables: Mapping[str, pa.Table],
        evaluator: RankingEvaluator,
        top: int,
        cutoffs: Sequence[int],
        poor_stars: float,
        metrics: Sequence[Metric] = (),
    ) -> Self:
        """Scores the lists in `tables`. See `score_lists` for the args."""
        ratings = evaluator.folds.unique_ratings
        folds = (
            RankingFold(int(fold.train.candidate_mask.sum()), fold.test, fold.train)
            for fold in map(evaluator.folds.__getitem__, range(len(evaluator)))
        )
        lists = {name: evaluator.decode_lists(table) for name, table in tables.items()}
        is_poor = ratings.business_means < poor_stars if ratings.has_stars else None
        return cls(lists, folds, is_poor, evaluator.relevant_stars, top, cutoffs, metrics)

    def get_list_scores(self, ranker: str) -> dict[str, FloatArray]:
        """Returns the values of each per-list column of `ranker`, shape (lists,), in fold and user order."""
        by_fold = self.by_fold[ranker]
        return {
            column: np.concatenate([np.asarray(scores[column]) for scores in by_fold])
            for column, values in by_fold[0].items()
            if not isinstance(values, Estimate)
        }

    def compute_rows(self, reference: str | None = None) -> list[RankingScoreRow]:
        """Returns the rows of ranking.csv, by descending nDCG, with their differences from `reference`.

        Intervals are paired over users, and a user's lists from all folds form one cluster. For each metric,
        the intervals of the differences are simultaneous. None selects the first of
        `DEFAULT_RANKING_REFERENCES` that was scored, or else the ranker with the highest nDCG.
        """
        if not self.lists:
            return []
        score_estimator, users_by_fold = self._create_score_estimator(), self._get_users_by_fold()
        estimates = {
            name: {
                column: _combine_folds([scores[column] for scores in by_fold], score_estimator)
                for column in by_fold[0]
            }
            for name, by_fold in self.by_fold.items()
        }
        ranked_names = sorted(self.lists, key=lambda name: (-estimates[name]["ndcg"].value, name))
        reference, comparison_count = select_reference(reference, DEFAULT_RANKING_REFERENCES, ranked_names)
        rows = []
        for name in ranked_names:
            row: RankingScoreRow = dict.fromkeys(self._table_columns)
            row |= {"method": name, "reference": reference, "comparisons": comparison_count, "top": self.top}
            for column, estimate in estimates[name].items():
                difference = score_estimator.compute_interval(
                    estimate - estimates[reference][column], comparison_count
                )
                row |= self.format_interval_columns(column, score_estimator.compute_interval(estimate))
                row |= interval_to_columns(f"{column}_difference", difference, include_p_value=True)
            rows.append(row | {"lists": sum(map(len, users_by_fold)), "folds": len(users_by_fold)})
        return rows

    def compare_pairs(self, ranked_names: Sequence[str]) -> list[dict[str, Any]]:
        """Returns the paired nDCG difference of every two `ranked_names`; see `pairwise.compare_pairs`."""
        if len(ranked_names) < 2:
            return []
        score_estimator = self._create_score_estimator()
        return compare_pairs(
            score_estimator,
            ranked_names,
            lambda name: _combine_folds([scores["ndcg"] for scores in self.by_fold[name]], score_estimator),
        )

    def compute_mean_novelty(self, evaluator: RankingEvaluator) -> dict[str, float]:
        """Returns the `novelty` column by ranker, even if it is not a metric. Omits rankers without one."""
        fold_means: dict[str, list[float]] = {}
        for index in range(len(evaluator)):
            train = evaluator.folds[index].train
            for name, by_fold in self.lists.items():
                novelty = compute_novelty(by_fold[index].businesses[:, : self.top], train)
                if not np.isnan(novelty).all():
                    fold_means.setdefault(name, []).append(float(np.nanmean(novelty)))
        return {name: float(np.mean(means)) for name, means in fold_means.items()}

    def _get_users_by_fold(self) -> list[IndexArray]:
        return [fold_lists.users for fold_lists in next(iter(self.lists.values()))]

    def _create_score_estimator(self) -> ClusterRobustEstimator:
        users_by_fold = self._get_users_by_fold()
        fold_indices = np.repeat(np.arange(len(users_by_fold)), [len(users) for users in users_by_fold])
        return ClusterRobustEstimator(fold_indices, np.concatenate(users_by_fold))

    def format_interval_columns(self, column: str, interval: Interval) -> dict[str, float | None]:
        """Returns `interval`, clipped to the range of the metric of `column`, as in `interval_to_columns`."""
        metric, _ = self.columns[column]
        return interval_to_columns(column, interval.clip_to_bounds(metric.bounds))


def score_lists(
    tables: Mapping[str, pa.Table],
    evaluator: RankingEvaluator,
    top: int,
    cutoffs: Sequence[int],
    poor_stars: float,
    reference: str | None,
    metrics: Sequence[Metric] = (),
) -> list[RankingScoreRow]:
    """Returns the rows of ranking.csv, best first.

    Args:
        tables: Each ranker's lists, with `LIST_SCHEMA`.
        evaluator: The protocol under which the lists were generated.
        top: The list length of the main metrics.
        cutoffs: Additional list lengths to score.
        poor_stars: A business with a lower mean rating counts toward `poor_share`.
        reference: See `RankingScores.compute_rows`.
        metrics: Additional metrics.
    """
    scores = RankingScores.from_tables(tables, evaluator, top, cutoffs, poor_stars, metrics)
    return scores.compute_rows(reference)


def _combine_folds(by_fold: Sequence[Any], score_estimator: ClusterRobustEstimator) -> Estimate:
    """Estimates the mean over the folds of one column of `FoldScores`. Lists with NaN are excluded."""
    if not isinstance(by_fold[0], Estimate):
        if not np.isnan(values := np.concatenate(by_fold)).any():
            return score_estimator.estimate_mean(values)
        by_fold = list(map(_estimate_nan_mean, by_fold))
    fold_values = [estimate.value for estimate in by_fold if not np.isnan(estimate.value)]
    influence = np.concatenate([estimate.influence for estimate in by_fold])
    if not fold_values:
        return Estimate(np.nan, np.full(len(influence), np.nan))
    return Estimate(float(np.mean(fold_values)), influence / len(fold_values))


def _estimate_nan_mean(values: FloatArray) -> Estimate:
    if not (value_count := np.count_nonzero(~np.isnan(values))):
        return Estimate(np.nan, np.zeros(len(values)))
    mean = float(np.nanmean(values))
    return Estimate(mean, np.nan_to_num(values - mean) / value_count)
