"""Reads columns from flat JSON records, with a typed decoder for each block of uniform JSON Lines.

Any other block falls back to the general parser, which also reports errors with their line numbers.
"""

import codecs
import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial, reduce
from itertools import chain, islice
from operator import attrgetter, getitem
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from tastegraph.data.readers.columns import (
    MAX_LINE_LENGTH,
    Aliases,
    ParsedTable,
    build_line_length_error,
    find_columns,
    get_nested_paths,
    join_quoted,
    require_columns,
)
from tastegraph.data.readers.json_records import (
    BLOCK_SIZE,
    JSON_LINES_HINT,
    MAX_NESTING_DEPTH,
    Record,
    parse_records,
)
from tastegraph.data.readers.options import EXTRA_PREFIX, ReaderOptionError

BATCH_SIZE = 100_000
_CHUNK_SIZE = 1 << 18  # bytes; fits the CPU cache, and a line over MAX_LINE_LENGTH spans a whole chunk
_NEWLINE = ord("\n")
_ARROW_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_NON_REVIEW_TYPES = ("business", "user")

# (line number, the first of the consecutive records with these keys, the value of each field)
Row = tuple[int, Record, list[str | None]]


def read_json_batches(
    stream: BinaryIO,
    source: str,
    aliases: Aliases,
    required: Collection[str],
    businesses: list[tuple[int, Record]],
) -> Iterator[ParsedTable]:
    """Yields the fields that match `aliases` in batches. The keys of the first record are the header.

    Args:
        stream: JSON Lines, concatenated records or one array of records, in UTF-8.
        source: The input's name for error messages.
        aliases: The accepted keys of each field.
        required: The fields that must have a key.
        businesses: Output list for (line number, record) pairs of type "business". Yelp's first release has
            all record types in one file.
    """
    paths = get_nested_paths(aliases, required)

    def parse_rows(blocks: Iterable[bytes], line_number: int, has_header: bool) -> Iterator[Row]:
        records = parse_records(blocks, source, line_number)
        if paths:
            records = ((record_line, add_nested_values(record, paths)) for record_line, record in records)
        return _extract_rows(records, source, aliases, required, businesses, has_header)

    first_line = stream.readline(MAX_LINE_LENGTH).removeprefix(codecs.BOM_UTF8)
    try:
        first_record = json.loads(first_line)
    except ValueError, RecursionError:
        first_record = None
    is_flat = isinstance(first_record, dict) and all(path in first_record for path in paths)
    if not is_flat or first_record.get("type") in _NON_REVIEW_TYPES:  # no record to infer a schema from
        rows = parse_rows(
            chain([first_line], iter(partial(stream.read, BLOCK_SIZE), b"")), 1, has_header=False
        )
        while batch := list(islice(rows, BATCH_SIZE)):
            yield _build_parsed_table(batch, source, aliases)
        return

    header, first_row = list(first_record), list(map(str, first_record.values()))
    keys = {
        field: header[index] for field, index in require_columns(source, header, aliases, required).items()
    }
    pending_blocks: list[tuple[pa.Table, np.ndarray]] = []  # validation is cheaper on many blocks at once

    def flush_blocks() -> Iterator[ParsedTable]:
        if pending_blocks:
            tables, line_numbers = zip(*pending_blocks, strict=True)
            pending_blocks.clear()
            yield ParsedTable(
                source,
                pa.concat_tables(tables).combine_chunks(),
                header,
                np.concatenate(line_numbers),
                "line",
                first_row,
            )

    line_number, parse_block = 1, _build_block_parser(first_record, keys, aliases)
    for block in _read_line_blocks(stream, first_line):
        line_count = _validate_and_count_lines(block, source, line_number)
        table = parse_block(block)
        line_offsets = (
            np.arange(line_count)
            if table is None or len(table) == line_count
            else _find_nonblank_lines(block)
        )
        if table is not None and len(table) == len(line_offsets):
            pending_blocks.append((table, line_number + line_offsets))
            if sum(len(line_numbers) for _, line_numbers in pending_blocks) >= BATCH_SIZE:
                yield from flush_blocks()
        else:
            yield from flush_blocks()
            if batch := list(parse_rows([bytes(block)], line_number, has_header=True)):
                yield _build_parsed_table(batch, source, aliases)
        line_number += line_count
    yield from flush_blocks()


def _read_line_blocks(stream: Any, first_line: bytes) -> Iterator[memoryview]:
    """Yields blocks that end at a line boundary. They reuse one buffer: each is valid until the next."""
    yield memoryview(first_line)
    buffer = memoryview(bytearray(BLOCK_SIZE + MAX_LINE_LENGTH + 1))
    while size := stream.readinto(buffer[:BLOCK_SIZE]):
        line_remainder = stream.readline(MAX_LINE_LENGTH + 1)
        buffer[size : size + len(line_remainder)] = line_remainder
        yield buffer[: size + len(line_remainder)]


def _validate_and_count_lines(block: memoryview, source: str, first_line_number: int) -> int:
    """Returns the line count of `block`, and enforces the limits on line length and nesting depth.

    The counts of newlines and opening brackets suffice to validate nearly every block.
    """
    byte_values = np.frombuffer(block, np.uint8)
    chunks = [byte_values[start : start + _CHUNK_SIZE] for start in range(0, len(byte_values), _CHUNK_SIZE)]
    newline_counts = [np.count_nonzero(chunk == _NEWLINE) for chunk in chunks]
    line_count = int(sum(newline_counts)) + int(byte_values[-1] != _NEWLINE)
    if (
        all(newline_counts)
        and sum(np.count_nonzero(_is_opening_bracket(chunk)) for chunk in chunks) - line_count
        < MAX_NESTING_DEPTH // 2
    ):
        return line_count
    starts, ends = _find_line_spans(block)
    if (ends - starts).max() > MAX_LINE_LENGTH:
        raise build_line_length_error(source, first_line_number + int((ends - starts).argmax()))
    bracket_counts = np.diff(
        np.searchsorted(np.flatnonzero(_is_opening_bracket(byte_values)), ends), prepend=0
    )
    for index in np.flatnonzero(bracket_counts > MAX_NESTING_DEPTH):
        list(
            parse_records([bytes(block[starts[index] : ends[index]])], source, first_line_number + int(index))
        )
    return line_count


def _is_opening_bracket(byte_values: np.ndarray) -> np.ndarray:
    return byte_values | 0x20 == ord("{")  # "[" differs in that one bit


def _find_line_spans(block: memoryview) -> tuple[np.ndarray, np.ndarray]:
    ends = np.append(np.flatnonzero(np.frombuffer(block, np.uint8) == _NEWLINE), len(block))
    return np.append(0, ends[:-1] + 1), ends


def _find_nonblank_lines(block: memoryview) -> np.ndarray:
    starts, ends = _find_line_spans(block)
    return np.flatnonzero(ends - starts > len("\r"))


def _build_block_parser(
    first_record: Record, keys: dict[str, str], aliases: Aliases
) -> Callable[[memoryview], pa.Table | None]:
    """Returns a parser for the schema of `first_record`. It returns None for invalid JSON or other types."""
    types = {
        field: type(first_record[key]) if type(first_record[key]) in _ARROW_TYPES else str
        for field, key in keys.items()
    }
    types |= {"stars": float} if types.get("stars") is int else {}
    absent_keys = {field: names[0] for field, names in aliases.items() if field not in keys}
    if "text" in absent_keys:  # a later record may have text, under any of its names
        absent_keys |= {f"text {name}": name for name in aliases["text"][1:]}
    attributes = {field: f"field_{index}" for index, field in enumerate(keys | absent_keys)}  # identifiers
    fields: list[Any] = [(attributes[field], types[field]) for field in types if field != "text"]
    fields += [(attributes["text"], types["text"] | None, None)] if "text" in types else []
    fields += [(attributes[field], None, None) for field in absent_keys]
    json_keys = {attributes[field]: key for field, key in (keys | absent_keys).items()}
    record_type = msgspec.defstruct("Record", fields, rename=json_keys, gc=False)
    decoder = msgspec.json.Decoder(record_type)

    def parse_block(block: memoryview) -> pa.Table | None:
        try:
            rows = decoder.decode_lines(block)
            return pa.table(
                {
                    field: pa.array(
                        list(map(attrgetter(attributes[field]), rows)), _ARROW_TYPES[types[field]]
                    )
                    for field in keys
                }
            )
        except msgspec.DecodeError, UnicodeDecodeError, OverflowError, RecursionError:
            return None

    return parse_block


def _extract_rows(
    records: Iterable[tuple[int, Record]],
    source: str,
    aliases: Aliases,
    required: Collection[str],
    businesses: list[tuple[int, Record]],
    has_header: bool,
) -> Iterator[Row]:
    """Yields a `Row` per review. Only the first needs every `required` key; later absent keys are null."""

    @cache
    def resolve_keys(header: tuple[str, ...], has_other_type: bool) -> list[str] | None:
        if has_other_type and not find_columns(header, aliases).keys() >= set(required):
            return None
        column_indices = require_columns(
            f"{source}, line {line_number}", header, aliases, () if has_header else required
        )
        return [header[column_indices[field]] if field in column_indices else "" for field in aliases]

    template_record: Record = {}  # retaining every record would keep the review text in memory
    for line_number, record in records:
        keys = resolve_keys(tuple(record), record.get("type") in _NON_REVIEW_TYPES)
        if keys is None:
            if record["type"] == "business":
                businesses.append((line_number, record))
            continue
        values, has_header = [record[key] if key else None for key in keys], True
        for index, (field, key, value) in enumerate(zip(aliases, keys, values, strict=True)):
            if value is not None and not isinstance(value, str):
                if not field.startswith(EXTRA_PREFIX):
                    raise _build_nested_value_error(f"{source}, line {line_number}", field, key, value)
                values[index] = json.dumps(value)
        if record.keys() != template_record.keys():
            template_record = record
        yield line_number, template_record, values


def add_nested_values(record: Record, paths: Iterable[str]) -> Record:
    """Adds the value at each of the dotted `paths` that exists in `record`, with the path as its key."""
    for path in paths:
        with suppress(KeyError, TypeError):
            record.setdefault(path, reduce(getitem, path.split("."), record))
    return record


def _build_nested_value_error(location: str, field: str, key: str, value: Any) -> ReaderOptionError:
    message = f"{location}: {key} must be text or a number."
    if isinstance(value, dict) and not all(name.isdigit() for name in value):  # digits: pandas' row labels
        paths = join_quoted(f"{key}.{name}" for name in islice(value, 8))
        return ReaderOptionError(message, f"Set `columns.{field}` to the path of a nested value: {paths}.")
    return ReaderOptionError(message + (JSON_LINES_HINT if isinstance(value, dict | list) else ""))


def _build_parsed_table(batch: list[Row], source: str, aliases: Aliases) -> ParsedTable:
    line_numbers, records, rows = zip(*batch, strict=True)
    table = pa.table([pa.array(column, pa.string()) for column in zip(*rows, strict=True)], list(aliases))
    return ParsedTable(
        source, table, list(records[0]), np.array(line_numbers), "line", list(map(str, records[0].values()))
    )
