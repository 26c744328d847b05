"""Separates the columns that `extra_columns` requests from the parsed tables, and joins them to ratings."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data import schema
from tastegraph.data.readers.options import EXTRA_PREFIX

_REVIEW_KEYS = (*schema.REVIEWS.names, schema.POSITION.name)
_NULL_TOKENS = ("na", "n/a", "#n/a", "nan", "null", "none", "\\n")
# A code with a leading zero, or a comma that may separate either thousands or decimals.
_AMBIGUOUS_NUMBER_PATTERN = r"^0[\dxX]|^[+-]?[1-9]\d{0,2},\d{3}$"


def get_extra_names(table: pa.Table) -> list[str]:
    """Returns the names of the extra columns of `table`, with their prefix."""
    return [name for name in table.column_names if name.startswith(EXTRA_PREFIX)]


def drop_extra_columns(table: pa.Table) -> pa.Table:
    """Returns `table` without its extra columns."""
    return table.drop_columns(get_extra_names(table))


def select_rating_columns(reviews: pa.Table) -> pa.Table:
    """Returns the extra columns of `reviews`, with those that identify a review. Without any, no rows."""
    return _select_extra_columns(reviews, [name for name in _REVIEW_KEYS if name in reviews.column_names])


def select_business_columns(businesses: pa.Table) -> pa.Table:
    """Returns `business_id` and the extra columns of `businesses`. No rows if it has none."""
    return _select_extra_columns(businesses, ["business_id"])


def join_rating_columns(reviews: pa.Table, rating_columns: pa.Table | None) -> pa.Table:
    """Appends to `reviews` their extra columns from `rating_columns`, a result of `select_rating_columns`.

    Of several reviews with equal ids, stars and time, the first in the file supplies the values.
    """
    if rating_columns is None or not (names := get_extra_names(rating_columns)):
        return reviews
    keys = [name for name in _REVIEW_KEYS if name in reviews.column_names and not reviews[name].null_count]
    matches = (
        reviews.select(keys)
        .append_column("row", pa.array(np.arange(reviews.num_rows)))
        .join(
            rating_columns.select(keys).append_column("source", pa.array(np.arange(rating_columns.num_rows))),
            keys,
        )
    )
    source_rows = matches.group_by("row").aggregate([("source", "min")]).sort_by("row")["source_min"]
    for name in names:
        reviews = reviews.append_column(name, rating_columns[name].take(source_rows))
    return reviews


def _select_extra_columns(table: pa.Table, keys: list[str]) -> pa.Table:
    names = get_extra_names(table)
    columns = {key: table[key] for key in keys} | {name: _infer_type(table[name]) for name in names}
    return pa.table(columns) if names else pa.table(columns).schema.empty_table()


def _infer_type(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Casts `text` to int64, float64 or bool if every value allows it unambiguously."""
    if pc.any(pc.match_substring_regex(text, _AMBIGUOUS_NUMBER_PATTERN)).as_py():
        return text
    values = pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(_NULL_TOKENS)), None, text)
    values = pc.replace_substring(values, ",", ".")
    for data_type in (pa.int64(), pa.float64(), pa.bool_()):
        with suppress(pa.ArrowInvalid):
            return values.cast(data_type)
    return text
