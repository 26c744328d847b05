"""Scores every method, evaluates the papers' claims, and writes the result tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tastegraph.config.metrics import resolve_metrics
from tastegraph.errors import InputError
from tastegraph.evaluation import breakdowns, rating, sweeps, trials
from tastegraph.evaluation.groupings import build_groupings
from tastegraph.evaluation.split_statistics import compute_split_counts, compute_temporal_overlap
from tastegraph.models.base import Prediction
from tastegraph.papers import claims
from tastegraph.papers.published import read_papers
from tastegraph.pipeline.job_io.fit_files import get_skip_reasons, validate_reference
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json, write_json
from tastegraph.report.tables.result_tables import make_metrics_table, render_latex, render_markdown
from tastegraph.report.tables.spreadsheet import write_csv

COLUMNS_BY_TABLE = {
    "sweeps": sweeps.COLUMNS,
    "claims": claims.COLUMNS,
    "trials": trials.COLUMNS,
    "breakdowns": breakdowns.COLUMNS,
}


def run(task: JobContext) -> None:
    """Writes `evaluation`, and those of the CSV, LaTeX and Markdown tables that the rule has as outputs."""
    folds, fits, ranker_fits = (
        load_folds(task),
        task.read_json_inputs("fits"),
        task.read_json_inputs("ranker_fits"),
    )
    skip_reasons, summary = get_skip_reasons(fits), read_json(task.inputs["summary"])
    prediction_paths = {
        method: path
        for method, path in task.get_input_paths("predictions").items()
        if method not in skip_reasons
    }
    validate_reference("reference", task.params["reference"], skip_reasons, prediction_paths)
    if prediction_paths and "metrics" not in task.outputs:
        raise InputError(
            "The first rows of the data have no stars, but others do. Set `columns.stars` to their column."
        )
    for path in prediction_paths.values():
        _validate_pairs(path, folds.test_pairs)

    def load_prediction(method: str) -> Prediction:
        return rating.extract_prediction(read_table(prediction_paths[method], rating.PREDICTION_COLUMNS))

    test, evaluator = (
        folds.test_ratings,
        rating.RatingEvaluator.from_folds(folds, sorted(prediction_paths), load_prediction),
    )
    results = claims.StudyResults(
        evaluator,
        skip_reasons,
        sweeps.build_curves([point for path in task.inputs["sweeps"] for point in read_json(path)], fits),
        read_json(task.inputs["graph"])["unfiltered"],
        claims.compute_study_counts(folds.filtered_ratings),
        read_json(task.inputs["funnel"])[0],
        summary["synthetic"],
        task.params["protocol"],
        task.params["methods"],
    )
    groupings = build_groupings(folds) if prediction_paths else {}
    metrics = resolve_metrics("rating", task.params["metrics"])
    tables: dict[str, Sequence[Mapping[str, Any]]] = {
        "metrics": evaluator.compute_rows(task.params["reference"], metrics),
        "sweeps": sweeps.build_curve_rows(results.curves),
        "claims": claims.evaluate_claims(read_papers(), results) if task.params["claims"] else [],
        "trials": trials.build_trial_rows(fits) + trials.build_trial_rows(ranker_fits, "ranking"),
        "breakdowns": [
            row
            for method in sorted(prediction_paths)
            for row in breakdowns.compute_breakdown(
                method, test.stars, load_prediction(method).values, groupings, test.scale
            )
        ],
    }
    columns_by_table = COLUMNS_BY_TABLE | {"metrics": rating.get_rating_columns(metrics)}
    for name in tables.keys() & task.outputs.keys():
        write_csv(task.outputs[name], columns_by_table[name], tables[name])
    if "metrics" in task.outputs:
        table = make_metrics_table(tables["metrics"], task.params["protocol"], summary, metrics)
        task.outputs["latex"].write_text(render_latex(table), encoding="utf-8")
        task.outputs["markdown"].write_text(render_markdown(table), encoding="utf-8")
    report_tables = {name: tables[name] for name in ("metrics", "claims", "breakdowns")}
    metadata = {
        "pairs": evaluator.compare_pairs(),
        "left_out": skip_reasons,
        "counts": results.counts,
        "scale": test.scale,
        "given_split": compute_split_counts(folds)
        if task.params["protocol"]["split"]["kind"] in ("given", "last")
        else None,
        "share_before_training_ends": compute_temporal_overlap(folds),
    }
    write_json(task.outputs["evaluation"], report_tables | metadata)


def _validate_pairs(path: Path, expected: pa.Table) -> None:
    """Raises unless `path` has the `expected` test pairs in order, because differences are paired by row."""
    actual = read_table(path, expected.column_names)
    if not all(actual[name].equals(expected[name]) for name in expected.column_names):
        raise InputError(f"{path} does not hold the pairs of folds.parquet, in their order.")
