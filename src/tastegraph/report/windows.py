"""Describes the test windows of a rolling split."""

from collections.abc import Mapping, Sequence

_MAX_LISTED_WINDOWS = 6


def format_window(window: Mapping[str, str]) -> str:
    """Returns the first and the last day of `window`."""
    return f"{window['first_day']} to {window['last_day']}"


def describe_windows(windows: Sequence[Mapping[str, str]]) -> str:
    """Returns a phrase that names the dates of `windows`. A long list is reduced to its ends."""
    spans = list(map(format_window, windows))
    if len(spans) == 1:
        return f"{spans[0]} is tested, after training on the earlier ratings"
    dates = ", ".join(spans) if len(spans) <= _MAX_LISTED_WINDOWS else f"first {spans[0]}, last {spans[-1]}"
    return f"{len(spans)} windows are tested ({dates}), each after training on the earlier ratings"
