"""Assigns a cuisine, a family and a style to each business."""

from pathlib import Path

import pyarrow.parquet as pq

from tastegraph.data.business.cuisines import assign_groups, read_cuisine_tree
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Classifies the input `businesses` with the cuisine tree at the param `tree`, and writes `groups`."""
    tree = read_cuisine_tree(Path(task.params["tree"]))
    pq.write_table(assign_groups(read_table(task.inputs["businesses"]), tree), task.outputs["groups"])
