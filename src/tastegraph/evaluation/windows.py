"""Scores each window of a rolling split separately, as a one-fold temporal study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tastegraph.data.splitting.windows import Window
from tastegraph.errors import InputError
from tastegraph.evaluation.folds import Folds, extract_fold_rows
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import score_lists
from tastegraph.evaluation.rating import RatingEvaluator, extract_prediction
from tastegraph.metrics.definitions import Metric

WINDOW_COLUMNS = ("fold", "first_day", "last_day", "training_ratings")

type WindowRow = dict[str, Any]  # `WINDOW_COLUMNS`, then the columns of metrics.csv or ranking.csv


def score_prediction_windows(
    tables: Mapping[str, pa.Table],
    folds: Folds,
    windows: Sequence[Window],
    reference: str | None,
    metrics: Sequence[Metric] = (),
) -> Iterator[WindowRow]:
    """Yields a row for each window and method.

    Args:
        tables: Each method's columns fold, prediction and fallback, aligned with `folds.test_pairs`.
        folds: The folds of the rolling split.
        windows: The test window of each fold.
        reference: See `RatingEvaluator.compute_rows`.
        metrics: User-defined metrics, which add columns.
    """
    for index, window in enumerate(windows):
        predictions = {
            name: extract_prediction(extract_fold_rows(table, index)) for name, table in tables.items()
        }
        evaluator = RatingEvaluator.from_folds(
            folds.select_fold(index), sorted(tables), predictions.__getitem__
        )
        yield from _prepend_window(evaluator.compute_rows(reference, metrics), folds, index, window)


def score_list_windows(
    tables: Mapping[str, pa.Table],
    evaluator: RankingEvaluator,
    windows: Sequence[Window],
    **metric_options: Any,
) -> Iterator[WindowRow]:
    """Yields a row for each of `windows` and each ranker. The other arguments are those of `score_lists`."""
    for index, window in enumerate(windows):
        # `select_users` adds the fold index to the seed, and the selected fold has index 0.
        fold_evaluator = replace(
            evaluator, folds=evaluator.folds.select_fold(index), seed=evaluator.seed + index
        )
        fold_tables = {name: extract_fold_rows(table, index) for name, table in tables.items()}
        try:
            rows = score_lists(fold_tables, fold_evaluator, **metric_options)
        except InputError as error:
            raise InputError(
                f"In the window {window['first_day']} to {window['last_day']}: {error}",
                overrides=error.overrides,
            ) from None
        yield from _prepend_window(rows, evaluator.folds, index, window)


def _prepend_window(
    rows: Sequence[Mapping[str, Any]], folds: Folds, index: int, window: Window
) -> list[WindowRow]:
    training_count = int(np.count_nonzero(folds.get_training_mask(index)))
    return [{"fold": index, **window, "training_ratings": training_count, **row} for row in rows]
