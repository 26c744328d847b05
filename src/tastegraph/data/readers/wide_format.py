"""Detects a user-by-business matrix, which the readers do not accept."""

import re
from collections.abc import Iterable, Sequence

from tastegraph.data.readers.columns import NUMBER_PATTERN
from tastegraph.errors import InputError

_MAX_LONG_FORMAT_WIDTH = 4  # user, business, stars, date


def reject_labeled_matrix(rows: Sequence[Sequence[str]], source: str, scale: Sequence[float]) -> None:
    """Raises `InputError` if each of `rows` has a unique id followed only by ratings within `scale`.

    `rows` are the first rows below the header of the file `source`.
    """
    if (
        len(rows) > 1
        and len({row[0] for row in rows}) == len(rows)
        and max(map(len, rows)) > 2
        and _are_ratings((cell for row in rows for cell in row[1:]), scale)
    ):
        raise _build_error(
            source, 'pd.read_csv(FILE, sep=None, engine="python", index_col=0)', "`columns.business`"
        )


def reject_unlabeled_matrix(rows: Sequence[Sequence[str]], source: str, scale: Sequence[float]) -> None:
    """Raises `InputError` if `rows` contain only ratings within `scale`.

    `rows` are the first rows of the headerless file `source`.
    """
    widths = set(map(len, rows))
    if (
        len(rows) > 1
        and len(widths) == 1
        and widths.pop() > _MAX_LONG_FORMAT_WIDTH
        and _are_ratings((cell for row in rows for cell in row), scale)
    ):
        raise _build_error(
            source, 'pd.read_csv(FILE, sep=None, engine="python", header=None)', "`column_order`"
        )


def _are_ratings(cells: Iterable[str], scale: Sequence[float]) -> bool:
    """Returns whether every cell is blank, 0 or a number within `scale`."""
    return all(
        re.match(NUMBER_PATTERN, cell)
        and ((value := float(cell.replace(",", "."))) == 0 or scale[0] <= value <= scale[1])
        for cell in filter(None, cells)
    )


def _build_error(source: str, read_call: str, option_name: str) -> InputError:
    return InputError(
        f"{source} looks like a matrix with a row for each user and a column for each business. "
        "A row is needed for each rating. Reshape it with pandas:\n"
        f"  {read_call}.stack().dropna()"
        '.rename_axis(["user", "business"]).rename("stars").to_csv("ratings.csv")\n'
        "If 0 means not rated, also use `unrated: 0`. "
        f"If the file has a row for each rating already, use {option_name}."
    )
