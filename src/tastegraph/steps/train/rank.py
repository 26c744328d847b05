"""Fits one ranker on each fold's training ratings, and generates top-k lists for the fold's test users."""

from functools import partial

from tastegraph.config.building import instantiate_spec
from tastegraph.evaluation.lists import LIST_SCHEMA, RankingEvaluator
from tastegraph.pipeline.job_io.fit_files import fit_folds, write_fit_outputs
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the outputs `lists` and `fit` for the ranker in the param `spec`."""
    evaluator = RankingEvaluator(load_folds(task), **task.params["ranking_options"])
    rank_fold = partial(evaluator.rank_fold, instantiate_spec(task.params["spec"]), task.params["ranker"])
    write_fit_outputs(task, *fit_folds(task, rank_fold, range(len(evaluator))), "lists", LIST_SCHEMA)
