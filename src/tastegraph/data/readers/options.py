"""Reader options and their error type. docs/data.md documents each option."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from tastegraph.errors import InputError, Override

QuoteStyle = Literal["doubled", "backslash", "literal"]
RowOrder = Literal["file"]
InvalidRowPolicy = Literal["error", "drop"]

# Maps each part of a given split to its file name, or to None to infer the file from the file names.
GivenSplit = Mapping[str, str | None]
SPLIT_PARTS = TRAIN, VALIDATION, TEST = "train", "validation", "test"
PART_ALIASES = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("validation", "valid", "val", "dev", "tune", "tuning"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TEST),
}

# The prefix of a requested extra column in the parsed tables, so that its name cannot collide with a field.
EXTRA_PREFIX = "extra:"


@dataclass(frozen=True)
class ReaderOptions:
    """The config keys that control how the ratings and businesses are parsed."""

    columns: Mapping[str, str | bool | None] = field(default_factory=dict)  # a column name; False disables
    scale: Sequence[float] = (1, 5)
    column_order: Sequence[str] | None = None
    line_per_user: bool = False
    encoding: str = "utf-8"
    quotes: QuoteStyle | None = None
    date_format: str | None = None
    order: RowOrder | None = None  # "file": each user's rows are in time order
    unrated: float | None = None  # rows with these stars are dropped
    invalid_rows: InvalidRowPolicy = "error"
    split: GivenSplit | None = None  # None unless `split.kind` is "given"
    extra_columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by "ratings" or "businesses"

    def get_extra_aliases(self, table: str) -> dict[str, list[str]]:
        """Returns the column name of each extra field of `table`, which is "ratings" or "businesses"."""
        return {EXTRA_PREFIX + name: [name] for name in self.extra_columns.get(table, ())}


class ReaderOptionError(InputError):
    """An error that a reader option can fix.

    The options do not apply to every file, so `hint` and `hint_overrides` are shown only within
    `append_option_hints`.
    """

    def __init__(self, message: str, hint: str = "", hint_overrides: Sequence[Override] = ()) -> None:
        super().__init__(message)
        self.hint, self.hint_overrides = hint, hint_overrides


@contextmanager
def append_option_hints() -> Iterator[None]:
    """Re-raises a `ReaderOptionError` with its hint. Use it for inputs to which `ReaderOptions` applies."""
    try:
        yield
    except ReaderOptionError as error:
        raise InputError(f"{error} {error.hint}".rstrip(), overrides=error.hint_overrides) from error
