"""Merges the outputs of a method whose folds ran in separate jobs."""

from tastegraph.pipeline.job_io.fit_files import write_fit_outputs
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json


def run(task: JobContext) -> None:
    """Concatenates the inputs `predictions` and `fits` into the outputs `predictions` and `fit`."""
    tables = [read_table(path) for path in task.inputs["predictions"]]
    write_fit_outputs(task, tables, [read_json(path) for path in task.inputs["fits"]])
