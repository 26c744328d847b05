"""The ratings of each user or business, sorted by date."""

from typing import NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings, counts_to_indptr, radix_argsort
from tastegraph.numerics.arrays import DateArray, IndexArray
from tastegraph.numerics.indices import encode_pairs


class TimelineRanges(NamedTuple):
    """Indices (n,) into a `Timeline`, for n (node, date) queries.

    A node's ratings are [`start`, `end`), and those on the queried date are [`day_start`, `day_end`).
    """

    start: np.ndarray
    day_start: np.ndarray
    day_end: np.ndarray
    end: np.ndarray


class Timeline:
    """Index of ratings sorted by node (a user or a business), then by date.

    Args:
        nodes: The node of each rating (n_ratings,).
        dates: The date of each rating (n_ratings,).
        counts: The rating count of each node (n_nodes,).
    """

    def __init__(self, nodes: IndexArray, dates: DateArray, counts: np.ndarray) -> None:
        days = dates.astype(np.int64)
        self.first_day, self.last_day = int(days.min()), int(days.max())
        by_day = radix_argsort(days - self.first_day, self.last_day - self.first_day + 1)
        self.order = by_day[radix_argsort(nodes[by_day], len(counts))]
        self.days, self.indptr = days[self.order], counts_to_indptr(counts)
        self.keys = encode_pairs(nodes[self.order], self.days)

    def count_earlier_ratings(self) -> np.ndarray:
        """Returns, for each rating (n_ratings,), the number of its node's ratings on earlier days."""
        is_day_start = np.diff(self.keys, prepend=self.keys[0]) != 0
        day_starts = np.maximum.accumulate(np.arange(len(self.keys)) * is_day_start)
        counts = np.empty_like(day_starts)
        counts[self.order] = day_starts - np.repeat(self.indptr[:-1], np.diff(self.indptr))
        return counts

    def fill_missing_dates(self, dates: DateArray | None, query_count: int) -> DateArray:
        """Returns `dates`, or if it is None, `query_count` copies of the day after the last rating."""
        return np.full(query_count, np.datetime64(self.last_day + 1, "D")) if dates is None else dates

    def find_ranges(self, nodes: IndexArray, dates: DateArray) -> TimelineRanges:
        """Returns the index ranges for the queries `nodes` (n,) and `dates` (n,)."""
        keys, inverse = np.unique(
            encode_pairs(nodes, dates.astype(np.int64)), return_inverse=True
        )  # sorted queries are faster
        day_start, day_end = (np.searchsorted(self.keys, keys + day_offset)[inverse] for day_offset in (0, 1))
        return TimelineRanges(self.indptr[nodes], day_start, day_end, self.indptr[nodes + 1])


def build_timelines(train: Ratings) -> dict[str, Timeline]:
    """Returns the "user" and "business" timelines of `train`, or an empty dictionary if it has no dates."""
    dates = train.dates
    if dates is None:
        return {}
    return train.get_or_compute(
        "timelines",
        lambda: {
            "user": Timeline(train.users, dates, train.user_counts),
            "business": Timeline(train.businesses, dates, train.business_counts),
        },
    )
