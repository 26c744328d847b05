"""The cutoff date of a temporal split."""

import numpy as np

from tastegraph.errors import InputError
from tastegraph.numerics.arrays import DateArray


def find_cutoff_date(days: DateArray | None, test_fraction: float) -> np.datetime64:
    """Returns the first test day: the date on or after which closest to `test_fraction` of `days` lie.

    No day is divided between the two sets. Raises `InputError` if `days` is None or has only one value.
    """
    if days is None:
        raise InputError("split.kind: temporal needs dates, and the data has none. Use kfold or holdout.")
    unique_days, counts = np.unique(days, return_counts=True)
    if len(unique_days) < 2:
        raise InputError("split.kind: temporal needs ratings from at least two days. Use kfold or holdout.")
    test_counts = len(days) - np.cumsum(counts)[:-1]
    return unique_days[1 + np.argmin(np.abs(test_counts - test_fraction * len(days)))]
