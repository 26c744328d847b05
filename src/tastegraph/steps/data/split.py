"""Splits the ratings into folds."""

import pyarrow.parquet as pq

from tastegraph.data.splitting.test_sets import split_test_pairs
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json


def run(task: JobContext) -> None:
    """Writes each fold's test pairs to `folds`, and any fixed validation pairs to `validation`."""
    held_out = split_test_pairs(
        read_table(task.inputs["ratings"]), **task.params, **read_json(task.inputs["cut"])
    )
    pq.write_table(held_out.test, task.outputs["folds"])
    pq.write_table(held_out.validation, task.outputs["validation"])
