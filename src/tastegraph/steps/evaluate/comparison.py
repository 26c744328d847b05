"""Aggregates the members' scores and verdicts into the tables of a comparison."""

from typing import Any

from tastegraph.evaluation.comparison import COLUMNS, melt_scores
from tastegraph.papers.robustness import assess_robustness
from tastegraph.pipeline.job_io.fit_files import get_skip_reasons
from tastegraph.pipeline.job_io.inputs import load_file
from tastegraph.pipeline.task import JobContext, read_json, write_json
from tastegraph.report.comparison.tables import make_comparison_tables
from tastegraph.report.tables.result_tables import render_latex, render_markdown
from tastegraph.report.tables.spreadsheet import write_csv


def run(task: JobContext) -> None:
    """Writes the long-format scores to `table`, the LaTeX and Markdown tables, and `summary`."""
    rankings = {path.parent.name: load_file(path) for path in task.inputs["rankings"]}
    rows: list[dict[str, Any]] = []
    studies: dict[str, Any] = {}
    claim_rows = []
    for member, evaluation, summary in zip(
        task.params["members"],
        map(read_json, task.inputs["evaluations"]),
        map(read_json, task.inputs["summaries"]),
        strict=True,
    ):
        label, seed, name = member["label"], member["seed"], member["name"]
        fits = {
            path.stem: read_json(path) for path in task.inputs["ranker_fits"] if path.parents[1].name == name
        }
        rows += melt_scores(label, seed, "rating", evaluation["metrics"], evaluation["left_out"])
        rows += melt_scores(label, seed, "ranking", rankings.get(name, []), get_skip_reasons(fits))
        claim_rows.append((label, evaluation["claims"]))
        study_metadata = {
            "protocol": member["protocol"],
            "top": member["top"],
            "metrics": member["metrics"],
            "synthetic": summary["synthetic"],
            "has_restaurants": summary["has_restaurants"],
            "windows": summary.get("windows"),
            "pages": [],
        }
        studies.setdefault(label, study_metadata)["pages"].append((seed, f"{name}.html"))
    write_csv(task.outputs["table"], COLUMNS, rows)
    tables = make_comparison_tables(rows, studies).values()
    for name, render_table in (("latex", render_latex), ("markdown", render_markdown)):
        task.outputs[name].write_text("\n".join(map(render_table, tables)), encoding="utf-8")
    # A list of pairs preserves the configured order of the studies, because `write_json` sorts keys.
    content: dict[str, Any] = {"studies": list(studies.items()), "claims": assess_robustness(claim_rows)}
    for flag in ("synthetic", "has_restaurants"):
        content[flag] = all(study_metadata[flag] for study_metadata in studies.values())
    write_json(task.outputs["summary"], content)
