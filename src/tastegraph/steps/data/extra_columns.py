"""Writes the columns that `extra_columns` requests, apart from the tables that every method reads."""

import pyarrow.parquet as pq

from tastegraph.data.extra_columns import select_business_columns, select_rating_columns
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the outputs `rating_columns` and `business_columns`."""
    for source, output, select_columns in (
        ("reviews", "rating_columns", select_rating_columns),
        ("businesses", "business_columns", select_business_columns),
    ):
        pq.write_table(select_columns(read_table(task.inputs[source])).combine_chunks(), task.outputs[output])
