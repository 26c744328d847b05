"""Rating prediction from the topic profiles of users and businesses, after Linshi (2014) and HFT."""

from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import numpy as np
from annotated_types import Ge, Le

from tastegraph.data.ratings import Ratings
from tastegraph.data.text.profiles import Profiles, iter_term_weights, normalize_profiles
from tastegraph.data.text.vocabulary import (
    Vocabulary,
    apply_tf_idf,
    build_vocabulary,
    count_terms,
    require_tokens,
)
from tastegraph.estimators.base import fit_cached
from tastegraph.estimators.parameter_types import Positive
from tastegraph.models.base import Model, Prediction
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.prediction import unpack_prediction
from tastegraph.models.text.factorization import compute_topic_shares, fit_topics
from tastegraph.models.text.interactions import FactorPair, RatedNodes, fit_bilinear_term, fit_row_weights
from tastegraph.numerics.arrays import DateArray, FloatArray, IndexArray

MAX_TERM_COUNT = 3000
MAX_SAMPLED_REVIEWS = 10_000  # the topics are fitted on a sample
TOP_WORD_COUNT = 8
MIN_TOP_WORD_USER_COUNT = 5  # a word that fewer users write, such as a signature, could identify them


class TopicSummary(NamedTuple):
    """One topic of a fitted `TextTopics`, measured on the sampled reviews."""

    words: list[str]  # by descending weight
    share: float  # its mean share of a review
    stars_difference: float  # the mean stars, with reviews weighted by its share, minus the overall mean


class _TopicModel(NamedTuple):
    summaries: list[TopicSummary]
    profiles: FactorPair


@dataclass(kw_only=True)
class TextTopics(Model):
    """A baseline, corrected by how the topics of the user's reviews match those of the business's reviews.

    Non-negative matrix factorization finds the topics. As in HFT, a business's topic shares are its latent
    factors, and each user has a weight for each topic. Two more terms use the user's own topic shares: one
    with weights for each business, and one with weights that all pairs share.

    Attributes:
        topics: The maximum number of topics.
        baseline: The model whose residuals the topics explain.
        shared_penalty: The L2 regularization of the weights that all pairs share.
        user_penalty: The L2 regularization of each user's weights.
        business_penalty: The L2 regularization of each business's weights.
        seed: The seed of the review sample and of the factorization.
    """

    topics: Annotated[int, Ge(1), Le(256)] = 32
    baseline: Model = field(default_factory=lambda: BiasModel(user_penalty=5, business_penalty=5))
    shared_penalty: Positive = 300.0
    user_penalty: Positive = 50.0
    business_penalty: Positive = 80.0
    seed: int = 0

    required_tables = ("tokens",)
    estimated_seconds = 5.0
    model_key = "text_topics"

    def fit(self, train: Ratings) -> Self:
        """Fits the topics, and then each term on the residuals that the previous terms leave."""
        self.nodes_ = nodes = RatedNodes(train)
        self.summaries_, profiles = train.get_or_compute(
            ("topics", self.topics, self.seed), lambda: self._fit_topic_model(train)
        )
        self.baseline_ = fit_cached(self.baseline, train)
        residuals = train.stars - self._predict_baseline(train.users, train.businesses, train.dates).values
        shared = fit_bilinear_term(nodes, nodes.build_matrix(residuals), profiles, self.shared_penalty)
        matrix = nodes.build_matrix(residuals - nodes.evaluate_term(shared, train.users, train.businesses))
        user_weights = fit_row_weights(matrix, profiles.business_factors, self.user_penalty)
        business_weights = fit_row_weights(matrix.T.tocsr(), profiles.user_factors, self.business_penalty)
        self.terms_ = {
            "shared": shared,
            "user": profiles._replace(user_factors=user_weights),
            "business": profiles._replace(business_factors=business_weights),
        }
        return self

    def predict(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> Prediction:
        """Predicts stars; see `Model.predict`. The fallback flags are those of the baseline."""
        values, fallback = self._predict_baseline(users, businesses, dates)
        return Prediction(sum(self.components(users, businesses).values(), values), fallback)

    def components(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None = None
    ) -> dict[str, FloatArray]:
        """Returns the three topic terms; see `Model.components`."""
        return {
            name: self.nodes_.evaluate_term(term, users, businesses) for name, term in self.terms_.items()
        }

    def _predict_baseline(
        self, users: IndexArray, businesses: IndexArray, dates: DateArray | None
    ) -> Prediction:
        return unpack_prediction(self.baseline_.predict(users, businesses, dates), len(users))

    def _fit_topic_model(self, train: Ratings) -> _TopicModel:
        tokens, vocabulary = require_tokens(train), build_vocabulary(train).truncate_terms(MAX_TERM_COUNT)
        rows = np.random.default_rng(self.seed).permutation(np.flatnonzero(tokens.lengths))
        rows = np.sort(rows[:MAX_SAMPLED_REVIEWS])
        sample = apply_tf_idf(count_terms(tokens[rows], vocabulary), vocabulary.inverse_frequencies)
        topic_terms = fit_topics(sample, self.topics, self.seed)

        def compute_profiles(groups: IndexArray) -> Profiles:
            blocks = iter_term_weights(tokens, vocabulary, groups)
            shares = np.vstack([compute_topic_shares(block, topic_terms) for block in blocks])
            has_text = shares.any(axis=1)
            shares[has_text] -= shares.sum(axis=0) / max(int(has_text.sum()), 1)
            return normalize_profiles(shares)

        review_shares = compute_topic_shares(sample, topic_terms)
        user_terms = count_terms(tokens[rows], vocabulary, train.users[rows], train.n_users)
        is_reportable = np.bincount(user_terms.indices, minlength=len(vocabulary)) >= MIN_TOP_WORD_USER_COUNT
        return _TopicModel(
            _summarize_topics(topic_terms * is_reportable, vocabulary, review_shares, train.stars[rows]),
            FactorPair(compute_profiles(self.nodes_.users), compute_profiles(self.nodes_.businesses)),
        )


def _summarize_topics(
    topic_terms: Profiles, vocabulary: Vocabulary, review_shares: Profiles, stars: FloatArray
) -> list[TopicSummary]:
    """Returns the topics that occur in `review_shares` (n_reviews, n_topics), by descending mean stars.

    A topic whose row of `topic_terms` is all zeros has no word to show, and is omitted.
    """
    summaries = []
    for term_weights, shares in zip(topic_terms, review_shares.T.astype(float), strict=True):
        if shares.any() and term_weights.any():
            top_terms = np.argsort(-term_weights, kind="stable")[:TOP_WORD_COUNT]
            words = vocabulary.terms.take(top_terms[term_weights[top_terms] > 0]).to_pylist()
            difference = np.average(stars, weights=shares) - stars.mean()
            summaries.append(TopicSummary(words, float(shares.mean()), float(difference)))
    return sorted(summaries, key=lambda summary: -summary.stars_difference)
