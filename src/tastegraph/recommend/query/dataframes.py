"""Converts Python API arguments to requests, and responses to DataFrames."""

import logging
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any

from tastegraph.errors import InputError
from tastegraph.recommend.query.filters import Filters
from tastegraph.recommend.query.profiles import RawRating, UserQuery
from tastegraph.recommend.query.request import Recommendation, Request, Response

if TYPE_CHECKING:
    import pandas as pd


def build_request(
    users: Any,
    top: int,
    *,
    like: Any = None,
    dislike: Any = None,
    city: Any = None,
    cuisine: Any = None,
    near: Any = None,
    within: float | None = None,
    max_price: int | str | None = None,
    query: Any = None,
) -> Request:
    """Builds a request from the arguments that `Recommender.recommend` documents; `users` is its `user`."""
    if hasattr(users, "columns"):
        raise InputError(
            'Pass stars by name or id, not a DataFrame. For example: frame.set_index("name")["stars"].'
        )
    user_list = [users] if hasattr(users, "items") else _to_list(users)
    filters = Filters(
        cities=_to_strings(city),
        cuisines=_to_strings(cuisine),
        near=None if near is None else ",".join(_to_strings(near)),
        within=None if within is None else _parse_number(within, "within"),
        max_price=None if max_price is None else _to_string(max_price),
    )
    user_queries = [
        _parse_user_query(user, f"person {number}", len(user_list) > 1)
        for number, user in enumerate(user_list, 1)
    ]
    query = None if query is None else " ".join(_to_strings(query))
    return Request(
        user_queries, _to_strings(like), _to_strings(dislike), filters, _parse_integer(top, "top"), query
    )


def build_response_frame(response: Response) -> pd.DataFrame:
    """Converts `response` to a DataFrame, and logs its notes and inexact name matches as warnings."""
    import pandas as pd

    frame = pd.DataFrame(response.rows, columns=Recommendation._fields).drop(columns="people")
    frame = frame.astype({"predicted_stars": float, "price": "Int8", "distance_km": float})
    for index in range(len(response.user_labels) if len(response.user_labels) > 1 else 0):
        stars = [row.people[index].predicted_stars for row in response.rows]
        frame[f"predicted_stars_{index + 1}"] = pd.Series(stars, dtype=float)
    frame.attrs["matched"] = {match.query: match.description for match in response.matches}
    inexact_matches = [
        f"{match.query!r} matched {match.description}." for match in response.matches if not match.is_exact
    ]
    for message in inexact_matches + response.notes:
        logging.getLogger("tastegraph").warning(message)
    return frame


def _parse_user_query(user: Any, label: str, is_group_member: bool) -> UserQuery:
    if not hasattr(user, "items"):
        return UserQuery(_to_string(user), _to_string(user))
    location = label if is_group_member else ""
    ratings = [
        RawRating(_to_string(key), _parse_number(stars, f"The stars for {key!r}"), location, prefer_id=True)
        for key, stars in user.items()
    ]
    return UserQuery(label, ratings=ratings)


def _to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _to_strings(value: Any) -> list[str]:
    return list(map(_to_string, _to_list(value)))


def _to_string(value: Any) -> str:
    """Converts `value` to a string as the readers convert ids: 7 and 7.0 give "7", None and NaN give ""."""
    if value is None or (isinstance(value, Real) and value != value):
        return ""
    return str(int(float(value)) if isinstance(value, float) and value.is_integer() else value).strip()


def _parse_integer(value: Any, name: str) -> int:
    if not (number := _parse_number(value, name)).is_integer():
        raise InputError(f"{name} should be an integer, not {value!r}.")
    return int(number)


def _parse_number(value: Any, name: str) -> float:
    try:
        return float(value)
    except TypeError, ValueError:
        raise InputError(f"{name} should be a number, not {value!r}.") from None
