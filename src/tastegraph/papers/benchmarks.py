"""Identifies public datasets, and checks whether a study's scores are comparable with published ones."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from tastegraph.papers.published import matches_release

BENCHMARKS_FILE = Path(__file__).with_name("benchmarks.yaml")

DatasetMetadata = Mapping[str, Any]  # an entry of benchmarks.yaml
Rows = Sequence[Mapping[str, Any]]


def read_dataset_metadata() -> list[DatasetMetadata]:
    """Returns the entries of benchmarks.yaml."""
    return list(yaml.safe_load(BENCHMARKS_FILE.read_bytes()).values())


def identify_dataset(
    datasets: Sequence[DatasetMetadata], raw_counts: Mapping[str, Any], synthetic: bool
) -> DatasetMetadata | None:
    """Returns the entry of `datasets` that matches `raw_counts`, or None; see `matches_release`."""
    return next(
        (dataset for dataset in datasets if matches_release(dataset["data"], raw_counts, synthetic)), None
    )


def get_comparable_scores(
    benchmark: DatasetMetadata, split_counts: Mapping[str, Any] | None, rating_rows: Rows, ranking_rows: Rows
) -> dict[str, list[float]] | str:
    """Selects the study's scores that are comparable with the published scores of `benchmark`.

    Args:
        benchmark: An entry of benchmarks.yaml that has published scores.
        split_counts: The counts of a predefined split after filtering, or None for any other split.
        rating_rows: The rows of metrics.csv.
        ranking_rows: The rows of ranking.csv.

    Returns:
        Each method's scores in the order of the benchmark's `metrics`, or the reason why none is comparable.
    """
    if split_counts is None or split_counts != benchmark["split"]:
        return "this study's training and test ratings do not have that benchmark's counts"
    cutoff = benchmark.get("cutoff")
    if not (rows := ranking_rows if cutoff else rating_rows):
        return f"no {'ranker' if cutoff else 'method that predicts stars'} ran"
    columns = benchmark["metrics"]
    if cutoff and rows[0]["lists"] != split_counts["test_users"]:
        return "not every user's list was scored"
    if cutoff and rows[0]["top"] != cutoff:
        columns = [f"{metric}@{cutoff}" for metric in columns]
        if columns[0] not in rows[0]:
            return f"they are for lists of {cutoff}. Add {cutoff} to ranking.cutoffs in the config"
    return {row["method"]: [row[column] for column in columns] for row in rows}
