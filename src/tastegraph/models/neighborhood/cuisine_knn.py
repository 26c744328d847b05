"""Ha's user-based neighborhood model on a table of users by cuisines."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.errors import NotApplicableError
from tastegraph.models.neighborhood.coarsening import Grouping
from tastegraph.models.neighborhood.user_knn import UserKNN

GROUP_COLUMNS = {"cuisine": ("cuisine",), "family": ("family",), "family_and_style": ("family", "style")}


@dataclass(kw_only=True)
class CuisineKNN(UserKNN):
    """Corrects a baseline by the ratings of users with similar cuisine preferences.

    This is Ha's cuisine variant of `UserKNN`. `groups` selects the attributes that define a business group.
    """

    groups: Literal["cuisine", "family", "family_and_style"] = "cuisine"

    required_tables = ("groups",)
    estimated_seconds = 3.0
    model_key = "cuisine_neighbours"

    def build_grouping(self, train: Ratings) -> Grouping:
        """Groups the businesses of `train` by the attributes that `groups` selects."""
        if not any(train.get_business_attribute("cuisine")):
            raise NotApplicableError("it needs the businesses' categories, and the data has no business file")
        labels = list(zip(*map(train.get_business_attribute, GROUP_COLUMNS[self.groups]), strict=True))
        group_indices = {label: index for index, label in enumerate(sorted(set(labels)))}
        return Grouping(businesses=np.array([group_indices[label] for label in labels], np.int32))
