"""Streams the review texts of a data source to a Parquet file, and reads selected rows of that file."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tastegraph.data import schema
from tastegraph.data.readers import column_names, discovery
from tastegraph.data.readers.adjacency_list import may_be_adjacency_list
from tastegraph.data.readers.archives import visit_tables
from tastegraph.data.readers.columns import (
    Aliases,
    ParsedTable,
    add_nested_columns,
    build_json_encoding_error,
    get_nested_paths,
    normalize_column_name,
    require_columns,
    select_columns,
)
from tastegraph.data.readers.delimited import parse_delimited
from tastegraph.data.readers.json_columns import read_json_batches
from tastegraph.data.readers.options import SPLIT_PARTS, ReaderOptions, append_option_hints
from tastegraph.data.readers.reviews import ReviewCollector
from tastegraph.data.readers.source import is_json_file
from tastegraph.errors import InputError

type TextFile = Path | BinaryIO

TEXT_ALIASES = ("text", "review_text", "reviewText", "review_body", "review", "comment", "comments")
TEXT_SCHEMA = pa.schema([("text", pa.string())])
# One row per valid review of a table that has a text column. With `order: file`, also `schema.POSITION`.
INDEX_SCHEMA = schema.REVIEWS.append(schema.TEXT_ROW)
ROW_GROUP_SIZE = 20_000


class _NoTextColumnError(Exception):
    """Stops the parsing of a delimited file whose header has no text column."""


class _TextExtractor:
    """Writes the text column of parsed batches to `writer`, and collects the other columns."""

    def __init__(self, writer: pq.ParquetWriter, options: ReaderOptions) -> None:
        self.writer, self.options = writer, options
        self.row_count, self.has_text_column = 0, False
        self.collectors: dict[str, ReviewCollector] = {}

    def get_column_spec(self, role: str) -> tuple[Aliases, list[str]]:
        """Returns the column aliases and the required fields of the table with `role`, including the text."""
        aliases, required = column_names.get_column_spec(self.options, role not in SPLIT_PARTS)
        if isinstance(name := self.options.columns.get("text"), str):
            # Only the paths of required fields are resolved in nested records.
            return {**aliases, "text": [name]}, [*required, "text"] if "." in name else required
        used_names = {normalize_column_name(name) for names in aliases.values() for name in names}
        text_aliases = [name for name in TEXT_ALIASES if normalize_column_name(name) not in used_names]
        return {**aliases, "text": text_aliases}, required

    def extract_text(self, table: pa.Table, source: str) -> pa.Table:
        """Writes the column `text` of `table`, and returns `table` with `schema.TEXT_ROW` in its place."""
        if "text" not in table.column_names:
            return table.append_column(schema.TEXT_ROW, pa.nulls(table.num_rows, schema.TEXT_ROW.type))
        texts = table["text"]
        if texts.type != pa.string():
            texts = ParsedTable(source, table, (), np.empty(0)).get_text("text")
        self.writer.write_table(pa.table([texts], schema=TEXT_SCHEMA), ROW_GROUP_SIZE)
        rows = np.arange(self.row_count, self.row_count + table.num_rows)
        self.row_count += table.num_rows
        self.has_text_column |= texts.null_count < len(texts)
        return table.drop_columns("text").append_column(schema.TEXT_ROW, pa.array(rows))

    def add_batches(self, batches: Iterable[ParsedTable], role: str, file_index: int = 0) -> None:
        """Validates `batches`, whose text has been extracted, as `read_source` does."""
        part = role if role in SPLIT_PARTS else None
        self.collectors.setdefault(role, ReviewCollector(role, self.options, part)).add_file(
            batches, file_index
        )

    def iter_extracted(self, batches: Iterable[ParsedTable]) -> Iterator[ParsedTable]:
        """Yields `batches` after `extract_text`."""
        for parsed in batches:
            yield replace(parsed, table=self.extract_text(parsed.table, parsed.source))

    def iter_file_batches(self, stream: Any, name: str, role: str) -> Iterator[ParsedTable]:
        """Yields the batches of the file `name` after `extract_text`; none if it cannot contain text."""
        aliases, required = self.get_column_spec(role)
        if is_json_file(stream, name):
            yield from self.iter_extracted(read_json_batches(stream, name, aliases, required, []))
        elif stream.peek(4).startswith(b"PAR1"):
            yield from _read_parquet(stream, name, aliases, required, self.extract_text)
        elif not self.options.line_per_user:
            yield from _read_delimited(stream, name, aliases, required, self.options, self.extract_text)

    def build_index(self, source: str) -> pa.Table:
        """Returns the collected reviews with `INDEX_SCHEMA`. `source` names the data in error messages."""
        if not self.has_text_column:
            if isinstance(name := self.options.columns.get("text"), str):
                raise InputError(
                    f"columns.text: {source} has no column {name!r} that contains text. Correct the name, or "
                    "set `columns.text: false` to read no text.",
                    overrides=[{"columns.text": "false"}],
                )
            return INDEX_SCHEMA.empty_table()
        index = pa.concat_tables(
            table.select(INDEX_SCHEMA.names)
            for collector in self.collectors.values()
            for _, table in sorted(collector.tables, key=lambda item: item[0])
        )
        if self.options.order == "file":
            index = index.append_column(schema.POSITION, pa.array(np.arange(index.num_rows)))
        return index


def extract_texts(source: Path | pa.Table, output: TextFile, **option_values: Any) -> pa.Table:
    """Writes the review texts of `source` to `output` in batches, so memory does not grow with their length.

    Args:
        source: A path that `read_source` has accepted, or a table that `read_tables` has accepted.
        output: The Parquet file to write, with `TEXT_SCHEMA`.
        **option_values: Fields of `ReaderOptions`.

    Returns:
        The index of `output`, with `INDEX_SCHEMA`. It is empty if the data has no text.
    """
    options = replace(ReaderOptions(**option_values), extra_columns={})
    with (
        pq.ParquetWriter(
            output, TEXT_SCHEMA, compression="lz4", use_dictionary=False, write_statistics=False
        ) as writer,
        append_option_hints(),
    ):
        extractor = _TextExtractor(writer, options)
        if isinstance(source, pa.Table):
            parsed = select_columns(source, "ratings", *extractor.get_column_spec(discovery.REVIEWS))
            extractor.add_batches(extractor.iter_extracted([parsed]), discovery.REVIEWS)
            return extractor.build_index("ratings")

        def read_table(name: str, role: str, stream: Any) -> None:
            if role != discovery.BUSINESSES and stream.peek(1):
                shard_index = discovery.get_shard_index(name) or 0
                try:
                    extractor.add_batches(extractor.iter_file_batches(stream, name, role), role, shard_index)
                except UnicodeEncodeError as error:  # a lone surrogate, which a JSON escape can encode
                    raise build_json_encoding_error(name) from error

        selector = discovery.FileSelector(options.split)
        for file, role in selector.find_files(source).items():
            with file.open("rb") as stream:
                visit_tables(stream, str(file), role, selector, read_table)
        return extractor.build_index(str(source))


def iter_texts(file: TextFile, rows: NDArray[np.int64]) -> Iterator[pa.StringArray]:
    """Yields the texts at the ascending `rows` of `file`, one row group at a time. A missing text is ""."""
    parquet_file, start = pq.ParquetFile(file), 0
    for group in range(parquet_file.num_row_groups):
        stop = start + parquet_file.metadata.row_group(group).num_rows
        if len(group_rows := rows[slice(*np.searchsorted(rows, [start, stop]))]):
            texts = parquet_file.read_row_group(group, use_threads=False)["text"]
            yield pc.fill_null(texts.take(group_rows - start), "").combine_chunks()
        start = stop


def _read_delimited(
    stream: Any,
    name: str,
    aliases: Aliases,
    required: list[str],
    options: ReaderOptions,
    extract_text: Callable[[pa.Table, str], pa.Table],
) -> Iterator[ParsedTable]:
    def convert_batch(table: pa.Table) -> pa.Table:
        if "text" not in table.column_names:
            raise _NoTextColumnError
        return extract_text(table, name)

    if not options.column_order and may_be_adjacency_list(stream.peek(512)[:512]):
        return
    with suppress(_NoTextColumnError):
        yield parse_delimited(
            stream, name, aliases, required, options, column_names.infer_header, convert_batch
        )


def _read_parquet(
    stream: Any,
    name: str,
    aliases: Aliases,
    required: list[str],
    extract_text: Callable[[pa.Table, str], pa.Table],
) -> Iterator[ParsedTable]:
    """Yields one table, like the delimited reader, because a date format is inferred from all rows."""
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
    header = add_nested_columns(
        file.schema_arrow.empty_table(), get_nested_paths(aliases, required)
    ).column_names
    column_indices = require_columns(name, header, aliases, required)
    if "text" not in column_indices or not file.metadata.num_rows:
        return
    columns = [header[index] for index in column_indices.values()]
    table = pa.concat_tables(
        extract_text(select_columns(pa.table(batch), name, aliases, required).table, name)
        for batch in file.iter_batches(ROW_GROUP_SIZE, columns=columns, use_threads=False)
    )
    yield ParsedTable(name, table, columns, np.arange(1, len(table) + 1), "row")
