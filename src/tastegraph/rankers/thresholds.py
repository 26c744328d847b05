"""Rating thresholds for any rating scale. The config imports this module, so it must not import numpy."""

from tastegraph.errors import InputError

type RatingScale = tuple[float, float]  # (minimum, maximum) stars

RELEVANT_FRACTION = 3 / 4  # of the scale's range: 4 stars on a scale of 1 to 5
POOR_FRACTION = 5 / 8  # 3.5 stars
DISLIKED_FRACTION = 1 / 4  # 2 stars


def resolve_relevant_stars(stars: float | None, scale: RatingScale) -> float:
    """Returns the minimum rating that counts as relevant: `stars`, or if None the default for `scale`."""
    return _resolve_threshold("relevant_stars", stars, RELEVANT_FRACTION, scale)


def resolve_poor_stars(stars: float | None, scale: RatingScale) -> float:
    """Returns the mean rating below which a business is poor: `stars`, or if None the default for `scale`."""
    return _resolve_threshold("poor_stars", stars, POOR_FRACTION, scale)


def _resolve_threshold(key: str, stars: float | None, default_fraction: float, scale: RatingScale) -> float:
    low, high = scale
    if stars is None:
        return low + default_fraction * (high - low)
    if not low <= stars <= high:
        raise InputError(f"ranking.{key} is {stars:g}, outside the rating scale of {low:g} to {high:g}.")
    return stars
