"""Extracts the review texts from the raw data, once for all studies that use it."""

import pyarrow.parquet as pq

from tastegraph.data.text.reading import extract_texts
from tastegraph.pipeline.task import JobContext
from tastegraph.steps.data.read import resolve_source


def run(task: JobContext) -> None:
    """Writes the output `texts`, and the key of each text to the output `text_index`."""
    index = extract_texts(resolve_source(task)[0], task.outputs["texts"], **task.params["reading"])
    pq.write_table(index.combine_chunks(), task.outputs["text_index"], use_dictionary=["stars"])
