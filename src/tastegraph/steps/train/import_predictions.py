"""Imports an external tool's predictions in the format of a method's outputs."""

from pathlib import Path

from tastegraph.errors import NotApplicableError
from tastegraph.evaluation.imported import import_predictions
from tastegraph.pipeline.job_io.fit_files import write_fit_outputs
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Validates the predictions at the param `file`, and writes the outputs `predictions` and `fit`."""
    try:
        write_fit_outputs(task, [import_predictions(Path(task.params["file"]), load_folds(task))], [])
    except NotApplicableError as error:
        write_fit_outputs(task, [], [{"left_out": str(error)}])
