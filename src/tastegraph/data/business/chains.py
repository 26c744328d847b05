"""Normalizes business names, and groups the branches of a chain."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from tastegraph.numerics.arrays import IndexArray

STOP_WORDS = {"the", "and", "n", "restaurant", "restaurants", "co", "company", "inc", "llc"}
GENERIC_SUFFIXES = {
    "bar",
    "bistro",
    "brewery",
    "brewing",
    "cafe",
    "cuisine",
    "food",
    "grill",
    "grille",
    "kitchen",
}
MAX_BRAND_VARIANTS = 4  # a first token of more core names than this, such as "china", is not a brand
_BRANCH_SEPARATOR = re.compile(r"\s[-\u2013@]\s|\s[(#]")
_IGNORED_CHARACTERS = re.compile(
    r"[\u0300-\u036f'\u2019]"
)  # accents and apostrophes, which do not split tokens
_TOKEN = re.compile(r"[^\W_]+")


def normalize_business_name(name: str) -> str:
    """Returns `name` without letter case, spaces and punctuation: an exact-match key for chains.

    Unlike `assign_chains` it depends on no other business, so a model that must ignore unrated businesses
    can use it.
    """
    return re.sub(r"\W", "", name.casefold())


def tokenize(text: str) -> list[str]:
    """Splits `text` into tokens without letter case, accents and punctuation."""
    return _TOKEN.findall(
        _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", text.casefold().replace("&", " and ")))
    )


def normalize_text(text: str) -> str:
    """Returns `text` without letter case, accents, spaces and punctuation."""
    return "".join(tokenize(text))


def stem_tokens(tokens: Sequence[str]) -> list[str]:
    """Removes stop words and a trailing "s" from `tokens`. If all are stop words, returns them unchanged."""
    return [token.removesuffix("s") or token for token in tokens if token not in STOP_WORDS] or list(tokens)


def has_branch_suffix(name: str) -> bool:
    """Returns whether `name` ends in a branch's location or number, as "Blue Door - Airport" does."""
    return _BRANCH_SEPARATOR.search(name) is not None


def assign_chains(names: Sequence[str | None], categories: Sequence[Sequence[str]]) -> IndexArray:
    """Groups businesses into chains by name.

    Two businesses are in one chain if their core names are equal, or if one is a prefix of the other and
    they have a category in common, as with "Joe's" and "Joe's Old Fashioned Burgers".

    Args:
        names: The name of each business. A business without a name forms a singleton chain.
        categories: The categories of each business.

    Returns:
        The lowest business code in each business's chain, shape (n_businesses,).
    """
    core_names = [_extract_core_name(name or "") for name in names]
    categories_by_core: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for core, business_categories in zip(core_names, categories, strict=True):
        categories_by_core[core].update(business_categories)
    first_word_counts = Counter(core[0] for core in categories_by_core if core)

    def are_categories_compatible(left: set[str], right: set[str]) -> bool:
        """Returns whether `left` and `right` intersect, or exactly one of them is empty."""
        return bool(left & right) or bool(left) != bool(right)

    def find_brand(core: tuple[str, ...]) -> tuple[str, ...]:
        for length in range(1 if core and first_word_counts[core[0]] <= MAX_BRAND_VARIANTS else 2, len(core)):
            if core[:length] in categories_by_core and are_categories_compatible(
                categories_by_core[core], categories_by_core[core[:length]]
            ):
                return find_brand(core[:length])
        return core

    first_code_by_brand: dict[str | int, int] = {}
    chains = [
        first_code_by_brand.setdefault("".join(find_brand(core)) or code, code)
        for code, core in enumerate(core_names)
    ]
    return np.array(chains, np.int32)


def _extract_core_name(name: str) -> tuple[str, ...]:
    """Returns the stemmed tokens of `name` without its branch suffix and trailing `GENERIC_SUFFIXES`.

    The first two tokens are always kept, so that "Thai Grill" differs from "Thai Cafe".
    """
    tokens = stem_tokens(tokenize(_BRANCH_SEPARATOR.split(name)[0]))
    while len(tokens) > 2 and tokens[-1] in GENERIC_SUFFIXES:
        tokens.pop()
    return tuple(tokens)
