"""Generated lists and ratings, on which other libraries' metric values were recorded, and their scoring."""

import numpy as np

from tastegraph.evaluation.ranking import RankingFold, RankingScores

USER_COUNT, BUSINESS_COUNT, CATEGORY_COUNT, LIST_LENGTH = 80, 50, 6, 10


def generate_metric_data():
    """Returns the training and test masks, the test users, their lists and a multi-hot category matrix."""
    rng, shape = np.random.default_rng(7), (USER_COUNT, BUSINESS_COUNT)
    popularity = 0.7 / np.arange(1, BUSINESS_COUNT + 1) ** 0.6
    is_train = rng.random(shape) < popularity
    is_train[0] = True  # every business is in the catalog
    is_test = ~is_train & (rng.random(shape) < popularity)
    users = np.flatnonzero(is_test.any(axis=1))
    utilities = np.where(is_train, -np.inf, 3 * np.log(popularity) + rng.gumbel(size=shape))
    lists = np.argsort(-utilities[users])[:, :LIST_LENGTH]
    return is_train, is_test, users, lists, rng.random((BUSINESS_COUNT, CATEGORY_COUNT)) < 0.35


def compute_ranking_rows(lists, folds, is_poor, relevant_stars, reference, top, cutoffs=(), metrics=()):
    """Returns the rows of ranking.csv for decoded `lists`. Each of `folds` has `RankingFold`'s fields."""
    ranking_folds = (RankingFold(*fold) for fold in folds)
    scores = RankingScores(lists, ranking_folds, is_poor, relevant_stars, top, cutoffs, metrics)
    return scores.compute_rows(reference)
