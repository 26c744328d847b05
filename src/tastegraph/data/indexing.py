"""Converts tables with string ids to `Ratings` with integer codes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data import schema
from tastegraph.data.extra_columns import get_extra_names
from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import DateArray, IndexArray
from tastegraph.numerics.indices import compact_indices

SORT_PROBE_LENGTH = 1000  # leading ids, which reveal most unsorted columns


def factorize_ids(ids: pa.ChunkedArray) -> tuple[IndexArray, pa.Array]:
    """Returns the code of each of `ids`, and the sorted unique ids that the codes index."""
    if _is_sorted(ids[:SORT_PROBE_LENGTH]) and _is_sorted(ids):  # as the users of a filtered table are
        is_first = np.append(True, pc.not_equal(ids[1:], ids[:-1]).to_numpy())
        return compact_indices(is_first), ids.filter(is_first).combine_chunks()
    encoded = pc.dictionary_encode(ids).combine_chunks()
    order = pc.sort_indices(encoded.dictionary)
    sorted_index = np.empty(len(order), np.int32)
    sorted_index[order.to_numpy()] = np.arange(len(order))
    return sorted_index.take(encoded.indices.to_numpy()), encoded.dictionary.take(order)


def _is_sorted(ids: pa.ChunkedArray) -> bool:
    """Returns whether `ids` has two or more values, in ascending order and without nulls."""
    return bool(pc.all(pc.greater_equal(ids[1:], ids[:-1]), skip_nulls=False).as_py())


def get_timestamps(table: pa.Table) -> DateArray | None:
    """Returns the `date` column of `table` as datetime64[ms], or None if the table has no dates."""
    if table["date"].null_count:
        return None
    return table["date"].to_numpy().astype("datetime64[ms]", copy=False)


def get_days(table: pa.Table) -> DateArray | None:
    """Returns the `date` column of `table` truncated to days, or None if the table has no dates."""
    timestamps = get_timestamps(table)
    return None if timestamps is None else timestamps.astype("datetime64[D]")


def get_time_column(table: pa.Table) -> str:
    """Returns the column that orders a user's reviews in time: `position` with `order: file`, else `date`."""
    return schema.POSITION.name if schema.POSITION.name in table.column_names else "date"


def encode_ratings(
    table: pa.Table, scale: Sequence[float] = (1, 5), record_tables: Sequence[pa.Table] = ()
) -> tuple[Ratings, np.ndarray]:
    """Builds `Ratings` from a table.

    Args:
        table: A `schema.REVIEWS` table. The rows of one (user, business) pair keep their order.
        scale: The minimum and maximum stars. Rows without stars get the maximum.
        record_tables: Tables whose columns are joined on `business_id` to make `Ratings.records`.

    Returns:
        The ratings, and the row index in `table` of each rating, shape (n_ratings,).
    """
    users, user_ids = factorize_ids(table["user_id"])
    businesses, business_ids = factorize_ids(table["business_id"])
    source_rows = np.argsort(users.astype(np.int64) * len(business_ids) + businesses, kind="stable")
    timestamps, has_positions = get_timestamps(table), schema.POSITION.name in table.column_names
    timestamps = None if timestamps is None else timestamps[source_rows]
    ratings = Ratings(
        users[source_rows],
        businesses[source_rows],
        table["stars"].fill_null(float(scale[1])).to_numpy()[source_rows],
        user_ids.to_numpy(zero_copy_only=False),
        business_ids.to_numpy(zero_copy_only=False),
        None if timestamps is None else timestamps.astype("datetime64[D]"),
        (float(scale[0]), float(scale[1])),
        align_records(business_ids, record_tables),
        has_stars=not table["stars"].null_count,
        positions=table[schema.POSITION.name].to_numpy()[source_rows] if has_positions else None,
        timestamps=timestamps,
        extra_columns=table.select(names).take(source_rows) if (names := get_extra_names(table)) else None,
    )
    return ratings, source_rows


def align_records(business_ids: pa.Array, record_tables: Sequence[pa.Table]) -> pa.Table | None:
    """Left-joins `record_tables` onto `business_ids`, in that order. Returns None if all are empty."""
    columns: dict[str, pa.ChunkedArray] = {}
    for table in record_tables:
        if table.num_rows:
            aligned = table.take(pc.index_in(business_ids, table["business_id"]))
            columns |= dict(zip(aligned.column_names, aligned.columns, strict=True))
    return pa.table(columns | {"business_id": business_ids}) if columns else None
