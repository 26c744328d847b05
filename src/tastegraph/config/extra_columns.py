"""Rejects the extra columns that summarize all ratings, including the test ratings."""

import re

_SUMMARY_PATTERN = (
    r"(review|rating)s?count|num(ber)?(of)?(review|rating)s|ratingnumber"
    r"|(average|avg|mean|business)(star|rating)s?"
)
# In a ratings table, `stars` is the rating itself, which the reader reports.
_PATTERN_BY_TABLE = {"ratings": _SUMMARY_PATTERN, "businesses": f"{_SUMMARY_PATTERN}|stars|rating"}


def validate_extra_columns(table: str, names: list[str]) -> list[str]:
    """Returns `names`, the columns of `table`, or raises `ValueError` if one is a summary of the ratings."""
    for name in names:
        key = re.sub(r":(token|float)$|[\W_]", "", name.casefold())
        if re.fullmatch(f"(business|item|user)?({_PATTERN_BY_TABLE[table]})", key):
            raise ValueError(
                f"{name!r} is computed from all ratings, so it would leak the test ratings. "
                "Use the training set's business_means, business_counts, user_means or user_counts"
            )
    return names
