"""Parses review dates in the formats of Yelp, other datasets and spreadsheets."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data.readers.columns import ParsedTable
from tastegraph.errors import InputError

TIMESTAMP_TYPE = pa.timestamp("ms")
_MILLISECONDS_PER_DAY = 86_400_000
_SERIAL_DATE_RANGE = (25_569, 73_051)  # the spreadsheet serial numbers of 1970-01-01 and 2100-01-01
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\b(.*)")
_YEAR_FIRST = re.compile(r"\d{4}([/.-])\d\d?\1\d\d?(\D|$)")
_WITH_MONTH_NAME = re.compile(
    r"(\d\d?\W*[^\W\d]{3,}|[^\W\d]{3,}\W*\d\d?(st|nd|rd|th)?)\W+(\d{4}|\d\d)(?![\d:])"
)
# For example 201101251800, or 050601.
_WITHOUT_SEPARATORS = r"^(0\d|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d[0-2]\d([0-5]\d){0,2}$)"
_PREFIXED_OFFSET = re.compile(r"(?<![A-Z])(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?\b( \(.*\)$)?", re.IGNORECASE)
_WRONG_UNIT_DAYS = 48  # Unix times up to 2099, read in a unit 1,000 or more times too small, are below this
_UNIX_TIME_RANGE = (1e11, 4.1e12)  # milliseconds, 1973 to 2099
_ISO_HINT = "Write dates as 2012-01-31."
_FORMAT_HINT = (
    "Or specify their format, as in `date_format: '%d/%m/%Y'`, with %Y for 2012, %y for 12, %m for the "
    "month, %d for the day and %H%M%S for the time; '%s' alone is seconds since 1970."
)


def parse_dates(parsed: ParsedTable, date_format: str | None = None) -> pa.ChunkedArray:
    """Parses the `date` column of `parsed` as millisecond timestamps, converting zoned times to UTC.

    `date_format` is a `strptime` format, "%s" for Unix seconds, or None to infer the format. The result has
    one value per row, and is all null if the table has no dates.
    """
    null_dates = pa.chunked_array([pa.nulls(parsed.table.num_rows, TIMESTAMP_TYPE)])
    if "date" not in parsed.table.column_names:
        return null_dates
    column = _get_date_column(parsed)
    if column.null_count == len(column):
        return null_dates
    parsed.reject_rows(pc.is_null(column), "date", "is blank, though other rows have dates.")
    if _is_date_type(column):
        return column.cast(TIMESTAMP_TYPE, safe=False)
    if date_format:
        return _parse_with_format(parsed, date_format)
    if pa.types.is_integer(column.type):
        return _parse_numeric_dates(parsed)
    _reject_truncated_date(parsed, column)
    for iso_type in (TIMESTAMP_TYPE, pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            column[:1].cast(iso_type)  # a failing cast is slow, so try one value first
            return column.cast(iso_type).cast(TIMESTAMP_TYPE, safe=False)
    is_number = pc.match_substring_regex(column, r"^\d+([.,]\d+)?$")
    if is_number[0].as_py():
        parsed.reject_rows(pc.invert(is_number), "date", "is not a number like the dates before it.")
        return _parse_numeric_dates(parsed)
    return _parse_text_dates(parsed, column)


def find_blank_dates(parsed: ParsedTable) -> np.ndarray:
    """Returns the mask of the rows of `parsed` without a date. It is all false if no row has a date."""
    is_blank = _get_date_column(parsed).is_null().to_numpy()
    return is_blank & ~is_blank.all()


def _get_date_column(parsed: ParsedTable) -> pa.ChunkedArray:
    column = parsed.table["date"]
    return column if _is_date_type(column) or pa.types.is_integer(column.type) else parsed.get_text("date")


def _is_date_type(column: pa.ChunkedArray) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def validate_epoch_unit(dates: pa.ChunkedArray, source: str, date_format: str | None) -> None:
    """Raises `InputError` if `dates` are Unix times that were converted with too small a unit.

    `source` names the input in the message. The check is skipped if `date_format` is "%s".
    """
    if date_format == "%s" or dates.null_count:
        return
    milliseconds = dates.cast(pa.int64()).to_numpy()
    if milliseconds.min() < 0 or milliseconds.max() >= _WRONG_UNIT_DAYS * _MILLISECONDS_PER_DAY:
        return
    if not milliseconds.any() or (milliseconds % _MILLISECONDS_PER_DAY).any():
        raise InputError(
            f"{source}: every date is at the start of 1970, the latest at {pc.max(dates)}. Unix times were "
            "probably converted with the wrong unit: `pd.to_datetime` takes numbers as nanoseconds unless "
            'it is given `unit="s"`. Use the original numbers, or convert them again. To read no dates, set '
            "`columns.date: false`.",
            overrides=[{"columns.date": "false"}],
        )


def _reject_dates(parsed: ParsedTable, is_invalid: Any, problem: str) -> None:
    parsed.reject_rows(is_invalid, "date", f"{problem}. {_ISO_HINT}", _FORMAT_HINT)


def _parse_with_format(parsed: ParsedTable, date_format: str) -> pa.ChunkedArray:
    if date_format == "%s":
        return _convert_milliseconds(parsed.parse_finite_numbers("date") * 1000)
    encoded = pc.dictionary_encode(parsed.get_text("date")).combine_chunks()
    try:
        timestamps = _parse_timestamps(encoded.dictionary.to_pylist(), date_format).take(encoded.indices)
    except (ValueError, re.error) as error:
        raise InputError(f"date_format: {date_format!r} is not allowed: {error}.") from error
    parsed.reject_rows(pc.is_null(timestamps), "date", f"does not match `date_format: {date_format!r}`.")
    return timestamps


def _parse_timestamps(texts: list[str | None], date_format: str) -> pa.ChunkedArray:
    import pandas as pd

    with warnings.catch_warnings(action="ignore"):
        timestamps = pd.to_datetime(texts, format=date_format, utc=True, errors="coerce")
    return pa.chunked_array([pa.array(timestamps).cast(TIMESTAMP_TYPE, safe=False)])


def _convert_milliseconds(milliseconds: np.ndarray) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(np.rint(milliseconds).astype(np.int64), TIMESTAMP_TYPE)])


def _reject_truncated_date(parsed: ParsedTable, column: pa.ChunkedArray) -> None:
    """Raises if the last date is truncated. Its row still has every cell, and 2012-01-2 would parse."""
    lengths = pc.binary_length(column).to_numpy()
    has_uniform_length = len(lengths) > 2 and lengths[:-1].min() == lengths.max()
    if has_uniform_length and re.fullmatch(r"\d{4}-\d\d-(\d|\d\d[ T][\d:]*)", column[-1].as_py()):
        parsed.reject_rows(
            lengths < lengths[0], "date", "is shorter than all the others, so the file is probably truncated."
        )


def _parse_numeric_dates(parsed: ParsedTable) -> pa.ChunkedArray:
    values = parsed.parse_finite_numbers("date")
    low, high = values.min(), values.max()
    if low < 100_000 or re.match(_WITHOUT_SEPARATORS, f"{low:.0f}"):
        _reject_dates(
            parsed,
            pc.match_substring_regex(parsed.get_text("date"), _WITHOUT_SEPARATORS),
            "could be a date without separators",
        )
    if _SERIAL_DATE_RANGE[0] <= low and high < _SERIAL_DATE_RANGE[1]:
        milliseconds = (values - _SERIAL_DATE_RANGE[0]) * _MILLISECONDS_PER_DAY
    elif low >= 1900_01_01 and high < 2100_01_01:
        days = pc.strptime(parsed.get_text("date"), "%Y%m%d", "ms", error_is_null=True)
        _reject_dates(parsed, pc.is_null(days), "is not a date")
        return days
    else:  # Unix time; infer the unit for which the median is before the year 5000
        milliseconds = values * 1000
        while np.median(milliseconds) > 1e14:
            milliseconds /= 1000
        min_milliseconds, max_milliseconds = _UNIX_TIME_RANGE
        _reject_dates(
            parsed,
            (milliseconds < min_milliseconds) | (milliseconds > max_milliseconds),
            "is not a Unix time from 1973 to 2099",
        )
    return _convert_milliseconds(milliseconds)


def _parse_text_dates(parsed: ParsedTable, column: pa.ChunkedArray) -> pa.ChunkedArray:
    encoded = pc.dictionary_encode(column).combine_chunks()
    texts, value_indices = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    matches = [_YEAR_LAST.fullmatch(text) for text in texts]
    day_group, month_group = (1, 3) if _is_day_first(parsed, matches, value_indices) else (3, 1)
    complete_dates: list[str | None] = []  # None for a partial date, whose day or year pandas would impute
    for text, match in zip(texts, matches, strict=True):
        if match:
            year = match[4] if len(match[4]) == 4 else f"{19 if match[4] >= '69' else 20}{match[4]}"
            text = (
                f"{year}-{match[month_group]:0>2}-{match[day_group]:0>2}{match[5]}"
                if int(match[month_group]) <= 12
                else ""
            )
        text = _PREFIXED_OFFSET.sub(_format_offset, text)
        complete_dates.append(text if _YEAR_FIRST.match(text) or _WITH_MONTH_NAME.search(text) else None)
    timestamps = _parse_timestamps(complete_dates, "mixed").take(value_indices)
    _reject_dates(parsed, pc.is_null(timestamps), "is not a date")
    return timestamps


def _format_offset(match: re.Match[str]) -> str:
    """Rewrites GMT+8 as +08:00. dateutil follows POSIX, where GMT+8 is 8 hours behind UTC."""
    return f"{match[1]}{match[2]:0>2}:{match[3] or '00'}"


def _is_day_first(
    parsed: ParsedTable, matches: list[re.Match[str] | None], value_indices: np.ndarray
) -> bool:
    """Returns whether the day precedes the month in dates such as 03/04/2012, inferred from the column."""
    if all(match and _may_be_year_first(match) for match in matches):
        _reject_dates(parsed, np.ones(len(value_indices), bool), "could have the year first or last")
    first_fields, second_fields = (
        np.array([int(match[group]) if match else 0 for match in matches]) for group in (1, 3)
    )
    if first_fields.max() > 12 or second_fields.max() > 12:
        return bool((first_fields > 12).sum() > (second_fields > 12).sum())
    is_ambiguous = (first_fields != second_fields) & [bool(match and match[2] != ".") for match in matches]
    _reject_dates(parsed, is_ambiguous[value_indices], "could have the day or the month first")
    return True


def _may_be_year_first(match: re.Match[str]) -> bool:
    return len(match[1]) == len(match[4]) == 2 and int(match[3]) <= 12 and 1 <= int(match[4]) <= 31
