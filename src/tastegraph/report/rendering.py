"""Renders Jinja templates to self-contained HTML pages."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from tastegraph.report import numbers, prose
from tastegraph.report.components import EmbeddedFigure, encode_data_url
from tastegraph.report.markup import Term, TermLinker, reword_html, reword_table
from tastegraph.report.wording import adapt_wording

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def render_template(
    template_name: str,
    name: str,
    synthetic: bool,
    embedded_figures: Mapping[str, EmbeddedFigure],
    figure_notes: Mapping[str, str],
    terms: Iterable[Term],
    has_restaurants: bool,
    **context: Any,
) -> str:
    """Renders a page. Each filter is registered under the name of its function.

    Args:
        template_name: The file name of a template that extends layout.html.
        name: The name of the study or comparison, which prefixes the file name of each download.
        synthetic: Whether to show the notice about synthetic data.
        embedded_figures: The figures by name.
        figure_notes: Sentences to append to the captions, by figure name.
        terms: The terms to link. The page defines those that it uses.
        has_restaurants: False to say "item" for "business".
        **context: The other template variables.

    Returns:
        The HTML document.
    """
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        lstrip_blocks=True,
    )
    for function in (
        numbers.format_percent,
        numbers.format_number,
        prose.pluralize,
        prose.join_with_and,
        prose.format_command,
        encode_data_url,
    ):
        environment.filters[function.__name__] = function
    linker, reword = TermLinker(terms), partial(adapt_wording, has_restaurants=has_restaurants)
    environment.filters |= {
        "link_prose": linker.link_prose,
        "link_header": linker.link_header,
        "reword_html": partial(reword_html, reword=reword),
        "reword_table": partial(reword_table, reword=reword),
    }
    counters: dict[str, count[int]] = defaultdict(lambda: count(1))
    environment.globals |= {
        "name": name,
        "synthetic": synthetic,
        "embedded_figures": embedded_figures,
        "figure_notes": figure_notes,
        "list_definitions": linker.list_definitions,
        "assign_number": lambda label: f"{label} {next(counters[label])}",
    }
    return environment.get_template(template_name).render(context)
