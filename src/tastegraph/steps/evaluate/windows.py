"""Scores every method, or every ranker, in each window of a rolling split."""

from tastegraph.config.metrics import resolve_metrics
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import get_ranking_columns
from tastegraph.evaluation.rating import PREDICTION_COLUMNS, get_rating_columns
from tastegraph.evaluation.windows import WINDOW_COLUMNS, score_list_windows, score_prediction_windows
from tastegraph.pipeline.job_io.fit_files import get_skip_reasons, validate_reference
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json
from tastegraph.report.tables.spreadsheet import write_csv


def run(task: JobContext) -> None:
    """Scores the input `lists` or `predictions`, and writes the output `table`."""
    folds, windows = load_folds(task), read_json(task.inputs["cut"])["windows"]
    is_ranking, skip_reasons = "lists" in task.inputs, get_skip_reasons(task.read_json_inputs("fits"))
    tables = {
        name: read_table(path, None if is_ranking else ["fold", *PREDICTION_COLUMNS])
        for name, path in task.get_input_paths("lists" if is_ranking else "predictions").items()
        if name not in skip_reasons
    }
    metrics = resolve_metrics("ranking" if is_ranking else "rating", task.params["metrics"])
    if is_ranking:
        options = task.params["metric_options"]
        validate_reference("ranking.reference", options["reference"], skip_reasons, tables)
        evaluator = RankingEvaluator(folds, **task.params["ranking_options"])
        rows = list(score_list_windows(tables, evaluator, windows, **options, metrics=metrics))
        columns = [*WINDOW_COLUMNS, *get_ranking_columns(options["cutoffs"], metrics)]
    else:
        validate_reference("reference", task.params["reference"], skip_reasons, tables)
        rows = list(score_prediction_windows(tables, folds, windows, task.params["reference"], metrics))
        columns = [*WINDOW_COLUMNS, *get_rating_columns(metrics)]
    write_csv(task.outputs["table"], columns, rows)
