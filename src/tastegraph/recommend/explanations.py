"""Explains recommendations by the terms that raise their scores above the alternatives."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.rankers.history import ScoreTerm
from tastegraph.recommend.catalog import Catalog
from tastegraph.recommend.lifts import Lifts
from tastegraph.recommend.query.profiles import ResolvedRating, UserProfile

MIN_CITED_FRACTION = 0.5  # a cited rating's contribution, relative to the largest contribution
MIN_LIFT_FRACTION = 1 / 3  # a named source's lift, relative to the largest lift
PRIOR_CLAUSES = {"age": "long established", "novelty": "relatively new", "prior": "a general favorite"}


@dataclass(frozen=True)
class Explainer:
    """Generates the reasons for `businesses`, the business codes of one recommendation list."""

    businesses: IndexArray
    catalog: Catalog
    histories: csr_array
    relevant_stars: float
    has_stars: bool
    is_single_user: bool  # if so, a reason says "you" and has up to two clauses instead of one

    def describe_rating_statistics(self) -> list[str]:
        """Describes each business's rating count and, if the data has stars, its mean rating."""
        counts, means = self.catalog.rating_counts[self.businesses], self.catalog.mean_stars[self.businesses]
        return [
            f"averages {mean:.1f} over {_format_count(count, 'rating', 'ratings')}"
            if self.has_stars
            else f"visited by {_format_count(count, 'person', 'people')}"
            for count, mean in zip(counts, means, strict=True)
        ]

    def describe_lifts(
        self, profile: UserProfile, terms: Sequence[ScoreTerm], alternatives: IndexArray, min_lift: float
    ) -> list[str]:
        """Names the sources that raise each business's score the most above the mean of `alternatives`.

        Args:
            profile: The user's ratings.
            terms: The terms of the user's scores, with contributions of shape (rated businesses in
                `profile.history`, len(businesses)).
            alternatives: The codes of the businesses to compare with.
            min_lift: The smallest sum of all lifts for which any is named, in the unit of `terms`.

        Returns:
            One string per business. It is empty if none of the largest lifts has a clause, since a smaller
            one would misstate the cause.
        """
        lifts = Lifts(terms, self.businesses, alternatives, self.catalog.rating_counts)
        trend_lifts = lifts.totals.pop("trend", np.zeros(len(self.businesses)))
        lifts.totals["popularity"] += trend_lifts
        is_liked = np.array([rating.stars >= self.relevant_stars for rating in profile.ratings])
        positive_raters = self._get_positive_raters([*self.businesses, *profile.history.indices])
        liked_category_counts = Counter(
            name
            for liked_rating in compress(profile.ratings, is_liked)
            for name in self._get_categories(liked_rating.codes)
        )
        texts = []
        for column, business in enumerate(self.businesses):
            totals = {source: values[column] for source, values in lifts.totals.items()}
            clauses, last_cited = [], None
            for source in _select_largest_sources(totals, min_lift):
                if source == "popularity":
                    is_trending = trend_lifts[column] > totals[source] / 2
                    clauses.append(self._describe_popularity(business, alternatives, is_trending))
                elif source not in lifts.by_rating:
                    clauses.append(self._describe_prior(source, business, alternatives))
                elif (
                    rating := _select_cited_rating(profile, lifts.by_rating[source][:, column], is_liked)
                ) and (
                    phrase := self._describe_link(
                        source, rating, business, positive_raters, liked_category_counts
                    )
                ):
                    citation = "that place" if rating == last_cited else self._format_citation(rating)
                    clauses.append(f"{phrase} {citation}")
                    last_cited = rating
            texts.append("; ".join(list(filter(None, clauses))[: 2 if self.is_single_user else 1]))
        return texts

    def _describe_popularity(self, business: int, alternatives: IndexArray, is_trending: bool) -> str:
        """Returns the clause for a positive popularity lift, which a popularity penalty can also cause."""
        if is_trending:
            return "popular lately"
        counts = self.catalog.rating_counts
        return "popular" if np.log(counts[business]) > np.log(counts[alternatives]).mean() else "less known"

    def _describe_prior(self, source: str, business: int, alternatives: IndexArray) -> str:
        """Returns the clause for a `source` that is independent of the user's ratings, or ""."""
        if source == "quality" and self.has_stars:
            means = self.catalog.mean_stars
            return "highly rated" if means[business] > means[alternatives].mean() else ""
        return PRIOR_CLAUSES.get(source, "")

    def _get_positive_raters(self, codes: list[int]) -> dict[int, np.ndarray]:
        """Maps each business in `codes` to the users who gave it at least `relevant_stars`."""
        columns = self.histories[:, codes].tocsc()
        users, stars = (np.split(array, columns.indptr[1:-1]) for array in (columns.indices, columns.data))
        return {code: users[index][stars[index] >= self.relevant_stars] for index, code in enumerate(codes)}

    def _describe_link(
        self,
        link: str,
        rating: ResolvedRating,
        business: int,
        positive_raters: dict[int, np.ndarray],
        liked_category_counts: Counter[str],
    ) -> str:
        """Returns the phrase that relates `business` to `rating` by link type `link`, or "" if none does."""
        catalog = self.catalog
        if link == "area":
            distance_km = float(catalog.compute_distances_km(catalog.positions[rating.codes[0]], business))
            is_located = len(rating.codes) == 1 and np.isfinite(distance_km)
            return f"{max(distance_km, 0.1):.1f} km from" if is_located else ""
        if link == "text":
            return "reviewed in similar words to"
        if link == "category":
            common_categories = [
                name
                for name in self._get_categories([business])
                if name in self._get_categories(rating.codes)
            ]
            return (
                f"{max(common_categories, key=liked_category_counts.__getitem__)}, like"
                if common_categories
                else ""
            )
        common_rater_count = len(
            np.intersect1d(
                positive_raters[business], np.concatenate([positive_raters[code] for code in rating.codes])
            )
        )
        if common_rater_count < 2:
            return "draws the same crowd as"
        return (
            f"liked by {common_rater_count:,} people who liked"
            if self.has_stars
            else f"shares {common_rater_count:,} visitors with"
        )

    def _get_categories(self, codes: Sequence[int]) -> list[str]:
        """Returns the distinct categories (least frequent first) and cuisines of the businesses `codes`."""
        catalog = self.catalog
        names = (name for code in codes for name in (*catalog.categories[code], catalog.cuisines[code]))
        return list(dict.fromkeys(name for name in names if name and name != "other"))

    def _format_citation(self, rating: ResolvedRating) -> str:
        if not (rating.has_stars and self.has_stars):
            return rating.name
        return f"{rating.name} ({'you gave it' if self.is_single_user else 'rated'} {rating.stars:g})"


def _select_largest_sources(lifts: dict[str, float], min_lift: float) -> list[str]:
    """Returns the sources with the largest positive lifts, descending; none if the sum is < `min_lift`."""
    if sum(lifts.values()) < min_lift:
        return []
    threshold = MIN_LIFT_FRACTION * max(lifts.values())
    sources = sorted(lifts, key=lifts.__getitem__, reverse=True)
    return [source for source in sources if lifts[source] > 0 and lifts[source] >= threshold]


def _select_cited_rating(
    profile: UserProfile, contributions: FloatArray, is_liked: BoolArray
) -> ResolvedRating | None:
    """Returns the liked rating with the largest contribution, or None if it is small beside another rating's.

    `contributions` has shape (profile.history.nnz,), and `is_liked` has shape (len(profile.ratings),).
    """
    totals = np.bincount(list(profile.rating_indices.values()), contributions, len(profile.ratings))
    liked_totals = np.where(is_liked, totals, 0)
    if liked_totals.max() > 0 and liked_totals.max() >= MIN_CITED_FRACTION * totals.max():
        return profile.ratings[int(liked_totals.argmax())]
    return None


def _format_count(count: int, singular: str, plural: str) -> str:
    return f"{count:,} {singular if count == 1 else plural}"
