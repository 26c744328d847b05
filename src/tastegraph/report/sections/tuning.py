"""The table of each search's budget and search space."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tastegraph.estimators.search_space import is_numeric, is_range
from tastegraph.evaluation.fit_records import SearchRecord
from tastegraph.report.components import Cell, PageTable
from tastegraph.report.prose import format_html
from tastegraph.report.results import EstimatorResults, Results
from tastegraph.report.sections.glossary import format_value, shorten_paths

MAX_LISTED_VALUES = 10
_STRATEGY_NAMES = {"grid": "grid search", "exhaustive": "every candidate", "tpe": "TPE"}


def make_table(results: Results) -> PageTable | None:
    """Returns a row for each search of each scored estimator, or None if none is tuned."""
    rows = [
        row
        for estimators in (results.methods, results.rankers)
        for name in sorted(estimators.names)
        for row in _make_rows(estimators, name)
    ]
    if not rows:
        return None
    budget = results.config["tuning"]["trials"]
    return PageTable(
        "tuning",
        "What tuning tried in each fold. "
        + (
            f"Every search has the same budget of {budget:,}, and has fewer trials only if it has tried "
            "every candidate."
            if budget
            else "This study sets no common budget, so some searches may have more trials than others."
        ),
        ["Name", "Trials", "Search", "Search space"],
        rows,
        context=results.table_context,
        wraps_text=True,
    )


def _make_rows(estimators: EstimatorResults, name: str) -> Iterator[list[Cell]]:
    """Yields a row for the search of the estimator `name`, and for each distinct search of a component."""
    groups: dict[tuple[str, str], list[SearchRecord]] = defaultdict(list)
    for search in estimators.fits[name].get("searches", []):
        groups[search["part"], _describe_space(search["space"])].append(search)
    for (component, space), searches in sorted(groups.items()):
        counts, budget = [len(search["losses"]) for search in searches], searches[0]["budget"]
        low, high = min(counts), max(counts)
        yield [
            estimators.make_name_cell(name, f"the {component} inside it" if component else ""),
            Cell(
                f"{low:,}" if low == high else f"{low:,} to {high:,}",
                high,
                f"of a budget of {budget:,}" if budget and high < budget else "",
            ),
            Cell(_STRATEGY_NAMES[searches[0]["strategy"]]),
            Cell(space, html=format_html("<bdi>{}</bdi>", space)),
        ]


def _describe_space(space: Mapping[str, Any]) -> str:
    return "; ".join(f"{name}: {_describe_dimension(space[name])}" for name in sorted(space))


def _describe_dimension(dimension: Any) -> str:
    if is_range(dimension):
        step = dimension["step"]
        qualifiers = ["integers" if step == 1 else f"in steps of {step}"] if step else []
        qualifiers += ["log scale"] * dimension["log"]
        bounds = f"{format_value(dimension['low'])} to {format_value(dimension['high'])}"
        return f"{bounds} ({', '.join(qualifiers)})" if qualifiers else bounds
    if len(dimension) > MAX_LISTED_VALUES and is_numeric(dimension):
        return f"{len(dimension):,} values from {min(dimension):g} to {max(dimension):g}"
    return shorten_paths(format_value(dimension))
