"""Reads a cold-start user's ratings from a delimited file of restaurant names or ids, with stars."""

from pathlib import Path

from tastegraph.data.readers.columns import join_quoted
from tastegraph.data.readers.delimited import read_delimited
from tastegraph.errors import InputError
from tastegraph.recommend.query.profiles import RawRating

COLUMN_ALIASES = {
    "id": ("business_id", "id", "restaurant_id", "item_id", "movie_id"),
    "name": ("name", "restaurant", "restaurant_name", "business", "business_name", "place"),
    "city": ("city", "town"),
    "stars": ("stars", "rating", "score", "my_rating", "my_stars"),
}
MAX_BYTES = 5_000_000


def read_ratings_file(path: Path, implicit_stars: float | None = None) -> list[RawRating]:
    """Reads the ratings in `path`.

    If `implicit_stars` is set, the stars column is optional, and without it every row gets that value.
    """
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for one user's ratings.")
    parsed = read_delimited(path, COLUMN_ALIASES, ("stars",) if implicit_stars is None else ())
    if {"id", "name"}.isdisjoint(parsed.table.column_names):
        raise InputError(
            f"{path}: no column for the restaurant. Expected 'name' or 'business_id'; "
            f"the columns are {join_quoted(parsed.header[:20])}."
        )
    if not parsed.table.num_rows:
        raise InputError(f"{path} has no ratings. Add at least one row after the header.")
    has_stars = "stars" in parsed.table.column_names
    stars: list = (
        parsed.parse_finite_numbers("stars").tolist()
        if has_stars
        else [implicit_stars] * parsed.table.num_rows
    )
    return [
        RawRating(
            row.get("id") or row.get("name") or "",
            stars[index],
            parsed.format_location(index),
            row.get("city"),
            prefer_id=bool(row.get("id")),
            has_stars=has_stars,
        )
        for index, row in enumerate(parsed.table.to_pylist())
    ]
