"""Writes CSV with protection against formula injection in spreadsheets."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Writes a header and the `columns` of `rows` to `path`, escaped as in `render_csv`."""
    value_rows = ([row[column] for column in columns] for row in rows)
    path.write_text(render_csv([columns, *value_rows]), encoding="utf-8", newline="")


def render_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Returns `rows` as CSV. None is an empty cell; text that starts like a formula gets an apostrophe."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_escape_cell, row) for row in rows)
    return buffer.getvalue()


def unescape_cell(text: str) -> str:
    """Removes the apostrophe that `render_csv` puts before `text` such as "+dates"."""
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_PREFIXES) else text


def _escape_cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES) else value
