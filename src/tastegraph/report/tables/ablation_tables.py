"""Builds the ablation tables from the rows of ablations.csv."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from tastegraph.report.numbers import MISSING, format_interval, format_score, format_signed
from tastegraph.report.tables.result_tables import (
    BETTER_MARK,
    WORSE_MARK,
    Rows,
    Table,
    get_significance_mark,
)

ESTIMATOR_TYPES = {"rating": "method", "ranking": "ranker"}  # by task


def group_rows(rows: Rows, task: str) -> list[Rows]:
    """Returns the `rows` of `task` for each line of its table. A line has one row per metric."""
    lines: dict[tuple[str, str], list[Mapping[str, Any]]] = defaultdict(list)
    for row in rows:
        if row["task"] == task:
            lines[row["parent"], row["method"]].append(row)
    return list(lines.values())


def describe_ablations(line: Rows) -> str:
    """Returns the caption sentences that the page and the files share. `line` has a row for each metric."""
    task, is_higher_better = line[0]["task"], line[0]["higher_is_better"]
    exceptions = ", ".join(row["label"] for row in line if row["higher_is_better"] != is_higher_better)
    direction = f"{'above' if is_higher_better else 'below'} zero is better"
    direction += f", except for {exceptions}" * bool(exceptions)
    return (
        f"Each {ESTIMATOR_TYPES[task]} that has variants is followed by them. A difference is the variant's "
        f"score minus its parent's, paired on the same test data, so {direction}. "
        "Its 95% interval is corrected for the number of variants of that parent."
    )


def make_ablation_table(rows: Rows, task: str, context: str) -> Table | None:
    """Returns the table of `task`, or None if it has no `rows`. `context` describes the protocol."""
    if not (lines := group_rows(rows, task)):
        return None
    header = [ESTIMATOR_TYPES[task].capitalize(), "Changes"]
    header += [title for row in lines[0] for title in (row["label"], "Difference", "Interval")]
    cells = [header]
    for line in lines:
        cells.append([line[0]["method"], line[0]["changes"] or "parent"])
        for row in line:
            low, high = row["difference_low"], row["difference_high"]
            mark = get_significance_mark(low, high, row["higher_is_better"])
            interval = MISSING if row["difference"] is None else format_interval(low, high)
            cells[-1] += [format_score(row["score"]), format_signed(row["difference"]) + mark, interval]
    marks = f"{BETTER_MARK} and {WORSE_MARK} mark a variant that is better or worse than its parent."
    return Table(cells, f"Ablations on {context} {describe_ablations(lines[0])} {marks}")
