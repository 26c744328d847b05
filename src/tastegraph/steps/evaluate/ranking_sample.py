"""Describes one user's list from the best ranker, and from the recommender's ranker if that was scored."""

from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.sample_list import describe_sample_list
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.inputs import load_file
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, write_json


def run(task: JobContext) -> None:
    """Writes an example list for the best ranker and for the param `preferred` to the output `sample`."""
    ranked_names = [row["method"] for row in load_file(task.inputs["ranking"])]
    evaluator, samples = RankingEvaluator(load_folds(task), **task.params["ranking_options"]), []
    for ranker in (name for name in ranked_names if name in (ranked_names[0], task.params["preferred"])):
        lists_by_fold = evaluator.decode_lists(read_table(task.get_input_paths("lists")[ranker]))
        index = next(index for index, lists in enumerate(lists_by_fold) if len(lists.users))
        sample = describe_sample_list(lists_by_fold[index], evaluator.folds[index], evaluator.relevant_stars)
        samples.append(sample | {"ranker": ranker})
    write_json(task.outputs["sample"], samples)
