"""Reads reviews and businesses from a directory, an archive, a single file or in-memory tables."""

import io
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pyarrow as pa

from tastegraph.data import schema
from tastegraph.data.readers import businesses, column_names, discovery, reviews
from tastegraph.data.readers.adjacency_list import may_be_adjacency_list, parse_adjacency_list
from tastegraph.data.readers.archives import visit_tables
from tastegraph.data.readers.columns import (
    Aliases,
    ParsedTable,
    add_nested_columns,
    build_json_encoding_error,
    get_first_row,
    get_nested_paths,
    require_columns,
    select_columns,
)
from tastegraph.data.readers.delimited import HeaderInferrer, parse_delimited
from tastegraph.data.readers.given_split import validate_given_split
from tastegraph.data.readers.json_columns import read_json_batches
from tastegraph.data.readers.json_records import Record, is_json, read_json_records
from tastegraph.data.readers.options import SPLIT_PARTS, ReaderOptions, append_option_hints
from tastegraph.errors import InputError
from tastegraph.hashing.checksums import compute_sha256


class FileSummary(TypedDict):
    """The name, size and checksum of one input file."""

    name: str
    bytes: int
    sha256: str


class DroppedRatings(TypedDict):
    """The number of `ratings` that the reader dropped for one `reason`."""

    reason: str
    ratings: int


class SourceSummary(TypedDict):
    """Metadata about a parsed data source. Its keys are written to JSON unchanged."""

    files: list[FileSummary]
    dropped: list[DroppedRatings]
    synthetic: bool
    has_stars: bool
    notices: list[str]  # messages for the user


class RawData(NamedTuple):
    """The validated, unfiltered tables of a data source."""

    reviews: pa.Table  # schema.REVIEWS, in file order, including duplicate (user, business) pairs
    businesses: pa.Table  # schema.BUSINESSES
    summary: SourceSummary


def read_source(
    path: Path, *, digests: Mapping[str, str] | None = None, describe_files: bool = True, **option_values: Any
) -> RawData:
    """Reads and validates the reviews and businesses at `path`.

    Args:
        path: A directory, an archive or a ratings file.
        digests: Precomputed SHA-256 hex digests, by file path. Other files are hashed.
        describe_files: Whether the summary lists the files, which requires their checksums.
        **option_values: Fields of `ReaderOptions`.
    """
    path, options = Path(path).expanduser(), ReaderOptions(**option_values)
    selector = discovery.FileSelector(options.split)
    table_names: dict[str, str] = {}
    collectors: dict[str, reviews.ReviewCollector] = {}
    parsed_businesses: businesses.ParsedBusinesses | None = None

    def read_table(name: str, role: str, stream: Any) -> None:
        nonlocal parsed_businesses
        is_single_file = name == str(path)
        table_name = name if is_single_file else discovery.get_table_name(name)
        shard_index = None if is_single_file else discovery.get_shard_index(name)
        if shard_index is not None and not stream.peek(1):  # an empty partition
            return
        if role in table_names and (shard_index is None or table_names[role] != table_name):
            raise discovery.build_multiple_files_error(str(path), role, [table_names[role], name])
        if role in table_names and role == discovery.BUSINESSES:
            raise InputError(
                f"{table_name}: the businesses are in several part files. Write them as one file."
            )
        table_names[role] = table_name
        try:
            if role == discovery.BUSINESSES:
                parsed_businesses = _read_businesses(stream, name, options)
                return
            embedded_businesses: list[tuple[int, Record]] = []
            if role not in collectors:
                collectors[role] = reviews.ReviewCollector(
                    table_name, options, role if role in SPLIT_PARTS else None
                )
            batches = read_review_batches(stream, name, options, role not in SPLIT_PARTS, embedded_businesses)
            collectors[role].add_file(batches, shard_index or 0)
            if embedded_businesses and parsed_businesses is None:
                parsed_businesses = businesses.parse_json(embedded_businesses, name, options)
        except UnicodeEncodeError as error:  # a lone surrogate, which a JSON escape can encode
            raise build_json_encoding_error(name) from error

    files: list[FileSummary] = []
    roles = selector.find_files(path)
    for file, role in roles.items():
        try:
            stream = file.open("rb")
        except OSError as error:
            raise InputError(f"{file} cannot be read: {error.strerror}.") from error
        with stream, append_option_hints():
            visit_tables(stream, str(file), role, selector, read_table)
        if describe_files:
            digest = (digests or {}).get(str(file)) or compute_sha256(file)
            files.append({"name": file.name, "bytes": file.stat().st_size, "sha256": digest})
    if path.is_dir():
        selector.record_unread_files(path, roles)
    selector.validate_roles(set(table_names), str(path), selector.unread_names)

    data = _build_raw_data(collectors, parsed_businesses, options)
    data.summary["files"] = files
    data.summary["notices"] += _get_unread_notices(selector.unread_names, parsed_businesses is not None)
    return data


def read_tables(ratings: pa.Table, business_table: pa.Table | None = None, **option_values: Any) -> RawData:
    """Validates in-memory tables as `read_source` validates files.

    Args:
        ratings: One row per rating, with any of the accepted column names.
        business_table: One row per business, or None.
        **option_values: Fields of `ReaderOptions`.
    """
    options = ReaderOptions(**option_values)
    collector = reviews.ReviewCollector("ratings", options)
    with append_option_hints():
        collector.add_file([select_columns(ratings, "ratings", *column_names.get_column_spec(options))])
        parsed_businesses = None
        if business_table is not None:
            parsed_businesses = businesses.parse_table(
                select_columns(business_table, "businesses", *businesses.get_column_spec(options))
            )
    return _build_raw_data({discovery.REVIEWS: collector}, parsed_businesses, options)


def _build_raw_data(
    collectors: Mapping[str, reviews.ReviewCollector],
    parsed_businesses: businesses.ParsedBusinesses | None,
    options: ReaderOptions,
) -> RawData:
    """Combines `collectors`, keyed by role (`REVIEWS` or a part of a given split), with the businesses."""
    roles = [role for role in (discovery.REVIEWS, *SPLIT_PARTS) if role in collectors]
    parts = {collectors[role].source: collectors[role].build_reviews() for role in roles}
    table = reviews.concatenate_reviews({name: part.table for name, part in parts.items()})
    notices = [notice for part in parts.values() for notice in part.notices]
    if options.split is not None:
        sources = {part: collectors.get(part, collectors[roles[0]]).source for part in SPLIT_PARTS}
        notices += validate_given_split(table, sources)
    if options.order == "file":
        table = table.append_column(schema.POSITION, pa.array(np.arange(table.num_rows)))
    if parsed_businesses is None and options.extra_columns.get("businesses"):
        raise InputError("extra_columns.businesses cannot apply, because the data has no business file.")
    parsed_businesses = parsed_businesses or businesses.ParsedBusinesses(
        schema.BUSINESSES.empty_table(), False, []
    )
    dropped_counts = sorted(sum((part.dropped_counts for part in parts.values()), Counter[str]()).items())
    summary: SourceSummary = {
        "files": [],
        "dropped": [{"reason": reason, "ratings": count} for reason, count in dropped_counts],
        "synthetic": parsed_businesses.is_synthetic,
        "has_stars": not table["stars"].null_count,
        "notices": [
            *notices,
            *(f"Ratings left out because {reason}: {count:,}." for reason, count in dropped_counts),
            *parsed_businesses.notices,
        ],
    }
    return RawData(table, parsed_businesses.table, summary)


def _get_unread_notices(unread_names: set[str], has_businesses: bool) -> list[str]:
    """Returns a notice for each category of `unread_names`: split files, auxiliary tables and the rest."""
    parts = set(filter(discovery.infer_split_part, unread_names))
    auxiliary_tables = set(filter(discovery.is_auxiliary_table, unread_names - parts))
    split_hint = (
        "Files of a split are read only with `split.kind: given`; "
        "`split.train`, `split.validation` and `split.test` choose among them."
    )
    hint = "Only one table of ratings is read: to use several, concatenate them."
    if not has_businesses:
        hint += " If one describes the businesses, put the word 'business' in its name."
    categories = [
        (parts, split_hint),
        (unread_names - parts - auxiliary_tables, hint),
        (auxiliary_tables, "By their names, they hold neither reviews nor businesses."),
    ]
    return [f"Not read: {discovery.join_names(names)}. {hint}" for names, hint in categories if names]


def read_review_batches(
    stream: Any,
    name: str,
    options: ReaderOptions,
    is_full_table: bool,
    embedded_businesses: list[tuple[int, Record]],
) -> Iterable[ParsedTable]:
    column_spec = column_names.get_column_spec(options, is_full_table)
    if is_json_file(stream, name):
        return read_json_batches(stream, name, *column_spec, embedded_businesses)
    if options.line_per_user or (not options.column_order and may_be_adjacency_list(stream.peek(512)[:512])):
        content = stream.read()
        if parsed := parse_adjacency_list(content, name, options):
            require_columns(name, parsed.header, *column_spec)
            return [parsed]
        stream = io.BufferedReader(io.BytesIO(content))
    return [_read_tabular_file(stream, name, *column_spec, options, column_names.infer_header)]


def _read_businesses(stream: Any, name: str, options: ReaderOptions) -> businesses.ParsedBusinesses:
    if is_json_file(stream, name):
        return businesses.parse_json(read_json_records(stream, name), name, options)
    column_spec, options = businesses.get_column_spec(options), replace(options, column_order=None)
    return businesses.parse_table(
        _read_tabular_file(stream, name, *column_spec, options, businesses.infer_movielens_header)
    )


def is_json_file(stream: Any, name: str) -> bool:
    """Returns whether the file `name` is JSON, by its extension or by the first bytes of `stream`."""
    return discovery.get_extension(name) in discovery.JSON_EXTENSIONS or is_json(stream.peek(512))


def _read_tabular_file(
    stream: Any,
    name: str,
    aliases: Aliases,
    required: Collection[str],
    options: ReaderOptions,
    infer_header: HeaderInferrer,
) -> ParsedTable:
    if not stream.peek(4).startswith(b"PAR1"):
        return parse_delimited(stream, name, aliases, required, options, infer_header)
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        paths = get_nested_paths(aliases, required)
        header = add_nested_columns(file.schema_arrow.empty_table(), paths).column_names
        column_indices = require_columns(name, header, aliases, required).values()
        table = file.read([header[index] for index in sorted(set(column_indices))], use_threads=False)
        first_row = get_first_row(next(file.iter_batches(1, use_threads=False), table))
    except pa.ArrowException as error:
        raise InputError(f"{name} is truncated or corrupted ({error}). Copy or download it again.") from error
    return replace(select_columns(table, name, aliases, required), header=header, first_row=first_row)
