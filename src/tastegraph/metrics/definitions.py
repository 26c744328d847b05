"""The name, label, direction and range of each metric. Planning imports this module, so it has no numpy."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

DIFFERENCE_SUFFIXES = ("_difference", "_difference_low", "_difference_high", "_difference_p")
SCORE_SUFFIXES = ("", "_low", "_high", *DIFFERENCE_SUFFIXES)  # the columns of one score in a result table


@dataclass(frozen=True)
class Metric:
    """A built-in or user-defined metric.

    Attributes:
        name: The name of its column.
        label: Its heading in tables.
        higher_is_better: Its direction, which determines the best value and the significance marks.
        description: Its definition in the report.
        bounds: The range to which its confidence interval is clipped.
        function: The user's function, or None for a built-in metric.
    """

    name: str
    label: str
    higher_is_better: bool
    description: str
    bounds: tuple[float, float] = (-inf, inf)
    function: Callable[..., Any] | None = None

    @property
    def metadata(self) -> dict[str, Any]:
        """The fields that tables need, as JSON values. `load_metrics` converts them back."""
        return {key: getattr(self, key) for key in ("name", "label", "higher_is_better", "description")}


def load_metrics(metadata: Iterable[Mapping[str, Any]]) -> list[Metric]:
    """Returns a `Metric` without a function for each item of `metadata`."""
    return [Metric(**fields) for fields in metadata]


def _index_by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


_UNIT_RANGE, _NONNEGATIVE = (0, 1), (0, inf)

RATING_METRICS = _index_by_name(
    Metric(
        "rmse", "RMSE", False, "The typical error in stars: the root of the mean squared error.", _NONNEGATIVE
    ),
    Metric("mae", "MAE", False, "The mean size of the error, in stars.", _NONNEGATIVE),
)
RANKING_METRICS = _index_by_name(
    Metric(
        "ndcg",
        "nDCG",
        True,
        "From 0 to 1, for putting what a user chose near the top of a list. “@” gives its length.",
        _UNIT_RANGE,
    ),
    Metric("recall", "Recall", True, "The share of what a user chose that the list holds.", _UNIT_RANGE),
    Metric("precision", "Precision", True, "The share of the list that the user chose.", _UNIT_RANGE),
    Metric(
        "hit_rate", "Hit rate", True, "The share of lists with a business that the user chose.", _UNIT_RANGE
    ),
    Metric(
        "mrr",
        "MRR",
        True,
        "Mean reciprocal rank: 1 over the rank of the first business that the user chose, or 0 without one.",
        _UNIT_RANGE,
    ),
    Metric(
        "map",
        "MAP",
        True,
        "Mean average precision. For each business that the user chose, take the share of the list down to "
        "it that the user chose, or 0 if it is not listed. MAP is the mean of these shares.",
        _UNIT_RANGE,
    ),
    Metric("coverage", "Coverage", True, "The share of the businesses that appear in any list.", _UNIT_RANGE),
    Metric("poor_share", "Poor lists", False, "The share of lists with a low-rated business.", _UNIT_RANGE),
    Metric(
        "novelty",
        "Novelty",
        True,
        "How little known the listed businesses are, in bits: 1 if half of the users rated a business in "
        "training, 2 if a quarter did, and so on.",
        _NONNEGATIVE,
    ),
    Metric(
        "gini",
        "Gini",
        False,
        "How unevenly the businesses are listed: 0 if all are listed equally often, and near 1 if a few fill "
        "every list.",
        _UNIT_RANGE,
    ),
    Metric(
        "average_popularity",
        "Popularity",
        False,
        "The mean number of training ratings of a listed business.",
        _NONNEGATIVE,
    ),
    Metric(
        "tail_share",
        "Tail share",
        True,
        "The share of a list from the tail: the 80% of the businesses with the fewest training ratings.",
        _UNIT_RANGE,
    ),
    Metric(
        "diversity",
        "Diversity",
        True,
        "How much two businesses of a list differ on average: 0 if they have the same categories, and 1 if "
        "they share none.",
        _UNIT_RANGE,
    ),
)
TOP_METRICS = ("ndcg", "recall", "coverage", "poor_share")  # always scored at `ranking.top`
CUTOFF_METRICS = ("ndcg", "recall", "precision", "hit_rate", "mrr")  # always scored at `ranking.cutoffs`


def get_ranking_scores(
    top: int, cutoffs: Sequence[int] = (), metrics: Sequence[Metric] = ()
) -> dict[str, tuple[Metric, int]]:
    """Returns the metric and list length of each score column: the default ones, then those of `metrics`."""
    scores = {name: (RANKING_METRICS[name], top) for name in TOP_METRICS}
    scores |= {f"{name}@{k}": (RANKING_METRICS[name], k) for k in cutoffs for name in CUTOFF_METRICS}
    scores |= {metric.name: (metric, top) for metric in metrics}
    return scores | {f"{metric.name}@{k}": (metric, k) for k in cutoffs for metric in metrics}
