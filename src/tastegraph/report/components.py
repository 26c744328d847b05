"""The tables and figures of a page, and their downloadable formats."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self
from xml.etree import ElementTree

from markupsafe import Markup

from tastegraph.report.numbers import MISSING, format_interval, format_score, format_signed
from tastegraph.report.prose import format_html
from tastegraph.report.tables.result_tables import SIGNIFICANCE_LABELS, Bold, Table, render_latex
from tastegraph.report.tables.spreadsheet import render_csv

ASCENDING, DESCENDING = "ascending", "descending"  # values of the aria-sort attribute


class Cell(NamedTuple):
    """A table cell, with its representations for HTML, CSV and LaTeX."""

    text: str
    value: float | None = None  # the sort key and the CSV value
    note: str = ""  # secondary text, in a smaller font
    html: Markup | None = None  # replaces `text` in the HTML table
    fields: Mapping[str, Any] = {}  # additional CSV columns, by header suffix


@dataclass(frozen=True)
class PageTable:
    """A table of a page. Its HTML, CSV and LaTeX are all rendered from `rows`, so they are consistent."""

    name: str
    caption: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    sort_orders: Sequence[str] = ()  # per column, the order that puts the best first; empty if not sortable
    is_wide: bool = True  # True to stack each row's cells on a narrow viewport
    context: str = ""  # appended to the LaTeX caption only, because the page states it elsewhere
    wraps_text: bool = False  # True if cells contain sentences

    @property
    def csv(self) -> str:
        """The table as CSV text, with an additional column for each key of the cells' `fields`."""
        columns = []
        for index, header in enumerate(self.headers):
            records = [_to_record(row[index]) for row in self.rows]
            for key in dict.fromkeys(key for record in records for key in record):
                columns.append([f"{header} {key}".strip(), *(record.get(key) for record in records)])
        return render_csv(zip(*columns, strict=True))

    @property
    def latex(self) -> str:
        """The table as LaTeX source."""
        cells = [list(self.headers), *([cell.text for cell in row] for row in self.rows)]
        notes = {
            (row_index, column_index): _strip_markup(cell.note)
            for row_index, row in enumerate(self.rows, 1)
            for column_index, cell in enumerate(row)
        }
        return render_latex(
            Table(cells, f"{_strip_markup(self.caption)} {self.context}", notes, self.wraps_text)
        )


def _to_record(cell: Cell) -> dict[str, Any]:
    """Returns the CSV values of `cell` by header suffix. Omits an interval's note, which `fields` has."""
    text = None if cell.text == MISSING else cell.text
    note = {"note": _strip_markup(cell.note)} if cell.note and "low" not in cell.fields else {}
    return {"": text if cell.value is None else cell.value, **cell.fields, **note}


def _strip_markup(text: str) -> str:
    return Markup.escape(text).striptags()


@dataclass(frozen=True)
class EmbeddedFigure:
    """An SVG figure for an <img> element, in which it cannot run scripts or collide with other ids."""

    svg: bytes
    caption: str

    @classmethod
    def from_files(cls, svg_path: Path, caption_path: Path) -> Self:
        """Reads the figure from `svg_path` and its caption from `caption_path`."""
        return cls(svg_path.read_bytes(), " ".join(caption_path.read_text("utf-8").split()))

    @property
    def is_placeholder(self) -> bool:
        """Whether the SVG comes from `create_placeholder`."""
        return b'id="nothing-to-draw"' in self.svg

    @property
    def alt_text(self) -> str:
        """The SVG's title, or the caption if it has none."""
        return ElementTree.fromstring(self.svg).findtext("{*}title") or self.caption


def read_figures(svg_paths: Mapping[str, Path], caption_paths: Sequence[str]) -> dict[str, EmbeddedFigure]:
    """Reads the figures by name, except placeholders. `caption_paths` has the order of `svg_paths`."""
    figures = map(EmbeddedFigure.from_files, svg_paths.values(), map(Path, caption_paths), strict=True)
    return {
        name: figure for name, figure in zip(svg_paths, figures, strict=True) if not figure.is_placeholder
    }


def make_estimate_cell(row: Mapping[str, Any], column: str, formatter: Any = format_score) -> Cell:
    """Returns a cell for `row[column]`, formatted by `formatter`, with its confidence interval as note."""
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    note = (
        ""
        if low is None
        else format_interval(low, high)
        if formatter is format_score
        else f"{formatter(low)} to {formatter(high)}"
    )
    return Cell(formatter(row[column]), row[column], note, fields={"low": low, "high": high})


def make_difference_cell(row: Mapping[str, Any], column: str, verdict: str) -> Cell:
    """Returns a cell for the paired difference `row[column]` with its interval and the label `verdict`."""
    if row["method"] == row["reference"]:
        return Cell("reference", 0, fields=dict.fromkeys(["low", "high", "p"]) | {"verdict": "reference"})
    cell = make_estimate_cell(row, column)
    return cell._replace(
        text=f"{format_signed(cell.value)} {verdict}",
        html=format_html('{0} <em class="{1}">{1}</em>', format_signed(cell.value), verdict),
        fields={**cell.fields, "p": row[f"{column}_p"], "verdict": verdict},
    )


def make_score_cell(text: str, value: float | None = None, **fields: Any) -> Cell:
    """Returns a cell for a formatted score.

    Args:
        text: The formatted score. It may be `Bold`, and may end in a significance mark.
        value: The unrounded score.
        **fields: Additional CSV columns.
    """
    html = format_html("<strong>{}</strong>", text) if isinstance(text, Bold) else None
    if verdict := SIGNIFICANCE_LABELS.get(text[-1]):
        fields["against the reference"] = verdict
    return Cell(text, value, html=html, fields=fields)


def make_verdict_cell(verdict: str, note: str = "") -> Cell:
    """Returns a cell that shows a claim's `verdict` as a badge, followed by `note`."""
    return Cell(
        verdict,
        note=note,
        html=format_html('<span class="verdict {}">{}</span>', verdict.replace(" ", "-"), verdict),
    )


def encode_data_url(content: str | bytes, media_type: str) -> str:
    """Returns `content` as a base64 data URL of `media_type`."""
    encoded = b64encode(content.encode() if isinstance(content, str) else content).decode()
    return f"data:{media_type};base64,{encoded}"
