"""Compares the study's scores with those published for the same benchmark."""

from typing import NamedTuple

from tastegraph.papers.benchmarks import get_comparable_scores, read_dataset_metadata
from tastegraph.report.components import ASCENDING, DESCENDING, Cell, PageTable
from tastegraph.report.numbers import format_score
from tastegraph.report.prose import Caveat, Finding, format_html
from tastegraph.report.results import Results
from tastegraph.report.sections.caveats import is_developed_on_data
from tastegraph.report.tables.result_tables import METRIC_NAMES

_QUESTION = "How does this compare with published results?"


class BenchmarkSection(NamedTuple):
    """The finding on a benchmark, and its table if the scores are comparable."""

    finding: Finding
    table: PageTable | None


def make_section(results: Results) -> BenchmarkSection | None:
    """Returns the section, or None if neither the data nor `protocol` in the config is a benchmark's."""
    protocol_datasets = (
        record for record in read_dataset_metadata() if record.get("study", "") == results.config["protocol"]
    )
    dataset = results.dataset if "published" in (results.dataset or {}) else next(protocol_datasets, None)
    if dataset is None:
        return None
    study_scores = get_comparable_scores(
        dataset, results.evaluation["given_split"], results.methods.scores, results.rankers.scores
    )
    if isinstance(study_scores, str):
        text = format_html(
            "The figures published for {} are not shown, because {}.", dataset["benchmark"], study_scores
        )
        return BenchmarkSection(Finding(_QUESTION, [text]), None)

    is_ranking = "cutoff" in dataset
    estimators, sign = (results.rankers, -1) if is_ranking else (results.methods, 1)
    headers = [
        f"{METRIC_NAMES[name]}@{dataset['cutoff']}" if is_ranking else name.upper()
        for name in dataset["metrics"]
    ]
    rows = []
    for name, scores in study_scores.items():
        note = "Its design was chosen on this same data." * is_developed_on_data(results, estimators, name)
        source = Cell("this study", note=note, html=format_html("<strong>this study</strong>"))
        rows.append((scores, estimators.make_name_cell(name), source))
    for record in dataset["published"]:
        link = format_html('<a href="{}">{}</a>', record["url"], record["source"])
        rows.append(
            (
                record["scores"],
                Cell(record["method"]),
                Cell(f"{record['source']}, {record['url']}", note=record.get("note", ""), html=link),
            )
        )
    rows.sort(key=lambda row: sign * row[0][0])
    table = PageTable(
        "benchmark",
        f"This study's scores and published ones on {dataset['benchmark']}. "
        f"{'Higher' if is_ranking else 'Lower'} is better. The published figures were copied from their "
        "sources, and not measured again.",
        ["Ranker" if is_ranking else "Method", *headers, "Source"],
        [
            [name, *(Cell(format_score(value), value) for value in scores), source]
            for scores, name, source in rows
        ],
        [ASCENDING, *[DESCENDING if is_ranking else ASCENDING] * len(headers), ASCENDING],
        context="They have no intervals, so a small gap could be chance.",
        wraps_text=True,
    )
    best_name = min(study_scores, key=lambda name: sign * study_scores[name][0])
    best_published = min(dataset["published"], key=lambda record: sign * record["scores"][0])
    answer = format_html(
        "The training and test ratings have the exact counts of {}. By {}, {} scores "
        '<strong>{}</strong>, against {} for the best of the <a href="#benchmark">published results '
        "listed here</a> ({}).",
        dataset["benchmark"],
        headers[0],
        estimators.format_link(best_name),
        format_score(study_scores[best_name][0]),
        format_score(best_published["scores"][0]),
        best_published["method"],
    )
    caveats = [
        Caveat(
            "The published figures have no intervals.",
            "A small gap could be chance, and better results may exist elsewhere.",
        )
    ]
    if not dataset.get("refit", True) and results.config["ranking"]["refit"]:
        text = format_html(
            "Its rankers were also trained on each user's second latest rating, and the published ones were "
            "not. For equal terms, set <code>ranking.refit: false</code>."
        )
        caveats.insert(0, Caveat("This comparison favors this study.", text))
    return BenchmarkSection(Finding(_QUESTION, [answer], caveats=caveats), table)
