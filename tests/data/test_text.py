"""Reading, tokenizing and counting review text."""

import gzip
import json
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from graphs import make_random_matrix, make_ratings_from_matrix
from review_texts import add_tokens, make_texts, read_corpus

from tastegraph.data.demo import PHOENIX, generate_dataset
from tastegraph.data.filtering import filter_reviews
from tastegraph.data.indexing import encode_ratings
from tastegraph.data.readers.source import read_source
from tastegraph.data.text import profiles, reading
from tastegraph.data.text.tokenizer import extract_terms
from tastegraph.data.text.vocabulary import build_vocabulary, count_terms
from tastegraph.errors import InputError, NotApplicableError

TEXTS = [None, 'Said "wow",\nthen left', "", "Crème brûlée; 10/10"]
EXPECTED_TEXTS = [text or "" for text in TEXTS]


def make_frame(text_column="text", texts=TEXTS, **columns):
    defaults = {"user_id": list("abcd"), "business_id": "x", "stars": [1, 2, 3, 4], "date": "2020-01-02"}
    return pd.DataFrame(defaults | columns | {text_column: texts})


def write_json_lines(frame, path):
    """Omits the keys of missing values, as Amazon's files do."""
    lines = "".join(json.dumps(row.dropna().to_dict()) + "\n" for _, row in frame.iterrows())
    path.write_bytes(gzip.compress(lines.encode()) if path.suffix == ".gz" else lines.encode())


def read_kept_texts(path, test_fraction=None, **options):
    """Returns the text of each rating that the filter keeps, by user and business, or None without text."""
    raw = read_source(path, **options)
    ratings = filter_reviews(raw.reviews, raw.businesses, test_fraction=test_fraction).ratings
    texts = read_corpus(path, ratings, **options).attach_text(encode_ratings(ratings)[0]).texts
    return None if texts is None else texts.tolist()


@pytest.mark.parametrize(
    ("name", "column"),
    [("r.csv", "Review Text"), ("r.parquet", "text"), ("r.json", "text"), ("r.json.gz", "reviewText")],
)
def test_each_format_gives_the_same_texts(tmp_path, monkeypatch, name, column):
    monkeypatch.setattr(reading, "ROW_GROUP_SIZE", 3)
    frame, path = make_frame(column), tmp_path / name
    if ".json" in name:
        write_json_lines(frame, path)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    assert read_kept_texts(path) == EXPECTED_TEXTS


def test_json_record_without_text_after_the_first_is_ordinary(tmp_path):
    write_json_lines(make_frame().iloc[::-1], path := tmp_path / "r.json")
    assert read_kept_texts(path) == EXPECTED_TEXTS


def test_columns_text_selects_the_column_and_rejects_an_unknown_name(tmp_path):
    make_frame("opinion").to_csv(path := tmp_path / "r.csv", index=False)
    assert read_kept_texts(path) is None
    assert read_kept_texts(path, columns={"text": "opinion"}) == EXPECTED_TEXTS
    with pytest.raises(InputError, match=r"columns\.text: .* no column 'opinon'"):
        read_kept_texts(path, columns={"text": "opinon"})


def test_column_of_another_field_is_not_read_as_text(tmp_path):
    make_frame("review", [1, 2, 3, 4]).drop(columns="stars").to_csv(path := tmp_path / "r.csv", index=False)
    assert read_kept_texts(path, columns={"stars": "review"}) is None


def test_dropped_rows_do_not_shift_texts(tmp_path):
    frame = make_frame(texts=["zero", "invalid", "third", "fourth"], stars=[0, None, 3, 4])
    frame.to_csv(path := tmp_path / "r.csv", index=False)
    assert read_kept_texts(path, unrated=0, invalid_rows="drop") == ["third", "fourth"]


def test_given_split_may_have_text_in_the_training_file_only(tmp_path):
    make_frame().to_csv(tmp_path / "train.csv", index=False)
    make_frame(business_id="y").drop(columns="text").to_csv(tmp_path / "test.csv", index=False)
    split = dict.fromkeys(["train", "validation", "test"])
    assert read_kept_texts(tmp_path, split=split) == [
        text for first in EXPECTED_TEXTS for text in (first, "")
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_rating_has_the_text_of_the_review_that_the_filter_kept(tmp_path, step):
    rows = [
        ("a", 5, "2020-01-01 09:00", "morning"),
        ("a", 5, "2020-01-01 20:00", "evening"),
        ("a", 5, "2021-01-01 00:00", "after the cutoff"),
        ("b", 2, "2020-01-01 00:00", "more stars win"),
        ("b", 1, "2020-01-01 00:00", "was dropped"),
        ("c", 3, "2020-01-01 00:00", "tie 1"),
        ("c", 3, "2020-01-01 00:00", "tie 2"),
        ("d", 3, "2020-01-01 00:00", "replaced by an empty review"),
        ("d", 3, "2020-01-02 00:00", ""),
        ("e", 3, "2021-01-01 00:00", "new"),
    ]
    frame = pd.DataFrame(rows[::step], columns=["user", "stars", "date", "text"]).assign(business="x")
    frame.to_csv(path := tmp_path / "r.csv", index=False)
    assert read_kept_texts(path) == ["after the cutoff", "more stars win", "tie 2", "", "new"]
    assert read_kept_texts(path, test_fraction=0.2)[0] == "evening"


def test_file_order_selects_the_last_review(tmp_path):
    make_frame(texts=list("zyxw"), user_id="a", stars=3).drop(columns="date").to_csv(tmp_path / "r.csv")
    assert read_kept_texts(tmp_path / "r.csv", order="file") == ["w"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The PHỞ wasn\u2019t good\u2014not at all!!", ["pho", "wasnt", "good", "not", "all"]),
        ("khao_soi, 4.5 stars\n\tStraße", ["khao", "soi", "4", "5", "stars", "strasse"]),
        ("寿司good 맛있다 खाना। Вкусно", ["寿", "司", "good", "맛있다", "खाना", "вкусно"]),
        ("x" * 31 + " \U0001f355 ' \x00", []),
    ],
)
def test_batch_encoding_equals_tokenize(text, expected):
    tokens = add_tokens(make_ratings_from_matrix(np.ones((3, 1))), ["", text, " last "]).tokens
    assert extract_terms(text) == expected
    assert list(map(tokens.get_terms, range(3))) == [[], expected, ["last"]]


def test_vocabulary_and_counts_match_a_direct_count_of_the_training_rows(monkeypatch):
    ratings = make_ratings_from_matrix(make_random_matrix(1))
    texts, is_train = make_texts(ratings.businesses, ratings.stars), np.arange(len(ratings)) % 3 > 0
    texts = np.where(is_train, texts, "secret " + np.array(texts))
    train = add_tokens(ratings, texts).take(is_train)
    term_sets = [set(text.split()) for text in texts[is_train]]
    review_counts = Counter(term for terms in term_sets for term in terms)
    expected_terms = sorted(
        (term for term, count in review_counts.items() if count >= 3),
        key=lambda term: (-review_counts[term], term),
    )
    vocabulary = build_vocabulary(train)
    assert vocabulary.terms.to_pylist() == expected_terms

    expected = np.zeros((train.n_businesses, len(vocabulary)))
    np.add.at(expected, train.businesses, [[term in terms for term in expected_terms] for terms in term_sets])
    counts = count_terms(train.tokens, vocabulary, train.businesses, train.n_businesses)
    np.testing.assert_array_equal(counts.toarray(), expected)

    monkeypatch.setattr(profiles, "BLOCK_TOKEN_COUNT", 100)
    blocks = [
        block.toarray() for block in profiles.iter_term_weights(train.tokens, vocabulary, train.businesses)
    ]
    weights = np.sqrt(expected) * np.log((sum(map(bool, term_sets)) + 1) / expected.sum(axis=0))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True).clip(1e-9)
    assert len(blocks) > 2
    np.testing.assert_allclose(np.vstack(blocks), weights, atol=1e-6)


def test_text_without_a_repeated_word_is_not_applicable():
    with pytest.raises(NotApplicableError, match="no word occurs in 3"):
        build_vocabulary(add_tokens(make_ratings_from_matrix(np.ones((3, 1))), ["one", "two", "two"]))


def test_demo_text_changes_no_other_value():
    spec = PHOENIX.scale_size(0.01)
    (businesses, reviews), with_text = generate_dataset(spec, 0), generate_dataset(spec, 0, with_text=True)
    assert (businesses, reviews) == (with_text[0], with_text[1].drop_columns("text"))
    assert 0 < with_text[1]["text"].to_pylist().count("") < len(reviews) / 10
    assert with_text[1]["text"].type == pa.string()
