"""Scores a method at the points of one batch of a sweep."""

from tastegraph.evaluation.sweep_methods import MethodScorer
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.sweep_batches import write_sweep_batch
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the output `points`; see `write_sweep_batch`."""
    write_sweep_batch(task, MethodScorer(load_folds(task), task.params["validation"]))
