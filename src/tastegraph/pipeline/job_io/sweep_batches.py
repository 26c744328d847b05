"""Runs one batch of a sweep, for a method or a ranker."""

from functools import partial
from typing import Any

from tastegraph.config.building import instantiate_spec
from tastegraph.errors import NotApplicableError
from tastegraph.evaluation.sweep_scoring import SweepScorer
from tastegraph.pipeline.job_io.folds import map_folds
from tastegraph.pipeline.task import JobContext, write_json


def write_sweep_batch(task: JobContext, scorer: SweepScorer[Any]) -> None:
    """Writes a `SweepPoint` for each fold and point of the param `grid` to the output `points`.

    If the estimator in the param `spec` does not apply to the data, writes one record with the reason.
    """
    params = task.params
    score_fold = partial(
        scorer.score_fold,
        instantiate_spec(params["spec"]),
        instantiate_spec(params["grid"]),
        params["labels"],
    )
    try:
        points_by_fold = map_folds(task, score_fold, scorer.get_fold_indices())
        records = [{"sweep": params["sweep"]} | point for points in points_by_fold for point in points]
    except NotApplicableError as error:
        records = [{"left_out": str(error).rstrip(".")}]
    write_json(task.outputs["points"], records)
