"""Maps the column names of a ratings table to fields, and rejects ambiguous mappings."""

import re

from tastegraph.data.readers.columns import (
    NUMBER_PATTERN,
    Aliases,
    ParsedTable,
    find_columns,
    join_quoted,
    normalize_column_name,
)
from tastegraph.data.readers.discovery import tokenize_name
from tastegraph.data.readers.options import PART_ALIASES, TEST, TRAIN, ReaderOptions
from tastegraph.errors import InputError

ALIASES: Aliases = {
    "user": ("user_id", "user", "reviewer_id", "customer_id", "uid", "reviewer", "customer", "user_name"),
    "business": (
        *("business_id", "item_id", "movie_id", "restaurant_id", "product_id", "place_id", "book_id"),
        *("business", "item", "movie", "restaurant", "product", "iid", "asin", "gmap_id", "venue_id"),
    ),
    "stars": ("stars", "rating", "review_stars", "ratings", "star_rating", "score", "overall"),
    "date": ("date", "timestamp", "review_date", "datetime", "unix_review_time", "created_at", "time"),
    "split": ("split", "set", "subset", "partition"),
}
_RATING_TOKENS = {"star", "stars", "rating", "ratings"}
_DATE_TOKENS = {"date", "time", "timestamp", "datetime"}
_NON_RATING_TOKENS = _DATE_TOKENS | {"id", "count", "number", "num", "average", "avg", "mean", "business"}
_SPLIT_COLUMN_NAMES = {"split", "train", "test", "istrain", "istest"}
_DATE_PATTERN = re.compile(r"(\d{4}([/.-])\d\d?\2\d\d?|\d\d?([/.-])\d\d?\3\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?")
_UNIX_TIME_PATTERN = re.compile(r"([7-9]|1\d)\d{8}(\d{3})?(\.0)?")


def get_column_spec(options: ReaderOptions, is_full_table: bool = True) -> tuple[Aliases, list[str]]:
    """Returns the column aliases of each review field, and the required fields.

    Args:
        options: Reader options. `columns` replaces or disables the aliases of a field.
        is_full_table: False if the table is one part of a given split, which needs no split column.
    """
    configured = {
        field: [column_name] for field, column_name in options.columns.items() if isinstance(column_name, str)
    }
    excluded = {field for field, column_name in options.columns.items() if column_name is False}
    configured.pop("text", None)  # only `data.text.reading` reads this column
    required = ["user", "business", *configured]
    if options.split is None:
        excluded.add("split")
    elif is_full_table:
        excluded.discard("split")
        required.append("split")
    aliases = {field: names for field, names in {**ALIASES, **configured}.items() if field not in excluded}
    extra_aliases = options.get_extra_aliases("ratings")
    return aliases | extra_aliases, [*(field for field in aliases if field in required), *extra_aliases]


def infer_header(row: list[str]) -> list[str] | None:
    """Returns column names for a headerless table, or None if its first `row` has an unrecognized format.

    The recognized order is user, business, then optionally stars and date.
    """
    field_types = [
        "date" if _is_date(cell) else "stars" if re.match(NUMBER_PATTERN, cell) else "" for cell in row[2:]
    ]
    if not all(row) or row == list(map(str, range(max(len(row), 3)))):  # pandas' default column names
        return None
    if field_types in (["stars"], ["date"], ["stars", "date"]) or (len(row) == 2 and "".join(row).isdigit()):
        return ["user", "business", *field_types]
    return None


def validate_unread_columns(parsed: ParsedTable, options: ReaderOptions, aliases: Aliases) -> None:
    """Raises `InputError` if an unread column could contain the rating, the date or the split label.

    Args:
        parsed: The first batch of the table, with its header and first row.
        options: Reader options. An explicit entry in `columns` resolves the ambiguity for that field.
        aliases: The column aliases with which `parsed` was read.
    """
    column_indices = find_columns(parsed.header, aliases)
    values = dict(enumerate(parsed.first_row))
    unread_columns = {
        column_name: values.get(index, "").strip()
        for index, column_name in enumerate(parsed.header)
        if index not in column_indices.values()
        and normalize_column_name(column_name) not in _get_disabled_aliases(options)
    }
    if "split" not in column_indices and options.columns.get("split") is not False:
        for column_name, value in unread_columns.items():
            is_split_label = PART_ALIASES.get(value.lower()) in (TRAIN, TEST)
            if (
                is_split_label
                or normalize_column_name(column_name) in _SPLIT_COLUMN_NAMES
                or column_name == options.columns.get("split")
            ):
                raise InputError(
                    f"{parsed.source}: the column {column_name!r} marks rows as train or test. To "
                    "use that split, "
                    f"set `split.kind: given` and `columns.split: {column_name}`. "
                    "To ignore it, set `columns.split: false`.",
                    overrides=[
                        {"split.kind": "given", "columns.split": column_name},
                        {"columns.split": "false"},
                    ],
                )
    if "date" not in column_indices and options.columns.get("date") is None:
        for column_name, value in unread_columns.items():
            tokens = tokenize_name(column_name)
            if tokens & _DATE_TOKENS or (_is_date(value) and "id" not in tokens):
                raise InputError(
                    f"{parsed.source}: the column {column_name!r} could be the date of each rating. "
                    "If it is, set "
                    f"`columns.date: {column_name}`. To read no dates, set `columns.date: false`.",
                    overrides=[{"columns.date": column_name}, {"columns.date": "false"}],
                )
    if options.columns.get("stars") is not None:
        return
    if "stars" in column_indices:  # in a joined export, one candidate is often the business's mean rating
        if rating_candidates := list(filter(_may_be_rating_column, unread_columns)):
            raise InputError(
                f"{parsed.source}: "
                f"{join_quoted([parsed.header[column_indices['stars']], *rating_candidates], ' and ')} could "
                "each be "
                "the rating. Set `columns.stars` to one of them."
            )
    elif unrecognized := [
        column_name
        for column_name, value in unread_columns.items()
        if not _is_empty_or_index_column(column_name, value, parsed)
    ]:
        raise InputError(
            f"{parsed.source}: no column for stars. If one of {join_quoted(unrecognized[:20])} "
            "is the rating, set "
            "`columns.stars` to it. If the rows are visits without stars, set `columns.stars: false`.",
            overrides=[{"columns.stars": "false"}],
        )


def _get_disabled_aliases(options: ReaderOptions) -> set[str]:
    return {
        normalize_column_name(name)
        for field in ALIASES
        if options.columns.get(field) is False
        for name in ALIASES[field]
    }


def _is_date(value: str) -> bool:
    return bool(_DATE_PATTERN.fullmatch(value) or _UNIX_TIME_PATTERN.fullmatch(value))


def _may_be_rating_column(column_name: str) -> bool:
    tokens = tokenize_name(column_name)
    return normalize_column_name(column_name) in map(normalize_column_name, ALIASES["stars"]) or bool(
        tokens & _RATING_TOKENS and not tokens & _NON_RATING_TOKENS
    )


def _is_empty_or_index_column(column_name: str, value: str, parsed: ParsedTable) -> bool:
    """Returns whether the column is an empty spreadsheet column or the leading index that pandas writes."""
    return not (column_name or value) or (
        column_name in ("", "Unnamed: 0") and column_name not in parsed.header[1:]
    )
