"""Fits the recommender on all ratings in scope, including those below the thresholds, and saves it."""

import pyarrow as pa

from tastegraph.config.building import instantiate_spec
from tastegraph.data.filtering import deduplicate_reviews
from tastegraph.data.indexing import encode_ratings
from tastegraph.data.ratings import Ratings
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.job_io.text import load_corpus
from tastegraph.pipeline.task import JobContext
from tastegraph.recommend.fitting import fit_recommender
from tastegraph.recommend.storage.serialization import SavedRecommender, compute_checksums, save_recommender

DATA_TABLES = ("ratings", "below_thresholds", "repeats", "businesses", "groups")


def run(task: JobContext) -> None:
    """Writes the fitted recommender and the checksums of its inputs to the output `model`."""
    ratings, params = _load_all_ratings(task), task.params
    if corpus := load_corpus(task):
        ratings = corpus.attach_text(ratings)
    del corpus
    recommender = fit_recommender(
        instantiate_spec(params["spec"]), ratings, params["relevant_stars"], params["seed"]
    )
    checksums = compute_checksums(task.inputs[key] for key in DATA_TABLES)
    save_recommender(task.outputs["model"], SavedRecommender(recommender, checksums))


def _load_all_ratings(task: JobContext) -> Ratings:
    tables = {key: read_table(task.inputs[key]) for key in DATA_TABLES}
    deduplicated = deduplicate_reviews(
        pa.concat_tables(tables[key] for key in ("ratings", "below_thresholds", "repeats"))
    )
    return encode_ratings(deduplicated, task.params["scale"], [tables["businesses"], tables["groups"]])[0]
