"""The vocabulary of a training set, and term counts and weights by review, user or business."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings, counts_to_indptr, radix_argsort
from tastegraph.data.text.tokens import ReviewTokens
from tastegraph.errors import NotApplicableError
from tastegraph.numerics.arrays import BoolArray, IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.numerics.jit import jit_nonallocating

MIN_REVIEW_COUNT = 3  # a rarer term is not in the vocabulary


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The terms of a training set, by descending review count and then alphabetically.

    Attributes:
        terms: The string of each term index, shape (n_terms,).
        review_counts: The number of training reviews that contain each term, shape (n_terms,).
        indices_by_code: The term index of each code of `ReviewTokens`, or -1.
        review_count: The number of training reviews with a token.
    """

    terms: pa.Array
    review_counts: NDArray[np.int64]
    indices_by_code: IndexArray
    review_count: int

    def __len__(self) -> int:
        return len(self.terms)

    @cached_property
    def inverse_frequencies(self) -> NDArray[np.float32]:
        """The smoothed inverse document frequency of each term, shape (n_terms,)."""
        return np.log((self.review_count + 1) / self.review_counts).astype(np.float32)

    def select_terms(self, mask: BoolArray) -> Vocabulary:
        """Returns the vocabulary of the terms in `mask`, shape (n_terms,)."""
        new_indices = np.append(np.where(mask, compact_indices(mask), -1), np.int32(-1))
        return Vocabulary(
            self.terms.filter(mask),
            self.review_counts[mask],
            new_indices[self.indices_by_code],
            self.review_count,
        )

    def truncate_terms(self, max_term_count: int) -> Vocabulary:
        """Returns the vocabulary of the `max_term_count` most frequent terms."""
        return self.select_terms(np.arange(len(self)) < max_term_count)


def require_tokens(train: Ratings) -> ReviewTokens:
    """Returns `train.tokens`. If no rating has a token, raises an error that skips the estimator."""
    if train.tokens is None or not train.tokens.lengths.any():
        raise NotApplicableError("it needs review text, and the data has none")
    return train.tokens


def build_vocabulary(train: Ratings) -> Vocabulary:
    """Returns the terms in at least `MIN_REVIEW_COUNT` reviews of `train`. The result is cached on `train`.

    Raises:
        NotApplicableError: If there is no such term.
    """
    tokens = require_tokens(train)

    def select_terms() -> Vocabulary:
        counts, last_reviews = np.zeros(len(tokens.terms), np.int64), np.full(len(tokens.terms), -1, np.int32)
        _count_reviews(tokens.codes, tokens.starts, tokens.stops, last_reviews, counts)
        codes = np.flatnonzero(counts >= MIN_REVIEW_COUNT)
        if not len(codes):
            raise NotApplicableError(
                f"it needs review text, and no word occurs in {MIN_REVIEW_COUNT} training reviews"
            )
        codes = _sort_codes(codes, tokens.terms, counts)
        indices_by_code = np.full(len(counts), -1, np.int32)
        indices_by_code[codes] = np.arange(len(codes))
        review_count = int(np.count_nonzero(tokens.lengths))
        return Vocabulary(tokens.terms.take(codes), counts[codes], indices_by_code, review_count)

    return train.get_or_compute("vocabulary", select_terms)


def count_terms(
    tokens: ReviewTokens, vocabulary: Vocabulary, groups: IndexArray | None = None, group_count: int = 0
) -> csr_array:
    """Counts the reviews of each group that contain each term.

    Args:
        tokens: The reviews.
        vocabulary: The terms to count.
        groups: The group of each review, such as `train.businesses`. With None, each review is a group.
        group_count: The number of groups, if `groups` is given.

    Returns:
        A float32 matrix (n_groups, n_terms), whose column indices are not sorted.
    """
    if groups is None:
        review_indptr = np.arange(len(tokens) + 1)
    else:
        tokens = tokens[radix_argsort(groups, group_count)]
        review_indptr = counts_to_indptr(np.bincount(groups, minlength=group_count))
    token_counts = np.diff(np.append(0, np.cumsum(tokens.lengths))[review_indptr])
    capacity = int(np.minimum(token_counts, len(vocabulary)).sum()) + 1
    # The pages of the unused capacity are never touched.
    indices, counts = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    indptr = np.zeros(len(review_indptr), np.int64)
    _count_group_terms(
        tokens.codes,
        tokens.starts,
        tokens.stops,
        vocabulary.indices_by_code,
        review_indptr,
        np.zeros(len(vocabulary), np.int32),
        np.full(len(vocabulary), -1, np.int32),
        indptr,
        indices,
        counts,
    )
    indptr = indptr.astype(np.int32 if indptr[-1] < 1 << 31 else np.int64)
    return csr_array(
        (counts[: indptr[-1]], indices[: indptr[-1]], indptr), (len(indptr) - 1, len(vocabulary))
    )


def apply_tf_idf(counts: csr_array, inverse_frequencies: NDArray[np.float32]) -> csr_array:
    """Converts `counts` in place to rows of sqrt(count) * `inverse_frequencies` with unit length."""
    _scale_rows(counts.indptr, counts.indices, counts.data, inverse_frequencies)
    return counts


def _sort_codes(codes: np.ndarray, terms: pa.Array, review_counts: NDArray[np.int64]) -> np.ndarray:
    """Sorts `codes` in the order of `Vocabulary`. Their own order depends on the held-out reviews."""
    codes = codes[pc.sort_indices(terms.take(codes)).to_numpy()]
    return codes[np.argsort(-review_counts[codes], kind="stable")]


@jit_nonallocating
def _scale_rows(
    indptr: np.ndarray, indices: IndexArray, values: np.ndarray, column_weights: np.ndarray
) -> None:
    for row in range(len(indptr) - 1):
        squared_norm, start, stop = 0.0, np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        for entry in range(start, stop):
            values[entry] = np.sqrt(values[entry]) * column_weights[np.uint32(indices[entry])]
            squared_norm += values[entry] * values[entry]
        scale = np.float32(1 / np.sqrt(squared_norm))  # every weight is positive, so only an empty row has 0
        for entry in range(start, stop):
            values[entry] *= scale


@jit_nonallocating
def _count_reviews(
    codes: IndexArray, starts: np.ndarray, stops: np.ndarray, last_reviews: IndexArray, counts: np.ndarray
) -> None:
    """Adds the number of reviews that contain each code to `counts`. `last_reviews` is a workspace of -1."""
    for review in range(len(starts)):
        for offset in range(np.uint64(starts[review]), np.uint64(stops[review])):
            code = np.uint32(codes[offset])
            counts[code] += last_reviews[code] != review
            last_reviews[code] = review


@jit_nonallocating
def _count_group_terms(
    codes: IndexArray,
    starts: np.ndarray,
    stops: np.ndarray,
    indices_by_code: IndexArray,
    review_indptr: np.ndarray,
    totals: np.ndarray,
    last_reviews: IndexArray,
    indptr: np.ndarray,
    indices: IndexArray,
    counts: np.ndarray,
) -> None:
    """Fills the CSR arrays `indptr`, `indices` and `counts`; see `count_terms`.

    Group g has the reviews from `review_indptr[g]` to `review_indptr[g + 1]`. The workspaces `totals` and
    `last_reviews` (n_terms,) are filled with 0 and with -1.
    """
    entry_count = np.int64(0)
    for group in range(len(review_indptr) - 1):
        for review in range(review_indptr[group], review_indptr[group + 1]):
            for offset in range(np.uint64(starts[review]), np.uint64(stops[review])):
                index = indices_by_code[np.uint32(codes[offset])]
                if index >= 0:
                    # Without branches, which would be mispredicted: a repeated term is overwritten.
                    term = np.uint32(index)
                    indices[np.uint64(entry_count)] = term
                    entry_count += np.int64(totals[term] == 0)
                    totals[term] += np.int32(last_reviews[term] != review)
                    last_reviews[term] = review
        for entry in range(np.uint64(indptr[group]), np.uint64(entry_count)):
            counts[entry] = totals[np.uint32(indices[entry])]
            totals[np.uint32(indices[entry])] = 0
        indptr[group + 1] = entry_count
