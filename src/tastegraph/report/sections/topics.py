"""The table of the topics that `text_topics` found in the training reviews."""

from tastegraph.report.components import ASCENDING, DESCENDING, Cell, PageTable
from tastegraph.report.numbers import MINUS, format_percent
from tastegraph.report.prose import format_html
from tastegraph.report.results import Results


def make_table(results: Results) -> PageTable:
    """Returns a row for each of `results.topics`."""
    return PageTable(
        "topics",
        "Each topic's top words, with the most important first.",
        ["Top words", "Share of the text", "Stars above the mean"],
        [
            [
                Cell(topic["words"], html=format_html("<bdi>{}</bdi>", topic["words"])),
                Cell(format_percent(topic["share"]), topic["share"]),
                Cell(f"{topic['stars_difference']:+z.2f}".replace("-", MINUS), topic["stars_difference"]),
            ]
            for topic in results.topics
        ],
        sort_orders=[ASCENDING, DESCENDING, DESCENDING],
        context=results.table_context,
    )
