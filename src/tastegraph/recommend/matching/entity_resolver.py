"""Resolves a user-entered name or id to a business or a chain."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tastegraph.data.business.chains import MAX_BRAND_VARIANTS, has_branch_suffix, tokenize
from tastegraph.data.business.cities import normalize_city
from tastegraph.errors import InputError
from tastegraph.recommend.catalog import Catalog
from tastegraph.recommend.matching.fuzzy_index import NameIndex

ID_PREFIX = "id:"
MAX_LISTED_CANDIDATES = 8
MAX_NAME_LENGTH = 200
MAX_NAME_TOKENS = 6  # of a name that is followed by a city or a street


class Match(NamedTuple):
    """The business or chain to which `query` was resolved."""

    query: str
    codes: tuple[int, ...]  # one business, or the branches of a chain
    name: str
    description: str
    is_exact: bool  # `query` is the id or the full name of a single business


class EntityResolver:
    """Resolves names against a catalog.

    It tries the full name, a partial name, a misspelled name, and then each of these followed by a city or a
    street. The first strategy that matches any business is used. If it matches several chains, the name is
    ambiguous.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog

    def resolve(self, query: str, city: str | None = None, prefer_id: bool = False) -> Match:
        """Resolves `query` to one business or one chain.

        Args:
            query: A business name or id. The prefix `ID_PREFIX` forces an id.
            city: If set, only name matches in this city count.
            prefer_id: Whether a `query` that is both an id and a name is treated as the id.

        Raises:
            InputError: If there is no match or several. The message lists the candidates.
        """
        catalog = self.catalog
        if len(query) > MAX_NAME_LENGTH and query not in self._codes_by_id:
            raise InputError(
                f"{query[:40]!r}... is over the limit of {MAX_NAME_LENGTH} characters for a name."
            )
        if query in ("#NAME?", "#VALUE!"):
            raise InputError(
                f"a spreadsheet converted an id to {query}. Format the column as text and reenter the id."
            )
        id_code = self._codes_by_id.get(query, self._codes_by_id.get(query.removeprefix(ID_PREFIX).strip()))
        if id_code is not None and (prefer_id or catalog.ids[id_code] != query):
            return self._build_match(
                query, [id_code], is_exact=not (query.isdigit() and self.index.find_exact([query]))
            )
        tokens = tokenize(query) or [query]
        exact_codes = self.index.find_exact(tokens)
        if id_code is not None and not exact_codes:
            if name_codes := self._keep_rated(self.index.find_by_tokens(tokens)):
                raise self._build_ambiguity_error(
                    f"{query!r} is an id, and also part of a name. Use one of these:", [id_code], name_codes
                )
            match = self._build_match(query, [id_code], is_exact=False)
            return match._replace(description=f"the id of {match.description}")
        codes = (
            self._expand_chains(exact_codes)
            or self._find_approximate(tokens)
            or self._find_with_location(tokens)
        )
        if len(codes) == 1 and exact_codes and not has_branch_suffix(query):
            codes = sorted({*codes, *self._find_chains_by_prefix(tokens)})
        if not codes:
            raise self._build_ambiguity_error(
                f"no business has the name or id {query!r}.", self.index.find_most_similar(tokens)
            )
        if city is not None:
            if not (
                city_codes := [
                    code
                    for code in codes
                    if normalize_city(catalog.cities[code] or "") == normalize_city(city)
                ]
            ):
                raise self._build_ambiguity_error(f"there is no {query!r} in {city!r}.", codes)
            codes = city_codes
        if len({catalog.chain_ids[code] for code in self._keep_rated(codes)}) > 1:
            raise self._build_ambiguity_error(
                f"{query!r} matches several businesses. Use a longer name, or the id:", codes
            )
        return self._build_match(query, codes, is_exact=len(codes) == 1 and codes[0] in exact_codes)

    def select_branch(self, match: Match, cities: Sequence[str] = ()) -> Match:
        """Narrows `match` to one branch, preferring those in `cities`. Raises `InputError` if ambiguous."""
        city_keys = set(map(normalize_city, cities))
        city_codes = [
            code for code in match.codes if normalize_city(self.catalog.cities[code] or "") in city_keys
        ]
        if len(codes := city_codes or list(match.codes)) > 1:
            raise self._build_ambiguity_error(
                f"{match.query!r} has {len(codes)} branches. Add the city or the street, or use the id:",
                *([code] for code in self._sort_by_rating_count(codes)),
            )
        return self._build_match(match.query, codes, match.is_exact)

    @cached_property
    def index(self) -> NameIndex:
        """The index of the catalog's names. Its result indices are business codes."""
        return NameIndex(self.catalog.names)

    @cached_property
    def _codes_by_id(self) -> dict[str, int]:
        return {business_id: code for code, business_id in enumerate(self.catalog.ids)}

    def _find_approximate(self, tokens: list[str]) -> list[int]:
        index = self.index
        for search in (
            index.find_by_tokens,
            index.find_by_prefix,
            index.find_fuzzy_name,
            index.find_fuzzy_tokens,
        ):
            if codes := self._keep_rated(search(tokens)):
                has_few_chains = len(np.unique(self.catalog.chain_ids[codes])) <= MAX_BRAND_VARIANTS
                return self._expand_chains(
                    (has_few_chains and self._find_chains_by_prefix(tokens, require_unique=True)) or codes
                )
        return []

    def _find_chains_by_prefix(self, tokens: list[str], require_unique: bool = False) -> list[int]:
        """Returns the branches, in chains of two or more, whose names start with `tokens`.

        With `require_unique`, the result is empty if a business outside the chain also matches.
        """
        codes, chain_ids = self._keep_rated(self.index.find_by_leading_tokens(tokens)), self.catalog.chain_ids
        chain_sizes = Counter(chain_ids[codes].tolist())
        return (
            []
            if require_unique and len(chain_sizes) > 1
            else [code for code in codes if chain_sizes[chain_ids[code]] > 1]
        )

    def _find_with_location(self, tokens: list[str]) -> list[int]:
        """Matches `tokens` as a name followed by tokens of the business's address, city or categories."""
        catalog = self.catalog

        def matches_location(code: int, location_tokens: set[str]) -> bool:
            attributes = filter(
                None, [catalog.addresses[code], catalog.cities[code], *catalog.categories[code]]
            )
            return location_tokens <= set(map(normalize_city, tokenize(" ".join(attributes))))

        for name_length in range(min(len(tokens) - 1, MAX_NAME_TOKENS), 0, -1):
            name_codes = self._expand_chains(
                self.index.find_exact(tokens[:name_length])
            ) or self._find_approximate(tokens[:name_length])
            location_tokens = set(map(normalize_city, tokens[name_length:])) - {"in", "on", "at"}
            if codes := [code for code in name_codes if matches_location(code, location_tokens)]:
                return codes
        return []

    def _expand_chains(self, codes: list[int]) -> list[int]:
        """Expands `codes` to all branches of their chains, unless every name has a branch suffix.

        A name thus matches its whole chain, even if only one branch has that spelling.
        """
        catalog = self.catalog
        if all(has_branch_suffix(catalog.get_label(code)) for code in codes):
            return codes
        return np.flatnonzero(np.isin(catalog.chain_ids, catalog.chain_ids[codes])).tolist()

    def _keep_rated(self, codes: list[int]) -> list[int]:
        return [code for code in codes if self.catalog.rating_counts[code]]

    def _sort_by_rating_count(self, codes: Iterable[int]) -> list[int]:
        return sorted(codes, key=lambda code: -self.catalog.rating_counts[code])

    def _build_match(self, query: str, codes: list[int], is_exact: bool) -> Match:
        if not (rated_codes := self._keep_rated(codes)):
            raise InputError(
                f"{self.catalog.get_label(codes[0])!r} is in the catalog, but has no training ratings. "
                "Remove it from the request, or refit with a less restrictive filter."
            )
        return Match(
            query,
            tuple(sorted(rated_codes)),
            self._get_most_common_name(rated_codes),
            self._describe_businesses(rated_codes),
            is_exact,
        )

    def _get_most_common_name(self, codes: Sequence[int]) -> str:
        return Counter(map(self.catalog.get_label, self._sort_by_rating_count(codes))).most_common(1)[0][0]

    def _describe_businesses(self, codes: Sequence[int]) -> str:
        catalog, code = self.catalog, codes[0]
        if len(codes) > 1:
            return f"{self._get_most_common_name(codes)} (a chain of {len(codes)} places)"
        attributes = [
            catalog.addresses[code],
            catalog.cities[code],
            None if catalog.is_open[code] else "closed",
        ]
        return catalog.get_label(code) + (
            f" ({', '.join(filter(None, attributes))})" if any(attributes) else ""
        )

    def _build_ambiguity_error(self, summary: str, *groups: list[int]) -> InputError:
        """Builds an error from `summary` and a line per chain in each of `groups`, most rated first."""
        catalog, candidates = self.catalog, []
        for group in groups:
            codes_by_chain = defaultdict(list)
            for code in self._keep_rated(group):
                codes_by_chain[catalog.chain_ids[code]].append(code)
            candidates += sorted(
                codes_by_chain.values(), key=lambda codes: -catalog.rating_counts[codes].sum()
            )
        message = summary + (" Is it one of these?" if candidates and summary.endswith(".") else "")
        for codes in candidates[:MAX_LISTED_CANDIDATES]:
            message += (
                f"\n  {self._describe_businesses(codes)}, rated by {catalog.rating_counts[codes].sum():,}"
            )
            message += f"  {ID_PREFIX}{catalog.ids[codes[0]]}" if len(codes) == 1 else ""
        if len(candidates) > MAX_LISTED_CANDIDATES:
            message += f"\n  and {len(candidates) - MAX_LISTED_CANDIDATES:,} more"
        return InputError(message)
