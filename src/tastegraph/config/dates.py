"""Parses the dates in a config."""

import re
from datetime import date
from typing import Any

_DATE_PATTERN = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[ T]00:00(?::00)?)?")


def parse_iso_date(value: Any) -> str:
    """Returns `value`, a date or text with the year first, as YYYY-MM-DD. Raises `ValueError` otherwise."""
    if not (match := _DATE_PATTERN.fullmatch(str(value).strip())):
        raise ValueError("it should be a date with the year first and no time of day, such as 2012-06-30")
    return date(*map(int, match.group(1, 3, 4))).isoformat()
