"""Prints the summary line of a single-estimator target, such as `snakemake pearson` or `snakemake als`."""

from collections.abc import Callable

from tastegraph.pipeline.task import JobContext, read_json


def print_scores(task: JobContext, format_scores: Callable[[], str]) -> None:
    """Prints `format_scores()` or the skip reason, then any hyperparameter selected on a grid boundary."""
    name, fit = task.inputs["fit"].stem, read_json(task.inputs["fit"])
    result = f"{name} was left out: {fit['left_out']}" if fit["left_out"] else f"{name}: {format_scores()}"
    synthetic_note = ", which is synthetic" * read_json(task.inputs["summary"])["synthetic"]
    print(f"{result}. Study {task.params['study']}, data {task.params['source']}{synthetic_note}.")
    if boundary_params := {
        hyperparameter for trial in fit["trials"] if not trial["part"] for hyperparameter in trial["at_edge"]
    }:
        print(f"Chosen at the edge of its grid in some fold: {', '.join(sorted(boundary_params))}")
