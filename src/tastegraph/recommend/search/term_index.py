"""An inverted index from words and two-word phrases to the businesses whose reviews use them."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from tastegraph.data.text.tokenizer import extract_terms
from tastegraph.errors import InputError
from tastegraph.numerics.arrays import FloatArray

MAX_QUERY_LENGTH = 200  # in characters
PRIOR_REVIEW_COUNT = 30  # pseudo-reviews without the term, which shrink the fraction of a small business
MAX_SUGGESTIONS = 3
_PLURAL_SUFFIX = re.compile(r"(?<=..[^s])s$")
_SILENT_E = re.compile(r"(?:(?<=ch|sh|ss)|(?<=..[iox]))e$")
_FINAL_Y = re.compile(r"(?<=[^aeiou])y$")


class QueryMatch(NamedTuple):
    """The terms of a text query, and the businesses whose reviews use them."""

    terms: list[str]
    percentages: NDArray[np.uint8]  # (n_terms, n_businesses), of the reviews; 0 without a posting
    relevance: FloatArray  # (n_businesses,) the sum of the terms' log fractions; -inf if a term is missing

    def describe_mentions(self, business: int) -> str:
        """Returns the percentage of the reviews of `business` that mention each term, as a clause."""
        (term, percentage), *others = zip(self.terms, self.percentages[:, business], strict=True)
        clauses = [f'{percentage}% of its reviews mention "{term}"']
        return ", ".join(clauses + [f'{percentage}% "{term}"' for term, percentage in others])


@dataclass(kw_only=True, repr=False, eq=False)
class TermIndex:
    """The percentage of each business's reviews that use each term. A term is a word or a pair of words.

    Attributes:
        stems: The sorted results of `stem_word` as UTF-8 bytes, shape (n_words,).
        spellings: The most frequent word with each stem, as UTF-8 bytes.
        term_keys: The sorted results of `encode_terms`, shape (n_terms,).
        indptr: The offset of each term's postings, shape (n_terms + 1,).
        businesses: The business code of each posting.
        percentages: The weight of each posting, from 1 to 100.
        review_counts: The number of reviews with text, shape (n_businesses,).
    """

    stems: np.ndarray
    spellings: np.ndarray
    term_keys: NDArray[np.int64]
    indptr: NDArray[np.int64]
    businesses: np.ndarray
    percentages: NDArray[np.uint8]
    review_counts: np.ndarray

    def match_query(self, query: str) -> QueryMatch:
        """Matches all words of `query`. Adjacent words that are an indexed phrase match only as that phrase.

        Raises:
            InputError: If `query` is too long, has no searchable word, or has a word that is not indexed.
        """
        terms = self._parse_terms(query)
        percentages = np.zeros((len(terms), len(self.review_counts)), np.uint8)
        for row, term in zip(percentages, terms, strict=True):
            postings = slice(*self.indptr[term : term + 2])
            row[self.businesses[postings]] = self.percentages[postings]
        shrinkage = self.review_counts / (self.review_counts + PRIOR_REVIEW_COUNT)
        with np.errstate(divide="ignore"):
            relevance = np.log(percentages / 100 * shrinkage).sum(axis=0)
        return QueryMatch(list(terms.values()), percentages, relevance)

    def _parse_terms(self, query: str) -> dict[int, str]:
        """Returns the text of each distinct term of `query`, by term index."""
        if len(query) > MAX_QUERY_LENGTH:
            raise InputError(f"query has {len(query):,} characters, and the limit is {MAX_QUERY_LENGTH}.")
        chunks = query.lower().split()
        located_words = [(word, index) for index, chunk in enumerate(chunks) for word in extract_terms(chunk)]
        if not located_words:
            raise InputError(
                f"query {query!r} has no searchable word. Symbols and stop words, such as 'the', are ignored."
            )
        words, chunk_indices = zip(*located_words, strict=True)
        indices = [_find_index(self.stems, stem_word(word).encode()) for word in words]
        if unknown := dict.fromkeys(word for word, index in zip(words, indices, strict=True) if index < 0):
            raise InputError("\n".join(map(self._describe_unknown_word, unknown)))
        # `phrases[i]` is the term that ends at word i, so word i is in `phrases[i]` and `phrases[i + 1]`.
        phrases = [-1, *(self._find_term(*pair) for pair in pairwise(indices)), -1]
        terms: dict[int, str] = {}
        for offset, index in enumerate(indices):
            if phrases[offset + 1] >= 0:
                stop_words = chunks[chunk_indices[offset] + 1 : chunk_indices[offset + 1]]
                terms.setdefault(
                    phrases[offset + 1], " ".join([words[offset], *stop_words, words[offset + 1]])
                )
            elif phrases[offset] < 0:
                terms.setdefault(self._find_term(index), words[offset])
        return terms

    def _find_term(self, first: int, second: int = -1) -> int:
        return _find_index(self.term_keys, encode_terms(first, second, len(self.stems)))

    def _describe_unknown_word(self, word: str) -> str:
        """Returns the error message for `word`, with the closest indexed words, most widely used first."""
        spellings = [spelling.decode() for spelling in self.spellings.tolist()]
        max_distance = (len(word) >= 3) + (len(word) >= 6)
        matches = process.extract(word, spellings, scorer=OSA.distance, score_cutoff=max_distance, limit=None)
        posting_counts = np.diff(self.indptr)
        matches.sort(key=lambda match: (match[1], -posting_counts[self._find_term(match[2])]))
        suggestions = " or ".join(repr(match[0]) for match in matches[:MAX_SUGGESTIONS])
        hint = f" Did you mean {suggestions}?" if suggestions else ""
        return f"query: too few reviews of any open business mention {word!r}.{hint}"


def stem_word(word: str) -> str:
    """Maps the English singular and plural of `word` to one stem. Saved indexes depend on these rules."""
    return _FINAL_Y.sub("i", _SILENT_E.sub("", _PLURAL_SUFFIX.sub("", word)))


def encode_terms[T: (int, NDArray[np.int64])](first: T, second: T | int, word_count: int) -> T:
    """Returns the keys of terms from the indices of their words. `second` is -1 for a single word."""
    return first * (word_count + 1) + second + 1


def _find_index(sorted_values: np.ndarray, value: bytes | int) -> int:
    """Returns the index of `value` in `sorted_values`, or -1 if it is absent."""
    index = bisect_left(sorted_values, value)
    return index if sorted_values[index : index + 1].tolist() == [value] else -1
