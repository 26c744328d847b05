"""Reads the Parquet files that the pipeline writes."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Reads `columns` (default: all) of the Parquet file `path`."""
    # `pq.read_table` would import `pyarrow.dataset`, which is slow.
    with pq.ParquetFile(path) as file:
        return file.read(columns)
