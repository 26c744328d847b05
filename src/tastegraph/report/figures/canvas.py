"""The style of all figures, and functions that create and save them."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text

from tastegraph.report.wording import adapt_wording

type NamedFigures = Iterator[tuple[str, Figure]]

FIGURE_WIDTH = 3.5  # inches: one column of a paper; the text stays legible on a narrow viewport
TEXT_COLOR, MUTED_COLOR, GRID_COLOR, BAR_COLOR, ACCENT_COLOR = (
    "#222222",
    "#666666",
    "#E6E6E6",
    "#5B7185",
    "#D55E00",
)
PRIMARY_COLOR = "#0072B2"
# Contrast with the background increases along it, so it keeps its order when the dark theme inverts it.
SEQUENTIAL_COLORMAP = LinearSegmentedColormap.from_list("sequential", ["#D5E8F5", "#4A9BCF", "#06305C"])

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED_COLOR,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.labelcolor": TEXT_COLOR,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 8.5,
    "grid.color": GRID_COLOR,
    "grid.linewidth": 0.5,
    "legend.edgecolor": "#BBBBBB",
    "legend.fancybox": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # TrueType; publishers reject the default, Type 3
    "savefig.format": "svg",  # the renderer that measures text for the layout
    "svg.fonttype": "none",
    "svg.hashsalt": "tastegraph",
    "text.color": TEXT_COLOR,
    "text.parse_math": False,  # a `$` in a label is literal
    **{
        f"{axis}tick.{key}": value
        for axis in "xy"
        for key, value in (("color", MUTED_COLOR), ("labelcolor", TEXT_COLOR))
    },
}


@contextmanager
def apply_style() -> Iterator[None]:
    """Applies the style within the context. It resets rcParams first, so a matplotlibrc has no effect."""
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
        yield


def create_figure(height: float, alt_text: str) -> Figure:
    """Returns an empty figure of `height` inches. `alt_text` becomes the SVG's title."""
    figure = Figure(figsize=(FIGURE_WIDTH, height), dpi=72, layout="constrained")
    figure.set_label(alt_text)
    return figure


def add_legend(figure: Figure, max_label_length: int = 18, **options: Any) -> Figure:
    """Replaces the legends of `figure`'s axes by one below them, and returns `figure`.

    The legend is framed and outside the axes, so that its markers cannot be mistaken for data. It has two
    columns unless a label exceeds `max_label_length`. `options` go to `Figure.legend`.
    """
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        handles |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        if legend := axes.get_legend():
            legend.remove()
    labels = [truncate_label(label, 40) for label in handles]
    figure.legend(
        list(handles.values()),
        labels,
        loc="outside lower center",
        ncols=2 if max(map(len, labels)) <= max_label_length else 1,
        columnspacing=1,
        handlelength=1.5,
        **options,
    )
    return figure


def truncate_label(label: str, max_length: int = 22) -> str:
    """Truncates `label` to `max_length` characters. Keeps the suffix, in which related names differ."""
    return (
        label if len(label) <= max_length else f"{label[: max_length - 8]}\N{HORIZONTAL ELLIPSIS}{label[-7:]}"
    )


def create_placeholder() -> Figure:
    """Returns the substitute for a declared output that has no data to plot. The page omits it."""
    figure = create_figure(0.8, "")
    figure.text(0.5, 0.4, "This study has nothing to draw here.", ha="center", gid="nothing-to-draw")
    return figure


def save_figure(figure: Figure, svg_path: Path, pdf_path: Path, summary: Mapping[str, Any]) -> None:
    """Writes `figure` deterministically to `svg_path` and `pdf_path`.

    The data's `summary` determines the notice about synthetic data, and the wording of the axis labels.
    """
    figure.set_label(adapt_wording(str(figure.get_label()), summary["has_restaurants"]))
    for label in (axis.label for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        label.set_text(adapt_wording(label.get_text(), summary["has_restaurants"]))
    if summary["synthetic"]:
        figure.suptitle("Synthetic data", x=0.99, ha="right", size="medium", color=ACCENT_COLOR)
    # `savefig` would draw the figure once more for the layout, and would compute the layout for each format.
    if figure.axes and (layout_engine := figure.get_layout_engine()):
        layout_engine.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(svg_path, format="svg", metadata={"Date": None, "Title": figure.get_label()})
    for text in figure.findobj(Text):
        text.set_fontfeatures(["-liga"])  # a ligature needs a second font subset, which is slow to embed
    figure.savefig(pdf_path, format="pdf", metadata={"CreationDate": None})
