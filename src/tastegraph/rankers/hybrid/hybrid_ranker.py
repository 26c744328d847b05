"""A learned weighted hybrid of rankers with an optional neural reranker. It is the default recommender."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from typing import Self

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import clone, fit_cached, unwrap_search
from tastegraph.estimators.parameter_types import Count, NonNegative
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.numerics.row_blocks import map_row_blocks
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.factors.base import FactorRanker
from tastegraph.rankers.history import Histories, HistoryRanker, ScoreTerm
from tastegraph.rankers.hybrid.candidates import Candidates, select_candidates
from tastegraph.rankers.hybrid.category_affinity import CategoryAffinity
from tastegraph.rankers.hybrid.components import (
    fit_component,
    is_applicable,
    select_components,
)
from tastegraph.rankers.hybrid.item_priors import (
    compute_item_priors,
    compute_low_rating_probability,
    compute_rater_activity,
)
from tastegraph.rankers.hybrid.reranker import MLPReranker, select_training_options, train_reranker
from tastegraph.rankers.hybrid.sequence_features import SequenceFeatures, compute_recency_features
from tastegraph.rankers.hybrid.training_lists import collect_training_lists
from tastegraph.rankers.hybrid.validation_split import ValidationSplit, split_validation
from tastegraph.rankers.products import select_dtype
from tastegraph.rankers.standardization import repeat_scores, select_columns
from tastegraph.rankers.thresholds import resolve_poor_stars, resolve_relevant_stars

COMPONENT_PRIOR_WEIGHT = 0.5  # regularization shrinks each component's weight toward this value
ITEM_PRIOR_WEIGHTS = (0.5, 0.5, 0.0)
FULL_PENALTY_RATING_COUNT = 15  # `discovery` is prorated for shorter histories, which carry little evidence
MAX_LOGIT_USERS, MAX_RERANKER_USERS = 2000, 32_000  # sampled from the validation split
# With a reranker, the first stage computes about this many scores per user. In a large catalog, only the
# components with the largest weights therefore keep a weight. One without scores only the candidates.
RETRIEVAL_SCORE_COUNT, MIN_RETRIEVAL_COMPONENTS = 80_000, 2


@dataclass(kw_only=True)
class HybridRanker(HistoryRanker):
    """A weighted sum of standardized component scores, and of popularity, mean rating and age.

    A conditional logit learns the weights from relevant validation ratings, and an optional MLP reranks the
    top candidates. Accuracy alone favors popular businesses with mediocre ratings, so `caution`, `discovery`
    and `devotion` are fixed rather than learned.

    Attributes:
        parts: The component rankers. Those that are not applicable to the data are skipped. Sequential ones
            are used only if the validation ratings follow their users' other ratings. Any other
            component is then dropped if its weight is 0.
        candidates: The number of top candidates to rerank; 0 disables the reranker.
        caution: The weight of the penalty on the probability that a business is poor.
        discovery: The weight of the penalty on a business's log rating count.
        devotion: The weight of the `CategoryAffinity` boost. It applies only if a component uses categories.
        prior_ratings: The number of pseudo-ratings at the global mean in each business's mean rating.
        relevant_stars: The minimum rating of a positive example. None selects the scale's default.
        poor_stars: The mean rating below which a business is poor. None selects the scale's default.
        text: Whether the components receive the review text. Without it, those that need it are skipped.
        temporal: Whether to validate on the latest ratings instead of a random sample.
        seed: The seed of the validation split, the negative samples and the reranker.
    """

    parts: Sequence[Ranker]
    candidates: Count = 0
    caution: NonNegative = 1.0
    discovery: NonNegative = 0.15
    devotion: NonNegative = 0.6
    prior_ratings: NonNegative = 5.0
    relevant_stars: float | None = None
    poor_stars: float | None = None
    text: bool = True
    temporal: bool = False
    seed: int = 0

    required_tables = ("groups",)
    estimated_seconds = 4.0
    disabled_at_zero = ("candidates",)
    model_key = "blend"

    def _fit(self, train: Ratings) -> None:
        if not self.text and (train.tokens is not None or train.texts is not None):
            train = replace(train, tokens=None, texts=None)
        rng, relevant_stars = (
            np.random.default_rng(self.seed),
            resolve_relevant_stars(self.relevant_stars, train.scale),
        )
        split = split_validation(train, relevant_stars, self.temporal, self.seed)
        is_forward = split is not None and split.is_forward
        components = select_components(self.parts, train if split is None else split.train, is_forward)
        has_category_component = any(
            getattr(unwrap_search(component), "link_type", "") == "category" for component in components
        )
        if split is None:
            self._fit_components(components, train, is_forward)
        else:
            surrogates = [component.get_surrogate() for component in components]
            validation_model = clone(self)._fit_components(surrogates, split.train, is_forward)
            weights = validation_model._fit_weights(split, rng)
            # Sequential components make many others redundant, and omitting those saves their second fit.
            is_redundant = [
                is_forward and weight == 0 and not fitted.is_sequential
                for fitted, weight in zip(validation_model.components_, weights, strict=False)
            ]
            is_kept = map_parallel(
                lambda index: not is_redundant[index] and is_applicable(components[index], train),
                range(len(components)),
            )
            self._fit_components(list(compress(components, is_kept)), train, is_forward)
            validation_model._fit_components(list(compress(surrogates, is_kept)), split.train, is_forward)
            self.weights_: FloatArray = np.delete(weights, np.flatnonzero(np.logical_not(is_kept)))
            validation_model.weights_ = self.weights_
            self.reranker_ = validation_model._fit_reranker(split, rng) if self.candidates else None
        low_rating_probability = compute_low_rating_probability(
            train, self.prior_ratings, resolve_poor_stars(self.poor_stars, train.scale)
        )
        penalties = self.caution * low_rating_probability + self.discovery * np.log(train.business_counts)
        self.penalties_ = penalties.astype(select_dtype(train))
        self.category_affinity_ = (
            CategoryAffinity.from_ratings(train, self.devotion * (1 - low_rating_probability))
            if self.devotion and has_category_component
            else None
        )
        self.uses_absolute_dates = self.sequence_features_ is not None or any(
            component.uses_absolute_dates for component in self.components_
        )

    def score_histories(self, histories: Histories) -> FloatArray:
        """Returns the weighted sum for `histories`, with the reranker's residuals, penalties and boosts."""
        if self.reranker_ is None:
            scores = self._compute_weighted_sums(histories)[0]
        else:
            scores, candidates = self._score_candidates(histories)
            rows, ranks = np.nonzero(candidates.businesses != PADDING_INDEX)
            # Residuals are shifted to be nonnegative, so no candidate ranks below a non-candidate.
            residuals = self.reranker_(candidates.features)
            scores[rows, candidates.businesses[rows, ranks]] += (residuals - residuals.min(axis=1)[:, None])[
                rows, ranks
            ]
        scores -= self.penalties_
        penalty_reductions = self.discovery * (
            1 - histories.compute_weighted_sums() / FULL_PENALTY_RATING_COUNT
        )
        for row in np.flatnonzero(penalty_reductions > 0):
            scores[row] += float(penalty_reductions[row]) * self.item_priors_[0]
        if self.category_affinity_ is not None:
            lifts = self.category_affinity_.compute_lifts(histories, self.scale_)
            scores[lifts.row, lifts.col] += lifts.data
        return scores

    def precompute_for_batch(self) -> Self:
        """Returns a shallow copy whose components are precomputed for scoring many users."""
        precomputed = copy(self)
        precomputed.components_ = [component.precompute_for_batch() for component in self.components_]
        return precomputed

    def decompose_scores(self, history: Histories, businesses: IndexArray) -> list[ScoreTerm]:
        """Returns the terms of the components, item priors and boosts. The reranker's residual is omitted."""
        terms = []
        for component, weight in zip(self.components_, self.weights_, strict=False):
            scores = weight * component.compute_standardized_scores(history)[0]
            parts = component.decompose_scores(history, businesses)
            if len(parts) == 1:
                terms.append(parts[0]._replace(scores=scores))
            else:  # a nested hybrid, whose standardization is affine
                scale = scores.std() / (component.score_histories(history).std() or 1.0)
                terms += [part._replace(scores=scale * part.scores) for part in parts]
        if (affinity := self.category_affinity_) is not None:
            lifts = affinity.compute_lifts(history, self.scale_).toarray()[0]
            contributions = affinity.compute_contributions(history, self.scale_, businesses)
            terms.append(ScoreTerm("category", lifts, contributions))
        return terms + self._decompose_item_priors(history)

    def _decompose_item_priors(self, history: Histories) -> list[ScoreTerm]:
        weights = self.weights_[len(self.components_) :]
        if len(weights) == 1:  # format 1 of `recommender.npz` stores only the sum
            return [ScoreTerm("prior", weights[0] * self.item_priors_[0] - self.penalties_)]
        log_counts, means, ages = self.item_priors_
        discovery = self.discovery * min(history.compute_weighted_sums()[0] / FULL_PENALTY_RATING_COUNT, 1)
        risk_penalties = self.penalties_ - self.discovery * log_counts
        return [
            ScoreTerm("popularity", (weights[0] - discovery) * log_counts),
            ScoreTerm("quality", weights[1] * means - risk_penalties),
            ScoreTerm("age" if weights[2] > 0 else "novelty", weights[2] * ages),
        ]

    def _fit_components(self, components: Sequence[Ranker], train: Ratings, is_forward: bool) -> Self:
        self.store_histories(train)
        # Kept only for trials.csv, and not serialized.
        self.component_searches = [fit_cached(component, train) for component in components]
        self.components_ = [fit_component(component, train) for component in components]
        self.item_priors_ = compute_item_priors(train, self.prior_ratings).astype(select_dtype(train))
        self.weights_ = np.r_[np.full(len(components), COMPONENT_PRIOR_WEIGHT), ITEM_PRIOR_WEIGHTS]
        self.reranker_ = None
        self.sequence_features_ = (
            SequenceFeatures.from_ratings(train) if is_forward and self.candidates else None
        )
        if self.candidates:
            self.counts_ = train.business_counts * train.candidate_mask
            features = [self.item_priors_, compute_rater_activity(train)]
            features += [compute_recency_features(train)] if is_forward else []
            self.item_features_ = np.vstack(features, dtype=select_dtype(train))
        return self

    def _compute_weighted_sums(self, histories: Histories) -> tuple[FloatArray, dict[int, FloatArray]]:
        """Returns the first-stage scores, and by index the signals in them if a reranker needs those."""
        weights, dtype = self.weights_.tolist(), self.item_priors_.dtype
        prior_scores = np.array(weights[len(self.components_) :], dtype) @ self.item_priors_
        scores, signals = repeat_scores(prior_scores, len(histories)), {}
        for index, (component, weight) in enumerate(zip(self.components_, weights, strict=False)):
            if weight:
                signal = component.compute_standardized_scores(histories)
                map_row_blocks(partial(_add_scaled, weight), scores, signal)
                if self.candidates:
                    signals[index] = signal
        return scores, signals

    def _score_candidates(self, histories: Histories) -> tuple[FloatArray, Candidates]:
        scores, signals = self._compute_weighted_sums(histories)

        def compute_signals(candidates: IndexArray) -> list[FloatArray]:
            return [
                select_columns(signals.pop(index), candidates)
                if index in signals
                else component.compute_standardized_scores(histories, candidates)
                for index, component in enumerate(self.components_)
            ]

        return scores, select_candidates(
            histories,
            scores,
            compute_signals,
            self.item_features_,
            self.counts_,
            self.candidates,
            self._unit_factors,
            self.sequence_features_,
        )

    @cached_property
    def _unit_factors(self) -> FloatArray | None:
        """The business factors of the first component that has any, scaled to unit norm."""
        for component in self.components_:
            if isinstance(component, FactorRanker):
                norms = np.linalg.norm(component.factors_, axis=1, keepdims=True)
                return component.factors_ * compute_reciprocal(norms)
        return None

    def _fit_weights(self, split: ValidationSplit, rng: np.random.Generator) -> FloatArray:
        from tastegraph.rankers.hybrid.conditional_logit import (
            fit_conditional_logit,
            sample_training_examples,
        )

        def iter_signals(users: IndexArray) -> Iterator[FloatArray]:
            histories = self.get_user_histories(users)
            yield from (component.compute_standardized_scores(histories) for component in self.components_)
            yield from self.item_priors_

        examples = sample_training_examples(split.sample_users(MAX_LOGIT_USERS, rng), iter_signals, rng)
        component_count = len(self.components_)
        lower_bounds = np.where(np.arange(len(self.weights_)) < component_count, 0, -np.inf)
        weights = fit_conditional_logit(examples, self.weights_, lower_bounds)
        max_count = max(RETRIEVAL_SCORE_COUNT // split.train.n_businesses, MIN_RETRIEVAL_COMPONENTS)
        if self.candidates and np.count_nonzero(weights[:component_count]) > max_count:
            is_kept = np.ones(len(weights), bool)
            is_kept[np.argsort(weights[:component_count])[:-max_count]] = False
            weights = fit_conditional_logit(examples, self.weights_, lower_bounds, is_kept)
        return weights

    def _fit_reranker(self, split: ValidationSplit, rng: np.random.Generator) -> MLPReranker | None:
        split = split.sample_users(MAX_RERANKER_USERS, rng)
        lists = collect_training_lists(
            split, lambda users: self._score_candidates(self.get_user_histories(users))[1], rng
        )
        options = select_training_options(split.is_forward, self.temporal)
        return train_reranker(*lists, rng, options) if len(lists.targets) else None


def _add_scaled(weight: float, scores: FloatArray, signal: FloatArray) -> None:
    scores += weight * signal
