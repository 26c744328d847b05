"""Splits the reviews into the folds of a rolling split."""

import pyarrow as pa
import pyarrow.parquet as pq

from tastegraph.data.splitting.rolling import split_rolling
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json


def run(task: JobContext) -> None:
    """Writes the reviews of all folds to `rolling`, the test pairs to `folds`, and an empty `validation`."""
    reviews = pa.concat_tables(
        read_table(task.inputs[name]) for name in ("ratings", "below_thresholds", "repeats")
    )
    used_reviews, held_out = split_rolling(reviews, read_json(task.inputs["cut"])["windows"], **task.params)
    pq.write_table(used_reviews, task.outputs["rolling"])
    pq.write_table(held_out.test, task.outputs["folds"])
    pq.write_table(held_out.validation, task.outputs["validation"])
