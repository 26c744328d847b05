"""Measures the figures of docs/text.md on data with review text, under the default filter.

uv run python benchmarks/review_text.py PATH ratings
uv run python benchmarks/review_text.py PATH ranking
uv run python benchmarks/review_text.py PATH export   # writes fold/, for peers/time_hft.py
"""

import argparse
from pathlib import Path

import pandas as pd

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.models.base import Model

TEST_SHARE = 0.2


class TextReader(Model):
    """Requests the raw texts."""

    required_tables = ("texts",)


def compare_methods(data: api.Dataset) -> None:
    """Prints each method's RMSE on a random test set, with its difference from two references."""
    methods = {name: name for name in ("tuned_baseline", "text_sentiment", "text_topics")}
    ensembles = {"without text": api.method("ensemble", text=False), "ensemble": "ensemble"}
    for group in (methods, ensembles):
        results = api.cross_validate(
            group, data.filter(), kind="holdout", folds=1, test_share=TEST_SHARE, reference=next(iter(group))
        )
        print(results.metrics.T.to_string(), flush=True)


def compare_rankers(data: api.Dataset) -> None:
    """Prints the metrics of each hybrid on the latest ratings, with and without text."""
    filtered = data.filter(test_share=TEST_SHARE)
    for name in ("blend", "stacked"):
        rankers = {"without text": api.ranker(name, text=False), name: name, "similar_text": "similar_text"}
        results = api.cross_validate_rankers(
            rankers, filtered, kind="temporal", max_users=None, reference="without text"
        )
        print(results.metrics.T.to_string(), flush=True)


def export_fold(data: api.Dataset) -> None:
    """Writes the fold of `compare_methods`, with its training texts, to the directory fold/."""
    filtered, directory = data.filter(), Path("fold")
    split = Split(kind="holdout", folds=1, test_share=TEST_SHARE)
    train, test, _ = filtered.build_folds(split, 0, TextReader())[0]
    directory.mkdir(exist_ok=True)
    for name, ratings in (("train", train), ("test", test)):
        columns = {"user": ratings.users, "business": ratings.businesses, "stars": ratings.stars}
        pd.DataFrame(columns | {"text": ratings.texts}).to_parquet(directory / f"{name}.parquet")


if __name__ == "__main__":
    commands = {"ratings": compare_methods, "ranking": compare_rankers, "export": export_fold}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("command", choices=commands)
    arguments = parser.parse_args()
    commands[arguments.command](api.load(arguments.path))
