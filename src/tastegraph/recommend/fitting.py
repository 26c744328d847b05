"""Fits a ranker on all ratings and builds a recommender from it."""

from dataclasses import replace
from typing import cast

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import clone_recursively, fit_cached, fit_estimator, unwrap_tuned
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.tuning import TunedPredictor
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.lists import get_rating_matrix
from tastegraph.rankers.thresholds import resolve_relevant_stars
from tastegraph.recommend.catalog import Catalog
from tastegraph.recommend.recommender import Recommender, encode_ids
from tastegraph.recommend.search.indexing import build_term_index

REGULARIZATION_GRID = (1.0, 2.0, 4.0, 8.0, 16.0, 32.0)


def fit_recommender(
    ranker: Ranker, train: Ratings, relevant_stars: float | None = None, seed: int = 0
) -> Recommender:
    """Fits the unfitted `ranker`, possibly in place, on `train`. `seed` is for tuning the bias model."""
    if train.dates is None and train.positions is not None:
        train = replace(train, leave_last=True)  # validates on each user's last rating
    return build_recommender(
        fit_estimator(enable_temporal_validation(ranker, train), train), train, relevant_stars, seed
    )


def enable_temporal_validation(ranker: Ranker, train: Ratings) -> Ranker:
    """Returns a clone of `ranker` with `temporal=True` if `train` has several dates, else `ranker` itself.

    A recommender predicts future ratings, so it is trained and tuned against the latest ones.
    """
    has_multiple_dates = train.dates is not None and train.dates.min() < train.dates.max()
    return clone_recursively(ranker, temporal=True) if has_multiple_dates else ranker


def build_recommender(
    ranker: Ranker, train: Ratings, relevant_stars: float | None = None, seed: int = 0
) -> Recommender:
    """Builds a recommender from a fitted ranker.

    Predicted stars come from a tuned bias model, whose user bias has a closed form for a cold-start user.

    Args:
        ranker: A ranker fitted on `train`.
        train: The training ratings. Their tokens, if any, are indexed for text queries.
        relevant_stars: The minimum stars of a liked business; None derives it from `train.scale`.
        seed: The random seed for tuning the bias model.
    """
    bias_model = _fit_bias_model(train, seed) if train.has_stars else None
    catalog = train.get_or_compute("catalog", lambda: Catalog.from_ratings(train))
    return Recommender(
        ranker=unwrap_tuned(ranker),
        catalog=catalog,
        user_ids=train.get_or_compute("user ids", lambda: encode_ids(train.user_ids)),
        histories=get_rating_matrix(train),
        scale=train.scale,
        relevant_stars=resolve_relevant_stars(relevant_stars, train.scale),
        business_stars=bias_model.mean_ + bias_model.business_biases_ if bias_model else None,
        user_regularization=bias_model.user_penalty if bias_model else 0.0,
        term_index=build_term_index(train, catalog.candidate_mask),
    )


def _fit_bias_model(train: Ratings, seed: int) -> BiasModel:
    grid = {"user_penalty": REGULARIZATION_GRID, "business_penalty": REGULARIZATION_GRID}
    search = TunedPredictor(BiasModel(user_penalty=4.0, business_penalty=4.0), grid, "separate", seed=seed)
    return cast(BiasModel, fit_cached(search, train).best_model_)
