"""Detects leakage of test ratings into an estimator, through every step from raw reviews to its outputs."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from graphs import make_random_matrix, make_ratings_from_matrix
from review_texts import make_texts, read_corpus

from tastegraph.api.text import find_text_tables
from tastegraph.data import schema
from tastegraph.data.filtering import filter_reviews
from tastegraph.data.splitting.test_sets import split_test_pairs
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.rankers.base import Ranker

parametrize_protocols = pytest.mark.parametrize(
    ("kind", "train_on"), [("kfold", "kept"), ("kfold", "all"), ("temporal", "all"), ("last", "kept")]
)


@cache
def make_review_tables():
    """Returns tables of reviews and business records. Some pairs have a second review on the last day."""
    ratings = make_ratings_from_matrix(make_random_matrix(7, 60, 30, 0.3))
    rows = np.append(np.arange(len(ratings)), np.flatnonzero(ratings.dates < ratings.dates.max())[::25])
    days = np.where(np.arange(len(rows)) < len(ratings), ratings.dates[rows], ratings.dates.max())
    columns = [
        ratings.user_ids[ratings.users[rows]],
        ratings.business_ids[ratings.businesses[rows]],
        ratings.stars[rows],
        days.astype("datetime64[ms]"),
    ]
    return pa.table(list(map(pa.array, columns)), schema=schema.REVIEWS), ratings.records


@cache
def make_review_texts():
    """Returns the text of each review of `make_review_tables`."""
    reviews = make_review_tables()[0]
    businesses = [int(business_id[1:]) for business_id in reviews["business_id"].to_pylist()]
    return np.array(make_texts(businesses, reviews["stars"].to_numpy()), object)


def build_leak_test_folds(reviews, kind, train_on, select_deleted=None, texts=None):
    """Filters and splits `reviews`. `select_deleted` masks the test pairs of the first fold to delete.

    With `texts`, one for each review, the folds have a corpus.
    """
    min_reviews = (5 if kind == "temporal" else 7) if train_on == "all" else 0
    filter_result = filter_reviews(
        reviews,
        schema.BUSINESSES.empty_table(),
        min_user_reviews=min_reviews,
        min_business_reviews=min_reviews // 2,
        test_fraction=0.25 if kind == "temporal" else None,
    )
    ratings, held_out = (
        filter_result.ratings,
        split_test_pairs(filter_result.ratings, kind, 3, first_test_day=filter_result.first_test_day),
    )
    test = held_out.test.filter(pc.field("fold") == 0)
    if select_deleted is not None:
        deleted_keys = get_pair_keys(test)[select_deleted(test)]
        ratings, test = (
            table.filter(~np.isin(get_pair_keys(table), deleted_keys)) for table in (ratings, test)
        )
    below_thresholds = filter_result.below_thresholds if train_on == "all" else None
    assert below_thresholds is None or below_thresholds.num_rows > 30
    folds = Folds.from_tables(
        ratings,
        held_out._replace(test=test),
        (1, 5),
        [make_review_tables()[1]],
        below_thresholds,
        filter_result.first_test_day,
        kind == "last",
    )
    if texts is None:
        return folds
    return replace(folds, corpus=read_corpus(reviews.append_column("text", pa.array(texts)), reviews))


def get_pair_keys(table):
    return table["user_id"].to_numpy() + " " + table["business_id"].to_numpy()


def compute_outputs(estimator, folds):
    """Returns the prediction for each test pair of the first fold, or a ranker's list for each user."""
    if isinstance(estimator, Ranker):
        table = RankingEvaluator(folds, 8, 1, None, 0).rank_fold(estimator, "", 0)[0]
        return {(row["user_id"], row["rank"]): row["business_id"] for row in table.to_pylist()}
    table = folds.predict(estimator, 0)[0]
    return dict(zip(get_pair_keys(table), table["prediction"].to_pylist(), strict=True))


def find_leaks(estimator, kind, train_on):
    """Returns which of the test set's "stars", "pairs" and "text" affect an output of `estimator`."""
    reviews = make_review_tables()[0]
    texts = make_review_texts() if find_text_tables(estimator) else None
    folds = build_leak_test_folds(reviews, kind, train_on, texts=texts)
    original_outputs = compute_outputs(estimator, folds)
    is_test = np.isin(get_pair_keys(reviews), get_pair_keys(folds.test_pairs))
    if kind == "temporal":  # also every other review after the cutoff
        is_test = reviews["date"].to_numpy() >= folds.test_ratings.dates.min()
    stars = reviews["stars"].to_numpy()
    altered_reviews = reviews.set_column(2, "stars", pa.array(np.where(is_test, stars % 5 + 1, stars)))
    reduced_folds = build_leak_test_folds(
        reviews,
        kind,
        train_on,
        lambda test: (np.arange(len(test)) % 2 == 0) | (test["user_id"].to_numpy() == "u003"),
        texts,
    )
    reduced_outputs = compute_outputs(estimator, reduced_folds)
    assert len(reduced_outputs) > 20
    text_variants = []
    if texts is not None:
        # The replacement has new words, and changes the frequency and the first occurrence of the others.
        replacement = "aaa superb awful dish14 dish9 dish3 zzz"
        text_variants = [np.where(is_test, text, texts) for text in (replacement, None)]
    return {
        leak_type
        for leak_type, is_unchanged in (
            (
                "stars",
                compute_outputs(
                    estimator, build_leak_test_folds(altered_reviews, kind, train_on, texts=texts)
                )
                == original_outputs,
            ),
            ("pairs", reduced_outputs.items() <= original_outputs.items()),
            *(
                (
                    "text",
                    compute_outputs(estimator, build_leak_test_folds(reviews, kind, train_on, texts=variant))
                    == original_outputs,
                )
                for variant in text_variants
            ),
        )
        if not is_unchanged
    }
