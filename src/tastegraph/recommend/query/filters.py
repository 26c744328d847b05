"""Candidate filters by city, cuisine, distance and price."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tastegraph.data.business.chains import normalize_text, tokenize
from tastegraph.data.business.cities import normalize_city
from tastegraph.errors import InputError, format_close_matches
from tastegraph.numerics.arrays import BoolArray, FloatArray
from tastegraph.rankers.content.geo_proximity import EARTH_RADIUS_KM, convert_to_cartesian
from tastegraph.recommend.matching.entity_resolver import EntityResolver, Match
from tastegraph.recommend.query.error_collector import ErrorCollector

DEFAULT_RADIUS_KM = 5.0
PRICE_LEVELS = {text: level for level in range(1, 5) for text in (str(level), "$" * level)}
_COORDINATES_PATTERN = re.compile(r"\(?([-+]?\d+(?:\.\d*)?)\s*[,;\s]\s*([-+]?\d+(?:\.\d*)?)\)?")


class FilterResult(NamedTuple):
    """The result of `Filters.apply`. Both arrays have shape (n_businesses,)."""

    candidate_mask: BoolArray  # open, has ratings and passes every filter
    distances_km: FloatArray | None  # from `Filters.near`; None if that is not set
    matches: list[Match]
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Filters:
    """The constraints on recommended businesses. A business must satisfy all that are set."""

    cities: Sequence[str] = ()  # matches any city in the sequence
    cuisines: Sequence[str] = ()  # matches any cuisine, cuisine family or category in the sequence
    near: str | None = None  # "LAT,LON" in degrees, a city or a business
    within: float | None = None  # the radius around `near`, in km
    max_price: str | None = None  # a key of `PRICE_LEVELS`

    def apply(self, resolver: EntityResolver, errors: ErrorCollector) -> FilterResult:
        """Applies the filters to the catalog of `resolver`, and records invalid values in `errors`."""
        catalog = resolver.catalog
        candidate_mask, distances_km, notes = catalog.candidate_mask, None, []
        matches: list[Match] = []
        if self.cities:
            candidate_mask &= _filter_by_label(
                "city", self.cities, [(city,) for city in catalog.cities], normalize_city, resolver, errors
            )
        if self.cuisines:
            rows = zip(catalog.cuisines, catalog.families, catalog.categories, strict=True)
            labels = [(cuisine, family, *categories) for cuisine, family, categories in rows]
            candidate_mask &= _filter_by_label(
                "cuisine", self.cuisines, labels, normalize_text, resolver, errors
            )
        with errors.collect():
            if self.max_price is not None:
                candidate_mask &= _filter_by_price(self.max_price, catalog.prices)
        with errors.collect():
            if self.near is None and self.within is not None:
                raise InputError("within requires near, the location to measure the distance from.")
            if self.near is not None:
                radius_km = DEFAULT_RADIUS_KM if self.within is None else self.within
                if not radius_km > 0:
                    raise InputError(f"within must be greater than 0 km, not {radius_km:g}.")
                point, matches = self._resolve_location(self.near.strip(), resolver)
                distances_km = catalog.compute_distances_km(point)
                if (
                    radius_km
                    < (nearest_km := np.nanmin(distances_km[candidate_mask], initial=np.inf))
                    < np.inf
                ):
                    notes.append(
                        f"No business is within {radius_km:g} km. The nearest is {nearest_km:,.1f} km away."
                    )
                candidate_mask &= distances_km <= radius_km
        return FilterResult(candidate_mask, distances_km, matches, notes)

    def _resolve_location(self, near: str, resolver: EntityResolver) -> tuple[FloatArray, list[Match]]:
        """Resolves `near` (coordinates, a city or a business) to a position in km and its name matches."""
        catalog = resolver.catalog
        has_position = np.isfinite(catalog.positions.sum(axis=1))
        if not has_position.any():
            raise _build_missing_attribute_error("coordinates")
        if coordinates := _COORDINATES_PATTERN.fullmatch(near):
            latitude, longitude = map(float, coordinates.groups())
            if abs(latitude) > 90 or abs(longitude) > 180:
                raise InputError(
                    f"near {near!r}: expected a latitude (-90 to 90), then a longitude (-180 to 180)."
                )
            return convert_to_cartesian(np.array([latitude]), np.array([longitude]))[0], []
        spellings = {
            city for city in set(catalog.cities) if city and normalize_city(city) == normalize_city(near)
        }
        if codes := [
            code for code, city in enumerate(catalog.cities) if city in spellings and has_position[code]
        ]:
            center, city = np.median(catalog.positions[codes], axis=0), str(catalog.cities[codes[0]])
            match = Match(near, tuple(codes), city, f"the middle of {city}", is_exact=False)
            return center * EARTH_RADIUS_KM / np.linalg.norm(center), [match]
        try:
            match = resolver.select_branch(resolver.resolve(near), self.cities)
        except InputError as error:
            hint = format_close_matches(near, filter(None, set(catalog.cities)))
            raise InputError(f"near: {error}" + (f"\n  Or a city?{hint}" if hint else "")) from None
        if not has_position[match.codes[0]]:
            raise InputError(f"near: {match.name!r} has no coordinates in the data. Pass LAT,LON instead.")
        return catalog.positions[match.codes[0]], [match]


def _filter_by_label(
    attribute: str,
    requested_labels: Iterable[str],
    labels: Sequence[tuple[str | None, ...]],
    normalize_label: Callable[[str], str],
    resolver: EntityResolver,
    errors: ErrorCollector,
) -> BoolArray:
    """Returns a mask of shape (n_businesses,): the businesses that have any of `requested_labels`.

    Args:
        attribute: The filter's name, for error messages.
        requested_labels: The labels in the request.
        labels: The labels of each business, primary label first.
        normalize_label: Maps a label to the key by which it is compared.
        resolver: The source of the name index, for suggestions.
        errors: Receives an error for each requested label that no business has.
    """
    keys = {
        label: normalize_label(label) for label in {label for row in set(labels) for label in row} if label
    }
    matched_labels: set[str] = set()
    for text in requested_labels:
        with errors.collect():
            if not keys:
                raise _build_missing_attribute_error(attribute)
            if not (equal_labels := [label for label in keys if keys[label] == normalize_label(text)]):
                name_matches = resolver.index.find_by_tokens(tokenize(text) or [text])
                hint = _suggest_labels(text, keys, [labels[code][0] for code in name_matches])
                raise InputError(f"No business has the {attribute} {text!r}.{hint}")
            matched_labels.update(equal_labels)
    return np.array([not matched_labels.isdisjoint(row) for row in labels])


def _suggest_labels(text: str, catalog_labels: Collection[str], name_match_labels: list[str | None]) -> str:
    """Returns a "Did you mean" hint with up to three of `catalog_labels` for `text`, or "".

    It prefers labels that contain `text` ("steak": Steakhouses) and the majority label in
    `name_match_labels`, those of the businesses with `text` in their name ("pho": Vietnamese). It then tries
    similar spellings, common prefixes and abbreviations ("bbq": Barbeque).
    """
    key, labels = normalize_text(text), sorted(catalog_labels, key=lambda label: (len(label), label))
    majority_labels = [
        label
        for label, count in Counter(name_match_labels).items()
        if label and 2 * count > len(name_match_labels)
    ]
    suggestions = [
        label for label in labels if len(key) > 2 and key in normalize_text(label)
    ] + majority_labels
    if not suggestions and (hint := format_close_matches(text, labels)):
        return hint
    suggestions += [label for label in labels if len(key) > 2 and normalize_text(label).startswith(key[:3])]
    suggestions = suggestions or [
        label for label in labels if len(key) > 1 and _is_abbreviation(key, normalize_text(label))
    ]
    return (
        f" Did you mean {' or '.join(map(repr, list(dict.fromkeys(suggestions))[:3]))}?"
        if suggestions
        else ""
    )


def _is_abbreviation(abbreviation: str, text: str) -> bool:
    """Returns whether `abbreviation` is a subsequence of `text` with the same first character."""
    letters = iter(text)
    return text.startswith(abbreviation[0]) and all(letter in letters for letter in abbreviation)


def _filter_by_price(level: str, prices: list[int | None]) -> BoolArray:
    if level.strip() not in PRICE_LEVELS:
        raise InputError(f"max_price must be a level from 1 to 4 ($ to $$$$), not {level!r}.")
    if not any(prices):
        raise _build_missing_attribute_error("price")
    return np.array(prices, float) <= PRICE_LEVELS[level.strip()]


def _build_missing_attribute_error(attribute: str) -> InputError:
    return InputError(f"Cannot filter by {attribute}: no business in this recommender's catalog has a value.")
