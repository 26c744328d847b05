"""The results of a cross-validation, and the conversion of their tables to DataFrames."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa

from tastegraph.config.schema import Config
from tastegraph.evaluation import ablations
from tastegraph.evaluation.fit_records import FitRecord, sum_phase_seconds
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import RankingScores, get_ranking_columns
from tastegraph.evaluation.ranking_breakdowns import RankingBreakdowns
from tastegraph.evaluation.trials import COLUMNS as TRIAL_COLUMNS
from tastegraph.evaluation.trials import build_trial_rows
from tastegraph.metrics.definitions import Metric


@dataclass(frozen=True, kw_only=True)
class _SharedResults:
    trials: pd.DataFrame  # the columns of trials.csv
    times: pd.DataFrame  # CPU seconds of tuning, fitting and scoring over all folds, indexed by method
    ablations: pd.DataFrame  # the columns of ablations.csv


@dataclass(frozen=True)
class Results(_SharedResults):
    """The result of `cross_validate`."""

    metrics: pd.DataFrame  # the columns of metrics.csv, indexed by method
    predictions: pd.DataFrame  # method, then the columns of a predictions file
    windows: pd.DataFrame | None  # the columns of windows.csv, for a rolling split

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter((self.metrics, self.predictions))


@dataclass(frozen=True)
class RankingResults(_SharedResults):
    """The result of `cross_validate_rankers`."""

    metrics: pd.DataFrame  # the columns of ranking.csv, indexed by ranker
    lists: pd.DataFrame  # method, then the columns of a lists file
    windows: pd.DataFrame | None  # the columns of ranking_windows.csv, for a rolling split
    users: pd.DataFrame  # the columns of ranking_users.parquet
    breakdowns: pd.DataFrame  # the columns of ranking_breakdowns.csv

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter((self.metrics, self.lists))


def build_ranking_frames(
    tables: Mapping[str, pa.Table],
    evaluator: RankingEvaluator,
    config: Config,
    reference: str | None,
    metrics: Sequence[Metric],
) -> dict[str, pd.DataFrame]:
    """Returns the fields `metrics`, `users` and `breakdowns` of `RankingResults` for the lists `tables`."""
    options = config.get_metric_options(reference)
    scores = RankingScores.from_tables(
        tables, evaluator, options["top"], options["cutoffs"], options["poor_stars"], metrics
    )
    rows = scores.compute_rows(reference)
    breakdowns = RankingBreakdowns(scores, evaluator, [row["method"] for row in rows])
    return {
        "metrics": pd.DataFrame(rows, columns=get_ranking_columns(options["cutoffs"], metrics)).set_index(
            "method"
        ),
        "users": breakdowns.build_user_table().to_pandas(),
        "breakdowns": pd.DataFrame(breakdowns.compute_rows(), columns=breakdowns.columns).astype(
            dict.fromkeys(breakdowns.value_columns, float)
        ),
    }


def build_shared_frames(
    task: str, records: Mapping[str, Sequence[FitRecord]], ablation_rows: Sequence[ablations.AblationRow]
) -> dict[str, pd.DataFrame]:
    """Returns the fields of `_SharedResults`, from each estimator's record of each fold."""
    trial_rows = [
        row
        for label in sorted(records)
        for record in records[label]
        for row in build_trial_rows({label: record}, task)
    ]
    times = {label: sum_phase_seconds(fold_records) for label, fold_records in records.items()}
    return {
        "trials": pd.DataFrame(trial_rows, columns=TRIAL_COLUMNS),
        "times": pd.DataFrame.from_dict(times, orient="index").rename_axis("method"),
        "ablations": pd.DataFrame(ablation_rows, columns=ablations.COLUMNS),
    }


def concat_by_method(tables: Mapping[str, pa.Table]) -> pd.DataFrame:
    """Returns the rows of all `tables`, with their label as the first column, `method`."""
    frames = {label: table.to_pandas() for label, table in tables.items()}
    return pd.concat(frames, names=["method"]).reset_index("method").reset_index(drop=True)
