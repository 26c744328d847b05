"""Copies the texts of a study's reviews, for the estimators that require raw text."""

import pyarrow as pa
import pyarrow.parquet as pq

from tastegraph.data.text.selection import read_review_texts
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the text of each row of the input `reviews` to the output `texts`."""
    texts = read_review_texts(read_table(task.inputs["reviews"]), task.inputs["texts"])
    pq.write_table(pa.table({"text": texts}), task.outputs["texts"], compression="lz4")
