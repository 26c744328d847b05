"""Recursion over nested containers. Planning imports this module, so it loads no numpy."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def iter_leaves(value: Any, *, sort_keys: bool = True) -> Iterator[Any]:
    """Yields the items of nested mappings, lists, tuples and sets, or `value` itself if it is none of these.

    A mapping gives its values: in key order with `sort_keys`, and otherwise in insertion order.
    """
    if isinstance(value, Mapping):
        value = [value[key] for key in (sorted(value, key=str) if sort_keys else value)]
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from iter_leaves(item, sort_keys=sort_keys)
    else:
        yield value


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """Returns `value` with `convert` applied to each item of its nested mappings, lists and tuples.

    Mappings become dictionaries in the same order, and tuples become lists.
    """
    if isinstance(value, Mapping):
        return {key: map_leaves(convert, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_leaves(convert, item) for item in value]
    return convert(value)
