"""Normalizes city names."""

import re
import unicodedata

_ABBREVIATIONS = {"saint": "st", "sainte": "ste", "mount": "mt", "fort": "ft"}


def normalize_city(name: str) -> str:
    """Returns a key for `name` that ignores case, accents, spaces, punctuation and `_ABBREVIATIONS`."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))
    words = "".join(
        " " if unicodedata.category(character)[0] in "PZ" else character for character in unaccented
    ).split()
    return "".join(_ABBREVIATIONS.get(word, word) for word in words)
