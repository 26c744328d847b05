"""Counts the reviews of each business that use each word and each pair of adjacent words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tastegraph.data.text.tokens import ReviewTokens
from tastegraph.numerics.jit import jit_inline, jit_nonallocating
from tastegraph.recommend.search.term_index import encode_terms

_encode_terms = jit_inline(encode_terms)


class Postings(NamedTuple):
    """The frequent terms of consecutive businesses."""

    keys: NDArray[np.int64]  # from `encode_terms`
    review_counts: NDArray[np.int32]
    sizes: NDArray[np.int64]  # the number of postings of each business


def count_postings(
    reviews: ReviewTokens,
    indptr: np.ndarray,
    min_counts: np.ndarray,
    stems_by_code: NDArray[np.int32],
    stem_count: int,
) -> Postings:
    """Returns the terms of n businesses that enough of their reviews use.

    Args:
        reviews: The reviews, sorted by business.
        indptr: The offset in `reviews` of each business's first review (n + 1,).
        min_counts: The review count that a term needs, for each business (n,). All are at least 1.
        stems_by_code: The stem index of each token code, or -1.
        stem_count: The number of stems.
    """
    # Each review is followed by a separator.
    token_counts = np.diff(np.append(0, np.cumsum(reviews.lengths + 1))[indptr])
    capacity = int(np.sum(2 * token_counts // min_counts))  # the pages of the unused part are never touched
    postings = Postings(
        np.empty(capacity, np.int64), np.empty(capacity, np.int32), np.empty(len(min_counts), np.int64)
    )
    posting_count = _fill_postings(
        reviews.codes,
        reviews.starts,
        reviews.stops,
        indptr,
        min_counts,
        stems_by_code,
        np.empty((token_counts.max(), 3), np.int32),
        np.full((5, stem_count + 1), -1, np.int32),
        postings,
    )
    return Postings(
        postings.keys[:posting_count].copy(), postings.review_counts[:posting_count].copy(), postings.sizes
    )


@jit_nonallocating
def _fill_postings(
    codes: NDArray[np.int32],
    starts: np.ndarray,
    stops: np.ndarray,
    indptr: np.ndarray,
    min_counts: np.ndarray,
    stems_by_code: NDArray[np.int32],
    tokens: NDArray[np.int32],
    tables: NDArray[np.int32],
    postings: Postings,
) -> int:
    """Fills `postings` and returns their number; see `count_postings`.

    A business's tokens form one linked list for each stem. Following a list gives the reviews that use the
    stem, and the stems that follow it. A row of the workspace `tokens` has a token's stem, its review and the
    previous token with that stem. The workspace `tables` (5, stems + 1) is filled with -1.
    """
    last_tokens, last_reviews, counts, first_stems, second_stems = (
        tables[0],
        tables[1],
        tables[2],
        tables[3],
        tables[4],
    )
    posting_count, stem_count = 0, len(counts) - 1
    for business in range(len(min_counts)):
        token, first_count, first_posting = 0, 0, posting_count
        for review in range(indptr[business], indptr[business + 1]):
            for offset in range(starts[review], stops[review]):
                stem = stems_by_code[codes[offset]]  # -1 indexes the spare last entry of a table
                tokens[token, 0], tokens[token, 1], tokens[token, 2] = stem, review, last_tokens[stem]
                # Without a branch, which would be mispredicted: a repeated stem is overwritten.
                first_stems[first_count] = stem
                first_count += (last_tokens[stem] < 0) & (stem >= 0)
                last_tokens[stem], token = token, token + 1
            tokens[token, 0], token = -1, token + 1
        for first in first_stems[:first_count]:
            token, last_tokens[first] = last_tokens[first], -1
            word_count, last_review, second_count = 0, -1, 0
            while token >= 0:
                second, review = tokens[token + 1, 0], tokens[token, 1]
                is_new = last_reviews[second] < 0
                second_stems[second_count] = second
                second_count += is_new & (second >= 0)
                counts[second] = (0 if is_new else counts[second]) + (last_reviews[second] != review)
                word_count += last_review != review
                last_reviews[second], last_review, token = review, review, tokens[token, 2]
            second_stems[second_count], counts[-1] = -1, word_count  # the term of the single word
            for second in second_stems[: second_count + 1]:
                last_reviews[second] = -1
                if counts[second] >= min_counts[business]:
                    postings.keys[posting_count] = _encode_terms(first, second, stem_count)
                    postings.review_counts[posting_count] = counts[second]
                    posting_count += 1
        postings.sizes[business] = posting_count - first_posting
    return posting_count
