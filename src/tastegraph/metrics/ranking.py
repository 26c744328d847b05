"""Top-k ranking metrics with binary relevance, computed against the test ratings of one fold."""

from typing import NamedTuple

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray


class RankedLists(NamedTuple):
    """A top-k list for each of some users."""

    users: IndexArray  # (n,) user codes, ascending
    businesses: IndexArray  # (n, k) business codes, best first, padded with -1


class Hits(NamedTuple):
    """Parallel arrays with one entry per relevant test rating of a user who has a list."""

    list_indices: np.ndarray  # the user's row in `RankedLists`
    relevant_counts: np.ndarray  # the user's number of relevant test ratings
    ranks: np.ndarray  # zero-based rank of the business in the user's list; k if it is absent
    best_ranks: np.ndarray  # the minimum of the user's `ranks`

    def compute_gains(self, metric: str, cutoff: int) -> FloatArray:
        """Returns each entry's gain. A user's gains sum to `metric`, one of `CUTOFF_METRICS`."""
        is_hit = self.ranks < cutoff
        if metric == "ndcg":
            discounts = 1 / np.log2(np.arange(cutoff) + 2)
            ideal_dcg = np.cumsum(discounts)[np.minimum(self.relevant_counts, cutoff) - 1]
            return is_hit * discounts.take(self.ranks, mode="clip") / ideal_dcg
        if metric in ("recall", "precision"):
            return is_hit / (self.relevant_counts if metric == "recall" else cutoff)
        return (is_hit & (self.ranks == self.best_ranks)) / (self.ranks + 1 if metric == "mrr" else 1)


def sample_test_users(test: Ratings, relevant_stars: float, max_users: int | None, seed: int) -> IndexArray:
    """Samples the users who have a relevant test rating.

    Args:
        test: The test ratings.
        relevant_stars: The minimum rating that counts as relevant.
        max_users: The maximum sample size, or None for all such users.
        seed: The seed of the sample.

    Returns:
        User codes in ascending order.
    """
    users = np.unique(test.users[test.stars >= relevant_stars])
    return np.sort(np.random.default_rng(seed).permutation(users)[:max_users])


def find_hits(lists: RankedLists, test: Ratings, relevant_stars: float) -> Hits:
    """Finds the rank in `lists` of each rating in `test` with at least `relevant_stars`."""
    is_relevant = (test.stars >= relevant_stars) & np.isin(test.users, lists.users)
    users, businesses = test.users[is_relevant], test.businesses[is_relevant]
    list_indices, list_length = np.searchsorted(lists.users, users), lists.businesses.shape[1]
    matches = lists.businesses[list_indices] == businesses[:, None]
    ranks = np.where(matches.any(axis=1), matches.argmax(axis=1), list_length)
    best_ranks = np.full(len(lists.users), list_length)
    np.minimum.at(best_ranks, list_indices, ranks)
    return Hits(list_indices, np.bincount(list_indices)[list_indices], ranks, best_ranks[list_indices])


def compute_mean_ndcg(lists: RankedLists, test: Ratings, relevant_stars: float) -> float:
    """Returns the mean nDCG of `lists` at their full length, or 0 if there are none.

    A rating in `test` is relevant if it has at least `relevant_stars`.
    """
    gains = find_hits(lists, test, relevant_stars).compute_gains("ndcg", lists.businesses.shape[1])
    return float(gains.sum()) / max(len(lists.users), 1)
