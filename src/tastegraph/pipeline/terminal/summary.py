"""Formats the best scores of a study or a comparison, and the entries that were skipped."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from tastegraph.evaluation.comparison import sort_methods, summarize_scores
from tastegraph.files import read_json_object
from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS
from tastegraph.pipeline.terminal.failures import format_names

BEST_COUNT = 3
MAX_LISTED_STUDIES = 10
METRICS = RATING_METRICS | RANKING_METRICS
# The noun, the table, the directory of the fit records, and the metrics, of which the first sorts the rows.
TASKS = [
    ("method", "metrics.csv", "fits", ["rmse", "mae"]),
    ("ranker", "ranking.csv", "lists", ["ndcg", "recall"]),
]


def summarize_study(
    directory: Path, methods: Iterable[str], rankers: Iterable[str], is_current: Callable[[Path], bool]
) -> Iterator[str]:
    """Yields a table for the best methods, one for the best rankers, and the skipped entries by reason.

    Args:
        directory: The study's output directory.
        methods, rankers: The names of the selected entries.
        is_current: Returns whether a file exists and is up to date. No other file is read.
    """
    skipped = []
    for (noun, table, fit_directory, metrics), names in zip(TASKS, (methods, rankers), strict=True):
        if is_current(directory / table) and (rows := _read_rows(directory / table)):
            yield _format_best_rows(rows, noun, metrics)
        files = filter(is_current, (directory / fit_directory / f"{name}.json" for name in names))
        skipped += [(file.stem, read_json_object(file).get("left_out")) for file in files]
    yield from _describe_skipped(skipped)


def summarize_comparison(directory: Path, is_current: Callable[[Path], bool]) -> Iterator[str]:
    """Yields a table of each study's best method, one of its best ranker, and the skipped entries."""
    file = directory / "comparison.csv"
    rows = _read_rows(file) if is_current(file) else []
    no_differences = dict.fromkeys(["difference", "difference_low", "difference_high"])
    scores = [row | no_differences | {"value": float(row["value"])} for row in rows if row["value"]]
    for noun, _, _, (metric, _) in TASKS:
        table = [["Study", f"Best {noun}", METRICS[metric].label]]
        for study, summaries in summarize_scores(scores, metric).items():
            table += [
                [study, name, f"{summaries[name].mean:.4f}"] for name in sort_methods(summaries, metric)[:1]
            ]
        if table[1:]:
            other_count = len(table[MAX_LISTED_STUDIES + 1 :])
            others = f"\nand {other_count} more studies" if other_count else ""
            yield _format_table(table[: MAX_LISTED_STUDIES + 1], text_column_count=2) + others
    if len({row["seed"] for row in rows}) > 1:
        yield "Scores are means over each study's seeds."
    yield from _describe_skipped((f"{row['method']} in {row['study']}", row["left_out"]) for row in rows)


def _read_rows(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def _format_best_rows(rows: list[dict[str, str]], noun: str, metrics: list[str]) -> str:
    """Returns the best of `rows` and the reference, each with its rank."""
    sign = -1 if METRICS[metrics[0]].higher_is_better else 1
    rows = sorted(rows, key=lambda row: sign * float(row[metrics[0]]))
    cutoff = f"@{rows[0]['top']}" if "top" in rows[0] else ""
    table = [[f"Best {noun}s of {len(rows)}", *(METRICS[metric].label + cutoff for metric in metrics)]]
    for rank, row in enumerate(rows, 1):
        if rank <= BEST_COUNT or row["method"] == row["reference"]:
            table.append([f"{rank:>2} {row['method']}", *(f"{float(row[metric]):.4f}" for metric in metrics)])
    return _format_table(table, text_column_count=1)


def _format_table(rows: Sequence[Sequence[str]], text_column_count: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    alignments = [str.ljust] * text_column_count + [str.rjust] * (len(widths) - text_column_count)
    return "\n".join(
        "  ".join(align(cell, width) for align, cell, width in zip(alignments, row, widths, strict=True))
        for row in rows
    )


def _describe_skipped(reasons: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    names_by_reason = defaultdict(list)
    for name, reason in dict.fromkeys(reasons):
        if reason:
            names_by_reason[reason.rstrip(".")].append(name)
    if names_by_reason:
        yield "\n".join(
            f"Skipped {format_names(names)}{', each because' if names[1:] else ':'} {reason}."
            for reason, names in names_by_reason.items()
        )
