"""Deduplicates the reviews, and filters them by category, state, city and minimum review counts."""

import pyarrow.compute as pc
import pyarrow.parquet as pq

from tastegraph.data.extra_columns import drop_extra_columns
from tastegraph.data.filtering import filter_reviews
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json, write_json


def run(task: JobContext) -> None:
    """Writes the filtered tables, the data summary, the counts after each filter, and the cutoff date."""
    tables = (drop_extra_columns(read_table(task.inputs[name])) for name in ("reviews", "businesses"))
    filtered = filter_reviews(*tables, **task.params)
    windows = {"windows": filtered.windows} if filtered.windows else {}
    for name in ("ratings", "below_thresholds", "repeats", "businesses"):
        pq.write_table(getattr(filtered, name).combine_chunks(), task.outputs[name])
    categories = pc.list_flatten(filtered.businesses["categories"]).unique().to_pylist()
    subject = {"has_restaurants": any("restaurant" in category.casefold() for category in categories)}
    # The copy keeps the study's later jobs independent of the files that other studies share.
    write_json(task.outputs["summary"], read_json(task.inputs["summary"]) | subject | windows)
    write_json(task.outputs["funnel"], [step._asdict() for step in filtered.funnel])
    write_json(task.outputs["cut"], {"first_test_day": filtered.first_test_day} | windows)
