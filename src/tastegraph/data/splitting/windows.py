"""The test windows of a rolling split."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from tastegraph.errors import InputError
from tastegraph.numerics.arrays import DateArray

_DAY = np.timedelta64(1, "D")


class Window(TypedDict):
    """The days that one fold tests, as ISO dates. Both are inclusive, and `first_day` is the cutoff."""

    first_day: str
    last_day: str


def find_windows(
    days: DateArray | None, folds: int, window_days: int | None, dates: Sequence[str]
) -> list[Window]:
    """Returns the test windows in time order. None extends beyond the last of `days`.

    Args:
        days: The day of each review, or None if the data has no dates.
        folds: The number of windows if `dates` is empty. They are adjacent, and the last ends with the data.
        window_days: The length of a window. With None, a window ends at the next of `dates`.
        dates: The ascending ISO cutoff dates.

    Raises:
        InputError: If `days` is None, or a cutoff has no review before it or none on or after it.
    """
    if days is None:
        raise InputError("split.kind: rolling needs dates, and the data has none. Use kfold or holdout.")
    first_day, last_day = days.min(), days.max()
    data_span = f"the reviews are dated {first_day} to {last_day}"
    if dates or window_days is None:
        cutoffs = np.array(dates, "datetime64[D]")
        for cutoff in cutoffs[(cutoffs <= first_day) | (cutoffs > last_day)]:
            empty_set = "training" if cutoff <= first_day else "test"
            raise InputError(f"split.dates: {cutoff} leaves no {empty_set} ratings, because {data_span}.")
    else:
        cutoffs = last_day + _DAY - window_days * _DAY * np.arange(folds, 0, -1)
        if cutoffs[0] <= first_day:
            raise InputError(
                f"split.folds: {folds} times split.window_days: {window_days} leaves no training ratings, "
                f"because {data_span}. Lower either key."
            )
    ends = np.append(cutoffs[1:], last_day + _DAY) if window_days is None else cutoffs + window_days * _DAY
    return [
        {"first_day": str(cutoff), "last_day": str(min(end - _DAY, last_day))}
        for cutoff, end in zip(cutoffs, ends, strict=True)
    ]
