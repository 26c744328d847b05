"""The scores in each window of a rolling split, as DataFrames."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa

from tastegraph.api.dataset import Dataset
from tastegraph.config.schema import Config
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import get_ranking_columns
from tastegraph.evaluation.rating import get_rating_columns
from tastegraph.evaluation.windows import WINDOW_COLUMNS, score_list_windows, score_prediction_windows
from tastegraph.metrics.definitions import Metric


def build_rating_windows(
    tables: Mapping[str, pa.Table],
    folds: Folds,
    data: Dataset,
    config: Config,
    reference: str | None,
    metrics: Sequence[Metric],
) -> pd.DataFrame | None:
    """Returns windows.csv for the predictions in `tables`, or None unless the split is rolling."""
    if config.split.kind != "rolling":
        return None
    rows = score_prediction_windows(tables, folds, data.find_windows(config.split), reference, metrics)
    return pd.DataFrame(rows, columns=[*WINDOW_COLUMNS, *get_rating_columns(metrics)])


def build_ranking_windows(
    tables: Mapping[str, pa.Table],
    evaluator: RankingEvaluator,
    data: Dataset,
    config: Config,
    reference: str | None,
    metrics: Sequence[Metric],
) -> pd.DataFrame | None:
    """Returns ranking_windows.csv for the lists in `tables`, or None unless the split is rolling."""
    if config.split.kind != "rolling":
        return None
    windows, options = data.find_windows(config.split), config.get_metric_options(reference)
    rows = score_list_windows(tables, evaluator, windows, **options, metrics=metrics)
    return pd.DataFrame(rows, columns=[*WINDOW_COLUMNS, *get_ranking_columns(options["cutoffs"], metrics)])
