"""A Bayesian score boost for users whose liked businesses are concentrated in one category or cuisine.

Weights learned over all users fit the typical user, who rates many categories. They underweight the category
signal for the few users with an affinity for one category, most of all if that category is rare.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.rankers.content.category_similarity import build_category_matrix, get_informative_categories
from tastegraph.rankers.history import Histories, compute_preference, replace_values
from tastegraph.rankers.thresholds import RatingScale

IN_CATEGORY_PROBABILITY = 0.7  # that a liked business is in the category, for a user with that affinity
PRIOR_ODDS_SCALE = 0.05  # prior odds of an affinity, as a multiple of the category's prior
MIN_CATEGORY_PREFERENCE = 1.5  # exclusive lower bound, so one liked business gives no boost
MIN_BOOST = 0.01


@dataclass
class CategoryAffinity:
    """A mixture model in which a user has an affinity for at most one category."""

    category_matrix: csr_array  # (n_businesses, n_categories), multi-hot
    category_priors: FloatArray  # (n_categories,) each category's fraction of all ratings
    weights: FloatArray  # (n_businesses,) multiplier of each business's log lift

    @classmethod
    def from_ratings(cls, train: Ratings, weights: FloatArray) -> Self:
        """Builds the model from the categories and cuisines in `train`, with `weights` (n_businesses,)."""
        labels = zip(get_informative_categories(train), train.get_business_attribute("cuisine"), strict=True)
        category_matrix = build_category_matrix(
            [sorted({*categories, cuisine} - {None, "other"}) for categories, cuisine in labels]
        )
        priors = train.business_counts @ category_matrix / len(train)
        informative_columns = np.flatnonzero(priors < IN_CATEGORY_PROBABILITY)
        return cls(category_matrix[:, informative_columns], priors[informative_columns], weights)

    def compute_lifts(self, histories: Histories, scale: RatingScale) -> coo_array:
        """Returns weighted log lifts (len(histories), n_businesses), for ratings on `scale`.

        A lift is the factor by which the posterior affinities raise the probability of choosing a business.
        """
        lifts = (self._compute_boosts(histories, scale) @ self._transposed_category_matrix).tocoo()
        lifts.data = np.log1p(lifts.data) * self.weights[lifts.col]
        return lifts

    def compute_contributions(
        self, history: Histories, scale: RatingScale, businesses: IndexArray
    ) -> FloatArray:
        """Divides the log lifts of `businesses` among the ratings of a single `history`, on `scale`.

        Returns an array of shape (history.stars.nnz, len(businesses)).
        """
        preferences = (
            self.category_matrix[history.stars.indices].toarray()
            * _compute_weighted_preferences(history, scale)[:, None]
        )
        contributions = (preferences * self._compute_boosts(history, scale).toarray()) @ self.category_matrix[
            businesses
        ].T
        return (
            contributions
            * compute_reciprocal(contributions.sum(axis=0))
            * self.compute_lifts(history, scale).toarray()[0, businesses]
        )

    @cached_property
    def _transposed_category_matrix(self) -> csr_array:
        return self.category_matrix.T.tocsr()

    def _compute_boosts(self, histories: Histories, scale: RatingScale) -> csr_array:
        """Returns each affinity's posterior probability times its likelihood ratio (n, n_categories).

        The posterior follows by Bayes' rule from the preference sums inside and outside each category.
        """
        preferences = replace_values(histories.stars, _compute_weighted_preferences(histories, scale))
        counts = (preferences @ self.category_matrix).tocoo()
        mask = counts.data > MIN_CATEGORY_PREFERENCE
        rows, categories, inside_counts = counts.row[mask], counts.col[mask], counts.data[mask]
        priors, outside_counts = (
            self.category_priors[categories],
            preferences.sum(axis=1)[rows] - inside_counts,
        )
        log_odds = np.log(PRIOR_ODDS_SCALE * priors) + inside_counts * np.log(
            IN_CATEGORY_PROBABILITY / priors
        )
        log_odds += outside_counts * np.log((1 - IN_CATEGORY_PROBABILITY) / (1 - priors))
        # Log-sum-exp over all hypotheses. The initial 0 is the log odds of having no affinity.
        log_normalizers = np.zeros(len(histories))
        np.logaddexp.at(log_normalizers, rows, log_odds)
        boosts = np.exp(log_odds - log_normalizers[rows]) * IN_CATEGORY_PROBABILITY / priors
        mask = boosts > MIN_BOOST
        return csr_array((boosts[mask], (rows[mask], categories[mask])), counts.shape)


def _compute_weighted_preferences(histories: Histories, scale: RatingScale) -> FloatArray:
    return histories.weights * compute_preference(histories.stars.data, scale)
