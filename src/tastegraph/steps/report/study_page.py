"""Renders the HTML report of a study, and records its provenance."""

from tastegraph.metrics.definitions import load_metrics
from tastegraph.pipeline.job_io.inputs import load_inputs
from tastegraph.pipeline.task import JobContext, write_json
from tastegraph.report.components import read_figures
from tastegraph.report.page import render_study_page
from tastegraph.report.prose import strip_directories
from tastegraph.report.provenance import collect_provenance
from tastegraph.report.results import EstimatorResults, Results
from tastegraph.report.sections.sensitivity import describe_sweeps
from tastegraph.report.tables.times import write_time_tables


def run(task: JobContext) -> None:
    """Writes the outputs `page`, `provenance` and `times`, which all differ between runs."""
    inputs, params = load_inputs(task), task.params
    config, evaluation = params["config"], inputs["evaluation"]
    fits, ranker_fits = strip_directories(inputs["fits"]), strip_directories(inputs["ranker_fits"])
    metrics = {task_name: load_metrics(metadata) for task_name, metadata in params["metrics"].items()}
    results = Results(
        params["study"],
        params["protocol"],
        config,
        EstimatorResults(
            "method",
            evaluation["metrics"],
            config["methods"],
            params["methods"],
            fits,
            inputs.get("windows", []),
            metrics["rating"],
            evaluation["pairs"],
        ),
        EstimatorResults(
            "ranker",
            inputs.get("ranking", []),
            config["rankers"],
            params["rankers"],
            ranker_fits,
            inputs.get("ranking_windows", []),
            metrics["ranking"],
            inputs["details"]["pairs"] if "details" in inputs else [],
        ),
        evaluation | {"claims": strip_directories(evaluation["claims"])},
        inputs["summary"],
        inputs["funnel"],
        inputs["graph"],
        inputs.get("cold_start"),
        inputs.get("sample") or [],
        params["serializable"],
        ablations=inputs.get("ablations", []),
        custom_sweeps=describe_sweeps(params["sweeps"], inputs["sweeps"]),
        topics=inputs.get("topics", ()),
    )
    write_time_tables(results, *task.outputs["times"])
    record = collect_provenance(inputs["summary"])
    write_json(task.outputs["provenance"], record)
    page = render_study_page(
        results, read_figures(inputs["figures"], params["captions"]), record, params["needed"]
    )
    task.outputs["page"].write_text(page, encoding="utf-8")
