"""Builds the term index of a recommender from tokenized reviews."""

import numpy as np
from numpy.typing import NDArray

from tastegraph.data.ratings import Ratings, counts_to_indptr, radix_argsort
from tastegraph.data.text.vocabulary import build_vocabulary, require_tokens
from tastegraph.errors import NotApplicableError
from tastegraph.numerics.arrays import BoolArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.recommend.search.postings import Postings, count_postings
from tastegraph.recommend.search.term_index import TermIndex, encode_terms, stem_word

# A term that fewer reviews use could identify a review. Each review of a business has a different author.
MIN_POSTING_REVIEW_COUNT, MIN_TERM_REVIEW_COUNT = 3, 5
MIN_POSTING_FRACTION = 0.01  # of the business's reviews
MIN_PHRASE_FRACTION = 0.02  # of the reviews with the rarer of the two words
BLOCK_SIZE = 64  # businesses; memory then grows with the postings and not with the tokens

type KeyArray = NDArray[np.int64]


def build_term_index(train: Ratings, business_mask: BoolArray) -> TermIndex | None:
    """Indexes the reviews in `train` of the businesses in `business_mask`, shape (n_businesses,).

    Returns:
        The index, or None if `train` has no tokens or no term is frequent enough.
    """
    try:
        tokens, vocabulary = require_tokens(train), build_vocabulary(train)
    except NotApplicableError:
        return None
    words = vocabulary.terms.to_pylist()  # by descending frequency
    stems, first_words, stem_indices = np.unique(
        [stem_word(word).encode() for word in words], return_index=True, return_inverse=True
    )
    stems_by_code = np.append(stem_indices, -1).astype(np.int32)[vocabulary.indices_by_code]
    rows = np.flatnonzero(business_mask[train.businesses] & (tokens.lengths > 0))
    review_counts = np.bincount(train.businesses[rows], minlength=train.n_businesses)
    rows, indptr = (
        rows[radix_argsort(train.businesses[rows], train.n_businesses)],
        counts_to_indptr(review_counts),
    )
    min_counts = np.ceil(np.maximum(MIN_POSTING_REVIEW_COUNT, MIN_POSTING_FRACTION * review_counts)).astype(
        int
    )

    def count_block(start: int) -> Postings:
        offsets = indptr[start : start + BLOCK_SIZE + 1]
        reviews, block = tokens[rows[offsets[0] : offsets[-1]]], slice(start, start + BLOCK_SIZE)
        return count_postings(reviews, offsets - offsets[0], min_counts[block], stems_by_code, len(stems))

    blocks = map_parallel(count_block, range(0, train.n_businesses, BLOCK_SIZE))
    keys, counts, posting_counts = map(np.concatenate, zip(*blocks, strict=True))
    del blocks
    if not len(keys):
        return None
    order = radix_argsort(keys % (len(stems) + 1), len(stems) + 1)
    order = order[radix_argsort(keys[order] // (len(stems) + 1), len(stems))]
    keys, counts = keys[order], counts[order]
    businesses = np.arange(train.n_businesses, dtype=np.min_scalar_type(train.n_businesses))
    businesses = np.repeat(businesses, posting_counts)[order]
    del order

    term_keys, term_starts, term_sizes = _find_runs(keys)
    del keys
    first, second = np.divmod(term_keys, len(stems) + 1)
    second -= 1
    term_mask = _select_terms(first, second, np.add.reduceat(counts, term_starts), len(stems))
    if not term_mask.any():
        return None
    posting_mask = np.repeat(term_mask, term_sizes)
    businesses, counts = businesses[posting_mask], counts[posting_mask]
    first, second = first[term_mask], second[term_mask]
    kept_stems = first[second < 0]
    new_indices = np.full(len(stems) + 1, -1)  # the last entry maps -1 to itself
    new_indices[kept_stems] = np.arange(len(kept_stems))
    return TermIndex(
        stems=np.array(stems[kept_stems].tolist()),
        spellings=np.array([words[index].encode() for index in first_words[kept_stems]]),
        term_keys=encode_terms(new_indices[first], new_indices[second], len(kept_stems)),
        indptr=np.append(0, np.cumsum(term_sizes[term_mask])),
        businesses=businesses,
        percentages=np.rint(100 * (counts / review_counts[businesses])).astype(np.uint8),
        review_counts=review_counts.astype(np.int32),
    )


def _select_terms(first: KeyArray, second: KeyArray, review_counts: np.ndarray, stem_count: int) -> BoolArray:
    """Returns the mask of the terms to keep, from their word indices and review counts, each (n_terms,)."""
    is_word = second < 0
    word_review_counts = np.zeros(stem_count, np.int64)
    word_review_counts[first[is_word]] = review_counts[is_word]
    rarer_counts = np.minimum(word_review_counts[first], word_review_counts[second])
    return (review_counts >= MIN_TERM_REVIEW_COUNT) & (
        is_word | (review_counts >= MIN_PHRASE_FRACTION * rarer_counts)
    )


def _find_runs(sorted_keys: KeyArray) -> tuple[KeyArray, KeyArray, KeyArray]:
    """Returns the value, the start and the length of each run of equal values in `sorted_keys`."""
    is_start = np.ones(len(sorted_keys) + 1, bool)
    np.not_equal(sorted_keys[1:], sorted_keys[:-1], out=is_start[1:-1])
    bounds = np.flatnonzero(is_start)
    return sorted_keys[bounds[:-1]], bounds[:-1], np.diff(bounds)
