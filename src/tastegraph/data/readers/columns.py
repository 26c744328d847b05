"""Selects columns from an input table, and tracks the source location of each row for error messages."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data.readers.options import EXTRA_PREFIX, ReaderOptionError
from tastegraph.errors import InputError, Override

# Maps each canonical field name to its accepted column names, in order of priority.
Aliases = Mapping[str, Sequence[str]]

MAX_LINE_LENGTH = 1_000_000  # bytes; Yelp's longest reviews have about 30,000
NUMBER_PATTERN = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class ParsedTable:
    """The selected columns of the input named `source`, with the location of each row."""

    source: str
    table: pa.Table  # the matched columns, under their canonical field names; a blank cell is null
    header: Sequence[str]  # all column names, verbatim
    line_numbers: np.ndarray  # shape (row_count,); the 1-based line or row number at which each row starts
    location_unit: str = "line"
    first_row: Sequence[str] = ()  # a value for every column of `header`, to classify the unread columns
    is_header_inferred: bool = False  # the file has no header, and `header` was inferred from the first row
    is_trimmed: bool = False  # `trim_text` has been applied to the string columns

    def has_values(self, field: str) -> bool:
        """Returns whether the column `field` exists and has a non-null value."""
        return field in self.table.column_names and self.table[field].null_count < self.table.num_rows

    def format_location(self, row_index: int) -> str:
        """Returns the location of `row_index` for an error message, such as "ratings.csv, line 5"."""
        return f"{self.source}, {self.location_unit} {self.line_numbers[row_index]}"

    def reject_rows(
        self, is_invalid: Any, field: str, problem: str, hint: str = "", overrides: Sequence[Override] = ()
    ) -> None:
        """Raises `InputError` for the first row in which `is_invalid` is true, if any.

        Args:
            is_invalid: A NumPy or Arrow Boolean mask of shape (row_count,).
            field: The column whose value the message quotes. A blank value is reported as missing.
            problem: The text that follows the quoted value.
            hint: A suggested reader option; see `ReaderOptionError`.
            overrides: The config overrides that `hint` suggests.
        """
        is_invalid = pa.array(is_invalid) if isinstance(is_invalid, np.ndarray) else is_invalid
        if pc.any(is_invalid).as_py():
            row_index = pc.index(is_invalid, True).as_py()
            value = self.table[field][row_index].as_py()
            if value is None or value == "":
                raise InputError(
                    f"{self.format_location(row_index)}: {field} is missing. Fill it in, or remove the row."
                )
            raise ReaderOptionError(
                f"{self.format_location(row_index)}: {field} {self.format_value(field, row_index)} {problem}",
                hint,
                overrides,
            )

    def format_value(self, field: str, row_index: int) -> str:
        """Formats the value of `field` at `row_index` for an error message. Only non-numbers are quoted."""
        value = self.table[field][row_index].as_py()
        text = f"{value:.15g}" if isinstance(value, float) else str(value)[:60]
        return text if re.match(NUMBER_PATTERN, text) else repr(text)

    def filter_rows(self, mask: np.ndarray) -> Self:
        """Returns a copy with the rows in which the Boolean `mask`, of shape (row_count,), is true."""
        return replace(self, table=self.table.filter(mask), line_numbers=self.line_numbers[mask])

    def get_text(self, field: str) -> pa.ChunkedArray:
        """Returns the column `field` as trimmed strings, with null for blank values."""
        column = self.table[field]
        if self.is_trimmed and column.type == pa.string():
            return column
        try:
            if pa.types.is_floating(column.type):  # integers that pandas cast; Arrow would round them
                column = pc.if_else(pc.is_nan(column), None, column)
                if pc.all(pc.equal(column, pc.floor(column))).as_py():
                    column = column.cast(pa.int64())
            return trim_text(column.cast(pa.string()))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise ReaderOptionError(
                f"{self.source}: {field} has type {column.type}, not text or numbers.",
                f"For a nested value, set `columns.{field}` to its path, as in `author.id`."
                if pa.types.is_struct(column.type) and not field.startswith(EXTRA_PREFIX)
                else "",
            ) from error

    def parse_numbers(self, field: str) -> np.ndarray:
        """Parses the column `field` as float64, with a decimal point or comma. Non-numbers become NaN."""
        column = self.table[field]
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            column = self.get_text(field)
            with suppress(pa.ArrowInvalid):
                return column.cast(pa.float64()).to_numpy()
            is_number = pc.match_substring_regex(column, NUMBER_PATTERN)
            column = pc.if_else(is_number, pc.replace_substring(column, ",", "."), None)
        return column.cast(pa.float64(), safe=False).to_numpy()

    def parse_finite_numbers(self, field: str, allow_blank: bool = False) -> np.ndarray:
        """Parses the column `field` as float64, and raises `InputError` for a non-finite value.

        With `allow_blank`, blank values are returned as NaN.
        """
        values = self.parse_numbers(field)
        is_invalid = ~np.isfinite(values)
        if allow_blank:
            is_invalid &= pc.not_equal(pc.utf8_lower(self.get_text(field)), "nan").fill_null(False).to_numpy()
        self.reject_rows(is_invalid, field, "is not a number.")
        return values


def trim_text(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Strips leading and trailing whitespace from `text`, and replaces empty strings with null."""
    if all(map(_is_trimmed, text.chunks)):
        return text
    text = pc.utf8_trim_whitespace(text)
    is_blank = pc.equal(pc.binary_length(text), 0)
    return pc.if_else(is_blank, None, text) if pc.any(is_blank).as_py() else text


def _is_trimmed(text: pa.Array) -> bool:
    """Returns whether every value of the string array `text` starts and ends with a visible ASCII character.

    This reads two bytes of each value, whereas trimming decodes and copies them all.
    """
    if text.type != pa.string() or not len(text):
        return False
    _, offset_buffer, data_buffer = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(text) + 1, 4 * text.offset).astype(np.intp)
    if (offsets[1:] == offsets[:-1]).any():
        return False
    data = np.frombuffer(data_buffer, np.int8)  # the bytes of other characters than ASCII are negative
    return bool(min(data.take(offsets[:-1]).min(), data.take(offsets[1:] - 1).min()) > ord(" "))


def normalize_column_name(column_name: str) -> str:
    """Removes case, punctuation and RecBole's type suffix, so that `User ID` matches `user_id`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", column_name.casefold())


def find_columns(header: Sequence[str], aliases: Aliases) -> dict[str, int]:
    """Returns the index in `header` of each field of `aliases` that has a matching column."""
    normalized_indices = {
        normalize_column_name(column_name): index for index, column_name in reversed(list(enumerate(header)))
    }
    column_indices = {}
    for field, names in aliases.items():
        for name in names:
            if name in header or normalize_column_name(name) in normalized_indices:
                column_indices[field] = (
                    header.index(name) if name in header else normalized_indices[normalize_column_name(name)]
                )
                break
    return column_indices


def require_columns(
    source: str, header: Sequence[str], aliases: Aliases, required: Collection[str]
) -> dict[str, int]:
    """Returns the result of `find_columns`, and raises `InputError` for a missing or duplicate column.

    Args:
        source: The input's name for error messages.
        header: All column names.
        aliases: The accepted column names of each field.
        required: The fields that must have a column.
    """
    column_indices = find_columns(header, aliases)
    if not any(header):
        raise InputError(f"{source} is empty.")
    for field in required:
        if field not in column_indices and field.startswith(EXTRA_PREFIX):
            raise build_missing_extra_column_error(source, field, header)
        if field not in column_indices:
            raise ReaderOptionError(
                f"{source}: no column for {field}. Expected a column named "
                f"{join_quoted(aliases[field][:3], ' or ')}; "
                f"the column names are {join_quoted(header[:20])}.",
                f"Add or rename it, or set `columns.{field}` to its column name."
                + (
                    " Or set `data` to a directory with a training and a test file."
                    if field == "split"
                    else ""
                )
                + (
                    ""
                    if column_indices
                    else " If a text file has no header, name its columns in `column_order`."
                ),
            )
    if len(set(column_indices.values())) < len(column_indices):
        shared_index = max(column_indices.values(), key=list(column_indices.values()).count)
        fields = " and ".join(field for field in column_indices if column_indices[field] == shared_index)
        if (name := fields.partition(f" and {EXTRA_PREFIX}"))[1]:
            raise InputError(
                f"extra_columns: the column {header[shared_index]!r} of {source} is already read as "
                f"{name[0]}. Remove it from extra_columns."
            )
        raise InputError(f"{source}: the column {header[shared_index]!r} cannot be both {fields}.")
    for index in column_indices.values():
        if header.count(header[index]) > 1:
            raise InputError(f"{source}: two columns are named {header[index]!r}. Rename or remove one.")
    return column_indices


def select_columns(table: pa.Table, source: str, aliases: Aliases, required: Collection[str]) -> ParsedTable:
    """Selects the columns that match `aliases` from an in-memory table.

    Args:
        table: The input table.
        source: The table's name for error messages.
        aliases: The accepted column names of each field.
        required: The fields that must have a column.
    """
    table = add_nested_columns(table, get_nested_paths(aliases, required))
    column_indices = require_columns(source, table.column_names, aliases, required)
    selected = pa.table({field: table.column(index) for field, index in column_indices.items()})
    return ParsedTable(
        source, selected, table.column_names, np.arange(1, len(table) + 1), "row", get_first_row(table)
    )


def get_nested_paths(aliases: Aliases, required: Collection[str]) -> list[str]:
    """Returns the column names of the `required` fields that are dotted paths, such as `author.id`."""
    return [aliases[field][0] for field in required if "." in aliases[field][0]]


def add_nested_columns(table: pa.Table, paths: Iterable[str]) -> pa.Table:
    """Returns `table` with a column for each of `paths` that names a field of a struct column."""
    for path in paths:
        root, *keys = path.split(".")
        if path not in table.column_names and root in table.column_names:
            with suppress(pa.ArrowException):  # the caller reports the missing column
                table = table.append_column(path, pc.struct_field(table[root], keys))
    return table


def get_first_row(table: pa.Table) -> list[str]:
    """Returns the first row of `table` as strings, or an empty list if it has no rows."""
    return [str(column[0]) for column in table.columns] if table.num_rows else []


def reject_bytes_literal(identifier: str, location: str) -> None:
    """Raises `InputError` at `location` if `identifier` is the `repr` of a Python bytes object."""
    if re.fullmatch("b'.*'", identifier):
        raise InputError(
            f"{location}: the id {identifier[:60]} is wrapped in b'...', as Python prints bytes, and "
            "so is other "
            "text. Use the original files, or export them again without encoding each value."
        )


def join_quoted(names: Iterable[str], separator: str = ", ") -> str:
    """Joins `names` with `separator`, each quoted and truncated to 40 characters."""
    return separator.join(repr(name[:40]) for name in names)


def build_missing_extra_column_error(source: str, field: str, header: Sequence[str]) -> InputError:
    """Returns the error for an extra `field` that is not among `header`, the column names of `source`."""
    return InputError(
        f"extra_columns: {source} has no column {field.removeprefix(EXTRA_PREFIX)!r}. "
        f"Its columns are {join_quoted(header[:100])}."
    )


def build_line_length_error(source: str, line_number: int, hint: str = "") -> InputError:
    """Returns the error for a record at `line_number` of `source` that exceeds `MAX_LINE_LENGTH`."""
    return InputError(
        f"{source}, line {line_number}: a line or record exceeds the limit "
        f"of {MAX_LINE_LENGTH:,} bytes.{hint}"
    )


def build_encoding_error(source: str, encoding: str) -> InputError:
    """Returns the error for a text file `source` that cannot be decoded with `encoding`."""
    return ReaderOptionError(
        f"{source} is not {encoding.upper()} text. Save it again as UTF-8 (in a spreadsheet: CSV UTF-8).",
        "Or set `encoding` to the file's encoding, such as latin-1 (MovieLens), cp1252 or utf-16.",
    )


def build_json_encoding_error(source: str) -> InputError:
    """Returns the error for a JSON file `source` that is not valid UTF-8."""
    return InputError(f"{source} is not UTF-8 text, which JSON requires. Save it again as UTF-8.")
