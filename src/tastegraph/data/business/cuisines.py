"""Assigns each business one cuisine, one cuisine family and one style."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from tastegraph.data.readers.delimited import read_delimited
from tastegraph.errors import InputError

DEFAULT_TREE_PATH = Path(__file__).with_name("cuisine_tree.csv")
STYLES = ("romantic", "touristy", "hipster", "classy", "trendy", "casual")  # in order of precedence
GROUPS_SCHEMA = pa.schema([(name, pa.string()) for name in ("business_id", "cuisine", "family", "style")])
TREE_COLUMNS = ("category", "cuisine", "family", "specificity")


class CuisineNode(NamedTuple):
    """The cuisine and family of one category in the cuisine tree."""

    precedence: tuple[float, int]  # (-specificity, row index); a business gets its minimum node
    cuisine: str
    family: str


FALLBACK_NODE = CuisineNode((0, 0), "other", "other")


def read_cuisine_tree(path: Path = DEFAULT_TREE_PATH) -> dict[str, CuisineNode]:
    """Reads the CSV file at `path`, and returns the node of each case-folded Yelp category."""
    parsed = read_delimited(path, {name: (name,) for name in TREE_COLUMNS}, TREE_COLUMNS)
    tree: dict[str, CuisineNode] = {}
    family_by_cuisine: dict[str, str] = {}
    for name in TREE_COLUMNS:
        parsed.reject_rows(parsed.table[name].is_null(), name, "is missing.")
    text_columns = (parsed.table[name].to_pylist() for name in TREE_COLUMNS[:3])
    rows = zip(*text_columns, parsed.parse_finite_numbers("specificity"), strict=True)
    for row, (category, cuisine, family, specificity) in enumerate(rows):
        location, node = parsed.format_location(row), CuisineNode((-specificity, row), cuisine, family)
        if tree.setdefault(category.casefold(), node) is not node:
            raise InputError(f"{location}: the category {category!r} is listed twice.")
        if family_by_cuisine.setdefault(cuisine, family) != family:
            raise InputError(
                f"{location}: {cuisine!r} is in two families, {family_by_cuisine[cuisine]!r} and {family!r}."
            )
    return tree


def assign_groups(businesses: pa.Table, tree: Mapping[str, CuisineNode]) -> pa.Table:
    """Returns a `GROUPS_SCHEMA` table with a row for each of `businesses`, using the nodes of `tree`."""
    nodes = [
        min((tree[name] for name in map(str.casefold, categories) if name in tree), default=FALLBACK_NODE)
        for categories in businesses["categories"].to_pylist()
    ]
    styles = [
        next((style for style in STYLES if style in flags), "unknown")
        for flags in businesses["ambience"].to_pylist()
    ]
    cuisines, families = [node.cuisine for node in nodes], [node.family for node in nodes]
    return pa.table([businesses["business_id"], cuisines, families, styles], schema=GROUPS_SCHEMA)
