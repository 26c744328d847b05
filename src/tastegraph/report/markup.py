"""Rewrites the prose of rendered HTML: adapts its wording, and links terms to their definitions."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from markupsafe import Markup

from tastegraph.report.components import PageTable
from tastegraph.report.prose import format_html

# The templates escape "<" and ">" in text and attributes, and do not nest any of these elements in itself.
_VERBATIM_ELEMENTS = "code|pre|cite|bdi|i"  # config values, names, and quotations from the papers
_UNLINKED_ELEMENTS = f"{_VERBATIM_ELEMENTS}|a|summary|table|h[1-4]"


class Term(NamedTuple):
    """A technical term and its definition."""

    name: str
    pattern: str  # a regular expression for its occurrences in prose; empty if only table headers use it
    definition: str
    header_pattern: str = ""  # for the table headers that it explains, other than `name`

    @property
    def anchor(self) -> str:
        """The id of its definition on the page."""
        return "term-" + re.sub(r"\W+", "-", self.name.casefold())


class TermLinker:
    """Links `terms` to their definitions, and records which of them a page uses."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self._terms = list({term.anchor: term for term in terms}.values())  # a later term overrides
        self._prose_terms = [term for term in self._terms if term.pattern]
        alternatives = "|".join(f"({term.pattern})" for term in self._prose_terms)
        self._pattern = re.compile(rf"(?<![\w&#-])(?:{alternatives})(?![\w-])", re.IGNORECASE)
        self._used_terms: set[Term] = set()

    def link_prose(self, html: str, excluded: Iterable[Term] = ()) -> Markup:
        """Returns the trusted `html` with a link at the first occurrence of each term not in `excluded`."""
        linked_terms = set(excluded)

        def link_match(match: re.Match[str]) -> str:
            term = self._prose_terms[(match.lastindex or 0) - 1]
            if term in linked_terms:
                return match[0]
            linked_terms.add(term)
            self._used_terms.add(term)
            return f'<a class="term" href="#{term.anchor}">{match[0]}</a>'

        return _map_text(html, _UNLINKED_ELEMENTS, lambda text: self._pattern.sub(link_match, text))

    def link_header(self, header: str) -> Markup:
        """Returns a link to the term of the table header `header`, such as "nDCG@10"; empty without one."""
        name = header.partition("@")[0]
        for term in self._terms:
            if name == term.name or (term.header_pattern and re.fullmatch(term.header_pattern, name)):
                self._used_terms.add(term)
                template = '<a class="term help" href="#{}" aria-label="Define {}"></a>'
                return format_html(template, term.anchor, term.name)
        return Markup()

    def list_definitions(self) -> list[tuple[Term, Markup]]:
        """Returns the terms that have been linked, and those that their definitions use, by name."""
        definitions: dict[Term, Markup] = {}
        while pending_terms := self._used_terms - definitions.keys():
            definitions |= {
                term: self.link_prose(Markup.escape(term.definition), [term]) for term in pending_terms
            }
        return sorted(definitions.items(), key=lambda item: item[0].anchor)


def reword_html(html: str, reword: Callable[[str], str]) -> Markup:
    """Applies `reword` to the text of the trusted `html`, except inside `_VERBATIM_ELEMENTS`."""
    return _map_text(html, _VERBATIM_ELEMENTS, reword)


def reword_table(table: PageTable, reword: Callable[[str], str]) -> PageTable:
    """Applies `reword` to `table`, so that its downloads match. A cell with `html` keeps its text."""

    def reword_text(text: str) -> str:
        return reword_html(text, reword) if isinstance(text, Markup) else reword(text)

    return replace(
        table,
        caption=reword_text(table.caption),
        context=reword_text(table.context),
        headers=list(map(reword_text, table.headers)),
        rows=[
            [
                cell._replace(
                    text=cell.text if cell.html else reword_text(cell.text), note=reword_text(cell.note)
                )
                for cell in row
            ]
            for row in table.rows
        ],
    )


def _map_text(html: str, skipped_elements: str, transform: Callable[[str], str]) -> Markup:
    """Applies `transform` to the text nodes of `html` outside the elements that match `skipped_elements`."""
    pattern = rf"(?s)<({skipped_elements})\b.*?</\1>|<[^>]*>|(?P<text>[^<]+)"
    return Markup(
        re.sub(pattern, lambda match: transform(match[0]) if match["text"] else match[0], str(html))
    )
