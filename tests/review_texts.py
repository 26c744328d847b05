"""Generates review texts for tests, and builds their corpus with the readers' own code."""

from dataclasses import replace
from io import BytesIO

import numpy as np
import pyarrow as pa

from tastegraph.config_format import TEXT_TABLES
from tastegraph.data.text.encoding import encode_texts
from tastegraph.data.text.reading import extract_texts
from tastegraph.data.text.selection import build_corpus, select_reviews
from tastegraph.data.text.tokens import ReviewTokens

SENTIMENT_WORDS = ["awful", "bland", "okay", "tasty", "superb"]


def make_texts(businesses, stars, seed=0):
    """Returns a text for each rating, with words for its business code and its stars. A tenth are empty."""
    rng = np.random.default_rng(seed)
    return [
        ""
        if rng.random() < 0.1
        else " ".join(
            [f"dish{index}" for index in business % 12 + rng.integers(4, size=3)]
            + [SENTIMENT_WORDS[int(np.clip(value + noise, 1, 5)) - 1] for noise in rng.integers(-1, 2, 2)]
        )
        for business, value in zip(businesses, stars, strict=True)
    ]


def add_tokens(ratings, texts=None):
    """Returns `ratings` with the tokens of `texts`, by default of generated ones."""
    texts = make_texts(ratings.businesses, ratings.stars) if texts is None else texts
    token_counts, terms = encode_texts([pa.array(texts, pa.string())], output := BytesIO())
    codes = np.frombuffer(output.getvalue(), np.int32)
    return replace(ratings, tokens=ReviewTokens.from_counts(token_counts, codes, terms))


def read_corpus(source, reviews, **options):
    """Returns the tokens and texts of `source`, a path or a table, for the pairs in the table `reviews`."""
    index = extract_texts(source, file := BytesIO(), **options)
    return build_corpus(select_reviews(index, file, [reviews]), file, TEXT_TABLES)
