"""Loads the inputs of figures and of pages."""

import csv
from pathlib import Path
from typing import Any

from tastegraph.pipeline.task import JobContext, read_json
from tastegraph.report.tables.spreadsheet import unescape_cell


def load_inputs(task: JobContext) -> dict[str, Any]:
    """Loads each input of `task` with `load_file`. A list input becomes a mapping keyed by file stem."""
    columns = task.params.get("columns", {})
    return {
        name: {path.stem: load_file(path) for path in paths}
        if isinstance(paths, list)
        else load_file(paths, columns.get(name))
        for name, paths in task.inputs.items()
    }


def load_file(path: Path, columns: list[str] | None = None) -> Any:
    """Loads `path` according to its suffix.

    Returns:
        Parsed JSON, the typed rows of a CSV file, or a Parquet table restricted to `columns`. For any other
        suffix, `path` itself.
    """
    if path.suffix == ".json":
        return read_json(path)
    if path.suffix == ".csv":
        with path.open(encoding="utf-8", newline="") as file:
            return [
                {name: _parse_cell(name, unescape_cell(cell)) for name, cell in row.items()}
                for row in csv.DictReader(file)
            ]
    if path.suffix == ".parquet":
        from tastegraph.pipeline.job_io.parquet import read_table

        return read_table(path, columns)
    return path


def _parse_cell(column: str, cell: str) -> Any:
    if column in ("method", "reference", "study", "words"):
        return cell
    if cell.isdecimal():
        return int(cell)
    try:
        return None if cell in ("", "nan") else float(cell)
    except ValueError:
        return cell
