"""Errors that users see as one message, with no traceback."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

# Config keys that are set together: dotted key -> its value as YAML text, such as {"split.folds": "1"}.
type Override = Mapping[str, str]


class InputError(ValueError):
    """Invalid user input. `message` names the cause and the fix.

    `overrides` has one item for each alternative fix. The workflow prints a complete command for each.
    """

    def __init__(self, message: str = "", *, overrides: Sequence[Override] = ()) -> None:
        super().__init__(message)
        self.overrides = list(overrides)


class NotApplicableError(InputError):
    """The data lacks a field that an estimator requires. The study skips that estimator and continues."""


class CommandError(InputError):
    """An entry's `command` failed, or wrote no valid output."""


@contextmanager
def locate_command_errors(location: str) -> Iterator[None]:
    """Prefixes a `CommandError` with `location`, such as the fold, which an estimator does not know."""
    try:
        yield
    except CommandError as error:
        raise CommandError(f"{location}: {error}") from None


def format_close_matches(name: str, candidates: Iterable[str]) -> str:
    """Returns " Did you mean ...?" with the `candidates` most similar to `name`, or "" if none is."""
    candidates_by_casefold = {candidate.casefold(): candidate for candidate in sorted(candidates)}
    matches = [
        candidates_by_casefold[match] for match in get_close_matches(name.casefold(), candidates_by_casefold)
    ]
    return f" Did you mean {' or '.join(map(repr, matches))}?" if matches else ""
