"""An anonymized example of one user's list: it has no ids or names, and its counts are rounded."""

from collections import Counter
from typing import TypedDict

import numpy as np

from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.metrics.ranking import RankedLists


class SampleBusiness(TypedDict):
    """One entry of the example list."""

    cuisine: str | None
    ratings: int  # the rounded training count
    stars: float | None  # the mean training rating; None for implicit feedback
    hit: bool


class SampleList(TypedDict):
    """The example user and list."""

    user_ratings: int  # the rounded training count
    user_cuisines: list[str]  # up to three, most frequent first
    businesses: list[SampleBusiness]


def describe_sample_list(lists: RankedLists, fold: Fold, relevant_stars: float) -> SampleList:
    """Describes the list of the user with the median training count, which is independent of list quality.

    Args:
        lists: One ranker's lists for `fold`.
        fold: The training and test ratings.
        relevant_stars: The minimum test rating that counts as a hit.
    """
    train, test, _ = fold
    list_index = np.argsort(train.user_counts[lists.users], kind="stable")[len(lists.users) // 2]
    user, cuisines = lists.users[list_index], train.get_business_attribute("cuisine")
    relevant_businesses = test.businesses[(test.users == user) & (test.stars >= relevant_stars)]
    cuisine_counts = Counter(cuisines[business] for business in train.businesses[train.users == user])
    return {
        "user_ratings": _round_to_one_digit(train.user_counts[user]),
        "user_cuisines": [name for name, _ in cuisine_counts.most_common() if name not in (None, "other")][
            :3
        ],
        "businesses": [
            {
                "cuisine": cuisines[business],
                "ratings": _round_to_one_digit(train.business_counts[business]),
                "stars": round(float(train.business_means[business]), 1) if train.has_stars else None,
                "hit": bool(business in relevant_businesses),
            }
            for business in lists.businesses[list_index]
            if business >= 0
        ],
    }


def _round_to_one_digit(count: int) -> int:
    """Rounds `count` to one significant digit."""
    return int(float(f"{count:.1g}"))
