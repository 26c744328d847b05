"""Computes statistics of the study's graph, and of the unfiltered graph, which Sawant describes."""

from tastegraph.data.filtering import deduplicate_reviews
from tastegraph.data.indexing import encode_ratings
from tastegraph.evaluation.graph import compute_graph_statistics
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, write_json


def run(task: JobContext) -> None:
    """Writes the statistics of the inputs `reviews` and `ratings` to the output `graph`."""
    unfiltered = deduplicate_reviews(read_table(task.inputs["reviews"]))
    tables = {"unfiltered": unfiltered, "study": read_table(task.inputs["ratings"])}
    write_json(
        task.outputs["graph"],
        {name: compute_graph_statistics(encode_ratings(table)[0]) for name, table in tables.items()},
    )
