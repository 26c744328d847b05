"""Runs the cold-start diagnostic under Sawant's protocol: unfiltered reviews, and a random 10% holdout."""

from tastegraph.data.filtering import deduplicate_reviews
from tastegraph.data.indexing import encode_ratings
from tastegraph.data.splitting.test_sets import build_holdout_masks
from tastegraph.models.baselines.mean_predictor import MeanPredictor
from tastegraph.models.walks.random_walk import RandomWalk
from tastegraph.papers.cold_start import diagnose_cold_start
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, write_json

TEST_FRACTION = 0.1
# The diagnostic concerns the paper, so it uses the published models even if the config redefines these names.
PUBLISHED_MODELS = {"naive_baseline": MeanPredictor, "projection": RandomWalk}


def run(task: JobContext) -> None:
    """Writes the output `cold_start`. It has no methods if the data has no stars or too few ratings."""
    reviews = deduplicate_reviews(read_table(task.inputs["reviews"]))
    ratings, _ = encode_ratings(reviews, task.params["scale"])
    if len(ratings) * TEST_FRACTION < 1 or not ratings.has_stars:
        return write_json(task.outputs["cold_start"], {"methods": []})
    [held_out] = build_holdout_masks(len(ratings), 1, TEST_FRACTION, task.params["seed"])
    result = diagnose_cold_start(
        {name: PUBLISHED_MODELS[name]() for name in task.params["methods"]},
        ratings.take(~held_out),
        ratings.take(held_out),
    )
    write_json(task.outputs["cold_start"], result)
