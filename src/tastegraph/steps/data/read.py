"""Parses the raw data, once for all studies that use it."""

import sys
from pathlib import Path

import pyarrow.parquet as pq

from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError
from tastegraph.pipeline.task import JobContext, read_json, write_json

ROW_GROUP_SIZE = 1 << 19


def run(task: JobContext) -> None:
    """Verifies the param `checksum`, and writes the outputs `reviews`, `businesses` and `summary`."""
    (path, digests), checksum = resolve_source(task), task.params["checksum"]
    data = read_source(path, **task.params["reading"], digests=digests)
    for notice in data.summary["notices"]:
        print(f"\nNote: {notice}\n", file=sys.stderr)
    file_checksums = [file["sha256"] for file in data.summary["files"]]
    if checksum and checksum not in file_checksums:
        raise InputError(f"checksum: {path} has {' and '.join(file_checksums)}, not {checksum}.")
    for name, table in (("reviews", data.reviews), ("businesses", data.businesses)):
        with pq.ParquetWriter(task.outputs[name], table.schema, use_dictionary=["stars"]) as writer:
            for start in range(0, table.num_rows, ROW_GROUP_SIZE):
                writer.write_table(table.slice(start, ROW_GROUP_SIZE).combine_chunks())
    write_json(task.outputs["summary"], data.summary | {"reviews": data.reviews.num_rows})


def resolve_source(task: JobContext) -> tuple[Path, dict[str, str]]:
    """Returns the file or directory to read, and the precomputed SHA-256 checksums by path."""
    if "reviews" in task.inputs:
        return task.inputs["reviews"].parent, {}
    if "download" not in task.inputs:
        return Path(task.params["path"]), dict(zip(task.params["files"], task.params["sha256"], strict=True))
    download_record = read_json(task.inputs["download"])
    if not Path(download_record["path"]).exists():
        raise InputError(
            f"The download {download_record['path']} is no longer in the cache. "
            "Fetch it again with `-R acquire`."
        )
    return Path(download_record["path"]), {download_record["path"]: download_record["sha256"]}
