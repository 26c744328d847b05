"""Prints one ranker's scores."""

from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import score_lists
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.job_io.score_line import print_scores
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Prints the nDCG, recall and coverage of the input `lists`."""

    def format_scores() -> str:
        evaluator = RankingEvaluator(load_folds(task), **task.params["ranking_options"])
        (row,) = score_lists(
            {"": read_table(task.inputs["lists"])}, evaluator, **task.params["metric_options"]
        )
        return (
            f"nDCG@{row['top']} {row['ndcg']:.4f}, recall@{row['top']} {row['recall']:.4f}, "
            f"coverage {row['coverage']:.1%} ({row['lists']:,} lists; folds: {len(evaluator)})"
        )

    print_scores(task, format_scores)
