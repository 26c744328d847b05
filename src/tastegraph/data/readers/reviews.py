"""Validates parsed columns and converts them to `schema.REVIEWS`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data import schema
from tastegraph.data.readers import column_names
from tastegraph.data.readers.columns import ParsedTable, find_columns, reject_bytes_literal
from tastegraph.data.readers.dates import find_blank_dates, parse_dates, validate_epoch_unit
from tastegraph.data.readers.invalid_rows import InvalidRows, validate_scale
from tastegraph.data.readers.options import PART_ALIASES, ReaderOptions
from tastegraph.errors import InputError

# Ids that a spreadsheet replaced with a formula error, in any locale, or with scientific notation.
_CORRUPTED_ID_PATTERN = r"^(#[\p{Lu}¿¡/0]+[?!]|#N/[AD]|#NV|Err:5\d\d|\d[.,]\d{1,5}E\+\d\d)$"
_MAX_CORRUPTED_ID_LENGTH = 20
_CONSTANT_STARS_MIN_ROWS = 100
_OPTIONAL_FIELDS = {"date": "a date", "stars": "stars"}


class ParsedReviews(NamedTuple):
    """The validated review table, with the counts of dropped ratings and notices for the user."""

    table: pa.Table  # schema.REVIEWS, and schema.SPLIT if the split is given
    dropped_counts: Counter[str]  # dropped ratings, by reason
    notices: list[str]


class ReviewCollector:
    """Validates and accumulates the batches of one table, which may span several files.

    Args:
        source: The table's name for messages.
        options: Reader options.
        part: The part of a given split that the table contains, or None for the full dataset.
    """

    def __init__(self, source: str, options: ReaderOptions, part: str | None = None) -> None:
        self.source, self.options, self.part = source, options, part
        self.aliases, _ = column_names.get_column_spec(options, is_full_table=part is None)
        self.tables: list[tuple[int, pa.Table]] = []
        self.dropped_counts: Counter[str] = Counter()
        self.invalid_rows = InvalidRows()
        self.notices: list[str] = []
        self.has_stars_column = False

    def add_file(self, batches: Iterable[ParsedTable], file_index: int = 0) -> None:
        """Adds the `batches` of one file. Files are concatenated in order of `file_index`."""
        for parsed in batches:
            if not parsed.table.num_rows:
                continue
            if not self.invalid_rows.row_count:
                column_names.validate_unread_columns(parsed, self.options, self.aliases)
                self.notices += _get_inferred_header_notices(parsed)
            if (table := self._convert_batch(parsed)) is None:
                continue
            if self.tables:
                _validate_optional_fields(self.tables[0][1], table, parsed.format_location(0))
            self.tables.append(
                (file_index, drop_corrupted_ids(table, ("user_id", "business_id"), self.dropped_counts))
            )

    def build_reviews(self) -> ParsedReviews:
        """Concatenates the added batches, and runs the validations that need the whole table."""
        if self.invalid_rows.counts_by_reason and self.options.invalid_rows == "error":
            raise self.invalid_rows.build_error()
        dropped_counts = self.dropped_counts + self.invalid_rows.counts_by_reason
        tables = [table for _, table in sorted(self.tables, key=itemgetter(0))]
        if not sum(map(len, tables)):
            raise InputError(
                f"{self.source} contains no ratings."
                + "".join(f" Dropped: {reason}." for reason in dropped_counts)
            )
        table = pa.concat_tables(tables)
        validate_epoch_unit(table["date"], self.source, self.options.date_format)
        if self.options.order == "file":
            _validate_file_order(table, self.source)
        return ParsedReviews(
            table, dropped_counts, self.notices + _get_constant_stars_notices(table, self.source)
        )

    def _convert_batch(self, parsed: ParsedTable) -> pa.Table | None:
        """Returns the valid, rated rows of `cells`, or None if there are none."""
        ids = {field: parsed.get_text(field) for field in ("user", "business")}
        missing_masks = {field: column.is_null().to_numpy() for field, column in ids.items()}
        stars = None
        self.has_stars_column |= "stars" in find_columns(parsed.header, self.aliases)
        if "stars" in parsed.table.column_names and (self.has_stars_column or parsed.has_values("stars")):
            stars = parsed.parse_numbers("stars")
            missing_masks["stars"] = ~np.isfinite(stars)
        if parsed.has_values("date"):
            missing_masks["date"] = find_blank_dates(parsed)
        is_kept = ~self.invalid_rows.record_batch(parsed, missing_masks)
        if stars is not None and self.options.unrated is not None:
            is_unrated = is_kept & (stars == self.options.unrated)
            if count := int(np.count_nonzero(is_unrated)):
                self.dropped_counts[f"stars {self.options.unrated:g} means unrated"] += count
            is_kept &= ~is_unrated
        if not is_kept.any():
            return None
        if not is_kept.all():
            parsed, stars = parsed.filter_rows(is_kept), None if stars is None else stars[is_kept]
            ids = {field: column.filter(is_kept) for field, column in ids.items()}

        for column in ids.values():
            reject_bytes_literal(column[0].as_py(), parsed.format_location(0))
        if stars is not None:
            validate_scale(parsed, stars, self.options)
        values = pa.nulls(parsed.table.num_rows, pa.float64()) if stars is None else stars
        dates = parse_dates(parsed, self.options.date_format)
        table = pa.table([*ids.values(), values, dates], schema=schema.REVIEWS)
        for field in self.options.get_extra_aliases("ratings"):
            table = table.append_column(field, parsed.get_text(field))
        if schema.TEXT_ROW.name in parsed.table.column_names:
            table = table.append_column(schema.TEXT_ROW, parsed.table[schema.TEXT_ROW.name])
        if self.options.split is None:
            return table
        return table.append_column(schema.SPLIT, _parse_split_labels(parsed, self.part))


def concatenate_reviews(tables: Mapping[str, pa.Table]) -> pa.Table:
    """Concatenates `tables`, keyed by file name. Raises if only some of them have stars or dates."""
    (first_name, first_table), *other_tables = tables.items()
    for name, table in other_tables:
        _validate_optional_fields(first_table, table, f"{first_name} and {name}")
    return pa.concat_tables(tables.values())


def drop_corrupted_ids(table: pa.Table, id_columns: Sequence[str], dropped_counts: Counter[str]) -> pa.Table:
    """Returns `table` without the rows whose id a spreadsheet corrupted.

    Distinct ids collapse to the same corrupted value, so these rows cannot be attributed.

    Args:
        table: Reviews or businesses.
        id_columns: The names of the columns to check.
        dropped_counts: Row counts by reason, updated in place.
    """
    for name in id_columns:
        if not pc.any(pc.less_equal(pc.binary_length(table[name]), _MAX_CORRUPTED_ID_LENGTH)).as_py():
            continue  # Yelp's ids are longer, so they skip the slow regex match
        is_corrupted = pc.match_substring_regex(table[name], _CORRUPTED_ID_PATTERN)
        if pc.any(is_corrupted).as_py():
            for value, count in Counter(table[name].filter(is_corrupted).to_pylist()).items():
                description = "a rounded number" if value[0].isdigit() else value
                dropped_counts[f"a spreadsheet replaced the {name} with {description}"] += count
            table = table.filter(pc.invert(is_corrupted))
    return table


def _validate_file_order(table: pa.Table, source: str) -> None:
    """Raises if the dates contradict `order: file`, that is, if they decrease within a user's rows."""
    if table["date"].null_count:
        return
    users = pc.dictionary_encode(table["user_id"]).combine_chunks().indices.to_numpy()
    order = np.argsort(users, kind="stable")
    dates = table["date"].to_numpy()[order]
    decreases = np.flatnonzero((np.diff(users[order]) == 0) & (dates[1:] < dates[:-1]))
    if len(decreases):
        first_review, next_review = table.take(order[decreases[0] : decreases[0] + 2]).to_pylist()
        raise InputError(
            f"{source}: `order: file` contradicts the dates: user {first_review['user_id']!r} has "
            f"{first_review['date']} "
            f"before {next_review['date']}. To order by date, set `order: null`. To ignore the dates, set "
            "`columns.date: false`.",
            overrides=[{"order": "null"}, {"columns.date": "false"}],
        )


def _parse_split_labels(parsed: ParsedTable, part: str | None) -> pa.Array:
    if part and not parsed.has_values("split"):
        return pa.repeat(part, parsed.table.num_rows)
    label_indices = pc.index_in(pc.utf8_lower(parsed.get_text("split")), pa.array(PART_ALIASES))
    parts = pa.array(PART_ALIASES.values()).take(label_indices)
    hint = "To use only the file names, set `columns.split: false`." if part else ""
    overrides = [{"columns.split": "false"}] if part else []
    parsed.reject_rows(pc.is_null(parts), "split", "should be train, validation or test.", hint, overrides)
    if part:
        parsed.reject_rows(pc.not_equal(parts, part), "split", f"is in the {part} file.", hint, overrides)
    return parts


def _validate_optional_fields(expected: pa.Table, actual: pa.Table, location: str) -> None:
    for field, description in _OPTIONAL_FIELDS.items():
        if len(expected) and bool(expected[field].null_count) != bool(actual[field].null_count):
            raise InputError(
                f"{location}: some reviews have {description} and some do not. "
                f"To read none, set `columns.{field}: false`.",
                overrides=[{f"columns.{field}": "false"}],
            )


def _get_constant_stars_notices(table: pa.Table, source: str) -> list[str]:
    """Returns a notice if all stars are equal. Implicit feedback often has a rating of 1 in every row."""
    low, high = pc.min_max(table["stars"]).as_py().values()
    if low is None or low != high or table.num_rows < _CONSTANT_STARS_MIN_ROWS:
        return []
    return [f"{source}: every rating is {low:g}. If the rows are visits, set `columns.stars: false`."]


def _get_inferred_header_notices(parsed: ParsedTable) -> list[str]:
    notice = (
        f"{parsed.source} has no header, so its columns were read as {', '.join(parsed.header)}. "
        "Set `column_order` to confirm or change that."
    )
    return [notice] if parsed.is_header_inferred else []
