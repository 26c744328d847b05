"""Renders the HTML page of a comparison."""

from tastegraph.pipeline.job_io.inputs import load_inputs
from tastegraph.pipeline.task import JobContext
from tastegraph.report.comparison.page import render_comparison_page
from tastegraph.report.components import read_figures
from tastegraph.report.prose import strip_directories


def run(task: JobContext) -> None:
    """Writes the output `page` from the inputs `scores`, `summary` and `figures`."""
    inputs = load_inputs(task)
    figures = read_figures(inputs["figures"], task.params["captions"])
    page = render_comparison_page(
        task.params["study"], strip_directories(inputs["scores"]), inputs["summary"], figures
    )
    task.outputs["page"].write_text(page, encoding="utf-8")
