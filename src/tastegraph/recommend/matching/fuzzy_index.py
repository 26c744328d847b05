"""Exact, partial and fuzzy search over a list of names."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, groupby

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from tastegraph.data.business.chains import stem_tokens, tokenize

# The minimum lengths, in characters, at which an edit distance of 1 and of 2 is accepted.
TOKEN_LENGTH_THRESHOLDS, NAME_LENGTH_THRESHOLDS = (4, 8), (5, 12)
MIN_PREFIX_LENGTH = 4
MIN_SUGGESTION_SIMILARITY = 65  # token set ratio, from 0 to 100
MAX_SUGGESTIONS = 4


class NameIndex:
    """A search index. Each `find_*` method takes normalized tokens and returns indices into `names`."""

    def __init__(self, names: Sequence[str | None]) -> None:
        self._indices: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(names):
            if name:
                self._indices[name].append(index)
        self._tokens = {name: tokenize(name) or [name] for name in self._indices}
        self._normalized = {name: "".join(tokens) for name, tokens in self._tokens.items()}

    def find_exact(self, tokens: list[str]) -> list[int]:
        """Finds the names that equal `tokens` apart from spacing or, if none does, have the same stems."""
        key, stems = "".join(tokens), stem_tokens(tokens)
        return self._get_indices(
            name for name in self._iter_names_containing(key) if self._normalized[name] == key
        ) or self._get_indices(
            name
            for name in self._iter_names_containing(max(stems, key=len))
            if stem_tokens(self._tokens[name]) == stems
        )

    def find_by_tokens(self, tokens: list[str]) -> list[int]:
        """Finds the names that contain the stems of all `tokens`, in any order."""
        stems = stem_tokens(tokens)
        names = self._iter_names_containing(max(stems, key=len))
        return self._get_indices(
            name for name in names if Counter(stems) <= Counter(stem_tokens(self._tokens[name]))
        )

    def find_by_leading_tokens(self, tokens: list[str]) -> list[int]:
        """Finds the names whose first tokens are `tokens`."""
        names = self._iter_names_containing("".join(tokens))
        return self._get_indices(name for name in names if self._tokens[name][: len(tokens)] == tokens)

    def find_by_prefix(self, tokens: list[str]) -> list[int]:
        """Finds the names that contain the concatenated `tokens` from a token boundary, ignoring spaces."""
        key = "".join(tokens)
        if len(key) < MIN_PREFIX_LENGTH or key[-1].isdigit():
            return []

        def has_prefix(name: str) -> bool:
            token_offsets = accumulate(map(len, self._tokens[name]), initial=0)
            return any(self._normalized[name].startswith(key, start) for start in token_offsets)

        return self._get_indices(filter(has_prefix, self._iter_names_containing(key)))

    def find_fuzzy_name(self, tokens: list[str]) -> list[int]:
        """Finds the names within the accepted edit distance of the concatenated `tokens`."""
        key = "".join(tokens)
        close_matches = _find_within_distance(
            _get_max_edit_distance(key, NAME_LENGTH_THRESHOLDS), key, list(self._normalized.values())
        )
        return self._get_indices(
            name for name, normalized in self._normalized.items() if normalized in close_matches
        )

    def find_fuzzy_tokens(self, tokens: list[str]) -> list[int]:
        """Finds the names with a contiguous run of tokens that are within edit distance of `tokens`.

        If both typos and gaps were accepted, most names would match some other name.
        """
        names: Iterable[str] = self._tokens
        matched_stems: set[str] = set()
        for stem in (stems := stem_tokens(tokens)):
            max_distance = _get_max_edit_distance(stem, TOKEN_LENGTH_THRESHOLDS)
            close_matches = _find_within_distance(
                max_distance, stem, self._vocabulary
            ) | _find_within_distance(max_distance, f"{stem}s", self._vocabulary)
            names = [name for name in names if not close_matches.isdisjoint(self._tokens[name])]
            matched_stems.update(stem_tokens(list(close_matches)))

        def has_contiguous_match(name: str) -> bool:
            runs = groupby(stem in matched_stems for stem in stem_tokens(self._tokens[name]))
            return any(is_match and len(list(run)) >= len(stems) for is_match, run in runs)

        return self._get_indices(filter(has_contiguous_match, names))

    def find_most_similar(self, tokens: list[str]) -> list[int]:
        """Finds the names most similar to `tokens`: precise enough for suggestions, but not for matches."""
        joined_names = {name: " ".join(name_tokens) for name, name_tokens in self._tokens.items()}
        scorer = fuzz.token_set_ratio
        matches = process.extract(
            " ".join(tokens),
            joined_names,
            scorer=scorer,
            score_cutoff=MIN_SUGGESTION_SIMILARITY,
            limit=MAX_SUGGESTIONS,
        )
        return self._get_indices(name for _, _, name in matches)

    @cached_property
    def _vocabulary(self) -> list[str]:
        return list({token for tokens in self._tokens.values() for token in tokens})

    def _iter_names_containing(self, substring: str) -> Iterator[str]:
        return (name for name, normalized in self._normalized.items() if substring in normalized)

    def _get_indices(self, names: Iterable[str]) -> list[int]:
        return [index for name in names for index in self._indices[name]]


def _get_max_edit_distance(text: str, length_thresholds: tuple[int, int]) -> int:
    return sum(len(text) >= length for length in length_thresholds)


def _find_within_distance(max_distance: int, text: str, choices: list[str]) -> set[str]:
    """Returns the `choices` within `max_distance` edits of `text` that have the same digits as `text`.

    An edit is an insertion, deletion, substitution or adjacent transposition (optimal string alignment).
    Names that differ in a number denote different businesses.
    """
    matches = process.extract(text, choices, scorer=OSA.distance, score_cutoff=max_distance, limit=None)
    return {choice for choice, _, _ in matches if _extract_digits(choice) == _extract_digits(text)}


def _extract_digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))
