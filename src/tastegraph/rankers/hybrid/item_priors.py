"""User-independent business features for `HybridRanker`."""

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray
from tastegraph.rankers.history import get_rating_days

AGE_UNIT_DAYS = 30


def compute_item_priors(train: Ratings, prior_ratings: float) -> FloatArray:
    """Computes each business's popularity, quality and age.

    Args:
        train: Ratings in which every business code occurs.
        prior_ratings: The number of pseudo-ratings at the global mean in each business's mean rating.

    Returns:
        An array of shape (3, n_businesses): the log rating count; the standardized shrunken mean rating; and
        log(1 + age), with the age since the first rating in units of `AGE_UNIT_DAYS`, or 0 without dates.
    """
    ages = np.zeros(train.n_businesses)
    if (days := get_rating_days(train)) is not None:
        np.maximum.at(ages, train.businesses, (days.max() - days) / AGE_UNIT_DAYS)
    return np.array(
        [np.log(train.business_counts), _compute_standardized_means(train, prior_ratings), np.log1p(ages)]
    )


def compute_rater_activity(train: Ratings) -> FloatArray:
    """Returns the mean log rating count of each business's raters in `train`, of shape (n_businesses,)."""
    return np.bincount(train.businesses, np.log(train.user_counts)[train.users]) / train.business_counts


def compute_low_rating_probability(train: Ratings, prior_ratings: float, poor_stars: float) -> FloatArray:
    """Computes the normal posterior probability that each business's true mean rating is low.

    Args:
        train: The training ratings.
        prior_ratings: The number of pseudo-ratings at the global mean in each business's mean rating.
        poor_stars: The threshold, in stars, below which a mean is low.

    Returns:
        Probabilities of shape (n_businesses,).
    """
    from scipy.special import ndtr

    margins = (poor_stars - train.mean) / _compute_rating_std(train) - _compute_standardized_means(
        train, prior_ratings
    )
    return ndtr(margins * np.sqrt(train.business_counts + prior_ratings))


def _compute_standardized_means(train: Ratings, prior_ratings: float) -> FloatArray:
    """Returns each business's shrunken mean rating, in standard deviations from the global mean."""
    residual_sums = train.business_sums - train.mean * train.business_counts
    return residual_sums / (train.business_counts + prior_ratings) / _compute_rating_std(train)


def _compute_rating_std(train: Ratings) -> float:
    return float(train.stars.std()) or 1.0
