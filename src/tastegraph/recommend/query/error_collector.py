"""Collects the input errors of a request, so that the user can correct them all at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from tastegraph.errors import InputError

MAX_ERRORS = 100


class ErrorCollector:
    """Accumulates the distinct messages of `InputError`s, in order of occurrence."""

    def __init__(self) -> None:
        self.messages: dict[str, None] = {}

    @contextmanager
    def collect(self, location: str = "") -> Iterator[None]:
        """Catches an `InputError` and records it with the prefix `location`. Raises at `MAX_ERRORS`."""
        try:
            yield
        except InputError as error:
            self.messages[f"{location}: {error}" if location else str(error)] = None
            if len(self.messages) >= MAX_ERRORS:
                raise InputError("\n".join([*self.messages, f"Stopped after {MAX_ERRORS} errors."])) from None

    def raise_if_any(self) -> None:
        """Raises one `InputError` with a line per recorded message, if there are any."""
        if self.messages:
            raise InputError("\n".join(self.messages))
