"""Describes the topics that a `text_topics` method finds in the first fold's training reviews."""

from tastegraph.config.building import instantiate_spec
from tastegraph.errors import NotApplicableError
from tastegraph.estimators.base import fit_estimator, unwrap_tuned
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.task import JobContext
from tastegraph.report.tables.spreadsheet import write_csv

COLUMNS = ("method", "words", "share", "stars_difference")


def run(task: JobContext) -> None:
    """Writes a row per topic of the param `spec` to the output `topics`; none if the method is skipped."""
    try:
        model = fit_estimator(instantiate_spec(task.params["spec"]), load_folds(task)[0].train)
        summaries = unwrap_tuned(model).summaries_
    except NotApplicableError:
        summaries = []
    rows = (
        summary._asdict() | {"method": task.params["method"], "words": ", ".join(summary.words)}
        for summary in summaries
    )
    write_csv(task.outputs["topics"], COLUMNS, rows)
