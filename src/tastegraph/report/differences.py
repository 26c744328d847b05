"""Classifies a paired difference by its confidence interval."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from tastegraph.metrics.effect_size import MIN_EFFECT_SIZE


class DifferenceLabel(StrEnum):
    """The interpretation of a paired difference. The values appear in tables, and are also CSS classes."""

    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "unclear"
    NEGLIGIBLE = "negligible"  # below the minimum effect size, regardless of its interval


DIFFERENCE_PHRASES = {  # completes "The gap ..."
    DifferenceLabel.BETTER: "is beyond chance",
    DifferenceLabel.WORSE: "is beyond chance",
    DifferenceLabel.UNCLEAR: "could be chance",
    DifferenceLabel.NEGLIGIBLE: "is too small to matter",
}


def classify_interval(
    low: float | None, high: float | None, higher_is_better: bool = True
) -> DifferenceLabel:
    """Returns the label of a difference with the interval [`low`, `high`]. None means no interval."""
    if low is None or high is None or low <= 0 <= high:
        return DifferenceLabel.UNCLEAR
    return DifferenceLabel.BETTER if (low > 0) == higher_is_better else DifferenceLabel.WORSE


def classify_difference(row: Mapping[str, Any], column: str, is_error: bool) -> DifferenceLabel:
    """Returns the label of the paired difference `row[column]`. Only an error in stars can be negligible."""
    if is_error and abs(row[column]) < MIN_EFFECT_SIZE:
        return DifferenceLabel.NEGLIGIBLE
    return classify_interval(row[f"{column}_low"], row[f"{column}_high"], higher_is_better=not is_error)
