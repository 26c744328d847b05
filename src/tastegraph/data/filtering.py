"""Filters reviews into a study's ratings: deduplication, business filters, and the k-core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data import schema
from tastegraph.data.business.cities import normalize_city
from tastegraph.data.filter_errors import build_filter_error, build_missing_business_file_error
from tastegraph.data.filter_steps import FilterStep
from tastegraph.data.indexing import factorize_ids, get_days
from tastegraph.data.selection import find_latest_rows, iter_threshold_masks
from tastegraph.data.splitting.cutoff import find_cutoff_date
from tastegraph.data.splitting.windows import Window, find_windows
from tastegraph.errors import InputError, format_close_matches
from tastegraph.numerics.indices import encode_pairs


class FilterStepCounts(NamedTuple):
    """The counts that remain after one filter step. The field names are the keys of funnel.json."""

    step: str  # the value of a `FilterStep`
    ratings: int
    users: int
    businesses: int


@dataclass(frozen=True)
class FilterResult:
    """The output of `filter_reviews`. A review is in scope if it passes the business filters."""

    ratings: pa.Table  # sorted by user_id and business_id
    below_thresholds: pa.Table  # in scope, but dropped by the minimum review counts
    repeats: pa.Table  # the duplicate reviews of the pairs in `ratings` and `below_thresholds`
    businesses: pa.Table  # every business in scope
    funnel: list[FilterStepCounts]
    first_test_day: str | None  # the ISO cutoff date of a temporal split, or the last one of a rolling split
    windows: list[Window]  # the test windows of a rolling split


def filter_reviews(
    reviews: pa.Table,
    businesses: pa.Table,
    *,
    categories: Sequence[str] = (),
    cities: Sequence[str] = (),
    states: Sequence[str] = (),
    min_user_reviews: int = 0,
    min_business_reviews: int = 0,
    repeat: bool = True,
    test_fraction: float | None = None,
    rolling: Mapping[str, Any] | None = None,
) -> FilterResult:
    """Deduplicates `reviews`, filters them by business, and applies the minimum review counts.

    With the defaults, it only keeps the latest review of each (user, business) pair whose business is in
    `businesses`. The test ratings of a given split do not count toward the minimums, and none may be dropped.

    Args:
        reviews: A `schema.REVIEWS` table, with optional `schema.POSITION` and `schema.SPLIT` columns.
        businesses: A `schema.BUSINESSES` table; empty if the data has no business file.
        categories: Keeps the businesses in any of these categories; empty keeps all.
        cities: Keeps the businesses in any of these cities; empty keeps all.
        states: Keeps the businesses in any of these states; empty keeps all.
        min_user_reviews: The minimum rating count of a user.
        min_business_reviews: The minimum rating count of a business.
        repeat: Whether to apply the minimums until both hold (the k-core), instead of once.
        test_fraction: For a temporal split, the fraction of the in-scope reviews on or after the cutoff date.
            Those do not affect the training set: a pair keeps its latest review before the cutoff, and only
            such reviews count toward the minimums.
        rolling: For a rolling split, the keyword arguments of `find_windows`. The result is that of a
            temporal split at the last cutoff; `split_rolling` derives every fold from it.

    Returns:
        The kept and the dropped ratings, and the counts after each step.

    Raises:
        InputError: If no rating remains, a category, city or state matches no business, or a given split
            loses a test pair or has a pair in two sets.
    """
    user_codes, user_ids = factorize_ids(reviews["user_id"])
    business_codes, business_ids = factorize_ids(reviews["business_id"])
    funnel: list[FilterStepCounts] = []
    has_given_split = "split" in reviews.column_names
    is_test = (
        pc.equal(reviews["split"], "test").to_numpy() if has_given_split else np.zeros(len(user_codes), bool)
    )

    test_pair_count = 0
    first_test_day: np.datetime64 | None = None
    windows: list[Window] = []

    def record_step(step: FilterStep, rows: np.ndarray) -> np.ndarray:
        counts = (len(user_ids), len(business_ids))
        if len(rows) < reviews.num_rows:
            counts = (_count_distinct(user_codes[rows]), _count_distinct(business_codes[rows]))
        funnel.append(FilterStepCounts(step.value, len(rows), *counts))
        if has_given_split and (lost_count := test_pair_count - int(np.count_nonzero(is_test[rows]))) > 0:
            raise _build_lost_pairs_error(step, lost_count, test_pair_count)
        if not len(rows):
            raise InputError(_format_empty_result_message(funnel, first_test_day))
        return rows

    def select_rows(table: pa.Table, rows: np.ndarray) -> np.ndarray:
        is_in_table = pc.is_in(business_ids, table["business_id"]).to_numpy(zero_copy_only=False)
        return rows[is_in_table[business_codes[rows]]]

    def take_reviews(rows: np.ndarray) -> pa.Table:
        if not len(rows):
            return reviews.schema.empty_table()
        if len(rows) == reviews.num_rows and (rows[1:] > rows[:-1]).all():
            return reviews
        # The unique ids are far smaller than their columns, so gathering from them misses the CPU cache less.
        ids = {"user_id": (user_ids, user_codes), "business_id": (business_ids, business_codes)}
        columns = [
            ids[name][0].take(ids[name][1][rows]) if name in ids else reviews[name].take(rows)
            for name in reviews.column_names
        ]
        return pa.table(columns, schema=reviews.schema)

    record_step(FilterStep.READ, np.arange(reviews.num_rows))
    pair_keys = encode_pairs(user_codes, business_codes)
    rows = record_step(FilterStep.LATEST_REVIEW, find_latest_rows(reviews, pair_keys))
    test_pair_count = int(np.count_nonzero(is_test[rows]))
    if has_given_split:
        _validate_disjoint_splits(reviews, pair_keys, rows)
    if businesses.num_rows:
        rows = record_step(FilterStep.IN_BUSINESS_FILE, select_rows(businesses, rows))
    for step, key, column, requested_values in (
        (FilterStep.CATEGORIES, "categories", "categories", categories),
        (FilterStep.STATES, "states", "state", states),
        (FilterStep.CITIES, "cities", "city", cities),
    ):
        if requested_values:
            businesses = _filter_businesses(businesses, key, column, requested_values, has_given_split)
            rows = record_step(step, select_rows(businesses, rows))

    is_in_scope = (np.bincount(business_codes[rows], minlength=len(business_ids)) > 0).take(business_codes)
    if test_fraction is not None or rolling:
        days = get_days(reviews)
        days_in_scope = None if days is None else days[is_in_scope]
        if test_fraction is not None:
            first_test_day = find_cutoff_date(days_in_scope, test_fraction)
        elif rolling:
            windows = find_windows(days_in_scope, **rolling)
            first_test_day = np.datetime64(windows[-1]["first_day"])
        is_test = np.asarray(days) >= first_test_day
        rows = find_latest_rows(reviews, pair_keys, priorities=~is_test)
        rows = rows[is_in_scope[rows]]
    is_in_scope[rows], is_counted = False, ~is_test[rows]

    min_counts = (min_user_reviews, min_business_reviews)
    masks = iter_threshold_masks((user_codes[rows], business_codes[rows]), min_counts, is_counted, repeat)
    for step, is_kept in zip((FilterStep.THRESHOLDS, FilterStep.REPEATED_THRESHOLDS), masks, strict=False):
        if max(min_counts) > 0:
            record_step(step, rows[is_kept])
    return FilterResult(
        take_reviews(rows[is_kept]),
        take_reviews(rows[~is_kept]),
        reviews.filter(is_in_scope).sort_by([(name, "ascending") for name in schema.REVIEWS.names]),
        businesses.sort_by("business_id"),
        funnel,
        None if first_test_day is None else str(first_test_day),
        windows,
    )


def deduplicate_reviews(reviews: pa.Table) -> pa.Table:
    """Returns the latest review of each pair in `reviews`, ignoring and dropping the `split` column."""
    columns = [name for name in reviews.column_names if name != schema.SPLIT.name]
    return filter_reviews(reviews.select(columns), schema.BUSINESSES.empty_table()).ratings


def _count_distinct(codes: np.ndarray) -> int:
    return int(np.count_nonzero(np.bincount(codes)))


def _filter_businesses(
    businesses: pa.Table, key: str, column: str, requested_values: Sequence[str], has_given_split: bool
) -> pa.Table:
    """Returns the `businesses` whose `column` matches any of `requested_values`, from `filter.<key>`."""
    if not businesses.num_rows:
        raise build_missing_business_file_error(key, has_given_split)
    column_values = businesses[column].to_pylist()
    labels = (
        column_values if column == "categories" else [[value] if value else [] for value in column_values]
    )
    available_names = {name for value in labels for name in value}
    normalize = normalize_city if column == "city" else str.casefold
    normalized = {name: normalize(name.strip()) for name in available_names | set(requested_values)}
    available_keys = {normalized[name] for name in available_names}
    for name in requested_values:
        if normalized[name] not in available_keys:
            suggestion = format_close_matches(name, available_names)
            if column == "state" and available_names:  # codes such as AZ have no close match to a name
                suggestion = f" The states are: {', '.join(sorted(available_names)[:60])}."
            hint = suggestion or f" Set `filter.{key}: []` to keep every business."
            raise InputError(
                f"filter.{key}: no business has {name!r}.{hint}",
                overrides=[] if suggestion else [{f"filter.{key}": "[]"}],
            )
    requested_keys = {normalized[name] for name in requested_values}
    return businesses.filter([any(normalized[name] in requested_keys for name in value) for value in labels])


def _validate_disjoint_splits(reviews: pa.Table, pair_keys: np.ndarray, latest_rows: np.ndarray) -> None:
    """Raises `InputError` if a pair has reviews with different `split` values."""
    latest_row_of_pair = latest_rows[np.searchsorted(pair_keys[latest_rows], pair_keys)]
    conflicting_rows = np.flatnonzero(
        pc.not_equal(reviews["split"], reviews["split"].take(latest_row_of_pair)).to_numpy()
    )
    if len(conflicting_rows):
        first, second = reviews.take(
            [conflicting_rows[0], latest_row_of_pair[conflicting_rows[0]]]
        ).to_pylist()
        raise InputError(
            f"(user, business) pairs that occur in two sets of the given split: "
            f"{len(np.unique(pair_keys[conflicting_rows])):,}, such as user "
            f"{first['user_id']!r} and business "
            f"{first['business_id']!r}, in both {first['split']} and {second['split']}. This "
            "leaks held-out ratings "
            "into training. Remove each pair from one set."
        )


def _build_lost_pairs_error(step: FilterStep, lost_count: int, total_count: int) -> InputError:
    cause = (
        f"A given split is scored on all its {total_count:,} test pairs, but {lost_count:,} would be dropped "
        f"at the step '{step}'."
    )
    if step == FilterStep.IN_BUSINESS_FILE:
        return InputError(
            f"{cause} Add their businesses to the business file, or remove that file from the data directory."
        )
    return build_filter_error(cause)


def _format_empty_result_message(funnel: list[FilterStepCounts], first_test_day: np.datetime64 | None) -> str:
    lines = "".join(
        f"\n  {step}: {ratings:,} ratings, {users:,} users, {businesses:,} businesses"
        for step, ratings, users, businesses in funnel
    )
    if funnel[-1].step == FilterStep.IN_BUSINESS_FILE:
        hint = "The ids of the two files do not match. Take both from the same release."
    else:
        hint = (
            "Lower filter.min_user_reviews or filter.min_business_reviews, "
            "or add values to filter.categories, filter.states or filter.cities."
        )
    if first_test_day is not None:
        hint = f"The thresholds count only the ratings before the cutoff, {first_test_day}. {hint}"
    return f"No ratings are left after filtering.{lines}\n{hint}"
