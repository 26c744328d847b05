"""Scores a ranker at the points of one batch of a sweep."""

from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.sweep_rankers import RankerScorer
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.sweep_batches import write_sweep_batch
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Writes the output `points`; see `write_sweep_batch`."""
    evaluator = RankingEvaluator(load_folds(task), **task.params["ranking_options"])
    write_sweep_batch(task, RankerScorer(evaluator.folds, task.params["validation"], evaluator))
