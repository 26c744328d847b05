"""Formats a response as a terminal table or as JSON."""

import json
import shutil
import textwrap
from typing import Any
from unicodedata import combining, east_asian_width

from tastegraph.recommend.query.request import MemberPrediction, Recommendation, Response


def format_json(response: Response) -> str:
    """Returns the rows of `response` as a JSON array, with floats rounded to 3 decimals."""

    def format_record(row: Recommendation | MemberPrediction) -> dict[str, Any]:
        return {
            key: round(value, 3) if isinstance(value, float) else value
            for key, value in row._asdict().items()
        }

    return json.dumps(
        [format_record(row) | {"people": list(map(format_record, row.people))} for row in response.rows],
        indent=1,
    )


def format_table(response: Response) -> str:
    """Returns the rows of `response` as an aligned text table, without its empty columns.

    Each reason is wrapped below its row, so that a narrow terminal does not break the columns.
    """
    stars_headers = (
        [f"Stars for {label}" for label in response.user_labels]
        if len(response.user_labels) > 1
        else ["Predicted stars"]
    )
    cells = [["#", "Name", "Cuisine", "Price", "Address", "City", "km", *stars_headers]]
    for row in response.rows:
        attributes = [row.name or row.business_id, row.cuisine, "$" * (row.price or 0), row.address, row.city]
        numbers = [
            row.distance_km,
            *([member.predicted_stars for member in row.people] or [row.predicted_stars]),
        ]
        cells.append(
            [
                str(row.rank),
                *(attribute or "" for attribute in attributes),
                *("" if number is None else f"{number:.1f}" for number in numbers),
            ]
        )
    columns = [
        _pad_column(list(map(sanitize_text, column)))
        for column in zip(*cells, strict=True)
        if any(column[1:])
    ]
    header, *lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    indent, width = " " * (len(columns[0][0]) + 4), max(shutil.get_terminal_size((200, 0)).columns, 40)
    text = [header]
    for line, row in zip(lines, response.rows, strict=True):
        text += [
            line,
            textwrap.fill(sanitize_text(row.reason), width, initial_indent=indent, subsequent_indent=indent),
        ]
    return "\n".join(text)


def sanitize_text(text: str) -> str:
    """Replaces unprintable characters in `text` by spaces, so that data cannot inject terminal escapes."""
    return "".join(character if character.isprintable() else " " for character in text)


def _pad_column(column: list[str]) -> list[str]:
    """Pads the cells of `column` to equal display width, allowing for wide and combining characters."""
    widths = [
        sum(2 if east_asian_width(character) in "WF" else not combining(character) for character in cell)
        for cell in column
    ]
    column_width = max(widths)
    return [cell + " " * (column_width - width) for cell, width in zip(column, widths, strict=True)]
