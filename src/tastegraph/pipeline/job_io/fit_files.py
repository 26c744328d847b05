"""The two outputs of every fitted or imported estimator: its predictions or lists, and its fit file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import median
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tastegraph.errors import InputError, NotApplicableError
from tastegraph.evaluation.fit_records import FitRecord, FitSummary, SkipRecord, sum_phase_seconds
from tastegraph.evaluation.folds import PREDICTION_SCHEMA
from tastegraph.pipeline.job_io.folds import map_folds
from tastegraph.pipeline.task import JobContext, write_json

_PER_FOLD_KEYS = ("fold_seconds", "trials", "convergence", "chosen")


def fit_folds(
    task: JobContext, fit_fold: Callable[[int], tuple[pa.Table, FitRecord]], fold_indices: Sequence[int]
) -> tuple[list[pa.Table], list[FitRecord | SkipRecord]]:
    """Calls `fit_fold` with each of `fold_indices`, and returns the tables and the records.

    If the estimator is skipped, returns no table and one record with the skip reason.
    """
    if reason := task.params["skip_reason"]:
        return [], [{"left_out": reason}]
    try:
        results = map_folds(task, fit_fold, fold_indices)
    except NotApplicableError as error:
        return [], [{"left_out": str(error)}]
    return [table for table, _ in results], [record for _, record in results]


def write_fit_outputs(
    task: JobContext,
    tables: list[pa.Table],
    records: Sequence[Mapping[str, Any]],
    output_name: str = "predictions",
    schema: pa.Schema = PREDICTION_SCHEMA,
) -> None:
    """Concatenates the results of several folds, and writes the table and the output "fit".

    Args:
        task: The job.
        tables: The predictions or lists, in fold order.
        records: A `FitRecord`, `SkipRecord` or `FitSummary` for each fold or batch of folds. If any has a
            skip reason, the table is written empty.
        output_name: The name of the table's output in the rule.
        schema: The table's schema.
    """
    reason = next((record["left_out"] for record in records if record.get("left_out")), None)
    table = schema.empty_table() if reason else pa.concat_tables(tables).cast(schema)
    pq.write_table(table.combine_chunks(), task.outputs[output_name])
    per_fold_metadata = {
        key: [item for record in records for item in record.get(key, [])] for key in _PER_FOLD_KEYS
    }
    # The median excludes the time of the library imports during the first fold.
    fold_seconds = per_fold_metadata["fold_seconds"]
    write_json(
        task.outputs["fit"],
        per_fold_metadata
        | sum_phase_seconds(records)
        | {"seconds": median(fold_seconds) * len(fold_seconds) if fold_seconds else None, "left_out": reason},
    )


def get_skip_reasons(fits: Mapping[str, FitSummary]) -> dict[str, str]:
    """Returns the skip reason, as a sentence, of each estimator in `fits` that could not run."""
    return {name: f"{fit['left_out'].rstrip('.')}." for name, fit in fits.items() if fit["left_out"]}


def validate_reference(
    config_key: str, reference: str | None, skip_reasons: Mapping[str, str], scored_names: Collection[str]
) -> None:
    """Raises `InputError` if `reference` was skipped while other estimators were scored.

    Args:
        config_key: The key that sets `reference`, for the message.
        reference: The configured reference, if any.
        skip_reasons: The result of `get_skip_reasons`.
        scored_names: The estimators that ran.
    """
    if reference in skip_reasons and scored_names:
        raise InputError(
            f"{config_key}: {reference} was left out, because {skip_reasons[str(reference)]} Choose one of "
            f"{', '.join(scored_names)}."
        )
