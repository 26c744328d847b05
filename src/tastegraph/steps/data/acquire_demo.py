"""Generates the synthetic demo dataset."""

from tastegraph.data.demo import write_demo_files
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the outputs `businesses` and `reviews`."""
    write_demo_files(task.outputs["businesses"], task.outputs["reviews"])
