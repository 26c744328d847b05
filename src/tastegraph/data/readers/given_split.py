"""Validates that the parts of a given split are non-empty and use consistent ids."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data import schema
from tastegraph.data.readers.options import TEST, TRAIN, VALIDATION
from tastegraph.errors import InputError


def validate_given_split(reviews: pa.Table, sources: Mapping[str, str]) -> list[str]:
    """Raises `InputError` if the training or test part is empty, or if held-out ids mismatch training ids.

    Args:
        reviews: The reviews of all parts, with the `schema.SPLIT` column.
        sources: The file name of each part, for messages.

    Returns:
        Notices about mismatches that are not errors.
    """
    parts = {part: reviews.filter(pc.equal(reviews[schema.SPLIT.name], part)) for part in sources}
    for part in (TEST, TRAIN):
        if not parts[part].num_rows:
            raise InputError(f"{sources[part]}: no row is marked {part}, so it is not a split.")
    notices = []
    for part in (VALIDATION, TEST):
        if parts[part].num_rows:
            labels = [f"{name} ({sources[name]})" for name in (TRAIN, part)]
            part_notices, disjoint_count = _compare_ids(parts[TRAIN], parts[part], *labels)
            # One disjoint id column is a cold-start split. With two, no test pair can be predicted.
            if part == TEST and disjoint_count == 2:
                raise InputError(" ".join([*part_notices, "Use the same ids in both."]))
            notices += part_notices
    return notices


def _compare_ids(
    train: pa.Table, held_out: pa.Table, train_label: str, held_out_label: str
) -> tuple[list[str], int]:
    """Returns notices, and the number of id columns in which `held_out` shares no value with `train`."""
    notices, disjoint_count = [], 0
    for column in ("user_id", "business_id"):
        train_ids, ids = train[column].unique(), held_out[column].unique()
        unseen = ids.filter(pc.invert(pc.is_in(ids, train_ids)))
        shared_count = len(ids) - len(unseen)
        matches = pc.index_in(_normalize_ids(unseen), _normalize_ids(train_ids))
        if reformatted_ids := unseen.filter(matches.is_valid()).to_pylist():
            message = (
                f"The {column} is {train_ids[matches.drop_null()[0].as_py()].as_py()!r} in {train_label} and "
                f"{reformatted_ids[0]!r} in {held_out_label}. Ids are compared as text, and "
                f"{len(reformatted_ids):,} of "
                f"{len(ids):,} differ in this way. Write the ids in the same form in both."
            )
            if len(reformatted_ids) > shared_count:
                raise InputError(message)
            notices.append(message)
        elif not shared_count:
            disjoint_count += 1
            notices.append(
                f"No {column} of {held_out_label}, such as {ids[0].as_py()!r}, is in {train_label}, "
                f"which has ids such as {train_ids[0].as_py()!r}."
            )
    return notices, disjoint_count


def _normalize_ids(ids: pa.Array) -> pa.Array:
    """Removes export artifacts from `ids`: letter case, and an integer's leading zeros and decimal part."""
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"^0*(\d+)([.,]0+)?$", r"\1")
