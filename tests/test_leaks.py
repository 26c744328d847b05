"""Verifies that the leak tests of both contract suites detect each type of injected leak."""

from dataclasses import replace

import numpy as np
import pytest
from leaks import find_leaks, parametrize_protocols

from tastegraph.data.text import vocabulary
from tastegraph.data.text.corpus import Corpus
from tastegraph.evaluation.folds import Folds
from tastegraph.models.baselines.mean_predictor import MeanPredictor
from tastegraph.models.text.sentiment import TextSentiment
from tastegraph.models.text.topics import TextTopics
from tastegraph.rankers.content.similar_text import TextSimilarity
from tastegraph.rankers.neighborhood.rp3beta import RP3beta


@parametrize_protocols
@pytest.mark.parametrize("estimator", [MeanPredictor(), RP3beta(graded=True)])
def test_training_on_test_ratings_is_detected(monkeypatch, estimator, kind, train_on):
    original_getitem = Folds.__getitem__
    monkeypatch.setattr(
        Folds,
        "__getitem__",
        lambda folds, index: original_getitem(folds, index)._replace(train=folds.ratings),
    )
    assert find_leaks(estimator, kind, train_on) == {"stars", "pairs"}


@parametrize_protocols
def test_mean_computed_before_split_is_detected(monkeypatch, kind, train_on):
    def get_leaky_fold(folds, index, original_getitem=Folds.__getitem__):
        fold = original_getitem(folds, index)
        return fold._replace(
            train=replace(fold.train, stars=fold.train.stars + (folds.ratings.mean - 3) / 100)
        )

    monkeypatch.setattr(Folds, "__getitem__", get_leaky_fold)
    assert "stars" in find_leaks(MeanPredictor(), kind, train_on)


def test_training_on_filtered_ratings_after_cutoff_is_detected(monkeypatch):
    original_factory = Folds.from_tables
    monkeypatch.setattr(Folds, "from_tables", lambda *arguments: original_factory(*arguments[:5]))
    assert find_leaks(MeanPredictor(), "temporal", "all") == {"stars"}


@pytest.mark.parametrize(
    ("estimator", "kind"), [(TextTopics(topics=4), "kfold"), (TextSimilarity(), "temporal")]
)
def test_document_frequencies_from_all_reviews_are_detected(monkeypatch, estimator, kind):
    def count_all_reviews(codes, starts, stops, last_reviews, counts):
        counts[:] = np.bincount(codes, minlength=len(counts))

    monkeypatch.setattr(vocabulary, "_count_reviews", count_all_reviews)
    assert find_leaks(estimator, kind, "kept") == {"text"}


def test_term_indices_that_follow_the_corpus_are_detected(monkeypatch):
    """The planted leak changes no count: it numbers the terms by their first occurrence in any review."""
    monkeypatch.setattr(vocabulary, "_sort_codes", lambda codes, terms, counts: codes)
    assert find_leaks(TextTopics(topics=4), "kfold", "kept") == {"text"}


def test_text_of_a_later_review_of_a_training_pair_is_detected(monkeypatch):
    original_lookup = Corpus._find_review_rows
    monkeypatch.setattr(
        Corpus, "_find_review_rows", lambda corpus, train: original_lookup(corpus, replace(train, dates=None))
    )
    assert "text" in find_leaks(TextSentiment(), "temporal", "kept")
