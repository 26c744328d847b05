"""Parses implicit feedback in LightGCN's adjacency list format: a user id, then business ids, per line."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data.readers.columns import ParsedTable, build_encoding_error
from tastegraph.data.readers.options import ReaderOptions
from tastegraph.data.readers.wide_format import reject_unlabeled_matrix
from tastegraph.errors import InputError

_SAMPLE_LINE_COUNT = 50


def may_be_adjacency_list(prefix: bytes) -> bool:
    """Returns whether `prefix`, the first bytes of a file, contains only space-separated integers."""
    return re.fullmatch(rb"(\xef\xbb\xbf)?[\d \r\n]+", prefix) is not None and bool(
        re.search(rb"\d +\d", prefix)
    )


def parse_adjacency_list(content: bytes, source: str, options: ReaderOptions) -> ParsedTable | None:
    """Parses an adjacency list into one row per (user, business) pair.

    Args:
        content: The bytes of the whole file.
        source: The file name for error messages.
        options: Reader options. `line_per_user` disables the checks for an ambiguous format.

    Returns:
        The parsed pairs, or None if the file is a table: equally long lines with duplicate users.
    """
    try:
        text = pa.array(
            content.decode(options.encoding).removeprefix("\ufeff").splitlines(), pa.large_string()
        )
    except UnicodeError as error:
        raise build_encoding_error(source, options.encoding) from error
    text = pc.utf8_trim_whitespace(text)
    line_indices = np.flatnonzero(pc.binary_length(text).to_numpy())
    ids = pc.utf8_split_whitespace(text.take(line_indices))
    users, field_counts = pc.list_element(ids, 0), pc.list_value_length(ids).to_numpy()
    has_duplicate_users, is_rectangular = len(users.unique()) < len(users), len(np.unique(field_counts)) == 1
    if has_duplicate_users and is_rectangular and not options.line_per_user:
        return None
    if (has_duplicate_users or len(users) > 2) and users.to_pylist() == list(map(str, field_counts - 1)):
        raise InputError(
            f"{source}: the first field of every line is the count of the fields after it, not a user id. "
            "If the line number is the user, as in CiteULike's users.dat, write it in place of the count: "
            "awk '{$1 = NR - 1; print}' FILE > visits.txt"
        )
    if not options.line_per_user:
        reject_unlabeled_matrix(ids[:_SAMPLE_LINE_COUNT].to_pylist(), source, options.scale)
        if (
            has_duplicate_users
            or (is_rectangular and field_counts[0] > 2)
            or not pc.all(pc.ascii_is_decimal(ids.flatten())).as_py()
        ):
            raise InputError(
                f"{source} could be a table without a header, or have a line for each user. For a table, "
                "name its columns, as in `column_order: [user, business, stars]`. If each line is a user "
                "and then that user's businesses, set `line_per_user: true`.",
                overrides=[{"line_per_user": "true"}],
            )
    user_indices = np.repeat(np.arange(len(users)), field_counts - 1)
    table = pa.table({"user": users.take(user_indices), "business": pc.list_slice(ids, 1).flatten()})
    return ParsedTable(source, table, table.column_names, line_indices[user_indices] + 1)
