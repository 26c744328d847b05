"""Data sets of ratings with external ids, loaded from files or from DataFrames."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.api.text import TextSource, find_text_tables
from tastegraph.config.schema import Filter, Split, check_config
from tastegraph.data import schema
from tastegraph.data.business.cuisines import DEFAULT_TREE_PATH, assign_groups, read_cuisine_tree
from tastegraph.data.demo import write_demo_city
from tastegraph.data.extra_columns import (
    drop_extra_columns,
    join_rating_columns,
    select_business_columns,
    select_rating_columns,
)
from tastegraph.data.filter_steps import FilterStep
from tastegraph.data.filtering import FilterStepCounts, filter_reviews
from tastegraph.data.indexing import align_records, encode_ratings, get_days
from tastegraph.data.ratings import Ratings
from tastegraph.data.readers.source import RawData, read_source, read_tables
from tastegraph.data.splitting.rolling import split_rolling
from tastegraph.data.splitting.test_sets import PAIR_COLUMNS, split_test_pairs
from tastegraph.data.splitting.windows import Window, find_windows
from tastegraph.data.text.corpus import Corpus
from tastegraph.errors import InputError
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.rolling_folds import RollingFolds

UNKNOWN_ID = "\U0010ffff"  # sorts last; the id of the sentinel code for users and businesses not in the data


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Ratings, with one row per (user, business) pair. Create an instance with `load` or `from_frame`."""

    table: pa.Table
    businesses: pa.Table
    scale: tuple[float, float] = (1.0, 5.0)
    funnel: list[FilterStepCounts] = field(default_factory=list)  # the counts after each filter step so far
    dropped: dict[str, int] = field(default_factory=dict)  # rows that the reader dropped, by reason
    cuisine_tree: Path = DEFAULT_TREE_PATH
    test_share: float | None = None  # with `first_test_day`, the temporal cutoff that `filter` set
    first_test_day: str | None = None
    repeats: pa.Table | None = None  # other reviews of the same pairs, which a temporal cutoff may select
    extra_training_ratings: pa.Table | None = None  # with `train_on="all"`, those below the thresholds
    # For a rolling split: the last `filter` call's settings, and the tables of all reviews before its
    # thresholds. There are no tables if an earlier call had applied thresholds.
    filter_config: Filter | None = None
    unthresholded_tables: tuple[pa.Table, ...] = ()
    rating_columns: pa.Table | None = None  # the tables of `extra_columns`
    business_columns: pa.Table | None = None
    text_source: TextSource | None = None
    _corpora: dict[tuple[frozenset[str], bool], Corpus] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return self.table.num_rows

    def __repr__(self) -> str:
        _, ratings, users, businesses = self.funnel[-1]
        return f"<Dataset: {ratings:,} ratings by {users:,} users of {businesses:,} businesses>"

    @property
    def is_thresholded(self) -> bool:
        """Whether `filter` has applied the minimum review counts."""
        return any(step.step == FilterStep.THRESHOLDS for step in self.funnel)

    def filter(self, *, test_share: float | None = None, **settings: Any) -> Dataset:
        """Returns the data set after the study's filter.

        Args:
            test_share: The test fraction of a later temporal cross-validation. It sets the cutoff date, and
                the thresholds then count only the ratings before that date.
            **settings: The config keys under `filter`, with the same defaults.
        """
        if test_share is not None and self.is_thresholded:
            raise InputError(
                "test_share requires unfiltered data: the thresholds already counted future ratings. "
                "Call `load` again."
            )
        config = check_config(
            {"filter": settings, "split": {} if test_share is None else {"test_share": test_share}}
        )
        reviews = self.table if self.repeats is None else pa.concat_tables([self.table, self.repeats])
        filter_options = config.filter.model_dump(exclude={"train_on"})
        filtered = filter_reviews(reviews, self.businesses, **filter_options, test_fraction=test_share)
        completed_steps = {FilterStep.READ, FilterStep.LATEST_REVIEW, FilterStep.IN_BUSINESS_FILE}
        return replace(
            self,
            table=filtered.ratings,
            businesses=filtered.businesses,
            funnel=self.funnel + [step for step in filtered.funnel if step.step not in completed_steps],
            test_share=test_share,
            first_test_day=filtered.first_test_day,
            repeats=filtered.repeats.join(
                filtered.ratings.select(PAIR_COLUMNS), PAIR_COLUMNS, join_type="left semi"
            ),
            extra_training_ratings=filtered.below_thresholds if config.filter.train_on == "all" else None,
            filter_config=config.filter,
            unthresholded_tables=()
            if self.is_thresholded
            else (filtered.ratings, filtered.below_thresholds, filtered.repeats),
        )

    def build_folds(self, split: Split, seed: int, estimators: Any = ()) -> Folds:
        """Builds the workflow's train/test folds for the configuration `split` and the random `seed`.

        The training sets have the review text that `estimators` require.
        """
        corpus = self.load_corpus(estimators, split.kind == "rolling")
        return replace(self._build_rating_folds(split, seed), corpus=corpus)

    def _build_rating_folds(self, split: Split, seed: int) -> Folds:
        if split.kind == "rolling":
            return self._build_rolling_folds(split)
        if split.temporal and self.first_test_day is None:
            if self.is_thresholded:
                raise InputError(
                    "The thresholds counted future ratings. Pass `test_share` to `filter` as well."
                )
            with_cutoff = self.filter(
                categories=[], min_user_reviews=0, min_business_reviews=0, test_share=split.test_share
            )
            return with_cutoff.build_folds(split, seed)
        test_pairs = split_test_pairs(
            self.table, split.kind, split.folds, split.test_share, seed, self.first_test_day
        )
        return Folds.from_tables(
            self.table,
            test_pairs,
            self.scale,
            self._build_record_tables(self.businesses),
            self.extra_training_ratings,
            self.first_test_day if split.temporal else None,
            split.kind == "last",
            self.rating_columns,
        )

    def find_windows(self, split: Split) -> list[Window]:
        """Returns the test windows of the rolling `split`."""
        return find_windows(
            get_days(self._concat_unthresholded()), split.folds, split.window_days, split.dates
        )

    def _build_rolling_folds(self, split: Split) -> RollingFolds:
        thresholds = self.filter_config.threshold_options if self.filter_config else {}
        reviews, held_out = split_rolling(
            self._concat_unthresholded(), self.find_windows(split), **thresholds
        )
        records = self._build_record_tables(self.businesses)
        return RollingFolds.from_reviews(reviews, held_out.test, self.scale, records, self.rating_columns)

    def _concat_unthresholded(self) -> pa.Table:
        if not self.unthresholded_tables:
            raise InputError(
                "kind='rolling' applies the thresholds before each cutoff, but an earlier `filter` call has "
                "already counted future ratings. Call `load` again, then `filter` once."
            )
        return pa.concat_tables(self.unthresholded_tables)

    def load_corpus(self, estimators: Any, is_rolling: bool = False) -> Corpus | None:
        """Returns the review text that `estimators`, one or a collection, require; read on first use.

        With `is_rolling` it covers the reviews below the thresholds, since each fold applies them anew.
        """
        if self.text_source is None or not (tables := find_text_tables(estimators)):
            return None
        if (key := (tables, is_rolling)) not in self._corpora:
            candidates = (
                self.unthresholded_tables if is_rolling else (self.table, self.extra_training_ratings)
            )
            rating_tables = [table for table in candidates if table is not None]
            self._corpora[key] = self.text_source.read_corpus(rating_tables, tables)
        return self._corpora[key]

    def to_frame(self) -> pd.DataFrame:
        """Returns the columns user_id, business_id, stars and date, plus position with `order="file"`."""
        has_positions = schema.POSITION.name in self.table.column_names
        return (self.table.sort_by(schema.POSITION.name) if has_positions else self.table).to_pandas()

    @cached_property
    def ratings(self) -> Ratings:
        """The rated users and businesses as arrays, with the same codes as in the workflow's folds."""
        table = join_rating_columns(self.table, self.rating_columns)
        return encode_ratings(table, self.scale, self._build_record_tables(self.businesses))[0]

    @cached_property
    def ratings_with_cold_codes(self) -> Ratings:
        """`ratings` with additional codes for prediction: the unrated businesses, then `UNKNOWN_ID`."""
        ratings, all_ids = self.ratings, self.businesses["business_id"]
        unrated_ids = all_ids.filter(pc.invert(pc.is_in(all_ids, self.table["business_id"]))).to_pylist()
        business_ids = np.append(ratings.business_ids, np.array([*unrated_ids, UNKNOWN_ID], object))
        records = None
        if self.businesses.num_rows:
            unknown_rows = [{"business_id": UNKNOWN_ID, "categories": [], "ambience": []}]
            table = pa.concat_tables([self.businesses, pa.Table.from_pylist(unknown_rows, schema.BUSINESSES)])
            records = align_records(pa.array(business_ids, pa.string()), self._build_record_tables(table))
        user_ids = np.append(ratings.user_ids, np.array([UNKNOWN_ID], object))
        return replace(ratings, user_ids=user_ids, business_ids=business_ids, records=records)

    def _build_record_tables(self, businesses: pa.Table) -> list[pa.Table]:
        tables = [businesses, assign_groups(businesses, read_cuisine_tree(self.cuisine_tree))]
        return tables if self.business_columns is None else [*tables, self.business_columns]


def load(
    source: str | Path,
    *,
    columns: Mapping[str, str | bool] | None = None,
    scale: tuple[float, float] = (1, 5),
    cuisine_tree: str | Path = DEFAULT_TREE_PATH,
    split: str | Mapping[str, str] | None = None,
    column_order: Sequence[str] | None = None,
    line_per_user: bool = False,
    encoding: str = "utf-8",
    quotes: str | None = None,
    date_format: str | None = None,
    order: str | None = None,
    unrated: float | None = None,
    invalid_rows: str = "error",
    extra_columns: Mapping[str, Sequence[str]] | None = None,
) -> Dataset:
    """Loads an unfiltered data set from `source`: "demo", or a directory, an archive or a ratings file.

    The keyword arguments are the config keys of the same names (see docs/data.md). `split` is "given", or a
    mapping from each part of a predefined split to its file name.
    """
    text_options = {"encoding": encoding, "quotes": quotes, "date_format": date_format}
    row_options = {"order": order, "unrated": unrated, "invalid_rows": invalid_rows}
    reader_options = _build_reader_options(
        columns,
        split,
        scale=scale,
        column_order=column_order,
        line_per_user=line_per_user,
        **text_options,
        **row_options,
        extra_columns=extra_columns or {},
    )
    if source == "demo":
        with TemporaryDirectory() as directory:
            write_demo_city(Path(directory))
            raw = read_source(Path(directory), describe_files=False, **reader_options)
    else:
        raw = read_source(Path(source), describe_files=False, **reader_options)
    location = None if source == "demo" else Path(source).expanduser().absolute()
    return _build_dataset(raw, TextSource(location, reader_options), cuisine_tree)


def from_frame(
    ratings: pd.DataFrame,
    businesses: pd.DataFrame | None = None,
    *,
    columns: Mapping[str, str | bool] | None = None,
    scale: tuple[float, float] = (1, 5),
    cuisine_tree: str | Path = DEFAULT_TREE_PATH,
    split: str | None = None,
    date_format: str | None = None,
    order: str | None = None,
    unrated: float | None = None,
    invalid_rows: str = "error",
    extra_columns: Mapping[str, Sequence[str]] | None = None,
) -> Dataset:
    """Builds an unfiltered data set from the DataFrames `ratings` and, optionally, `businesses`.

    They accept the same column names as files. The keyword arguments are those of `load`.
    """
    reader_options = _build_reader_options(
        columns,
        split,
        scale=scale,
        date_format=date_format,
        order=order,
        unrated=unrated,
        invalid_rows=invalid_rows,
        extra_columns=extra_columns or {},
    )
    business_table = None if businesses is None else to_arrow_table(businesses, "businesses")
    rating_table = to_arrow_table(ratings, "ratings")
    raw = read_tables(rating_table, business_table, **reader_options)
    return _build_dataset(raw, TextSource(rating_table, reader_options), cuisine_tree)


def _build_reader_options(
    columns: Mapping[str, Any] | None, split: str | Mapping[str, str] | None, **options: Any
) -> dict[str, Any]:
    if isinstance(split, Mapping):
        options["split"] = {"kind": "given"} | {part: str(name) for part, name in split.items() if name}
    elif split is not None:
        options["split"] = {"kind": split}
    return check_config({"columns": columns or {}, **options}).reader_options


def to_arrow_table(frame: pd.DataFrame, name: str) -> pa.Table:
    """Converts `frame` to an Arrow table. Named index levels become columns, and mixed types become strings.

    `name` identifies the argument in error messages.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"{name} should be a pandas DataFrame, not a {type(frame).__name__}.")
    levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    return pa.table([_to_arrow_array(column) for _, column in frame.items()], list(map(str, frame.columns)))


def _to_arrow_array(column: Any) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return pa.array(column.astype("string"), from_pandas=True)


def _build_dataset(raw: RawData, source: TextSource, cuisine_tree: str | Path) -> Dataset:
    for notice in raw.summary["notices"]:
        warnings.warn(notice, stacklevel=3)
    dropped = {row["reason"]: row["ratings"] for row in raw.summary["dropped"]}
    filtered = filter_reviews(drop_extra_columns(raw.reviews), drop_extra_columns(raw.businesses))
    return Dataset(
        filtered.ratings,
        filtered.businesses,
        tuple(source.reader_options["scale"]),
        filtered.funnel,
        dropped,
        Path(cuisine_tree).expanduser(),
        repeats=filtered.repeats,
        unthresholded_tables=(filtered.ratings, filtered.repeats),
        rating_columns=select_rating_columns(raw.reviews),
        business_columns=select_business_columns(raw.businesses),
        text_source=None if source.reader_options["columns"]["text"] is False else source,
    )
