"""Converts a fitted ranker's scores to filtered, explained lists for the CLI and the Python API."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_array

from tastegraph.errors import InputError
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.top_k import PADDING_INDEX
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.history import HistoryRanker
from tastegraph.rankers.lists import compute_validated_scores
from tastegraph.rankers.thresholds import RatingScale
from tastegraph.recommend.catalog import Catalog
from tastegraph.recommend.explanations import Explainer
from tastegraph.recommend.lifts import select_alternatives
from tastegraph.recommend.matching.entity_resolver import EntityResolver, Match
from tastegraph.recommend.query.dataframes import build_request, build_response_frame
from tastegraph.recommend.query.error_collector import ErrorCollector
from tastegraph.recommend.query.profiles import (
    RawRating,
    ResolvedRating,
    UserProfile,
    UserQuery,
    resolve_ratings,
)
from tastegraph.recommend.query.request import MemberPrediction, Recommendation, Request, Response
from tastegraph.recommend.search.scoring import combine_with_relevance, compute_min_named_lift
from tastegraph.recommend.search.term_index import QueryMatch, TermIndex
from tastegraph.recommend.selection import (
    aggregate_least_misery,
    get_rated_chain_mask,
    score_lower_confidence_bound,
    select_lists,
)

if TYPE_CHECKING:
    import pandas as pd


@dataclass(kw_only=True, repr=False, eq=False)
class Recommender:
    """A fitted ranker with the catalog and the rating histories that are needed to serve requests.

    A list contains only open businesses, at most one branch per chain, and no branch of a chain that a user
    in the request has rated.
    """

    ranker: Ranker
    catalog: Catalog
    user_ids: np.ndarray  # sorted, and encoded by `encode_ids`
    histories: csr_array  # stars, shape (n_users, n_businesses)
    scale: RatingScale
    relevant_stars: float
    business_stars: FloatArray | None  # global mean plus business bias; None for implicit feedback
    user_regularization: float  # the bias model's L2 regularization of the user bias
    term_index: TermIndex | None = None  # None without review text
    term_index_factory: Callable[[], TermIndex | None] | None = None  # defers indexing to the first query

    def __repr__(self) -> str:
        user_count, business_count = map(
            np.count_nonzero, (np.diff(self.histories.indptr), self.catalog.rating_counts)
        )
        return (
            f"<Recommender: {type(self.ranker).__name__} "
            f"for {user_count:,} users and {business_count:,} businesses>"
        )

    def recommend(self, user: Any = None, top: int = 10, **options: Any) -> pd.DataFrame:
        """Recommends businesses to one user or to a group.

        Args:
            user: A user id, a cold-start user's stars by business name or id, a list of these for a group, or
                None for a non-personalized list.
            top: The maximum list length.
            **options: The options of `tastegraph recommend`: `like`, `dislike`, `city` and `cuisine` (each
                one value or several), `near` (a name, or a latitude and longitude), `within` (km),
                `max_price` (1 to 4) and `query` (words that the reviews must be about).

        Returns:
            One row per recommendation, with the columns of the command's JSON output.
        """
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):
            return build_response_frame(self.handle_request(build_request(user, top, **options)))

    def recommend_for(self, stars: Mapping[Any, float], top: int = 10, **options: Any) -> pd.DataFrame:
        """Calls `recommend` for a cold-start user, given `stars` by business name or id. Nothing is refit."""
        return self.recommend(stars, top, **options)

    def handle_request(self, request: Request) -> Response:
        """Returns the response to `request`. Raises a single `InputError` that lists all its input errors."""
        if request.top < 1:
            raise InputError(f"top must be at least 1, not {request.top}.")
        catalog, errors = self.catalog, ErrorCollector()
        profiles, matches = self._build_profiles(request, errors)
        filter_result = request.filters.apply(self._resolver, errors)
        query_match = None
        if request.query is not None:
            with errors.collect():
                query_match = self._require_term_index().match_query(request.query)
        errors.raise_if_any()
        candidate_mask = filter_result.candidate_mask.copy()
        if query_match:
            candidate_mask &= np.isfinite(query_match.relevance)
        for profile in profiles:
            candidate_mask &= ~get_rated_chain_mask(profile.history.indices, catalog.chain_ids)
        user_scores = self._score_users(profiles, candidate_mask, query_match)
        scores = (
            user_scores
            if len(user_scores) == 1
            else aggregate_least_misery(user_scores, candidate_mask, catalog.rating_counts)[None]
        )
        (businesses,) = select_lists(
            scores, min(request.top, len(candidate_mask)), catalog, csr_array(scores.shape)
        )
        rows = self._build_recommendations(
            businesses[businesses != PADDING_INDEX],
            profiles,
            user_scores,
            query_match,
            filter_result.distances_km,
        )
        notes = filter_result.notes or _describe_short_list(
            len(rows), request.top, filter_result.candidate_mask, bool(profiles), query_match
        )
        has_only_chains = profiles and all(
            len(rating.codes) > 1 for profile in profiles for rating in profile.ratings
        )
        if has_only_chains and not (request.filters.cities or request.filters.near) and any(catalog.cities):
            notes.append("Ratings of chains imply no location. Set city or near to restrict the area.")
        return Response(rows, [profile.label for profile in profiles], matches + filter_result.matches, notes)

    def predict_stars(
        self, histories: csr_array, lists: IndexArray, weights: FloatArray | float = 1.0
    ) -> FloatArray:
        """Predicts stars with the bias model, estimating each user's bias from their history.

        Args:
            histories: Stars, shape (user_count, n_businesses).
            lists: The business codes to predict for, shape (user_count, list_length).
            weights: The weight of each rating, as a scalar or with shape (histories.nnz,).

        Returns:
            Stars clipped to `scale`, with the shape of `lists`. All are NaN for implicit feedback.
        """
        if self.business_stars is None:
            return np.full(lists.shape, np.nan)
        rows = np.repeat(np.arange(len(lists)), np.diff(histories.indptr))
        residuals = weights * (histories.data - self.business_stars[histories.indices])
        totals = np.bincount(rows, residuals, len(lists))
        counts = np.bincount(rows, np.broadcast_to(weights, rows.shape), len(lists))
        user_biases = totals / (counts + self.user_regularization)
        return np.clip(self.business_stars[lists] + user_biases[:, None], *self.scale)

    @cached_property
    def _resolver(self) -> EntityResolver:
        return EntityResolver(self.catalog)

    def _require_term_index(self) -> TermIndex:
        if self.term_index_factory is not None:
            self.term_index, self.term_index_factory = self.term_index_factory(), None
        if self.term_index is None:
            raise InputError(
                "query needs review text, and this recommender has no term index: its data has too little "
                "text or none (see `columns.text`), or an earlier version saved it. Refit it with text."
            )
        return self.term_index

    def _build_profiles(
        self, request: Request, errors: ErrorCollector
    ) -> tuple[list[UserProfile], list[Match]]:
        """Resolves the users of `request`, and records input errors in `errors`.

        Likes and dislikes apply to every user. Without users, they define a single cold-start user.
        """
        low, high = self.scale
        raw_ratings = [RawRating(text.strip(), high, "like", has_stars=False) for text in request.likes]
        raw_ratings += [RawRating(text.strip(), low, "dislike", has_stars=False) for text in request.dislikes]
        common_ratings, matches = resolve_ratings(raw_ratings, self._resolver, self.scale, errors)
        profiles = []
        for user_query in request.users or [UserQuery("you")]:
            user_ratings, user_matches = resolve_ratings(
                user_query.ratings, self._resolver, self.scale, errors
            )
            matches += user_matches
            with errors.collect():
                user = None if user_query.user_id is None else self._find_user_code(user_query.user_id)
                if ratings := self._get_stored_ratings(user) + user_ratings + common_ratings:
                    profiles.append(UserProfile(user_query.label, user, ratings, self.catalog))
                elif len(request.users) > 1 and not user_query.ratings:
                    raise InputError(f"{user_query.label} has no ratings. Add ratings, or remove this user.")
        return profiles, list(dict.fromkeys(matches))

    def _find_user_code(self, user_id: str) -> int:
        key = user_id.encode(errors="surrogateescape")
        user = bisect_left(self.user_ids, key)
        if self.user_ids[user : user + 1].tolist() != [key] or not self.histories[[user]].nnz:
            raise InputError(
                f"No user has the id {user_id!r} in this recommender's training data. "
                "For a new user, pass their ratings instead."
            )
        return user

    def _get_stored_ratings(self, user: int | None) -> list[ResolvedRating]:
        history = self.histories[[] if user is None else [user]]
        pairs = zip(history.indices.tolist(), history.data.tolist(), strict=True)
        return [ResolvedRating(self.catalog.get_label(code), (code,), stars, True) for code, stars in pairs]

    def _score_users(
        self, profiles: Sequence[UserProfile], candidate_mask: BoolArray, query_match: QueryMatch | None
    ) -> FloatArray:
        """Returns a row of scores per profile, or one non-personalized row; -inf outside `candidate_mask`."""
        rows = [self._score_profile(profile)[0] for profile in profiles] or [
            score_lower_confidence_bound(self.business_stars, self.catalog.rating_counts, self.scale)
        ]
        if query_match:
            rows = [combine_with_relevance(row, query_match.relevance) for row in rows]
        return np.where(candidate_mask, rows, -np.inf)

    def _score_profile(self, profile: UserProfile) -> FloatArray:
        if isinstance(self.ranker, HistoryRanker):
            return self.ranker.score_all_businesses(profile.build_histories(self.ranker))
        if profile.user_code is None or len(profile.ratings) > self.histories[[profile.user_code]].nnz:
            raise InputError(f"{type(self.ranker).__name__} can only rank for users that it was fitted on.")
        return compute_validated_scores(
            self.ranker, np.array([profile.user_code], np.int32), len(self.catalog.ids)
        )

    def _build_recommendations(
        self,
        businesses: IndexArray,
        profiles: Sequence[UserProfile],
        user_scores: FloatArray,
        query_match: QueryMatch | None,
        distances_km: FloatArray | None,
    ) -> list[Recommendation]:
        catalog, has_stars, is_single_user = self.catalog, self.business_stars is not None, len(profiles) < 2
        explainer = Explainer(
            businesses, catalog, self.histories, self.relevant_stars, has_stars, is_single_user
        )
        predictions = [
            self._predict_for_member(profile, scores, query_match, explainer)
            for profile, scores in zip(
                profiles or [UserProfile("", None, [], catalog)], user_scores, strict=True
            )
        ]
        rows = []
        for rank, (code, statistics, *members) in enumerate(
            zip(businesses, explainer.describe_rating_statistics(), *predictions, strict=True), 1
        ):
            links = [
                member.reason if is_single_user else f"for {member.person}: {member.reason}"
                for member in members
                if member.reason
            ]
            mentions = [query_match.describe_mentions(code)] if query_match else []
            reason = "; ".join([*mentions, *links, statistics])
            rows.append(
                Recommendation(
                    rank=rank,
                    business_id=catalog.ids[code],
                    name=catalog.names[code],
                    cuisine=catalog.cuisines[code],
                    city=catalog.cities[code],
                    predicted_stars=min(member.predicted_stars for member in members) if has_stars else None,
                    reason=reason[0].upper() + reason[1:],
                    address=catalog.addresses[code],
                    price=catalog.prices[code],
                    distance_km=None if distances_km is None else float(distances_km[code]),
                    people=[] if is_single_user else members,
                )
            )
        return rows

    def _predict_for_member(
        self, profile: UserProfile, scores: FloatArray, query_match: QueryMatch | None, explainer: Explainer
    ) -> list[MemberPrediction]:
        businesses = explainer.businesses
        reasons = [""] * len(businesses)
        if isinstance(self.ranker, HistoryRanker) and profile.ratings and len(businesses):
            terms = self.ranker.explain_scores(profile.build_histories(self.ranker), businesses)
            min_lift = (
                compute_min_named_lift(self._score_profile(profile)[0], query_match.relevance)
                if query_match
                else -np.inf
            )
            reasons = explainer.describe_lifts(profile, terms, select_alternatives(scores), min_lift)
        stars = self.predict_stars(profile.history, businesses[None], profile.weights)[0].tolist()
        return [
            MemberPrediction(profile.label, value if explainer.has_stars else None, reason)
            for value, reason in zip(stars, reasons, strict=True)
        ]


def encode_ids(ids: Iterable[Any]) -> np.ndarray:
    """Encodes `ids` as an array of UTF-8 bytes, which preserves sort order and loads faster than a list."""
    return np.array([str(value).encode() for value in ids])


def _describe_short_list(
    list_length: int, top: int, candidate_mask: BoolArray, has_ratings: bool, query_match: QueryMatch | None
) -> list[str]:
    """Returns a note on why the list has fewer than `top` items, or no note if it is full."""
    if list_length == top:
        return []
    if not candidate_mask.any():
        return ["No open business passes all filters. Remove or relax a filter."]
    exclusions = "closed, already rated" if has_ratings else "closed"
    count_text = f"Only {list_length}" if list_length else "None"
    if query_match:
        terms = " and ".join(f'"{term}"' for term in query_match.terms)
        if not (match_count := np.count_nonzero(np.isfinite(query_match.relevance))):
            return [f"No open business has enough reviews that mention each of {terms}. Remove a word."]
        note = f"Open businesses whose reviews are about {terms}: {match_count:,}."
        if match_count > list_length:
            note += (
                f" {count_text} left to recommend: the others are {'already rated, ' * has_ratings}in the "
            )
            note += "same chains or excluded by the filters."
        return [note]
    return [
        f"{count_text} left to recommend: the other businesses are {exclusions}, "
        "in the same chains or excluded by the filters."
    ]
