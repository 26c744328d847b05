"""Passes precomputed confidence intervals to seaborn, whose functions aggregate observations."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

# For the result of `melt_intervals`: the median is the estimate, and the range is its interval.
INTERVAL_OPTIONS: dict[str, Any] = {"estimator": "median", "errorbar": ("pi", 100)}


def melt_intervals(rows: Iterable[Mapping[str, Any]], column: str, *keys: str) -> pd.DataFrame:
    """Returns the columns `keys` of `rows`, and `column` with one observation per estimate and per bound."""
    return pd.DataFrame(
        [
            [*(row[key] for key in keys), value]
            for row in rows
            for suffix in ("", "_low", "_high")
            if (value := row[column + suffix]) is not None
        ],
        columns=[*keys, column],
    )
