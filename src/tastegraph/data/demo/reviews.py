"""Generates synthetic reviews: the user, business, stars and time of each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tastegraph.data.demo.businesses import (
    BUSINESS_TYPES,
    STYLE_WEIGHTS,
    TOWNS,
    SyntheticBusinesses,
    compute_region_weights,
    get_town_centers,
    get_town_weights,
    sample_indices,
)

SEGMENT_COUNT = 12  # user segments, each with an affinity for every business type, style and price
DISTANCE_SCALE_KM = 12
TRAVEL_FRACTION = 0.03  # the fraction of reviews whose region is sampled independently of the user's
REPEAT_PROBABILITY = 0.1  # the probability that a duplicate (user, business) pair is not resampled
STAR_DISTRIBUTION = (0.076, 0.091, 0.154, 0.347, 0.332)


@dataclass(frozen=True)
class DatasetSpec:
    """The size and distribution parameters of a synthetic dataset."""

    review_count: int
    user_count: int
    business_count: int
    region_count: int
    restaurant_fraction: float
    activity_sigma: float  # the standard deviation of the logarithm of a user's review count
    popularity_sigma: float  # the same for a business
    max_user_reviews: int  # a soft limit
    period: tuple[str, str]  # the start and end, as ISO dates

    def scale_size(self, size: float) -> DatasetSpec:
        """Returns the spec with `size` times as many reviews.

        A small dataset gets more reviews per user and business, or none would pass the default thresholds.
        """
        density = min(1, size * self.review_count / 100_000 / self.region_count)
        business_count = round(self.business_count * size * density**0.1)
        return replace(
            self,
            review_count=round(self.review_count * size),
            user_count=round(self.user_count * size * density**0.4),
            business_count=business_count,
            restaurant_fraction=0.75 + (self.restaurant_fraction - 0.75) * density,
            max_user_reviews=min(self.max_user_reviews, business_count // self.region_count // 2),
        )


PHOENIX = DatasetSpec(230_000, 46_000, 11_500, 1, 0.39, 2.0, 1.55, 750, ("2005-03-01", "2013-01-01"))


class SyntheticReviews(NamedTuple):
    """The user index, business index, stars and timestamp of generated reviews, each shape (n_reviews,)."""

    users: np.ndarray
    businesses: np.ndarray
    stars: np.ndarray
    times: np.ndarray


def sample_reviews(
    spec: DatasetSpec, businesses: SyntheticBusinesses, rng: np.random.Generator
) -> SyntheticReviews:
    """Samples `spec.review_count` reviews of `businesses`, in random order."""
    activity = np.exp(spec.activity_sigma * rng.normal(size=spec.user_count))
    activity *= (spec.review_count - spec.user_count) / activity.sum()
    activity /= 1 + activity / spec.max_user_reviews
    counts = 1 + rng.multinomial(spec.review_count - spec.user_count, activity / activity.sum())
    users = np.repeat(np.arange(spec.user_count), counts)
    segments = rng.integers(SEGMENT_COUNT, size=spec.user_count)
    affinity = (
        rng.normal(0, 0.85, (SEGMENT_COUNT, len(BUSINESS_TYPES)))[:, businesses.type_index]
        + rng.normal(0, 0.35, (SEGMENT_COUNT, len(STYLE_WEIGHTS)))[:, businesses.style]
        + rng.normal(0, 0.45, (SEGMENT_COUNT, 1)) * (businesses.price - 2)
    )
    reviewed = _sample_reviewed_businesses(spec, businesses, users, segments, affinity, rng)

    # Active users have lower variance and give fewer extreme ratings. Noise dominates every rating.
    experience = (counts / (counts + 8))[users]
    latent_rating = (
        (0.62 - 0.3 * experience) * businesses.quality[reviewed]
        + (0.62 - 0.42 * experience) * rng.normal(size=spec.user_count)[users]
        + 0.1 * affinity[segments[users], reviewed]
        + (1.33 - 0.72 * experience) * rng.normal(size=len(users))
        - 0.4 * experience
    )
    stars = 1.0 + np.searchsorted(
        np.quantile(latent_rating, np.cumsum(STAR_DISTRIBUTION)[:-1]), latent_rating
    )

    # The review rate increases over the period. Each review lies between `open_time` and `close_time`.
    join_time = (rng.random(spec.user_count) ** (0.5 + counts / (counts + 8)) * 0.9)[users]
    close_time = businesses.close_time[reviewed]
    earliest_time = np.maximum(businesses.open_time[reviewed], np.where(join_time < close_time, join_time, 0))
    relative_time = earliest_time + (close_time - earliest_time) * rng.random(len(users))
    start, end = (np.datetime64(day, "s") for day in spec.period)
    times = start + (end - start) * relative_time**0.75

    order = rng.permutation(len(users))
    return SyntheticReviews(users[order], reviewed[order], stars[order], times[order])


def _sample_reviewed_businesses(
    spec: DatasetSpec,
    businesses: SyntheticBusinesses,
    users: np.ndarray,
    segments: np.ndarray,
    affinity: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Samples the business of each review by popularity, distance from the user's home, and affinity.

    Args:
        spec: The dataset's parameters.
        businesses: The latent attributes.
        users: The user index of each review, shape (n_reviews,).
        segments: The segment of each user, shape (n_users,).
        affinity: Each segment's affinity for each business, shape (SEGMENT_COUNT, n_businesses).
        rng: The random generator.

    Returns:
        Business indices, shape (n_reviews,).
    """
    region = sample_indices(compute_region_weights(spec.region_count), spec.user_count, rng)[users]
    is_away = rng.random(len(users)) < TRAVEL_FRACTION
    region[is_away] = sample_indices(compute_region_weights(spec.region_count), int(is_away.sum()), rng)
    home_town = sample_indices(get_town_weights(), spec.user_count, rng)[users]
    group_keys = (region * len(TOWNS) + home_town) * SEGMENT_COUNT + segments[users]
    order = np.argsort(group_keys, kind="stable")
    businesses_by_region = [np.flatnonzero(businesses.region == index) for index in range(spec.region_count)]
    base_weights = businesses.popularity * np.sqrt(businesses.close_time - businesses.open_time)
    proximity = np.exp(
        -np.linalg.norm(businesses.position - get_town_centers()[:, None], axis=2) / DISTANCE_SCALE_KM
    )

    reviewed = np.empty(len(users), np.int64)
    for rows in np.split(order, np.flatnonzero(np.diff(group_keys[order])) + 1):
        candidates, segment = businesses_by_region[region[rows[0]]], segments[users[rows[0]]]
        weights = (
            base_weights[candidates]
            * proximity[home_town[rows[0]], candidates]
            * np.exp(0.7 * affinity[segment, candidates])
        )
        choices = sample_indices(weights, len(rows), rng)
        may_repeat = rng.random(len(rows)) < REPEAT_PROBABILITY
        for attempt in range(1, 5):  # resamples duplicate pairs from increasingly uniform weights
            needs_resampling = ~may_repeat
            needs_resampling[np.unique(users[rows] * len(candidates) + choices, return_index=True)[1]] = False
            choices[needs_resampling] = sample_indices(
                weights ** (1 / attempt), int(needs_resampling.sum()), rng
            )
        reviewed[rows] = candidates[choices]
    return reviewed
