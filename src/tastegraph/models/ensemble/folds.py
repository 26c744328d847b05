"""Limits the inner folds that a stack uses."""

from collections.abc import Sequence

import numpy as np

from tastegraph.data.splitting.validation_sets import Fold


def select_first_folds(folds: Sequence[Fold], min_rating_count: int) -> Sequence[Fold]:
    """Returns the fewest leading `folds` that hold out `min_rating_count` ratings, or else all of them."""
    rating_counts = np.cumsum([len(fold.test) for fold in folds])
    return folds[: int(np.searchsorted(rating_counts, min_rating_count)) + 1]
