"""Builds the result tables and their captions, and renders them as Markdown or LaTeX."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tastegraph.metrics.definitions import CUTOFF_METRICS, RANKING_METRICS, Metric
from tastegraph.report.differences import DifferenceLabel, classify_interval
from tastegraph.report.numbers import (
    MINUS,
    MISSING,
    format_interval,
    format_percent,
    format_score,
    format_signed,
)
from tastegraph.report.prose import pluralize
from tastegraph.report.windows import describe_windows

Rows = Sequence[Mapping[str, Any]]

METRIC_NAMES = {name: RANKING_METRICS[name].label for name in CUTOFF_METRICS}
BETTER_MARK, WORSE_MARK, PLUS_MINUS = "\N{UPWARDS ARROW}", "\N{DOWNWARDS ARROW}", "\N{PLUS-MINUS SIGN}"
SIGNIFICANCE_LABELS = {BETTER_MARK: DifferenceLabel.BETTER, WORSE_MARK: DifferenceLabel.WORSE}
_SIGNIFICANCE_MARKS = {label: mark for mark, label in SIGNIFICANCE_LABELS.items()}
_LATEX_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # after the end of a row it would start an argument
        "*": "{*}",  # after the end of a row it would select the starred command
        '"': r"\texttt{\char34}",
        "\N{LEFT DOUBLE QUOTATION MARK}": "``",
        "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
        MINUS: "$-$",
        MISSING: "--",
        BETTER_MARK: r"$^\uparrow$",
        WORSE_MARK: r"$^\downarrow$",
        PLUS_MINUS: r"$\pm$",
    }
)
_COLUMN_WEIGHT_RANGE = (20, 45)  # bounds on the character count that sets a wrapped column's width


class Bold(str):
    """Cell text that is rendered in bold, which marks the best value of a column."""


class Table(NamedTuple):
    """A table of formatted text, independent of the output format."""

    cells: list[list[str]]  # the first row is the header
    caption: str
    notes: Mapping[tuple[int, int], str] = {}  # secondary text by (row index, column index); LaTeX only
    wraps_text: bool = False  # True if cells contain sentences, which LaTeX must break into lines


def render_markdown(table: Table) -> str:
    """Returns `table` as a Markdown pipe table, followed by its caption."""

    def escape_cell(cell: str) -> str:
        # An underscore between two letters or digits starts no emphasis, so it is not escaped.
        escaped = re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", cell)
        return f"**{escaped}**" if isinstance(cell, Bold) else escaped

    header, *body = (list(map(escape_cell, row)) for row in table.cells)
    lines = [f"| {' | '.join(row)} |" for row in (header, [":--", *["--:"] * len(header[1:])], *body)]
    return "\n".join([*lines, "", escape_cell(table.caption), ""])


def render_latex(table: Table) -> str:
    """Returns `table` as LaTeX source, after a comment that names the required packages."""
    packages, lines = (
        ("array,booktabs,longtable", _render_longtable(table))
        if table.wraps_text
        else ("booktabs,graphicx", _render_float(table))
    )
    source = "\n".join([*lines, ""])
    comments = rf"% Needs \usepackage{{{packages}}}." + "\n"
    if not source.isascii():
        comments += "% If pdfLaTeX rejects a character, use LuaLaTeX or XeLaTeX with a font that has it.\n"
    return comments + source


def _escape_latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(
        _LATEX_ESCAPES
    )  # a blank line would end the argument of \caption
    return rf"\textbf{{{escaped}}}" if isinstance(text, Bold) else escaped


def _render_float(table: Table) -> list[str]:
    """Returns the lines of a float that is scaled down to fit the page. Notes form an additional row."""
    rows = []
    for row_index, row in enumerate(table.cells):
        rows.append(_join_latex_cells(map(_escape_latex, row)))
        notes = [_render_note(table, row_index, column_index) for column_index in range(len(row))]
        if any(notes):
            rows[-1] += "[-0.7ex]"
            rows.append(_join_latex_cells(notes) + "[0.3ex]")
    return [
        r"\begin{table*}",
        r"\centering",
        rf"\caption{{{_escape_latex(table.caption)}}}",
        r"\resizebox*{!}{\ifdim\totalheight>0.7\textheight0.7\textheight\else\totalheight\fi}{%",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * len(table.cells[0][1:])}}}",
        *(r"\toprule", rows[0], r"\midrule", *rows[1:], r"\bottomrule"),
        r"\end{tabular}}}",
        r"\end{table*}",
    ]


def _render_longtable(table: Table) -> list[str]:
    """Returns the lines of a table with paragraph columns that can break across pages."""
    cells = [
        [
            r" \newline ".join(filter(None, [_escape_latex(cell), _render_note(table, row_index, index)]))
            for index, cell in enumerate(row)
        ]
        for row_index, row in enumerate(table.cells)
    ]
    minimum, maximum = _COLUMN_WEIGHT_RANGE
    weights = [min(max(minimum, *map(len, column)), maximum) for column in zip(*cells, strict=True)]
    columns = (
        rf">{{\small\raggedright\arraybackslash}}p{{\dimexpr\linewidth*{weight}/{sum(weights)}-2\tabcolsep}}"
        for weight in weights
    )
    # URLs and identifiers have no spaces to break at.
    header, *body = (re.sub(r"/|\\_", r"\g<0>\\allowbreak{}", _join_latex_cells(row)) for row in cells)
    return [
        rf"\begin{{longtable}}{{{''.join(columns)}}}",
        rf"\caption{{{_escape_latex(table.caption)}}} \\",
        *(r"\toprule", header, r"\midrule", r"\endfirsthead"),
        *(r"\toprule", header, r"\midrule", r"\endhead"),
        *(row + r" \addlinespace" for row in body),
        r"\bottomrule",
        r"\end{longtable}",
    ]


def _render_note(table: Table, row_index: int, column_index: int) -> str:
    note = table.notes.get((row_index, column_index))
    return rf"{{\scriptsize {_escape_latex(note)}}}" if note else ""


def _join_latex_cells(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def make_metrics_table(
    metrics: Rows,
    protocol: Mapping[str, Any],
    summary: Mapping[str, Any],
    added_metrics: Sequence[Metric] = (),
) -> Table:
    """Returns the table of rating errors.

    Args:
        metrics: The rows of metrics.csv.
        protocol: The study's dataset name, filter and split.
        summary: The contents of summary.json.
        added_metrics: The user-defined metrics in `metrics`.
    """
    cells = [["Method", "RMSE", "Interval", "MAE", "Interval", "Difference", "Interval", "Fallbacks"]]
    cells[0] += [header for metric in added_metrics for header in (metric.label, "Interval")]
    for row in metrics:
        difference = [
            format_signed(row["rmse_difference"]),
            format_interval(row["rmse_difference_low"], row["rmse_difference_high"]),
        ]
        cells.append(
            [
                row["method"],
                *(format_score(row["rmse"]), format_interval(row["rmse_low"], row["rmse_high"])),
                *(format_score(row["mae"]), format_interval(row["mae_low"], row["mae_high"])),
                *(["reference", MISSING] if row["method"] == row["reference"] else difference),
                format_percent(row["fallback_share"]),
            ]
        )
        for metric in added_metrics:
            cells[-1] += [
                format_marked_score(metrics, row, metric.name, metric.higher_is_better),
                format_interval(row[f"{metric.name}_low"], row[f"{metric.name}_high"]),
            ]
    caption = f"Test error on {describe_protocol(protocol, summary)}"
    if not summary.get("has_stars", True):
        caption += " No method ran, because this data has no stars to predict."
    caption += describe_rating_intervals(metrics)
    if added_metrics:
        caption += describe_directions(added_metrics)
        caption += describe_marks(metrics, [metric.name for metric in added_metrics], is_ranking=False)
    return Table(cells, caption)


def describe_rating_intervals(metrics: Rows) -> str:
    """Returns caption sentences on the intervals and differences in `metrics`, with leading spaces."""
    has_intervals = any(row["rmse_low"] is not None for row in metrics)
    text = " Intervals are 95%." if has_intervals else ""
    if len(metrics) > 1:
        text += f" The difference is in RMSE, paired with {metrics[0]['reference']}"
        is_corrected = has_intervals and len(metrics) > 2
        text += "; its interval is corrected for the number of comparisons." if is_corrected else "."
    return text


def make_ranking_table(
    rows: Rows,
    cutoffs: Sequence[int],
    relevant_stars: float | None,
    protocol: Mapping[str, Any],
    summary: Mapping[str, Any],
    added_metrics: Sequence[Metric] = (),
) -> Table:
    """Returns the table of ranking metrics.

    Args:
        rows: The rows of ranking.csv.
        cutoffs: The cutoffs at which every metric is shown. If empty, the table has nDCG and recall at the
            list length.
        relevant_stars: The minimum test rating that is relevant; None for implicit feedback.
        protocol: The study's dataset name, filter and split.
        summary: The contents of summary.json.
        added_metrics: The metrics of `ranking.metrics`, which are shown at the same lengths.
    """
    default_names = CUTOFF_METRICS if cutoffs else ("ndcg", "recall")
    metrics = [*(RANKING_METRICS[name] for name in default_names), *added_metrics]
    lengths = {f"@{k}": k for k in cutoffs} or ({"": rows[0]["top"]} if rows else {})  # by column suffix
    columns = {
        metric.name + suffix: (f"{metric.label}@{length}", metric.higher_is_better)
        for suffix, length in lengths.items()
        for metric in metrics
    }
    cells = [["Ranker", *(header for header, _ in columns.values())]]
    for row in rows:
        scores = [format_marked_score(rows, row, key, is_higher) for key, (_, is_higher) in columns.items()]
        cells.append([row["method"], *scores])
    caption = describe_ranking_protocol(rows, relevant_stars, protocol, summary)
    return Table(cells, caption + describe_directions(added_metrics) + describe_marks(rows, columns))


def format_marked_score(
    rows: Rows, row: Mapping[str, Any], column: str, higher_is_better: bool = True
) -> str:
    """Formats `row[column]` with its significance mark; `Bold` if it is the best of several `rows`."""
    low, high = row[f"{column}_difference_low"], row[f"{column}_difference_high"]
    values = [other[column] for other in rows if other[column] is not None]
    is_best = len(values) > 1 and row[column] == (max if higher_is_better else min)(values)
    text = format_score(row[column]) + get_significance_mark(low, high, higher_is_better)
    return Bold(text) if is_best else text


def describe_directions(metrics: Sequence[Metric]) -> str:
    """Returns a caption sentence for each direction that one of `metrics` has, each with a leading space."""
    return "".join(
        f" {direction} is better for {', '.join(labels)}."
        for direction, is_higher in (("Higher", True), ("Lower", False))
        if (labels := [metric.label for metric in metrics if metric.higher_is_better == is_higher])
    )


def describe_ranking_protocol(
    rows: Rows, relevant_stars: float | None, protocol: Mapping[str, Any], summary: Mapping[str, Any]
) -> str:
    """Returns caption sentences on the protocol and on relevance. See `make_ranking_table` for the args."""
    relevance_rule = (
        "Every test pair" if relevant_stars is None else f"A test rating of {relevant_stars:g} or more"
    )
    text = f"Ranking on {describe_protocol(protocol, summary)} {relevance_rule} is relevant."
    if rows:
        text += (
            f" Scores are means over {describe_list_count(rows[0], protocol)}, each drawn from "
            "the whole catalogue "
            "less the user's training ratings."
        )
    return text


def describe_marks(rows: Rows, columns: Iterable[str], is_ranking: bool = True) -> str:
    """Returns caption sentences on the marks in `columns` of `rows`, each with a leading space."""
    if len(rows) < 2:
        return ""
    text = " The best is in bold."
    if any(row[f"{column}_difference_low"] is not None for column in columns for row in rows):
        text += (
            f" {BETTER_MARK} and {WORSE_MARK} mark a score that is better or worse than that of "
            f"{rows[0]['reference']} "
            f"({describe_test(rows, is_ranking)}, p < 0.05)."
        )
    return text


def describe_test(rows: Rows, is_ranking: bool = True) -> str:
    """Returns a phrase that names the significance test for `rows`, those of ranking.csv or metrics.csv."""
    unit = "users" if is_ranking else "test ratings"
    return f"paired over {unit}" + ", with Bonferroni's correction" * (len(rows) > 2)


def get_significance_mark(low: float | None, high: float | None, higher_is_better: bool = True) -> str:
    """Returns the mark of a difference with the interval [`low`, `high`]; empty if not significant."""
    return _SIGNIFICANCE_MARKS.get(classify_interval(low, high, higher_is_better), "")


def describe_data(protocol: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    """Returns the dataset name in `protocol`, marked as synthetic if `summary` says so."""
    return protocol["data"] + " (synthetic data)" * summary["synthetic"]


def describe_protocol(protocol: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    """Returns the result of `describe_data`, then a sentence each on `protocol`'s filter and split."""
    name, split = describe_data(protocol, summary), describe_split(protocol["split"], summary)
    return f"{name}. Filter: {describe_filter(protocol['filter'])}. Split: {split}."


def describe_filter(filter_config: Mapping[str, Any]) -> str:
    """Returns a phrase for `filter_config`, the config's `filter`; "none" if it removes nothing."""
    clauses = [
        f"{label} {' or '.join(filter_config[key])}"
        for key, label in (("categories", "category"), ("states", "state"), ("cities", "city"))
        if filter_config.get(key)
    ]
    thresholds = [
        f"{entity} with at least {count} ratings"
        for entity, count in (
            ("users", filter_config["min_user_reviews"]),
            ("businesses", filter_config["min_business_reviews"]),
        )
        if count > 1
    ]
    if thresholds:
        clauses.append(" and ".join(thresholds) + ("" if filter_config["repeat"] else ", counted once"))
        clauses += ["the other ratings are used for training only"] * (filter_config["train_on"] == "all")
    return "; ".join(clauses) or "none"


def describe_list_count(row: Mapping[str, Any], protocol: Mapping[str, Any]) -> str:
    """Returns the list count of `row` in ranking.csv, with its fold count if `protocol` has more folds."""
    lists = pluralize(row["lists"], "list")
    if row["folds"] >= protocol["split"].get("folds", 1):
        return lists
    return f"{lists} from the first " + ("fold" if row["folds"] == 1 else f"{row['folds']} folds")


def describe_split(split: Mapping[str, Any], summary: Mapping[str, Any]) -> str:
    """Returns a phrase for `split`, the config's `split`. `summary` has the windows of a rolling split."""
    if split["kind"] == "rolling":
        return describe_windows(summary["windows"])
    test_percentage = f"{100 * split.get('test_share', 0):g}%"
    return {
        "kfold": f"{split.get('folds')} random folds",
        "holdout": f"a random {test_percentage} is tested"
        + f", {split.get('folds')} times over" * (split.get("folds") != 1),
        "temporal": f"the latest {test_percentage} is tested",
        "last": "each user's latest rating is tested",
        "given": "the data set's own training and test sets",
    }[split["kind"]]
