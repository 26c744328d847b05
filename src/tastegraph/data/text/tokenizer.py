"""Splits text into terms by fixed rules, so that no text affects the terms of another."""

import re
import unicodedata

MAX_TERM_LENGTH = 30
# English function words. Negations, intensifiers and contrasts are absent, because they carry sentiment.
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about also am an and are as at be been being by for from had has have he her here him his i im in
        into is it its ive me my of on or our she that the their them there these they this those to us was we
        were what when where which while who with you your""",
    )
)
_IGNORED_CHARACTERS = re.compile("['\u2019\u0300-\u036f]")  # apostrophes and accents
_UNSPACED_CHARACTERS = "\u3041-\u30fa\u3400-\u9fff"  # kana and Han: each character is a term
# `\w` excludes the vowel signs of the scripts from Devanagari to Lao. U+0964 and U+0965 end a sentence.
_TERM = re.compile(
    rf"[{_UNSPACED_CHARACTERS}]|(?:[^\W_{_UNSPACED_CHARACTERS}]|[\u0900-\u0963\u0966-\u0eff])+"
)


def extract_terms(text: str) -> list[str]:
    """Returns the terms of `text` in order: its words in lower case, without accents and `STOP_WORDS`."""
    normalized = _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return [
        term
        for term in _TERM.findall(unicodedata.normalize("NFC", normalized))
        if term not in STOP_WORDS and len(term) <= MAX_TERM_LENGTH
    ]
