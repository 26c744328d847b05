"""Compares each selected variant with its parent, and writes the ablation tables."""

from tastegraph.config.metrics import resolve_metrics
from tastegraph.evaluation.ablations import COLUMNS, compare_method_variants, compare_ranker_variants
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.rating import PREDICTION_COLUMNS
from tastegraph.pipeline.job_io.fit_files import get_skip_reasons
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json, write_json
from tastegraph.report.tables.ablation_tables import ESTIMATOR_TYPES, make_ablation_table
from tastegraph.report.tables.result_tables import describe_protocol, render_latex, render_markdown
from tastegraph.report.tables.spreadsheet import write_csv


def run(task: JobContext) -> None:
    """Writes the outputs `table` (CSV), `latex` and `markdown`, and `rows` (JSON) for the report."""
    folds, params = load_folds(task), task.params
    prediction_paths, list_paths = task.get_input_paths("predictions"), task.get_input_paths("lists")
    rows = compare_method_variants(
        params["method_variants"],
        folds,
        lambda name: read_table(prediction_paths[name], PREDICTION_COLUMNS),
        resolve_metrics("rating", params["rating_metrics"]),
        get_skip_reasons(task.read_json_inputs("fits")),
    ) + compare_ranker_variants(
        params["ranker_variants"],
        RankingEvaluator(folds, **params["ranking_options"]),
        params["metric_options"],
        lambda name: read_table(list_paths[name]),
        resolve_metrics("ranking", params["ranking_metrics"]),
        get_skip_reasons(task.read_json_inputs("ranker_fits")),
    )
    write_csv(task.outputs["table"], COLUMNS, rows)
    write_json(task.outputs["rows"], rows)
    context = describe_protocol(params["protocol"], read_json(task.inputs["summary"]))
    tables = [table for name in ESTIMATOR_TYPES if (table := make_ablation_table(rows, name, context))]
    task.outputs["latex"].write_text("\n".join(map(render_latex, tables)), encoding="utf-8")
    task.outputs["markdown"].write_text("\n".join(map(render_markdown, tables)), encoding="utf-8")
