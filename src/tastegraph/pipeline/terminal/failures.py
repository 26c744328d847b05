"""Formats the errors of a run's failed jobs, so that they fit on one screen."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

MAX_LINES = 20  # of all errors together
MAX_CAUSE_LINES = 16
MAX_LISTED_NAMES = 5
LINE_WIDTH = 80  # at which a long line counts as several


class JobFailure(NamedTuple):
    """The error of one failed job."""

    rule: str
    cause: str
    hint: str  # the suggested commands, or ""
    log: Path


def format_failures(failures: Sequence[JobFailure]) -> str:
    """Returns each distinct cause with its hint and log, while they fit, and the other jobs' rules."""
    lines: list[str] = []
    shown_causes, other_rules = set(), []
    for failure in failures:
        error = _truncate_text(f"Error in {failure.rule}: {failure.cause}")
        block = ["", *error.splitlines(), *failure.hint.splitlines(), f"Log: {failure.log}"]
        if lines and (failure.cause in shown_causes or _count_lines([*lines, *block]) > MAX_LINES):
            other_rules.append(failure.rule)
        else:
            lines += block
            shown_causes.add(failure.cause)
    if other_rules:
        lines.append(f"Also failed: {format_names(list(dict.fromkeys(other_rules)))}.")
    return "\n".join(lines)


def format_names(names: Sequence[str]) -> str:
    """Returns the first of `names`, and the number of the others."""
    other_count = len(names[MAX_LISTED_NAMES:])
    return ", ".join(names[:MAX_LISTED_NAMES]) + (f" and {other_count} more" if other_count else "")


def _count_lines(lines: Sequence[str]) -> int:
    return sum(1 + len(line) // LINE_WIDTH for line in lines)


def _truncate_text(text: str) -> str:
    """Keeps the start of a long `text`, which names the cause, and its end, which often names the fix."""
    lines = text.splitlines()
    if _count_lines(lines) <= MAX_CAUSE_LINES:
        return text
    rows = [line[start : start + LINE_WIDTH] for line in lines for start in range(0, len(line), LINE_WIDTH)]
    return "\n".join([*rows[: MAX_CAUSE_LINES - 4], "[...]", *rows[-3:]]) if rows[MAX_CAUSE_LINES:] else text
