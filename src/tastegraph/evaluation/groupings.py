"""The groupings of test ratings by which errors are reported."""

import numpy as np

from tastegraph.evaluation.breakdowns import Grouping, group_by_count, group_by_stars
from tastegraph.evaluation.folds import Folds


def build_groupings(folds: Folds) -> dict[str, Grouping]:
    """Groups `folds.test_ratings` by stars, by user and business training count, and by cuisine if any."""
    test = folds.test_ratings
    groupings = {"stars": group_by_stars(test.stars, test.scale)}
    user_counts, business_counts = [], []
    for fold in map(folds.__getitem__, range(len(folds))):
        user_counts.append(fold.train.user_counts[fold.test.users])
        business_counts.append(fold.train.business_counts[fold.test.businesses])
    groupings["user_ratings"] = group_by_count(np.concatenate(user_counts))
    groupings["business_ratings"] = group_by_count(np.concatenate(business_counts))
    if any(cuisines := test.get_business_attribute("cuisine")):
        names, cuisine_codes = np.unique([name or "other" for name in cuisines], return_inverse=True)
        groupings["cuisine"] = Grouping(names.tolist(), cuisine_codes[test.businesses])
    return groupings
