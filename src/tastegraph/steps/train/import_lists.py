"""Imports an external tool's lists in the format of a ranker's outputs."""

from pathlib import Path

from tastegraph.evaluation.imported import import_lists
from tastegraph.evaluation.lists import LIST_SCHEMA, RankingEvaluator
from tastegraph.pipeline.job_io.fit_files import write_fit_outputs
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Validates the lists at the param `file`, and writes the outputs `lists` and `fit`."""
    table = import_lists(
        Path(task.params["file"]), RankingEvaluator(load_folds(task), **task.params["ranking_options"])
    )
    write_fit_outputs(task, [table], [], "lists", LIST_SCHEMA)
