"""Draws the figures of one section, each as SVG and PDF."""

from importlib import import_module

from tastegraph.pipeline.job_io.inputs import load_inputs
from tastegraph.pipeline.task import JobContext
from tastegraph.report.figures.canvas import apply_style, create_placeholder, save_figure


def run(task: JobContext) -> None:
    """Writes the outputs `svg` and `pdf`, with a placeholder for each figure that the section omits."""
    inputs, section_module = load_inputs(task), import_module(task.params["modules"][0])
    with apply_style():
        figures = dict(section_module.draw_figures(inputs, task.params))
        for svg_path, pdf_path in zip(task.outputs["svg"], task.outputs["pdf"], strict=True):
            save_figure(
                figures.get(svg_path.stem) or create_placeholder(),
                svg_path,
                pdf_path,
                inputs["summary"],
            )
