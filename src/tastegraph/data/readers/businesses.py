"""Normalizes the business records of any Yelp release, or of a table, to `schema.BUSINESSES`."""

import ast
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, starmap
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data import schema
from tastegraph.data.readers import column_names, reviews
from tastegraph.data.readers.columns import (
    Aliases,
    ParsedTable,
    build_missing_extra_column_error,
    find_columns,
    get_nested_paths,
    normalize_column_name,
    reject_bytes_literal,
    require_columns,
)
from tastegraph.data.readers.json_columns import add_nested_values
from tastegraph.data.readers.options import EXTRA_PREFIX, ReaderOptions
from tastegraph.errors import InputError

MAX_LITERAL_LENGTH = 20_000  # characters; Yelp's longest attributes value has about 2,000
AMBIENCE_FLAGS = (
    "casual",
    "classy",
    "divey",
    "hipster",
    "intimate",
    "romantic",
    "touristy",
    "trendy",
    "upscale",
)
_PRICE_KEYS = ("RestaurantsPriceRange2", "Price Range")
_CATEGORIES_WITH_COMMAS = (
    "Beer, Wine & Spirits",
    "Books, Mags, Music & Video",
    "Used, Vintage & Consignment",
    "Wills, Trusts, & Probates",
)
_COMMA_SEPARATED = re.compile(rf"\s*({'|'.join(_CATEGORIES_WITH_COMMAS)}|[^,]+)", re.IGNORECASE)
_STRING_LITERAL = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_LIST = re.compile(rf"\[(?:(?:{_STRING_LITERAL})\s*)+\]")  # no commas: Python would concatenate it
_TRUE_TOKENS = {"true", "1", "1.0", "1,0", "yes", "wahr", "vrai"}
_FALSE_TOKENS = {"false", "0", "0.0", "0,0", "no", "falsch", "faux"}
_NULL_TOKENS = {"", "none", "null", "na", "nan", "n/a"}

LocatedRecord = tuple[str, dict[str, Any]]  # (location for error messages, values by canonical field)


class ParsedBusinesses(NamedTuple):
    """The validated business table, with notices for the user."""

    table: pa.Table  # schema.BUSINESSES
    is_synthetic: bool  # whether any record has a true `synthetic` field
    notices: list[str]


def get_column_spec(options: ReaderOptions) -> tuple[Aliases, list[str]]:
    """Returns the column aliases of each business field under `options`, and the required fields."""
    configured_name = options.columns.get("business")
    extra_aliases = options.get_extra_aliases("businesses")

    def add_attribute_prefix(*names: str) -> list[str]:
        return [prefix + name for name in names for prefix in ("attributes.", "")]

    return {
        "business": [
            *([configured_name] if isinstance(configured_name, str) else []),
            *column_names.ALIASES["business"],
            "id",
        ],
        "name": ("name", "business_name", "title", "item_name", "movie_title"),
        "address": ("address", "full_address"),
        "city": ("city", "town"),
        "state": ("state", "province", "state_code"),
        "categories": ("categories", "category", "genres", "genre", "class"),
        "latitude": ("latitude", "lat"),
        "longitude": ("longitude", "lon", "lng", "long"),
        "is_open": ("is_open", "open"),
        "attributes": ("attributes",),
        "price": add_attribute_prefix(*_PRICE_KEYS, "price"),
        "ambience": add_attribute_prefix("Ambience"),
        **{flag: add_attribute_prefix(f"Ambience.{flag}") for flag in AMBIENCE_FLAGS},
        "synthetic": ("synthetic",),
        **extra_aliases,
    }, ["business", *extra_aliases]


def infer_movielens_header(row: list[str]) -> list[str] | None:
    """Returns the column names of MovieLens's headerless movies.dat, or None if `row` has another format.

    A row of that file is `1::Toy Story (1995)::Animation|Comedy`.
    """
    is_match = len(row) == 3 and row[0].isdigit() and re.search(r"\(\d{4}\)$", row[1])
    return ["business", "name", "categories"] if is_match else None


def parse_table(parsed: ParsedTable) -> ParsedBusinesses:
    """Validates and normalizes the rows of `parsed` as business records."""
    table = parsed.table
    if _has_space_separated_categories(parsed):
        categories = pc.replace_substring(table["categories"], " ", "|")
        table = table.drop_columns("categories").append_column("categories", categories)
    rows_with_ids = zip(table.to_pylist(), parsed.get_text("business").to_pylist(), strict=True)
    records = (
        (parsed.format_location(index), fields | {"business": business_id})
        for index, (fields, business_id) in enumerate(rows_with_ids)
    )
    extra_fields = [name for name in table.column_names if name.startswith(EXTRA_PREFIX)]
    return _build_businesses(records, parsed.source, extra_fields)


def parse_json(
    records: Iterable[tuple[int, dict[str, Any]]], source: str, options: ReaderOptions
) -> ParsedBusinesses:
    """Validates and normalizes JSON business records.

    Args:
        records: Pairs of a 1-based line number and a record.
        source: The file name for error messages.
        options: Reader options, of which `columns.business` names the id key.
    """
    indices_by_header: dict[tuple[str, ...], dict[str, int]] = {}
    (aliases, _), extra_fields = get_column_spec(options), list(options.get_extra_aliases("businesses"))
    paths = get_nested_paths(aliases, extra_fields)

    def select_fields(line_number: int, record: dict[str, Any]) -> LocatedRecord:
        location, header = f"{source}, line {line_number}", tuple(add_nested_values(record, paths))
        if header not in indices_by_header:
            indices_by_header[header] = require_columns(location, header, aliases, ["business"])
        return location, {field: record[header[index]] for field, index in indices_by_header[header].items()}

    parsed = _build_businesses(starmap(select_fields, records), source, extra_fields)
    for field in extra_fields:  # a record may omit the key
        if not any(field in indices for indices in indices_by_header.values()):
            raise build_missing_extra_column_error(
                source, field, list(dict.fromkeys(chain(*indices_by_header)))
            )
    return parsed


def _has_space_separated_categories(parsed: ParsedTable) -> bool:
    """Returns whether categories are space-separated, as in RecBole's files other than its Yelp files."""
    index = find_columns(parsed.header, get_column_spec(ReaderOptions())[0]).get("categories")
    if index is None or not parsed.header[index].endswith(":token_seq"):
        return False
    return not pc.any(pc.match_substring_regex(parsed.get_text("categories"), r"[,;|\[]")).as_py()


def _build_businesses(
    records: Iterable[LocatedRecord], source: str, extra_fields: Sequence[str]
) -> ParsedBusinesses:
    rows: dict[str, dict[str, Any]] = {}
    conflict_locations: dict[str, str] = {}
    invalid_prices: list[str] = []
    is_synthetic = False
    for location, fields in records:
        if not rows:
            reject_bytes_literal(str(fields["business"]), location)
        try:
            row = _parse_business(fields, invalid_prices)
        except ValueError as error:
            raise InputError(f"{location}: {error}") from error
        row |= {field: _format_extra_value(fields.get(field)) for field in extra_fields}
        if rows.setdefault(row["business_id"], row) != row:
            conflict_locations.setdefault(row["business_id"], location)
        is_synthetic |= fields.get("synthetic") in (True, "True", "true", "TRUE")
    for field in ("name", "address"):
        _strip_enclosing_quotes(list(rows.values()), field)
    dropped_counts: Counter[str] = Counter()
    table_schema = pa.schema([*schema.BUSINESSES, *((field, pa.string()) for field in extra_fields)])
    table = pa.Table.from_pylist(list(rows.values()), table_schema)
    table = reviews.drop_corrupted_ids(table, ["business_id"], dropped_counts)
    if not table.num_rows:
        raise InputError(f"{source} contains no businesses.")
    for duplicate_id in filter(conflict_locations.__contains__, table["business_id"].to_pylist()):
        raise InputError(
            f"{conflict_locations[duplicate_id]}: duplicate business id {duplicate_id!r} "
            "with different values."
        )
    notices = [f"{source}: businesses were left out because {reason}." for reason in dropped_counts]
    if invalid_prices:
        notices.append(
            f"{source}: prices left blank because they are not 1 to 4 or $ to $$$$, "
            f"such as {invalid_prices[0][:40]!r}: {len(invalid_prices):,}."
        )
    return ParsedBusinesses(table, is_synthetic, notices)


def _strip_enclosing_quotes(rows: list[dict[str, Any]], field: str) -> None:
    """Strips quotes from `field` in place if every value has them, as in Kaggle's copy of Yelp's data."""
    if all(re.fullmatch('".*"', row[field]) for row in rows if row[field]):
        for row in rows:
            row[field] = row[field] and _parse_text(row[field][1:-1])


def _parse_business(fields: dict[str, Any], invalid_prices: list[str]) -> dict[str, Any]:
    business_id = _parse_text(fields["business"])
    if business_id is None:
        raise ValueError("the business id is missing.")
    attributes = _parse_attributes(fields.get("attributes"))
    prices = [*filter(None, (*map(attributes.get, _PRICE_KEYS), fields.get("price")))]
    price = next(filter(None, map(_parse_price, prices)), None)
    if prices and price is None and not _is_null(prices[0]):
        invalid_prices.append(str(prices[0]))
    ambience = _parse_true_flags(attributes.get("Ambience") or fields.get("ambience"))
    ambience.update(flag for flag in fields.keys() & AMBIENCE_FLAGS if _parse_bool(fields[flag]))
    return {
        "business_id": business_id,
        "name": _parse_text(fields.get("name")),
        "address": _join_lines(fields.get("address")),
        "city": _parse_text(fields.get("city")),
        "state": _parse_text(fields.get("state")),
        "categories": _parse_names(fields.get("categories")),
        "latitude": _parse_degrees(fields.get("latitude"), "latitude", 90),
        "longitude": _parse_degrees(fields.get("longitude"), "longitude", 180),
        "is_open": _parse_bool(fields.get("is_open")),
        "price": price,
        "ambience": sorted(ambience),
    }


def _parse_text(value: Any) -> str | None:
    return None if value is None else str(value).strip() or None


def _format_extra_value(value: Any) -> str | None:
    """Returns the value of an extra column as text. A list or a mapping becomes JSON."""
    return json.dumps(value, default=str) if isinstance(value, list | dict) else _parse_text(value)


def _join_lines(value: Any) -> str | None:
    lines = value.splitlines() if isinstance(value, str) else []
    return ", ".join(filter(None, map(str.strip, lines))) or None


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, (str, float)) and str(value).strip().lower() in _NULL_TOKENS)


def _parse_bool(value: Any) -> bool | None:
    token = str(value).strip().lower()
    if token in _TRUE_TOKENS or token in _FALSE_TOKENS or token in _NULL_TOKENS:
        return None if token in _NULL_TOKENS else token in _TRUE_TOKENS
    raise ValueError(f"{str(value)[:60]!r} should be true or false, or 1 or 0.")


def _parse_degrees(value: Any, field: str, limit: int) -> float | None:
    try:
        degrees = float(str(value).replace(",", "."))
    except ValueError:
        degrees = math.nan
    if not abs(degrees) <= limit:
        if _is_null(value):
            return None
        raise ValueError(f"{field} {str(value)[:60]!r} is not a number from -{limit} to {limit}.")
    return degrees


def _parse_price(value: Any) -> int | None:
    """Parses a price range, 1 to 4 or $ to $$$$. Returns None for any other value."""
    match = re.fullmatch(r"u?'?(?:([1-4])(?:[.,]0)?|(\${1,4}))'?", str(value).strip())
    return None if match is None else int(match[1]) if match[1] else len(match[2])


def _parse_names(value: Any) -> list[str]:
    """Returns the unique names in `value`: a list, a list literal or delimited text."""
    if _is_null(value):
        return []
    if isinstance(value, str) and not value.startswith("["):
        value = re.split("[;|]", value) if ";" in value or "|" in value else _COMMA_SEPARATED.findall(value)
    else:
        value = _parse_literal(value) if isinstance(value, str) else value
        if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
            raise ValueError(f"{str(value)[:60]!r} is not a list of names.")
    return list(dict.fromkeys(filter(None, map(str.strip, value))))


def _parse_attributes(value: Any) -> dict[str, Any]:
    if _is_null(value):
        return {}
    if isinstance(value, str):
        value = _parse_literal(value)
    if isinstance(value, list):  # "Key: value" in 2017, or the pairs of a Parquet map
        return dict(item if isinstance(item, tuple) else str(item).partition(": ")[::2] for item in value)
    if not isinstance(value, dict):
        raise ValueError(f"attributes {str(value)[:60]!r} are neither an object nor a list.")
    return value


def _parse_true_flags(value: Any) -> set[str]:
    if value is None:
        return set()
    if isinstance(value, str) and value.startswith("{"):
        value = _parse_literal(value)
    if isinstance(value, dict):
        return {str(name).lower() for name, flag in value.items() if flag and _parse_bool(flag)}
    return {normalize_column_name(name) for name in _parse_names(value)} - _FALSE_TOKENS - _TRUE_TOKENS


@lru_cache(maxsize=4096)
def _parse_literal(text: str) -> Any:
    """Parses `text` as JSON or as a Python literal, without executing it."""
    if len(text) > MAX_LITERAL_LENGTH:
        raise ValueError(f"an attribute exceeds the limit of {MAX_LITERAL_LENGTH:,} characters.")
    if _NUMPY_LIST.fullmatch(text):
        text = f"[{', '.join(re.findall(_STRING_LITERAL, text))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    raise ValueError(f"{text[:60]!r} is neither JSON nor a Python literal.")
