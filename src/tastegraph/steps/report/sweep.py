"""Writes the table and the figure of one sweep."""

from tastegraph.evaluation.sweep_grids import get_score_columns, get_skip_reasons
from tastegraph.evaluation.sweeps import build_sweep_rows, count_selections
from tastegraph.pipeline.task import JobContext, read_json
from tastegraph.report.figures.canvas import apply_style, create_placeholder, save_figure
from tastegraph.report.figures.sweeps import draw_sweep
from tastegraph.report.tables.spreadsheet import write_csv


def run(task: JobContext) -> None:
    """Writes the outputs `table`, `svg` and `pdf`. Prints the skip reasons of the batches."""
    sweep, records = (
        task.params["sweep"],
        [item for path in task.inputs["batches"] for item in read_json(path)],
    )
    selection_counts = count_selections(sweep["name"], task.read_json_inputs("fits"))
    rows = build_sweep_rows(records, sweep["labels"], sweep["section"], selection_counts)
    score_columns = get_score_columns(sweep["section"], sweep["has_validation"], bool(selection_counts))
    write_csv(task.outputs["table"], [*sorted(sweep["labels"]), *score_columns], rows)
    with apply_style():
        figure = draw_sweep(sweep, rows, task.params["top"]) if rows else create_placeholder()
        save_figure(figure, task.outputs["svg"], task.outputs["pdf"], read_json(task.inputs["summary"]))
    for reason in get_skip_reasons(records):
        print(f"{'Part of the' if rows else 'The'} sweep {sweep['name']} was left out, because {reason}.")
