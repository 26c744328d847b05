"""Incremental parser for JSON Lines, concatenated JSON records, or one JSON array of records."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

from tastegraph.data.readers.columns import (
    MAX_LINE_LENGTH,
    build_json_encoding_error,
    build_line_length_error,
)
from tastegraph.errors import InputError

MAX_NESTING_DEPTH = 100  # Yelp's records have a depth of at most 3
BLOCK_SIZE = 1 << 21

JSON_LINES_HINT = (
    ' Each review must be a separate record; in pandas, use to_json(orient="records", lines=True).'
)

Record = dict[str, Any]
_WHITESPACE = re.compile(r"\s*")


def is_json(prefix: bytes) -> bool:
    """Returns whether `prefix`, the first bytes of a file, starts a JSON object or an array of records."""
    return re.match(rb"(\xef\xbb\xbf)?\s*(\{|\[\s*([\[\]{]|$))", prefix) is not None


def read_json_records(stream: BinaryIO, source: str) -> Iterator[tuple[int, Record]]:
    """Yields (1-based line number, record) pairs from `stream`. `source` names it in error messages."""
    return parse_records(iter(partial(stream.read, BLOCK_SIZE), b""), source, 1)


def parse_records(blocks: Iterable[bytes], source: str, line_number: int) -> Iterator[tuple[int, Record]]:
    """Yields (line number, record) pairs. Numbers remain strings, so that ids are preserved verbatim.

    Args:
        blocks: Consecutive chunks of UTF-8 text, split at any byte.
        source: The input's name for error messages.
        line_number: The 1-based line number at which `blocks` starts.
    """
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    chunks = codecs.iterdecode(blocks, "utf-8-sig")
    text, offset, has_more_input = "", 0, True
    expected = "[{"  # the characters that may come next
    in_array = False
    while True:
        # Refill the buffer, so that any record within the limit is complete.
        if has_more_input and len(text) - offset <= MAX_LINE_LENGTH:
            try:
                chunk = next(chunks, None)
            except UnicodeDecodeError as error:
                raise build_json_encoding_error(source) from error
            text, offset, has_more_input = text[offset:] + (chunk or ""), 0, chunk is not None
            continue
        if offset == len(text):
            break
        start, character = offset, text[offset]
        if character.isspace():
            offset = _WHITESPACE.match(text, offset).end()  # type: ignore[union-attr]
        elif character not in expected:
            raise InputError(
                f"{source}, line {line_number}: expected a JSON record, found {text[offset : offset + 30]!r}."
            )
        elif character == "{":
            record, offset = _decode_record(decoder, text, offset, source, line_number)
            yield line_number, record
            expected = ",]" if in_array else "{"
        else:
            offset, in_array = offset + 1, character != "]"
            expected = {"[": "{]", ",": "{", "]": ""}[character]
        line_number += text.count("\n", start, offset)
    if in_array:
        raise InputError(
            f"{source}, line {line_number}: the JSON array is not closed, so the file is truncated."
        )


def _decode_record(
    decoder: json.JSONDecoder, text: str, offset: int, source: str, line_number: int
) -> tuple[Record, int]:
    try:
        record, end = decoder.raw_decode(text, offset)
        is_too_deep = text.count("{", offset, end) + text.count(
            "[", offset, end
        ) > MAX_NESTING_DEPTH and _exceeds_max_depth(record)
    except RecursionError:
        is_too_deep = True
    except json.JSONDecodeError as error:
        if len(text) - offset > MAX_LINE_LENGTH and (
            error.pos - offset > MAX_LINE_LENGTH or error.msg.startswith("Unterminated")
        ):
            raise build_line_length_error(source, line_number, JSON_LINES_HINT) from error
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise InputError(
            f"{source}, line {line_number}: the record is truncated or is not JSON ({cause})."
        ) from error
    if is_too_deep:
        raise InputError(
            f"{source}, line {line_number}: the record's nesting exceeds the limit "
            f"of {MAX_NESTING_DEPTH} levels."
        )
    if end - offset > MAX_LINE_LENGTH:
        raise build_line_length_error(source, line_number, JSON_LINES_HINT)
    return record, end


def _exceeds_max_depth(record: Record) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING_DEPTH):
        children = (child for node in level for child in (node.values() if isinstance(node, dict) else node))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
