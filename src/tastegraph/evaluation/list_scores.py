"""Scores one ranker's lists in one fold, with built-in metrics and the user's functions."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.metrics import beyond_accuracy
from tastegraph.metrics.definitions import CUTOFF_METRICS, Metric
from tastegraph.metrics.ranking import Hits, RankedLists, find_hits
from tastegraph.metrics.significance import Estimate
from tastegraph.metrics.user_functions import call_metric_function
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray

ACCURACY_METRICS = (*CUTOFF_METRICS, "map")  # the built-in metrics that depend on the relevant ratings
FOLD_LEVEL_METRICS = ("coverage", "gini")  # these have no value per list
_TRAINING_SET_METRICS = {
    "novelty": beyond_accuracy.compute_novelty,
    "average_popularity": beyond_accuracy.compute_average_popularity,
    "tail_share": beyond_accuracy.compute_tail_fraction,
    "diversity": beyond_accuracy.compute_diversity,
}

type ScoreColumns = Mapping[str, tuple[Metric, int]]  # the result of `get_ranking_scores`
type FoldScores = dict[str, FloatArray | Estimate]  # by column; an `Estimate` for `FOLD_LEVEL_METRICS`


class RankingFold(NamedTuple):
    """The data against which the lists of one fold are scored."""

    catalog_size: int
    test: Ratings
    train: Ratings | None = None  # not required for the default metrics


class TopLists(NamedTuple):
    """The argument of a user's ranking metric: one ranker's lists in one fold, cut to length k."""

    users: IndexArray  # (lists,) user codes
    businesses: IndexArray  # (lists, k) business codes, best first, padded with -1
    hits: BoolArray  # (lists, k) whether the user has a relevant test rating of the business
    relevant_counts: np.ndarray  # (lists,) the user's number of relevant test ratings, at least 1
    train: Ratings
    test: Ratings


def score_fold(
    ranker: str,
    lists: RankedLists,
    fold: RankingFold,
    columns: ScoreColumns,
    is_poor: BoolArray | None,
    relevant_stars: float,
) -> FoldScores:
    """Returns the scores of `lists` for each of `columns`.

    Args:
        ranker: The ranker's name in error messages.
        lists: One or more lists, at least as long as each column's list length.
        fold: The fold of the lists.
        columns: The metric and the list length of each column.
        is_poor: Whether each business is poorly rated, shape (businesses,). None omits `poor_share`.
        relevant_stars: The minimum test rating that counts as relevant.
    """
    hits, list_count = find_hits(lists, fold.test, relevant_stars), len(lists.users)
    scores: FoldScores = {}
    for column, (metric, length) in columns.items():
        businesses = lists.businesses[:, :length]
        if metric.name in ACCURACY_METRICS:
            scores[column] = compute_accuracy(hits, metric.name, length, list_count)
        elif metric.name == "coverage":
            scores[column] = beyond_accuracy.estimate_coverage(businesses, fold.catalog_size)
        elif metric.name == "poor_share":
            if is_poor is not None:
                scores[column] = np.any(is_poor[businesses] & (businesses >= 0), axis=1).astype(float)
        else:
            assert fold.train is not None
            if metric.name == "gini":
                scores[column] = beyond_accuracy.estimate_gini(businesses, fold.train)
            elif metric.name in _TRAINING_SET_METRICS:
                scores[column] = _TRAINING_SET_METRICS[metric.name](businesses, fold.train)
            else:
                # The arrays are copies, so a function that modifies them cannot change another score.
                argument = TopLists(
                    lists.users.copy(),
                    businesses.copy(),
                    _build_hit_matrix(hits, length, list_count),
                    np.bincount(hits.list_indices, minlength=list_count),
                    fold.train,
                    fold.test,
                )
                context = f"ranking.metrics: for the top {length} of {ranker}"
                scores[column] = call_metric_function(metric, (argument,), list_count, "list", context)
    return scores


def compute_accuracy(hits: Hits, metric_name: str, length: int, list_count: int) -> FloatArray:
    """Returns `metric_name`, one of `ACCURACY_METRICS`, at `length` for each of `list_count` lists."""
    if metric_name == "map":
        is_hit = _build_hit_matrix(hits, length, list_count)
        precision_sums = (is_hit * is_hit.cumsum(axis=1) / np.arange(1, length + 1)).sum(axis=1)
        return precision_sums / np.maximum(np.bincount(hits.list_indices, minlength=list_count), 1)
    return np.bincount(hits.list_indices, hits.compute_gains(metric_name, length), list_count).astype(float)


def _build_hit_matrix(hits: Hits, length: int, list_count: int) -> BoolArray:
    is_hit, is_listed = np.zeros((list_count, length), bool), hits.ranks < length
    is_hit[hits.list_indices[is_listed], hits.ranks[is_listed]] = True
    return is_hit
