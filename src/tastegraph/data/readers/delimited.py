"""Parses delimited text files (CSV, TSV), including the dialects that spreadsheets export."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tastegraph.data.readers.columns import (
    MAX_LINE_LENGTH,
    NUMBER_PATTERN,
    Aliases,
    ParsedTable,
    build_encoding_error,
    build_line_length_error,
    find_columns,
    require_columns,
    trim_text,
)
from tastegraph.data.readers.options import QuoteStyle, ReaderOptionError, ReaderOptions
from tastegraph.data.readers.wide_format import reject_labeled_matrix, reject_unlabeled_matrix
from tastegraph.errors import InputError

DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 50
BATCH_SIZE = 50_000
DOUBLE_COLON = "\x1f"  # replaces MovieLens's `::`, because the parsers need a one-character delimiter
_LITERAL_QUOTES_HINT = "If quotes are ordinary characters in this file, set `quotes: literal`."

# Maps the first row of a headerless file to column names, or to None if its format is unrecognized.
HeaderInferrer = Callable[[list[str]], list[str] | None]

Batch = tuple[pa.Table, np.ndarray]  # rows, and the line number at which each starts


class Header(NamedTuple):
    """The header and dialect of a delimited file. `column_indices` maps each field to its column."""

    line_number: int  # 1-based; the last line before the data rows
    delimiter: str
    column_names: list[str]
    column_indices: dict[str, int]
    quotes: QuoteStyle | None = None
    is_inferred: bool = False


def read_delimited(
    path: Path, aliases: Aliases, required: Collection[str], infer_header: HeaderInferrer | None = None
) -> ParsedTable:
    """Reads the columns that match `aliases` from a UTF-8 delimited file, as strings.

    The header is the first line that has all of `required`. Lines above it and empty rows are skipped.

    Args:
        path: The file to read.
        aliases: The accepted column names of each field. Case and punctuation are ignored.
        required: The fields that must have a column.
        infer_header: Supplies the column names of a headerless file.
    """
    try:
        with path.open("rb") as stream:
            return parse_delimited(stream, str(path), aliases, required, ReaderOptions(), infer_header)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def parse_delimited(
    stream: BinaryIO,
    source: str,
    aliases: Aliases,
    required: Collection[str],
    options: ReaderOptions,
    infer_header: HeaderInferrer | None = None,
    convert_batch: Callable[[pa.Table], pa.Table] = lambda table: table,
) -> ParsedTable:
    """Parses a delimited byte stream as `read_delimited` parses a file.

    Args:
        stream: The input, which is left open.
        source: The input's name for error messages.
        aliases: The accepted column names of each field.
        required: The fields that must have a column.
        options: Reader options, which set the encoding, the quote style and the column order.
        infer_header: Supplies the column names of a headerless file.
        convert_batch: Is applied to each batch of rows before the batches are concatenated.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    is_utf8 = codecs.lookup(options.encoding).name == "utf-8"
    text_stream = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else options.encoding)
    try:
        leading_lines = _read_leading_lines(text_stream, source)
        header = _find_header(leading_lines, source, aliases, required, options, infer_header)
        blocks = _read_blocks("".join(leading_lines[header.line_number :]), text_stream, header.delimiter)
        first_block = next(blocks, "")
        batches = _parse_batches(chain([first_block], blocks), source, header)
        tables, batch_line_numbers = zip(
            *((convert_batch(table), line_numbers) for table, line_numbers in batches), strict=True
        )
    except UnicodeError as error:
        raise build_encoding_error(source, options.encoding) from error
    finally:
        text_stream.detach()
    first_row: list[str] = next(
        filter(_has_values, _create_csv_reader(io.StringIO(first_block), header.delimiter, header.quotes)), []
    )
    table, line_numbers = pa.concat_tables(tables), np.concatenate(batch_line_numbers)
    return ParsedTable(
        source,
        table,
        header.column_names,
        line_numbers,
        "line",
        first_row,
        header.is_inferred,
        is_trimmed=True,
    )


def _read_leading_lines(text_stream: TextIO, source: str) -> list[str]:
    lines: list[str] = []
    while len(lines) <= MAX_TITLE_LINES and (line := text_stream.readline(MAX_LINE_LENGTH + 1)):
        lines.append(line)
        if len(line) > MAX_LINE_LENGTH:
            raise build_line_length_error(source, len(lines))
    return lines


def _find_header(
    leading_lines: list[str],
    source: str,
    aliases: Aliases,
    required: Collection[str],
    options: ReaderOptions,
    infer_header: HeaderInferrer | None,
) -> Header:
    header = (
        Header(1, ",", [], {})
        if options.column_order
        else _select_header_line(leading_lines, aliases, required)
    )
    start_index = next(
        (index for index, line in enumerate(leading_lines) if line.strip(f"{DELIMITERS} \n")), None
    )
    if infer_header and start_index is not None and not header.column_indices:
        header = _build_implicit_header(leading_lines, start_index, source, options, infer_header) or header
    if infer_header and not find_columns(header.column_names, aliases).keys() >= set(required):
        _diagnose_missing_header(leading_lines, header, source, options)
    column_indices = require_columns(source, header.column_names, aliases, required)
    return header._replace(
        column_indices=column_indices,
        quotes="literal" if header.delimiter == DOUBLE_COLON else options.quotes,
    )


def _build_implicit_header(
    leading_lines: list[str],
    start_index: int,
    source: str,
    options: ReaderOptions,
    infer_header: HeaderInferrer,
) -> Header | None:
    """Returns the header that `column_order` or `infer_header` assigns to the line at `start_index`."""
    for delimiter in (DOUBLE_COLON, *DELIMITERS, " "):
        row = _split_line(leading_lines[start_index], delimiter, options.quotes)
        column_names = list(options.column_order or infer_header(list(filter(None, row))) or ())
        if 1 < len(column_names) <= len(row) and not _has_values(row[len(column_names) :]):
            return Header(start_index, delimiter, column_names, {}, is_inferred=not options.column_order)
    if options.column_order:
        raise InputError(
            f"{source}, line {start_index + 1}: the row does not have the {len(options.column_order)} "
            "cells that `column_order` names. List every column; an unused column may have any name."
        )
    return None


def _diagnose_missing_header(
    leading_lines: list[str], header: Header, source: str, options: ReaderOptions
) -> None:
    """Raises if `header`, which lacks a required column, is the header of a matrix or is a data row."""
    if options.column_order or header.is_inferred or not header.column_names:
        return
    delimiter = header.delimiter if len(header.column_names) > 1 else " "
    rows = [_split_line(line.strip(" \n"), delimiter) for line in leading_lines[header.line_number - 1 :]]
    rows = list(filter(_has_values, rows))
    reject_unlabeled_matrix(rows, source, options.scale)
    if header.column_indices.keys() <= {"user"}:
        reject_labeled_matrix(rows[1:], source, options.scale)
    if not header.column_indices and rows and _has_numeric_cells(rows[0]):
        raise ReaderOptionError(
            f"{source} has no header: its row "
            f"{leading_lines[header.line_number - 1].strip()[:80]!r} is data. Add one.",
            "Or name every column of the ratings in order, as in `column_order: [user, business, stars]`.",
        )


def _select_header_line(leading_lines: list[str], aliases: Aliases, required: Collection[str]) -> Header:
    """Returns the line with the most recognized column names. A data cell equal to an alias is ignored."""
    best_header, best_score = Header(1, ",", [], {}), (0, 0, 0)
    seen_shapes: dict[tuple[str, int], bool] = {}  # (delimiter, cell count) -> any row was numeric
    for line_number, line in enumerate(leading_lines, 1):
        for delimiter in (*DELIMITERS, DOUBLE_COLON):
            column_names = _split_line(line, delimiter)
            column_indices = find_columns(column_names, aliases)
            # pandas leaves the index column unnamed
            column_count = any(column_names) + sum(map(bool, column_names[1:]))
            is_numeric, shape = _has_numeric_cells(column_names), (delimiter, len(column_names))
            is_weak_match = len(column_indices) == 1 and column_indices.get("user") != 0
            if (is_numeric and seen_shapes.get(shape)) or (
                is_weak_match and (is_numeric or shape in seen_shapes)
            ):
                column_indices = {}
            seen_shapes[shape] = is_numeric or seen_shapes.get(shape, False)
            score = (len(column_indices.keys() & required), len(column_indices), column_count)
            if score > best_score:
                best_header, best_score = Header(line_number, delimiter, column_names, column_indices), score
        if best_header.column_indices and best_score[0] == len(required):
            break
    return best_header


def _has_numeric_cells(row: list[str]) -> bool:
    """Returns whether `row` has numbers other than 0, 1, 2, ..., which are pandas' default column names."""
    numbers = [cell for cell in row if re.match(NUMBER_PATTERN, cell)]
    return bool(numbers) and numbers != list(map(str, range(max(len(numbers), 2))))


def _split_line(line: str, delimiter: str, quotes: QuoteStyle | None = None) -> list[str]:
    return [
        cell.strip()
        for cell in next(_create_csv_reader([_replace_double_colons(line, delimiter)], delimiter, quotes), [])
    ]


def _replace_double_colons(text: str, delimiter: str) -> str:
    return text.replace("::", DOUBLE_COLON) if delimiter == DOUBLE_COLON else text


def _has_values(row: list[str]) -> bool:
    return any(map(str.strip, row))


def _create_csv_reader(
    lines: Iterable[str], delimiter: str, quotes: QuoteStyle | None = None, strict: bool = False
) -> Any:
    return csv.reader(
        _convert_backslash_escapes(lines, delimiter) if quotes == "backslash" else lines,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_NONE if quotes == "literal" else csv.QUOTE_MINIMAL,
    )


def _convert_backslash_escapes(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Yields `lines` with the escaped quotes and backslashes of quoted cells rewritten as in RFC 4180.

    Every other backslash is literal. The `escapechar` of `csv` would remove those too.
    """
    quoted_cell = re.compile(rf'(?<![^{re.escape(delimiter)}])( *")((?:[^"\\]|""|\\.?)*+)("?)', re.DOTALL)
    is_open = False

    def convert_cell(match: re.Match[str]) -> str:
        nonlocal is_open
        is_open = not match[3]
        segments = (segment.replace('\\"', '""') for segment in match[2].split("\\\\"))
        return match[1] + "\\".join(segments) + match[3]

    for line in lines:
        yield (
            quoted_cell.sub(convert_cell, f'"{line}')[1:] if is_open else quoted_cell.sub(convert_cell, line)
        )


def _parse_batches(blocks: Iterator[str], source: str, header: Header) -> Iterator[Batch]:
    """Parses `blocks` with Arrow until one has quotes or irregular rows, and the remainder with `csv`.

    Arrow is faster, but silently merges rows when quotes are unbalanced.
    """
    line_number = header.line_number + 1
    for block in blocks:
        table = None if '"' in block and header.quotes != "literal" else _parse_with_arrow(block, header)
        if table is None:
            lines = chain.from_iterable(map(io.StringIO, chain([block], blocks)))
            yield from _parse_with_csv(lines, source, header, line_number)
            return
        yield table, np.arange(line_number, line_number + table.num_rows)
        line_number += table.num_rows


def _read_blocks(prefix: str, text_stream: TextIO, delimiter: str) -> Iterator[str]:
    while block := prefix + text_stream.read(MAX_LINE_LENGTH):
        yield _replace_double_colons(block + text_stream.readline(MAX_LINE_LENGTH + 1), delimiter)
        prefix = ""


def _parse_with_arrow(block: str, header: Header) -> pa.Table | None:
    """Parses `block`, or returns None unless every line is a complete, non-empty row."""
    if not block.endswith("\n") or len(block) - block.rfind("\n", 0, -1) > MAX_LINE_LENGTH:
        return None
    names = {field: str(index) for field, index in header.column_indices.items()}
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(header.column_names)))),
                use_threads=False,
                block_size=8 * MAX_LINE_LENGTH,
            ),
            pyarrow.csv.ParseOptions(delimiter=header.delimiter, quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names.values(), pa.string()),
                include_columns=sorted(set(names.values())),
                check_utf8=False,  # `block` has been decoded
            ),
        )
        table = pa.table({field: trim_text(table[name]) for field, name in names.items()})
        if not all(column.null_count for column in table.columns):  # so no row is empty
            return table
    return None


def _parse_with_csv(
    lines: Iterable[str], source: str, header: Header, first_line_number: int
) -> Iterator[Batch]:
    last_line = "\n"

    def iter_bounded_lines() -> Iterator[str]:
        nonlocal last_line
        for line_number, last_line in enumerate(lines, first_line_number):
            if len(last_line) > MAX_LINE_LENGTH:
                raise build_line_length_error(source, line_number)
            yield last_line

    reader = _create_csv_reader(iter_bounded_lines(), header.delimiter, header.quotes, strict=True)
    column_indices, column_count = list(header.column_indices.values()), len(header.column_names)
    rows, line_numbers, start_line = [], [], first_line_number
    try:
        for row in reader:
            next_line = first_line_number + reader.line_num
            ends_with_full_row = (
                next_line > start_line + 1 and last_line.count(header.delimiter) >= column_count - 1
            )
            if ends_with_full_row and not header.quotes and _has_unclosed_quote(row, header):
                raise ReaderOptionError(
                    f"{source}, line {start_line}: a quote opens a cell that runs to line {next_line - 1}, "
                    "over lines that look like rows.",
                    f"{_LITERAL_QUOTES_HINT} If it really is one cell, set `quotes: doubled`.",
                    [{"quotes": "literal"}, {"quotes": "doubled"}],
                )
            if len(row) != column_count:
                _pad_row(row, header, f"{source}, line {start_line}", last_line.endswith("\n"))
            if any(map(str.strip, row)):
                rows.append([row[index] for index in column_indices])
                line_numbers.append(start_line)
            start_line = next_line
            if len(rows) == BATCH_SIZE:
                yield _build_batch(rows, line_numbers, header)
                rows, line_numbers = [], []
    except csv.Error as error:
        backslash_hint = 'If a quote inside a cell is written \\", as Spark does, set `quotes: backslash`.'
        has_backslash = '\\"' in last_line
        raise ReaderOptionError(
            f"{source}, line {start_line}: a quoted cell is truncated, too long or not "
            f"closed properly ({error}).",
            backslash_hint if has_backslash else _LITERAL_QUOTES_HINT,
            [{"quotes": "backslash" if has_backslash else "literal"}],
        ) from error
    yield _build_batch(rows, line_numbers, header)


def _has_unclosed_quote(row: list[str], header: Header) -> bool:
    """Returns whether a multi-line `row` contains complete rows, which indicates an unclosed quote.

    Free text contains commas, so unless the delimiter is a tab, a line must also have numeric stars to count.
    """
    first_line, *continuation_lines = header.delimiter.join(row).split("\n")
    delimiter_count, stars_index = len(header.column_names) - 1, header.column_indices.get("stars")
    return first_line.count(header.delimiter) == delimiter_count and any(
        header.delimiter == "\t"
        or (stars_index is not None and re.match(NUMBER_PATTERN, line.split(header.delimiter)[stars_index]))
        for line in continuation_lines
        if line.count(header.delimiter) == delimiter_count
    )


def _pad_row(row: list[str], header: Header, location: str, has_newline: bool) -> None:
    """Pads `row` in place with empty trailing cells. Raises if it has extra values or is truncated."""
    column_count = len(header.column_names)
    if any(map(str.strip, row[column_count:])):
        hint = (
            ""
            if header.quotes == "literal"
            else f" Put quotes around any cell that contains {header.delimiter!r}."
        )
        raise InputError(
            f"{location}: the row has {len(row)} cells, but the header has {column_count}.{hint}"
        )
    if not has_newline and any(header.column_names[len(row) :]) and any(map(str.strip, row)):
        raise InputError(
            f"{location}: the file ends after {len(row)} of {column_count} cells, so it "
            "is probably truncated."
        )
    row += [""] * (column_count - len(row))


def _build_batch(rows: list[list[str]], line_numbers: list[int], header: Header) -> Batch:
    cells = pa.array(rows, pa.list_(pa.string()))
    columns = {
        field: trim_text(pa.chunked_array([pc.list_element(cells, index)]))
        for index, field in enumerate(header.column_indices)
    }
    return pa.table(columns), np.array(line_numbers, np.int64)
