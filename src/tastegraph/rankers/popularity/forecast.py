"""A forecast of each business's share of the coming relevant ratings, learned from earlier periods."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.history import Histories, HistoryRanker, require_rating_days
from tastegraph.rankers.products import select_dtype
from tastegraph.rankers.standardization import repeat_scores
from tastegraph.rankers.thresholds import resolve_relevant_stars

# Each training window starts after one of these fractions of the ratings, and holds WINDOW_FRACTION of them.
WINDOW_STARTS, WINDOW_FRACTION = (0.45, 0.55, 0.65, 0.75, 0.85), 0.15
COUNT_HALF_LIVES, STARS_HALF_LIVES = (20, 60, 180, 540), (180, 540)  # in days
AGE_UNIT_DAYS, IDLE_UNIT_DAYS = 30, 10
COUNT_SMOOTHING, PRIOR_RATING_COUNT = 0.3, 5
MIN_FEATURE_SCALE = 0.1
REGULARIZATION = 10  # L2, on the weights of the standardized features


@dataclass(kw_only=True)
class PopularityForecast(HistoryRanker):
    """Lists the businesses that are forecast to get the most good ratings next, whoever the user.

    A multinomial logit predicts each business's share of a window's relevant ratings from its earlier
    ratings: their decayed counts and mean stars, and the time since the first and since the latest. It is
    fitted on several windows of the training period, so it needs no validation set.

    Attributes:
        relevant_stars: The minimum rating that counts. None selects the scale's default.
    """

    relevant_stars: float | None = None

    required_tables = ()
    is_sequential = True
    link_type = "trend"
    model_key = "forecast"

    def fit(self, train: Ratings) -> Self:
        """Fits the forecast on `train`. Missing dates are reported before a missing order."""
        require_rating_days(train)
        return super().fit(train)

    def _fit(self, train: Ratings) -> None:
        days = require_rating_days(train)
        is_relevant = train.stars >= resolve_relevant_stars(self.relevant_stars, train.scale)
        # A business below the filter's threshold at a cutoff is in `train` only if it was rated afterward.
        min_count = train.business_counts[train.candidate_mask].min(initial=len(train))
        windows = []
        for start, end in np.quantile(days, np.add.outer(WINDOW_STARTS, [0, WINDOW_FRACTION])).astype(int):
            counts, targets = (
                np.bincount(train.businesses, mask, train.n_businesses)
                for mask in (days <= start, (days > start) & (days <= end) & is_relevant)
            )
            if targets[is_eligible := (counts >= min_count) & train.candidate_mask].any():
                windows.append((_compute_features(train, days, start)[is_eligible], targets[is_eligible]))
        features = _compute_features(train, days, int(days.max()))
        # Without a window, the forecast is the log rating count.
        scales = features.std(axis=0) + MIN_FEATURE_SCALE
        logits = features @ _fit_multinomial_logit(windows, scales) if windows else features[:, 0]
        self.logits_ = (logits - logits.mean()).astype(select_dtype(train))

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the centered log forecasts, repeated for each of `histories`."""
        return np.tile(self.logits_, (len(histories), 1))

    def compute_standardized_scores(
        self, histories: Histories, candidates: IndexArray | None = None
    ) -> FloatArray:
        """Returns the scores of `histories`, which are already on the scale of a logit."""
        return repeat_scores(self.logits_, len(histories), candidates)


def _compute_features(train: Ratings, days: IndexArray, cutoff_day: int) -> FloatArray:
    """Returns features (n_businesses, n_features) from the ratings of `train` up to `cutoff_day`."""
    rows, size = days <= cutoff_day, train.n_businesses
    businesses, ages, stars = train.businesses[rows], cutoff_day - days[rows], train.stars[rows]
    residuals = (stars - stars.mean()) / (stars.std() or 1.0)
    business_ages, idle_days = np.zeros(size, ages.dtype), np.full(size, ages.max())
    np.maximum.at(business_ages, businesses, ages)
    np.minimum.at(idle_days, businesses, ages)
    log_counts, mean_stars = [], []
    for half_life in COUNT_HALF_LIVES:
        weights = (0.5 ** (np.arange(ages.max() + 1) / half_life))[ages]
        counts = np.bincount(businesses, weights, size)
        log_counts.append(np.log(counts + COUNT_SMOOTHING))
        if half_life in STARS_HALF_LIVES:
            mean_stars.append(
                np.bincount(businesses, weights * residuals, size) / (counts + PRIOR_RATING_COUNT)
            )
    total = np.log1p(np.bincount(businesses, minlength=size))
    age, idle_time = np.log1p(business_ages / AGE_UNIT_DAYS), np.log1p(idle_days / IDLE_UNIT_DAYS)
    recent = log_counts[1:3]
    squares = np.square([total, age, idle_time, *recent])
    interactions = [*(age * [total, *recent]), *(idle_time * recent)]
    return np.column_stack([total, age, idle_time, *log_counts, *mean_stars, *squares, *interactions])


def _fit_multinomial_logit(windows: list[tuple[FloatArray, FloatArray]], scales: FloatArray) -> FloatArray:
    """Returns the weights that maximize the likelihood of each window's counts (n,), given its features.

    Each weight is regularized after multiplication by its entry of `scales`. Those come from the features to
    predict from, so a feature that barely varies within the windows cannot get an extreme weight.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    windows = [((features - features.mean(axis=0)) / scales, counts) for features, counts in windows]

    def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
        loss, gradient = REGULARIZATION * weights @ weights / 2, REGULARIZATION * weights
        for features, counts in windows:
            log_probabilities = log_softmax(features @ weights)
            loss -= counts @ log_probabilities
            gradient += (counts.sum() * np.exp(log_probabilities) - counts) @ features
        return float(loss), gradient

    def compute_hessian(weights: FloatArray) -> FloatArray:
        hessian = REGULARIZATION * np.eye(len(weights))
        for features, counts in windows:
            probabilities = softmax(features @ weights)
            centered = features - probabilities @ features
            hessian += counts.sum() * (centered.T * probabilities) @ centered
        return hessian

    # The features are nearly collinear, so a first-order method needs hundreds of iterations.
    result = minimize(
        compute_loss_and_gradient, np.zeros(len(scales)), method="trust-exact", jac=True, hess=compute_hessian
    )
    return result.x / scales
