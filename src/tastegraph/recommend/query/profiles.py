"""Resolves the ratings in a request to user profiles that a ranker can score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tastegraph.errors import InputError
from tastegraph.numerics.arrays import FloatArray
from tastegraph.rankers.history import Histories, HistoryRanker
from tastegraph.rankers.thresholds import RatingScale
from tastegraph.recommend.catalog import Catalog
from tastegraph.recommend.matching.entity_resolver import EntityResolver, Match
from tastegraph.recommend.query.error_collector import ErrorCollector


class RawRating(NamedTuple):
    """A rating as the user entered it, before entity resolution."""

    text: str  # a business name or id
    stars: float
    location: str = ""  # the position in the input, as a prefix for error messages
    city: str | None = None
    prefer_id: bool = False  # treat `text` as an id if it is both an id and a name
    has_stars: bool = True  # False if `stars` only encodes a like or a dislike


class UserQuery(NamedTuple):
    """A user in a request: an existing user by `user_id`, or a cold-start user with `ratings`."""

    label: str
    user_id: str | None = None
    ratings: Sequence[RawRating] = ()


class ResolvedRating(NamedTuple):
    """A rating that applies to `codes`: one business, or all rated branches of a chain."""

    name: str
    codes: tuple[int, ...]
    stars: float
    has_stars: bool


@dataclass(frozen=True)
class UserProfile:
    """A user whose ratings have been resolved to business codes."""

    label: str
    user_code: int | None  # None for a cold-start user
    ratings: Sequence[ResolvedRating]  # stored ratings first; the last rating of a business takes effect
    catalog: Catalog

    @cached_property
    def rating_indices(self) -> dict[int, int]:
        """The index in `ratings` for each rated business code, in the column order of `history`."""
        return dict(
            sorted(
                {code: index for index, rating in enumerate(self.ratings) for code in rating.codes}.items()
            )
        )

    @cached_property
    def history(self) -> csr_array:
        """The user's stars, shape (1, n_businesses)."""
        stars = np.array([self.ratings[index].stars for index in self.rating_indices.values()], float)
        codes = np.array(list(self.rating_indices), np.int32)
        return csr_array((stars, codes, [0, len(codes)]), (1, len(self.catalog.ids)))

    @cached_property
    def weights(self) -> FloatArray:
        """The weight of each entry of `history`, shape (history.nnz,).

        A chain's rating has a total weight of 1, divided among its branches in proportion to their rating
        counts.
        """
        counts = self.catalog.rating_counts
        totals = np.array([counts[list(rating.codes)].sum() for rating in self.ratings])
        return counts[self.history.indices] / totals[list(self.rating_indices.values())]

    def build_histories(self, ranker: HistoryRanker) -> Histories:
        """Builds the input of `ranker`. Ratings from the request get the date of the latest stored rating.

        They follow the stored ratings, and have no order among themselves.
        """
        if self.user_code is None:
            return Histories(self.history, self.weights)
        stored = ranker.get_user_histories(np.array([self.user_code], np.int32))
        entries = np.minimum(list(self.rating_indices.values()), stored.stars.nnz)
        days = None if stored.days is None else np.append(stored.days, stored.days.max())[entries]
        lag_offset = int(len(self.ratings) > stored.stars.nnz)
        lags = None if stored.lags is None else np.append(stored.lags + lag_offset, np.int32(0))[entries]
        return Histories(self.history, self.weights, days, lags)


def resolve_ratings(
    ratings: Sequence[RawRating], resolver: EntityResolver, scale: RatingScale, errors: ErrorCollector
) -> tuple[list[ResolvedRating], list[Match]]:
    """Resolves raw ratings to businesses.

    Args:
        ratings: The ratings as entered.
        resolver: Resolves names and ids.
        scale: The minimum and maximum valid stars.
        errors: Receives an error for each invalid, unresolved or conflicting rating.

    Returns:
        The resolved ratings, and the match of each distinct query. Chains come first, so that a rating of one
        branch overrides that of its chain.
    """
    resolved: dict[tuple[int, ...], ResolvedRating] = {}
    matches: dict[tuple[str, str | None, bool], Match] = {}
    low, high = scale
    for rating in ratings:
        with errors.collect(rating.location):
            if not rating.text:
                raise InputError("the restaurant is missing. Add its name or id, or remove the rating.")
            if not low <= rating.stars <= high:
                raise InputError(
                    f"{rating.stars:g} stars for {rating.text!r} is outside the scale of {low:g} to {high:g}."
                )
            if (key := (rating.text, rating.city, rating.prefer_id)) not in matches:
                matches[key] = resolver.resolve(*key)
            match = matches[key]
            earlier = resolved.setdefault(
                match.codes, ResolvedRating(match.name, match.codes, rating.stars, rating.has_stars)
            )
            if earlier.stars != rating.stars:
                conflict = (
                    f"already has {earlier.stars:g} stars"
                    if rating.has_stars
                    else "is both liked and disliked"
                )
                raise InputError(f"{match.name!r} {conflict}. Remove one of the ratings.")
    return sorted(resolved.values(), key=lambda item: -len(item.codes)), list(matches.values())
