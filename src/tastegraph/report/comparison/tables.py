"""Builds the tables of a comparison, with methods as rows and studies as columns."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from tastegraph.evaluation.comparison import (
    ScoreSummary,
    sort_methods,
    sort_methods_across_studies,
    summarize_scores,
)
from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS, Metric, load_metrics
from tastegraph.report.components import Cell, make_score_cell
from tastegraph.report.numbers import MISSING, format_score
from tastegraph.report.tables.result_tables import (
    BETTER_MARK,
    PLUS_MINUS,
    WORSE_MARK,
    Bold,
    Rows,
    Table,
    describe_protocol,
    get_significance_mark,
)

_DEFAULT_METRICS = {
    "rating": list(RATING_METRICS.values()),
    "ranking": [RANKING_METRICS["ndcg"], RANKING_METRICS["recall"]],
}


class ScoreTable(NamedTuple):
    """The scores of every method in one metric, independent of the output format."""

    headers: list[str]
    rows: list[list[Cell]]  # the method's name, then a cell for each study
    caption: str
    context: str  # the data, the filter and the split of each study in the table
    studies_by_method: dict[str, list[str]]  # the studies in which the method has a score
    task: str
    metric: Metric


def make_comparison_tables(rows: Rows, studies: Mapping[str, Any]) -> dict[str, Table]:
    """Returns the tables of `make_score_tables(rows, studies)` as text, for Markdown and LaTeX."""
    return {
        metric: Table(
            [table.headers, *([cell.text for cell in row] for row in table.rows)],
            f"{table.caption} {table.context}",
        )
        for metric, table in make_score_tables(rows, studies).items()
    }


def make_score_tables(rows: Rows, studies: Mapping[str, Any]) -> dict[str, ScoreTable]:
    """Returns tables for RMSE, MAE, nDCG, recall and each study's added metrics, keyed like "ndcg@10".

    `rows` are those of comparison.csv, and `studies` has each study's metadata. A table has a column only for
    the studies that measure its metric, and no score is in two tables.
    """
    tables = {}
    for task, default_metrics in _DEFAULT_METRICS.items():
        added_metrics = load_metrics(
            metric for study in studies.values() for metric in study["metrics"][task]
        )
        metrics = {metric.name: metric for metric in [*default_metrics, *added_metrics]}
        task_rows: Rows = [row for row in rows if row["task"] == task]
        if task == "ranking":
            task_rows = _add_list_lengths(task_rows, studies)
        scored_metrics = {row["metric"] for row in task_rows if row["value"] is not None}
        suffixes = {"".join(metric.partition("@")[1:]) for metric in scored_metrics}
        for suffix in sorted(suffixes, key=lambda suffix: int(suffix[1:] or 0)):
            for name, metric in metrics.items():
                if (column := name + suffix) in scored_metrics:
                    # A study whose methods were all skipped has rows for the first default metric only.
                    required = default_metrics[0].name + suffix if metric in default_metrics else column
                    included_studies = {row["study"] for row in task_rows if row["metric"] == required}
                    table_rows = [row for row in task_rows if row["study"] in included_studies]
                    tables[column] = _make_score_table(table_rows, column, metric, studies)
    return tables


def describe_study_protocols(studies: Mapping[str, Any]) -> dict[str, str]:
    """Returns a description of the data, the filter and the split of each of `studies`, by name."""
    return {name: describe_protocol(study["protocol"], study) for name, study in studies.items()}


def describe_studies(names: Iterable[str], studies: Mapping[str, Any]) -> str:
    """Returns caption text on the protocol of each study in `names`, which are keys of `studies`."""
    descriptions = describe_study_protocols(studies)
    return " ".join(f"{name}: {descriptions[name]}" for name in names)


def get_study_labels(studies: Mapping[str, Any]) -> dict[str, str]:
    """Returns a label for each of `studies`. Synthetic studies are marked unless all are synthetic."""
    is_mixed = len({study["synthetic"] for study in studies.values()}) > 1
    return {
        name: name + " (synthetic)" * (is_mixed and study["synthetic"]) for name, study in studies.items()
    }


def _add_list_lengths(rows: Rows, studies: Mapping[str, Any]) -> Rows:
    """Renames "ndcg" to "ndcg@K" for each study's `top` K. A cutoff equal to `top` is a duplicate."""
    renamed = {}
    for row in rows:
        metric = row["metric"] if "@" in row["metric"] else f"{row['metric']}@{studies[row['study']]['top']}"
        renamed[row["study"], row["seed"], row["method"], metric] = {**row, "metric": metric}
    return list(renamed.values())


def _make_score_table(rows: Rows, column: str, metric: Metric, studies: Mapping[str, Any]) -> ScoreTable:
    columns = list(dict.fromkeys(row["study"] for row in rows))
    by_study: dict[str, dict[str, ScoreSummary]] = {study: {} for study in columns} | summarize_scores(
        rows, column
    )
    skip_reasons = {(row["study"], row["method"]): row["left_out"] for row in rows if row["left_out"]}
    footnotes = {
        reason: f"({number})" for number, reason in enumerate(dict.fromkeys(skip_reasons.values()), 1)
    }

    def make_cell(study: str, method: str) -> Cell:
        if method in by_study[study]:
            return _make_summary_cell(by_study[study], method, metric)
        if reason := skip_reasons.get((study, method)):
            return Cell(footnotes[reason], fields={"": None, "left out": reason})
        return Cell(MISSING)

    methods = dict.fromkeys(
        [*sort_methods_across_studies(by_study, metric), *(method for _, method in skip_reasons)]
    )
    cells = [[Cell(method), *(make_cell(study, method) for study in columns)] for method in methods]
    has_best = any(len(scores) > 1 for scores in by_study.values())
    has_dash = any(cell.text == MISSING for row in cells for cell in row)
    sentences = [
        f"{metric.label}{column.removeprefix(metric.name)}; "
        f"{'higher' if metric.higher_is_better else 'lower'} is better"
        + (", and the best of each study is in bold." if has_best else "."),
        _describe_seeds(rows),
        _describe_marks(rows, by_study),
        "A dash means that it is not in that study." * has_dash,
        *(f"{footnote} Left out: {reason}" for reason, footnote in footnotes.items()),
    ]
    task, labels = rows[0]["task"], get_study_labels(studies)
    return ScoreTable(
        ["Ranker" if task == "ranking" else "Method", *(labels[study] for study in columns)],
        cells,
        " ".join(filter(None, sentences)),
        describe_studies(columns, studies),
        {method: [study for study in columns if method in by_study[study]] for method in methods},
        task,
        metric,
    )


def _make_summary_cell(scores: Mapping[str, ScoreSummary], method: str, metric: Metric) -> Cell:
    summary = scores[method]
    text, fields = format_score(summary.mean), {}
    if summary.standard_deviation is not None:
        text += f" {PLUS_MINUS} {format_score(summary.standard_deviation)}"
        fields["standard deviation"] = summary.standard_deviation
    text += get_significance_mark(summary.low, summary.high, metric.higher_is_better)
    is_best = len(scores) > 1 and summary.mean == scores[sort_methods(scores, metric)[0]].mean
    return make_score_cell(Bold(text) if is_best else text, summary.mean, **fields)


def has_multiple_seeds(rows: Rows) -> bool:
    """Returns whether any one study in `rows` has several seeds. Seeds may also differ between studies."""
    return len({(row["study"], row["seed"]) for row in rows}) > len({row["study"] for row in rows})


def _describe_seeds(rows: Rows) -> str:
    if not has_multiple_seeds(rows):
        return "One seed in each study."
    seeds = sorted({row["seed"] for row in rows})
    return f"Mean {PLUS_MINUS} standard deviation over seeds {', '.join(map(str, seeds))}."


def _describe_marks(rows: Rows, by_study: Mapping[str, Mapping[str, ScoreSummary]]) -> str:
    """Returns sentences on the significance marks and the untested studies; "" if no study has a test."""
    references = {
        study: next(row["reference"] for row in rows if row["study"] == study and row["reference"])
        for study, scores in by_study.items()
        if len(scores) > 1 and any(summary.low is not None for summary in scores.values())
    }
    if not references:
        return ""
    untested = [study for study, scores in by_study.items() if len(scores) > 1 and study not in references]
    text = (
        f"{BETTER_MARK} and {WORSE_MARK} mark a score that is significantly better or worse "
        "than the reference's"
    )
    text += " with every seed, each tested by itself." if has_multiple_seeds(rows) else "."
    if len(names := set(references.values())) == 1:
        text += f" The reference is {names.pop()}."
    else:
        text += f" The reference is {'; '.join(f'{name} in {study}' for study, name in references.items())}."
    return text + f" No difference is tested in {', '.join(untested)}." * bool(untested)
