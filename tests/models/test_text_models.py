"""The models and the ranker that learn from review text."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from graphs import build_method, make_random_matrix, make_ratings_from_matrix
from ranking.synthetic_data import build_default_ranker, make_ratings
from review_texts import add_tokens, make_texts

from tastegraph import api
from tastegraph.data.splitting.validation_sets import build_inner_folds
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.estimators.base import clone
from tastegraph.metrics.rating import compute_rmse
from tastegraph.models.base import Model
from tastegraph.models.baselines.bias_model import BiasModel
from tastegraph.models.ensemble.stacking import StackingRegressor
from tastegraph.models.text.implied_ratings import compute_implied_ratings
from tastegraph.models.text.interactions import FactorPair, RatedNodes, fit_bilinear_term
from tastegraph.models.text.sentiment import TextSentiment
from tastegraph.models.text.topics import TextTopics
from tastegraph.rankers.content.similar_text import TextSimilarity

BASELINE = BiasModel(user_penalty=5, business_penalty=5)


@pytest.fixture(scope="module")
def taste_fold():
    """A fold in which a user likes the businesses of their own type, and the texts reveal both types."""
    rng = np.random.default_rng(0)
    is_match = np.arange(1000)[:, None] % 2 == np.arange(200) % 2
    stars = np.clip(2 + 2 * is_match + rng.integers(-1, 2, is_match.shape), 1, 5)
    ratings = make_ratings_from_matrix(np.where(rng.random(stars.shape) < 0.03, stars, np.nan))
    texts = [
        f"{('tacos salsa', 'sushi miso')[business % 2]} {('kids', 'wine')[user % 2]} "
        + ("rude", "rude", "okay", "superb", "superb")[int(value) - 1]
        for user, business, value in zip(ratings.users, ratings.businesses, ratings.stars, strict=True)
    ]
    return build_inner_folds(add_tokens(ratings, texts), False, 0)[0]


def predict_test(model, fold):
    return model.fit(fold.train).predict(fold.test.users, fold.test.businesses, fold.test.dates).values


@pytest.mark.parametrize("temporal", [False, True])
def test_validation_sets_have_no_text(taste_fold, temporal):
    for fold in build_inner_folds(taste_fold.train, temporal, 0):
        assert fold.test.tokens is None and len(fold.train.tokens) == len(fold.train)


def test_implied_rating_follows_the_text_and_never_its_own_stars(taste_fold):
    train = taste_fold.train
    implied = compute_implied_ratings(train, 0)
    assert np.corrcoef(implied, train.stars)[0, 1] > 0.9
    for row in range(0, len(train), 500):
        stars = np.where(np.arange(len(train)) == row, train.stars % 5 + 1, train.stars)
        altered = compute_implied_ratings(replace(train, stars=stars), 0)
        assert altered[row] == implied[row] and (altered != implied).any()


def test_sentiment_biases_follow_the_text_and_not_the_stars():
    matrix = np.tile([5.0, 5, 5, 1, 1, 1, 5, 1, 3], (200, 1))
    texts = ["superb"] * 3 + ["rude"] * 3 + ["rude", "superb", ""]
    model = TextSentiment().fit(add_tokens(make_ratings_from_matrix(matrix), texts * 200))
    values, fallback = model.predict(np.zeros(9, np.int32), np.arange(9, dtype=np.int32))
    assert values[6] < 2.5 < 3.5 < values[7]
    assert fallback.tolist() == [False] * 8 + [True]


def test_topics_recover_the_planted_taste_and_the_words_that_go_with_stars(taste_fold):
    model, stars = TextTopics(topics=7), taste_fold.test.stars
    assert compute_rmse(stars, predict_test(model, taste_fold)) < 0.9 * compute_rmse(
        stars, predict_test(BASELINE, taste_fold)
    )
    best, *_, worst = model.summaries_
    assert "superb" in best.words[:2] and "rude" in worst.words[:2]
    assert worst.stars_difference < -0.5 < 0.5 < best.stars_difference


@pytest.mark.parametrize(("user_count", "is_shown"), [(1, False), (4, False), (5, True)])
def test_top_words_omit_a_word_that_few_users_write(user_count, is_shown):
    train = make_ratings(80)
    is_signed = np.isin(train.users, np.argsort(-train.user_counts)[:user_count])
    texts = np.array(make_texts(train.businesses, train.stars), object)
    texts[is_signed] += " Zbigniew"
    summaries = TextTopics().fit(add_tokens(train, list(texts))).summaries_
    assert summaries and all(summary.words for summary in summaries)
    assert any("zbigniew" in summary.words for summary in summaries) == is_shown


def test_bilinear_term_equals_ridge_regression_on_a_full_matrix():
    rng, train = np.random.default_rng(0), make_ratings_from_matrix(np.ones((9, 7)))
    users, businesses = rng.normal(size=(9, 3)).astype(np.float32), rng.normal(size=(7, 2)).astype(np.float32)
    nodes, residuals, design = RatedNodes(train), rng.normal(size=63), np.kron(users, businesses)
    term = fit_bilinear_term(nodes, nodes.build_matrix(residuals), FactorPair(users, businesses), 5)
    expected = design @ np.linalg.solve(design.T @ design + 5 * np.eye(6), design.T @ residuals)
    np.testing.assert_allclose(nodes.evaluate_term(term, train.users, train.businesses), expected, atol=1e-5)


def test_stack_gains_from_text_and_is_unchanged_without_it(taste_fold):
    with_text, text_disabled = (
        predict_test(StackingRegressor([BASELINE], text=text), taste_fold) for text in (True, False)
    )
    assert compute_rmse(taste_fold.test.stars, with_text) < 0.9 * compute_rmse(
        taste_fold.test.stars, text_disabled
    )
    no_text_fold = taste_fold._replace(train=replace(taste_fold.train, tokens=None))
    np.testing.assert_array_equal(predict_test(StackingRegressor([BASELINE]), no_text_fold), text_disabled)
    assert "tokens" not in build_method("ensemble", text=False).required_tables


@pytest.mark.parametrize("estimator", [TextSentiment(), TextTopics(), TextSimilarity()])
def test_estimator_without_text_is_skipped_and_with_one_word_is_finite(estimator):
    ratings = make_ratings_from_matrix(make_random_matrix(1))
    for train in (ratings, add_tokens(ratings, [""] * len(ratings))):
        with pytest.raises(NotApplicableError, match="needs review text"):
            estimator.fit(train)
    estimator.fit(add_tokens(ratings, ["good"] * len(ratings)))
    if isinstance(estimator, Model):
        assert np.isfinite(estimator.predict(ratings.users, ratings.businesses).values).all()
    else:
        assert np.isfinite(estimator.score_warm_businesses(ratings.users)).all()


@pytest.mark.parametrize("name", ["blend", "stacked"])
def test_hybrid_uses_text_and_is_unchanged_without_it(name):
    ratings, ranker = make_ratings_from_matrix(make_random_matrix(6, 60, 30)), build_default_ranker(name)
    other_parts = [part for part in ranker.parts if not isinstance(part, TextSimilarity)]

    def compute_score_bytes(train, **params):
        return clone(ranker, **params).fit(train).scores(np.unique(train.users)).tobytes()

    expected = compute_score_bytes(ratings, parts=other_parts)
    assert compute_score_bytes(ratings) == compute_score_bytes(add_tokens(ratings), text=False) == expected
    assert compute_score_bytes(add_tokens(ratings)) != expected


def make_review_frame():
    """Returns reviews of taco and sushi places. `new` has one review, by a user who has no other."""
    rows = [
        (f"u{user}", f"{dish}{index}", 5, f"{dish} {('salsa', 'miso')[dish == 'sushi']}")
        for dish in ("tacos", "sushi")
        for index in range(3)
        for user in range(4)
    ]
    rows += [("fan", "sushi0", 5, ""), ("other", "new", 4, "Sushi and miso!")]
    return pd.DataFrame(rows, columns=["user", "business", "stars", "review"])


def test_similar_text_lists_a_business_that_shares_no_rater():
    data = api.from_frame(make_review_frame())
    ranker = api.fit_ranker("similar_text", data).ranker
    scores = ranker.scores(np.flatnonzero(data.ratings.user_ids == "fan"))[0]
    assert set(data.ratings.business_ids[scores > 0]) == {"new", "sushi0", "sushi1", "sushi2"}


def test_similar_text_profiles_do_not_depend_on_the_amount_of_text():
    """All businesses have the same word distribution, so raw profiles would differ mainly by review count."""
    rng = np.random.default_rng(0)
    is_rated = np.arange(200)[:, None] < np.geomspace(2, 200, 60)
    ratings = make_ratings_from_matrix(np.where(is_rated, 5.0, np.nan))
    texts = [" ".join(map(str, words)) for words in rng.integers(200, size=(len(ratings), 8))]
    factors = TextSimilarity(factors=4).fit(add_tokens(ratings, texts)).factors_
    assert (factors[-15:] @ factors[-15:].T).mean() < 0.3


class TextLength(Model):
    required_tables = ("texts",)

    def fit(self, train):
        self.texts_ = dict(zip(train.business_ids[train.businesses], train.texts, strict=True))
        return self


def test_user_model_receives_the_training_texts_on_request():
    assert api.fit(TextLength(), api.from_frame(make_review_frame())).model.texts_["new"] == "Sushi and miso!"
    with pytest.raises(InputError, match="needs review text"):
        api.cross_validate(TextLength(), api.from_frame(make_review_frame(), columns={"text": False}))
