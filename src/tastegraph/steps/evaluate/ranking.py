"""Scores every ranker's lists against the test ratings, and writes the tables."""

import pyarrow.parquet as pq

from tastegraph.config.metrics import resolve_metrics
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import RankingScores, get_ranking_columns
from tastegraph.evaluation.ranking_breakdowns import RankingBreakdowns
from tastegraph.pipeline.job_io.fit_files import get_skip_reasons, validate_reference
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.task import JobContext, read_json, write_json
from tastegraph.report.tables.result_tables import make_ranking_table, render_latex, render_markdown
from tastegraph.report.tables.spreadsheet import write_csv


def run(task: JobContext) -> None:
    """Writes the outputs `table` (CSV), `latex`, `markdown`, `users`, `breakdowns` and `details`."""
    evaluator = RankingEvaluator(load_folds(task), **task.params["ranking_options"])
    metric_options, metrics = (
        dict(task.params["metric_options"]),
        resolve_metrics("ranking", task.params["metrics"]),
    )
    reference = metric_options.pop("reference")
    skip_reasons = get_skip_reasons(task.read_json_inputs("fits"))
    tables = {
        name: read_table(path)
        for name, path in task.get_input_paths("lists").items()
        if name not in skip_reasons
    }
    validate_reference("ranking.reference", reference, skip_reasons, tables)
    scores = RankingScores.from_tables(tables, evaluator, **metric_options, metrics=metrics)
    rows = scores.compute_rows(reference)
    write_csv(task.outputs["table"], get_ranking_columns(metric_options["cutoffs"], metrics), rows)
    ranked_names = [row["method"] for row in rows]
    details = {"pairs": scores.compare_pairs(ranked_names), "novelty": scores.compute_mean_novelty(evaluator)}
    write_json(task.outputs["details"], details)
    breakdowns = RankingBreakdowns(scores, evaluator, ranked_names)
    pq.write_table(breakdowns.build_user_table(), task.outputs["users"])
    write_csv(task.outputs["breakdowns"], breakdowns.columns, breakdowns.compute_rows())
    relevant_stars = evaluator.relevant_stars if evaluator.folds.ratings.has_stars else None
    table = make_ranking_table(
        rows,
        metric_options["cutoffs"],
        relevant_stars,
        task.params["protocol"],
        read_json(task.inputs["summary"]),
        metrics,
    )
    task.outputs["latex"].write_text(render_latex(table), encoding="utf-8")
    task.outputs["markdown"].write_text(render_markdown(table), encoding="utf-8")
