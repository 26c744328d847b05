"""The request and response records of a recommender."""

from collections.abc import Sequence
from typing import NamedTuple

from tastegraph.recommend.matching.entity_resolver import Match
from tastegraph.recommend.query.filters import Filters
from tastegraph.recommend.query.profiles import UserQuery


class Request(NamedTuple):
    """A request for up to `top` businesses. `likes` and `dislikes` are business names or ids."""

    users: Sequence[UserQuery] = ()
    likes: Sequence[str] = ()
    dislikes: Sequence[str] = ()
    filters: Filters = Filters()
    top: int = 10
    query: str | None = None  # words that the reviews of a listed business must be about


class MemberPrediction(NamedTuple):
    """The prediction for one group member and one business. The field names are JSON output keys."""

    person: str
    predicted_stars: float | None
    reason: str  # empty if the largest lifts of the member's score have no clause


class Recommendation(NamedTuple):
    """One row of a list. The field names are JSON output keys and DataFrame columns."""

    rank: int
    business_id: str
    name: str | None
    cuisine: str | None
    city: str | None
    predicted_stars: float | None  # for a group, the minimum over its members
    reason: str
    address: str | None
    price: int | None
    distance_km: float | None
    people: list[MemberPrediction]  # empty unless the request is for a group


class Response(NamedTuple):
    """A recommendation list, with the name matches and notes to show to the user."""

    rows: list[Recommendation]
    user_labels: list[str]
    matches: list[Match]
    notes: list[str]
