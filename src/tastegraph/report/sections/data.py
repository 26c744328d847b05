"""The tables of the counts after each filter step, and of the user-business graph's statistics."""

from tastegraph.report.components import Cell, PageTable
from tastegraph.report.funnel import describe_filter_step
from tastegraph.report.numbers import format_number, format_percent
from tastegraph.report.results import Results

_COUNT_HEADERS = {"ratings": "Ratings", "users": "Users", "businesses": "Businesses"}
_GRAPH_STATISTICS = {
    "mean_user_degree": ("Mean ratings per user", "{:,.1f}".format),
    "mean_business_degree": ("Mean ratings per business", "{:,.1f}".format),
    "largest_component_nodes": ("Users and businesses in the largest connected part", format_percent),
    "largest_component_edges": ("Ratings in the largest connected part", format_percent),
    "clustering": ("Mean overlap with others who share a rating (clustering coefficient)", format_number),
}


def make_tables(results: Results) -> list[PageTable]:
    """Returns the table of filter steps and the table of graph statistics for `results`."""
    step_rows = [
        [
            Cell(describe_filter_step(step["step"], results.protocol["filter"])),
            *(Cell(format_number(step[key]), step[key]) for key in _COUNT_HEADERS),
        ]
        for step in results.funnel
    ]
    statistic_rows = [
        [
            Cell(label),
            *(
                Cell(formatter(graph[key]), graph[key])
                for graph in (results.graph["study"], results.graph["unfiltered"])
            ),
        ]
        for key, (label, formatter) in _GRAPH_STATISTICS.items()
    ]
    return [
        PageTable(
            "funnel",
            "What is left after each step of preparing the data.",
            ["Ratings kept", *_COUNT_HEADERS.values()],
            step_rows,
            is_wide=False,
            context=results.table_context,
        ),
        PageTable(
            "graph",
            "The data as a graph, in which each rating links a user to a business.",
            ["Statistic", "In the study", "Before the filter"],
            statistic_rows,
            is_wide=False,
            context=results.table_context,
        ),
    ]
