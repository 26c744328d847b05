"""Writes every user's list from the saved recommender."""

from tastegraph.pipeline.task import JobContext
from tastegraph.recommend.batch import write_all_lists
from tastegraph.recommend.storage.serialization import load_recommender


def run(task: JobContext) -> None:
    """Writes each user's `top` recommendations from the input `model` to the output `lists`."""
    recommender = load_recommender(task.inputs["model"]).recommender
    write_all_lists(task.outputs["lists"], recommender, task.params["top"])
