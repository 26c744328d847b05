"""Paired tests between every two methods, or every two rankers."""

from collections.abc import Callable, Sequence
from itertools import combinations
from math import comb
from typing import Any

from tastegraph.metrics.significance import ClusterRobustEstimator, Estimate, interval_to_columns

MAX_COMPARED_COUNT = 30  # bounds the memory, which holds one array of the test rows per name


def compare_pairs(
    score_estimator: ClusterRobustEstimator,
    ranked_names: Sequence[str],
    estimate_score: Callable[[str], Estimate],
) -> list[dict[str, Any]]:
    """Returns a row for each pair of the first `MAX_COMPARED_COUNT` of `ranked_names`, which is best first.

    `difference` is the score of `method` minus that of `comparator`, which ranks lower. The intervals are
    simultaneous over all pairs of `ranked_names`.
    """
    estimates = {name: estimate_score(name) for name in ranked_names[:MAX_COMPARED_COUNT]}
    pair_count = comb(len(ranked_names), 2)
    return [
        {"method": method, "comparator": comparator}
        | interval_to_columns(
            "difference",
            score_estimator.compute_interval(estimates[method] - estimates[comparator], pair_count),
        )
        for method, comparator in combinations(estimates, 2)
    ]
