"""Replaces "business" by "item" in the pages and figures of data that has no restaurants."""

import re

# Excludes config keys and values, paths and identifiers, such as `side: business` and `business_penalty`.
_BUSINESS_PATTERN = re.compile(
    r"(?:\b(?P<article>[Aa])\s+|(?<![\w/.\-“])(?!(?<=: )business\b))"
    r"(?P<initial>[Bb])usiness(?P<plural>es)?(?![\w/”]|\.\w|: (?:true|false))"
)


def adapt_wording(text: str, has_restaurants: bool) -> str:
    """Returns `text`, with "item" for each "business" unless `has_restaurants`."""
    return text if has_restaurants else _BUSINESS_PATTERN.sub(_format_item, text)


def _format_item(match: re.Match[str]) -> str:
    article = f"{match['article']}n " if match["article"] else ""
    return article + ("Item" if match["initial"] == "B" else "item") + "s" * bool(match["plural"])
