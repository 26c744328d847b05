"""Imports an external tool's predictions or lists, and validates them against a study's folds."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tastegraph.data.ratings import Ratings
from tastegraph.data.readers.column_names import ALIASES
from tastegraph.data.readers.columns import NUMBER_PATTERN, Aliases, ParsedTable, select_columns
from tastegraph.data.readers.delimited import HeaderInferrer, read_delimited
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.evaluation.folds import PREDICTION_SCHEMA, Folds, lookup_codes
from tastegraph.evaluation.lists import LIST_SCHEMA, RankingEvaluator
from tastegraph.models.base import Prediction
from tastegraph.numerics.arrays import IndexArray
from tastegraph.numerics.indices import encode_pairs
from tastegraph.numerics.top_k import PADDING_INDEX

_KEY_ALIASES = {
    "fold": ("fold",),
    "user_id": ALIASES["user"],
    "business_id": ALIASES["business"],
}
_PREDICTION_ALIASES = {
    "prediction": ("prediction", "predicted", "estimate", "est", "score"),
    "fallback": ("fallback",),
}
_ORDER_ALIASES = {"rank": ("rank", "position"), "score": ("score", "prediction")}
_BOOLEAN_VALUES = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False, None: False}


def import_predictions(path: Path, folds: Folds) -> pa.Table:
    """Reads the predictions in `path` for the test pairs of `folds`, clipped to the rating scale.

    Returns:
        A table with `PREDICTION_SCHEMA`, aligned with `folds.test_pairs`.
    """
    if not folds.ratings.has_stars:
        raise NotApplicableError("it predicts stars, and this data has none")
    values, fallback = read_pair_predictions(path, folds.test_pairs, len(folds))
    return pa.table(
        [
            *folds.test_pairs.columns,
            folds.test_ratings.stars,
            np.clip(values, *folds.ratings.scale),
            fallback,
        ],
        schema=PREDICTION_SCHEMA,
    )


def read_pair_predictions(path: Path, pairs: pa.Table, fold_count: int) -> Prediction:
    """Reads the prediction in `path` for each row of `pairs` (fold, user_id, business_id), unclipped."""
    parsed = read_predictions(path, fold_count)
    rows = match_test_pairs(parsed, pairs)
    return Prediction(parsed.parse_finite_numbers("prediction")[rows], _parse_fallback_flags(parsed)[rows])


def import_lists(path: Path, evaluator: RankingEvaluator) -> pa.Table:
    """Reads the ranked lists in `path`, and returns a table with `LIST_SCHEMA`.

    Every user that `evaluator` selects must have a list. Other users' lists, and entries beyond
    `evaluator.length`, are ignored.
    """
    folds, ratings = evaluator.folds, evaluator.folds.ratings
    entries = _ListEntries(path, ratings, len(folds))
    rows = np.concatenate(
        [
            entries.select_rows(index, folds[index].train, evaluator.select_users(index), evaluator.length)
            for index in range(len(evaluator))
        ]
    )
    columns = [
        entries.fold_indices[rows],
        ratings.user_ids[entries.users[rows]],
        entries.positions[rows] + 1,
        ratings.business_ids[entries.businesses[rows]],
    ]
    return pa.table(dict(zip(LIST_SCHEMA.names, columns, strict=True)), LIST_SCHEMA)


def read_list_matrix(path: Path, train: Ratings, test_users: IndexArray, length: int) -> IndexArray:
    """Reads one fold's lists for the sorted `test_users`, which may only contain the candidates of `train`.

    Returns:
        Business codes of shape (len(test_users), length), best first, padded with `PADDING_INDEX`.
    """
    entries = _ListEntries(path, train, 1)
    entries.parsed.reject_rows(
        ~train.candidate_mask[entries.businesses],
        "business_id",
        "is not one of the `candidates` in {params}.",
    )
    rows = entries.select_rows(None, train, test_users, length)
    lists = np.full((len(test_users), length), PADDING_INDEX, np.int32)
    lists[np.searchsorted(test_users, entries.users[rows]), entries.positions[rows]] = entries.businesses[
        rows
    ]
    return lists


class _ListEntries:
    """The rows of the list file `path`, with the codes of `ratings`, for `fold_count` folds."""

    def __init__(self, path: Path, ratings: Ratings, fold_count: int) -> None:
        parsed = _read_file(path, _KEY_ALIASES | _ORDER_ALIASES, [], fold_count, _infer_list_header)
        self.parsed = parsed
        self.fold_indices = _parse_fold_indices(parsed, fold_count)
        self.users = lookup_codes(parsed.get_text("user_id"), ratings.user_ids)
        self.businesses = lookup_codes(parsed.get_text("business_id"), ratings.business_ids)
        for name, codes in (("user_id", self.users), ("business_id", self.businesses)):
            parsed.reject_rows(
                codes < 0, name, "is not in this study's ratings. Use the ids of data/ratings.parquet."
            )
        list_keys = encode_pairs(self.fold_indices, self.users)
        self.order, self.positions = _argsort_list_entries(parsed, list_keys)
        parsed.reject_rows(
            _find_duplicates(list_keys, self.businesses),
            "business_id",
            "is in this user's list for the second time.",
        )

    def select_rows(
        self, index: int | None, train: Ratings, test_users: IndexArray, length: int
    ) -> np.ndarray:
        """Validates fold `index`, and returns the rows of the first `length` entries of each test user.

        `index` is None for a command's file, which holds one fold of unknown index.
        """
        parsed, in_fold = self.parsed, self.fold_indices == (index or 0)
        fold_label = "this fold" if index is None else f"fold {index}"
        is_training_pair = in_fold.copy()
        is_training_pair[in_fold] = pc.is_in(  # `np.isin` is several times slower on such sparse keys
            encode_pairs(self.users[in_fold], self.businesses[in_fold]),
            pa.array(encode_pairs(train.users, train.businesses)),
        ).to_numpy(zero_copy_only=False)
        parsed.reject_rows(
            is_training_pair,
            "business_id",
            "is one of this user's training ratings, which a list must exclude.",
        )
        if len(missing_users := np.setdiff1d(test_users, self.users[in_fold])):
            raise InputError(
                f"{parsed.source} lacks a list for {len(missing_users):,} of the {len(test_users):,} users "
                f"who are scored in {fold_label}, such as {train.user_ids[missing_users[0]]!r}. Users "
                "without a training rating need one too."
            )
        min_candidate_count = train.candidate_mask.sum() - train.user_counts[test_users].min(
            initial=len(train)
        )
        if len(test_users) and (max_length := self.positions[in_fold].max() + 1) < min(
            length, min_candidate_count
        ):
            raise InputError(
                f"{parsed.source}: the longest list of {fold_label} has {max_length} entries, but "
                f"ranking.top and ranking.cutoffs require {length}. Supply longer lists, or lower "
                "those keys."
            )
        is_used = in_fold & np.isin(self.users, test_users) & (self.positions < length)
        return self.order[is_used[self.order]]


def read_predictions(path: Path, fold_count: int) -> ParsedTable:
    """Parses the prediction file `path`. The `fold` column is required if `fold_count` exceeds 1."""
    return _read_file(path, _KEY_ALIASES | _PREDICTION_ALIASES, ["prediction"], fold_count)


def _infer_list_header(row: list[str]) -> list[str] | None:
    """Returns the column names of Elliot's headerless list format, if `row` has that format."""
    return ["user_id", "business_id", "score"] if len(row) == 3 and re.match(NUMBER_PATTERN, row[2]) else None


def _read_file(
    path: Path,
    aliases: Aliases,
    required: Collection[str],
    fold_count: int,
    infer_header: HeaderInferrer | None = None,
) -> ParsedTable:
    """Parses a Parquet or delimited file, which must have the key columns and the `required` ones."""
    required = [*(["fold"] if fold_count > 1 else []), "user_id", "business_id", *required]
    if path.suffix.lower() not in (".parquet", ".pq"):
        return read_delimited(path, aliases, required, infer_header)
    try:
        return select_columns(pq.read_table(path), str(path), aliases, required)
    except (pa.ArrowInvalid, OSError) as error:
        raise InputError(f"{path} is not a valid Parquet file: {error}") from error


def _parse_fold_indices(parsed: ParsedTable, fold_count: int) -> np.ndarray:
    if "fold" not in parsed.table.column_names:
        return np.zeros(parsed.table.num_rows, np.int32)
    fold_indices = parsed.parse_finite_numbers("fold")
    parsed.reject_rows(
        ~np.isin(fold_indices, np.arange(fold_count)),
        "fold",
        f"is not one of the folds, 0 to {fold_count - 1}.",
    )
    return fold_indices.astype(np.int32)


def _argsort_list_entries(parsed: ParsedTable, list_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorts the rows by `list_keys`, then best first. Ties keep the file's order.

    Returns:
        The sorted row indices, and each row's zero-based position in its list. Both have shape (rows,).
    """
    if "rank" in parsed.table.column_names:
        sort_keys = parsed.parse_finite_numbers("rank")
        parsed.reject_rows(
            _find_duplicates(list_keys, sort_keys), "rank", "is given twice in this user's list."
        )
    elif "score" in parsed.table.column_names:
        sort_keys = -parsed.parse_finite_numbers("score")
        if parsed.is_header_inferred:
            _validate_descending_scores(parsed, list_keys, -sort_keys)
    else:
        raise InputError(
            f"{parsed.source}: no column gives the order of a list. Add one named 'rank' (lowest first) or "
            "'score' (highest first)."
        )
    order, positions = np.lexsort((sort_keys, list_keys)), np.empty(len(list_keys), np.int32)
    positions[order] = np.arange(len(order)) - np.searchsorted(list_keys[order], list_keys[order])
    return order, positions


def _validate_descending_scores(parsed: ParsedTable, list_keys: np.ndarray, scores: np.ndarray) -> None:
    """Raises unless `scores` descend within each list: a headerless third column could also be a rank."""
    order, is_increase = np.argsort(list_keys, kind="stable"), np.zeros(len(list_keys), bool)
    is_increase[order[1:]] = (np.diff(list_keys[order]) == 0) & (np.diff(scores[order]) > 0)
    parsed.reject_rows(
        is_increase,
        "score",
        "is higher than this user's previous one. A file without a header must have user, business and "
        "score, best first. Add the header user_id, business_id and either rank or score.",
    )


def _find_duplicates(list_keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns a mask of the rows that repeat the list key and value of an earlier row."""
    order, is_duplicate = np.lexsort((values, list_keys)), np.zeros(len(list_keys), bool)
    is_duplicate[order[1:]] = (np.diff(list_keys[order]) == 0) & (np.diff(values[order]) == 0)
    return is_duplicate


def match_test_pairs(parsed: ParsedTable, pairs: pa.Table) -> np.ndarray:
    """Returns the row index in `parsed` of each row of `pairs` (fold, user_id, business_id).

    Raises:
        InputError: A test pair is missing or duplicated, or a row is not a test pair.
    """
    fold_indices = _parse_fold_indices(parsed, pairs["fold"][-1].as_py() + 1)
    actual_columns = [pa.array(fold_indices), parsed.get_text("user_id"), parsed.get_text("business_id")]
    actual_keys, expected_keys = (
        pc.binary_join_element_wise(*(column.cast(pa.string()) for column in columns), "\0")
        for columns in (actual_columns, pairs.columns)
    )

    hint = "Were the predictions made on this study's folds.parquet?"
    is_unexpected = pc.invert(pc.is_in(actual_keys, expected_keys))
    parsed.reject_rows(
        is_unexpected, "user_id", f"with this business is not a test pair of that fold. {hint}"
    )
    is_duplicate = pc.index_in(actual_keys, actual_keys).to_numpy() != np.arange(len(actual_keys))
    parsed.reject_rows(is_duplicate, "user_id", "with this business is predicted for the second time.")
    rows = pc.index_in(expected_keys, actual_keys)
    if rows.null_count:
        first_missing = pairs.filter(rows.is_null()).slice(0, 1).to_pylist()[0]
        raise InputError(
            f"{parsed.source} lacks {rows.null_count:,} of the {len(rows):,} test pairs, such as "
            f"{first_missing}. Pairs with a cold-start user or business need a prediction too."
        )
    return rows.to_numpy()


def _parse_fallback_flags(parsed: ParsedTable) -> np.ndarray:
    if "fallback" not in parsed.table.column_names:
        return np.zeros(parsed.table.num_rows, bool)
    flags = [_BOOLEAN_VALUES.get(text) for text in pc.utf8_lower(parsed.get_text("fallback")).to_pylist()]
    parsed.reject_rows(np.array([flag is None for flag in flags]), "fallback", "is neither true nor false.")
    return np.array(flags)
