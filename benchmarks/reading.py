"""Benchmarks the readers against chunked pandas, on the data that official_size.py wrote to DIRECTORY.

Each reader runs in a separate process, on one thread. CPU time excludes imports; memory includes them.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import pandas as pd
import pyarrow as pa

from tastegraph.data.readers import column_names, reviews
from tastegraph.data.readers.json_columns import read_json_batches
from tastegraph.data.readers.options import ReaderOptions
from tastegraph.data.readers.source import read_source

REVIEW_FILE = "json/yelp_academic_dataset_review.json"


def read_with_pandas(directory: Path) -> int:
    chunks = pd.read_json(directory / REVIEW_FILE, lines=True, chunksize=100_000)
    return len(pd.concat(chunk[["user_id", "business_id", "stars", "date"]] for chunk in chunks))


def read_review_file(directory: Path) -> int:
    with (directory / REVIEW_FILE).open("rb") as stream:
        batches = read_json_batches(stream, REVIEW_FILE, *column_names.get_column_spec(ReaderOptions()), [])
        collector = reviews.ReviewCollector(REVIEW_FILE, ReaderOptions())
        collector.add_file(batches)
        return len(collector.build_reviews().table)


def read_directory(directory: Path) -> int:
    return len(read_source(directory / "json").reviews)


def read_zip(directory: Path) -> int:
    return len(read_source(directory / "Yelp-JSON.zip").reviews)


READERS = {
    "review file, chunked `pandas.read_json`": read_with_pandas,
    "review file": read_review_file,
    "folder: reviews, businesses and checksums": read_directory,
    "zip: the same, and 9 GB decompressed": read_zip,
}


def measure_reader(reader: Callable[[Path], int], directory: Path) -> tuple[int, float, float]:
    """Runs `reader` on `directory`, and returns the review count, CPU seconds and peak memory in MB."""
    pa.set_cpu_count(1)
    start_time = time.process_time()
    review_count = reader(directory)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return review_count, time.process_time() - start_time, peak_mb


@click.command(help=__doc__)
@click.argument("directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(directory: Path) -> None:
    click.echo("| reading | reviews | CPU seconds | times faster | peak MB |\n|---|--:|--:|--:|--:|")
    pandas_seconds = None
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for label, reader in READERS.items():
            review_count, seconds, peak_mb = pool.submit(measure_reader, reader, directory).result()
            pandas_seconds = pandas_seconds or seconds
            click.echo(
                f"| {label} | {review_count:,} | {seconds:.1f} | {pandas_seconds / seconds:.1f} | "
                f"{peak_mb:,.0f} |"
            )


if __name__ == "__main__":
    main()
