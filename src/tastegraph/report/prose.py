"""Builds HTML sentence fragments. Interpolated values are escaped unless they are `Markup`."""

import re
import shlex
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from tastegraph.report.numbers import format_interval, is_displayed_as_zero

_DIRECTORY_PATTERN = re.compile(r"(?<![\w:/.])[~.]*/(?:[^/\n]+/)+")
_MAX_NAMES = 4


class Caveat(NamedTuple):
    """A limitation of a figure or table."""

    heading: str  # a sentence, which is always visible
    text: str  # opens below the heading


class Finding(NamedTuple):
    """A question and its answer for the first section of a page, and what its own section adds."""

    question: str
    answer: Sequence[Markup]  # paragraphs
    details: Sequence[Markup] = ()  # paragraphs of its own section
    caveats: Sequence[Caveat] = ()  # for its own section


def format_html(template: str, *values: Any, **named_values: Any) -> Markup:
    """Formats the trusted HTML `template` like `str.format`, escaping `values` and `named_values`."""
    return Markup(template).format(*values, **named_values)


def format_code(text: str) -> Markup:
    """Returns `text` in a <code> element."""
    return format_html("<code>{}</code>", text)


def format_command(arguments: Iterable[str]) -> Markup:
    """Returns `arguments` as a shell-quoted command in HTML. Lines break only between arguments."""
    spans = (
        format_html("<span>{}</span>", argument if argument == "&&" else shlex.quote(argument))
        for argument in arguments
    )
    return format_html('<code class="command">{}</code>', Markup(" ").join(spans))


def join_with_and(items: Iterable[str]) -> Markup:
    """Joins one or more `items` as "a, b and c"."""
    *leading, last = items
    return format_html("{} and {}", Markup(", ").join(leading), last) if leading else format_html("{}", last)


def join_truncated(names: Sequence[str]) -> Markup:
    """Joins the first `_MAX_NAMES` of `names`, followed by the count of the others."""
    omitted_count = len(names) - _MAX_NAMES
    return join_with_and([*names[:_MAX_NAMES], f"{omitted_count} more"] if omitted_count > 0 else names)


def pluralize(count: int, noun: str) -> str:
    """Returns `count` followed by `noun`, in the plural unless `count` is 1."""
    suffix = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{suffix * (count != 1)}"


def format_gap_interval(low: float | None, high: float | None) -> str:
    """Returns the parenthesized interval that follows an absolute difference in a sentence.

    `low` and `high` bound the signed difference. The result is empty if either is None or both round to 0.
    """
    if low is None or high is None or (is_displayed_as_zero(low) and is_displayed_as_zero(high)):
        return ""
    low, high = (-high, -low) if low + high < 0 else (low, high)
    return f" (95% interval of the gap: {format_interval(low, high)})"


def strip_directories(value: Any) -> Any:
    """Replaces each path in `value` by its file name, recursing into dicts and lists.

    A model's error message can contain a local path, which the page must not disclose.
    """
    if isinstance(value, dict):
        return {key: strip_directories(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(strip_directories, value))
    return _DIRECTORY_PATTERN.sub("", value) if isinstance(value, str) else value
