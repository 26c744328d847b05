"""Describes the best method or ranker: its score, its gain, and whether its lead is beyond chance."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from markupsafe import Markup

from tastegraph.metrics.effect_size import format_effect_size
from tastegraph.report.differences import DIFFERENCE_PHRASES, DifferenceLabel, classify_difference
from tastegraph.report.numbers import format_interval, format_score
from tastegraph.report.prose import format_gap_interval, format_html, join_truncated, pluralize
from tastegraph.report.results import EstimatorResults


def describe_best(
    estimators: EstimatorResults, superlative: str, metric_phrase: str, unit: str = ""
) -> Markup:
    """Returns a paragraph on the best of `estimators`.

    Args:
        estimators: The methods or the rankers, with at least one score.
        superlative: A phrase such as "the best".
        metric_phrase: Names the RMSE or the nDCG, after "Its".
        unit: The text that follows the score.
    """
    best, is_tie = estimators.scores[0], len(estimators.best_names) > 1
    column = "rmse" if estimators.estimator_type == "method" else "ndcg"
    has_interval = best[f"{column}_low"] is not None and not is_tie
    sentences = [
        _format_headline(estimators, superlative),
        format_html(
            "{} {} is {}{}{}.",
            "Their" if is_tie else "Its",
            metric_phrase,
            format_score(best[column]),
            unit,
            f" (95% interval: {format_interval(best[f'{column}_low'], best[f'{column}_high'])})"
            if has_interval
            else "",
        ),
    ]
    if best["reference"] and best["reference"] not in estimators.best_names:
        sentences.append(describe_reference_difference(estimators, best))
    return Markup(" ").join([*sentences, _describe_lead(estimators, [best["reference"]])])


def _format_headline(estimators: EstimatorResults, superlative: str) -> Markup:
    """Returns a headline that lists `best_names`. `superlative` is a phrase such as "the best"."""
    names = join_truncated(
        [format_html("<strong>{}</strong>", estimators.format_link(name)) for name in estimators.best_names]
    )
    if len(estimators.scores) == 1:
        return format_html('<span class="headline">{} is the only one that ran.</span>', names)
    verb = "is" if len(estimators.best_names) == 1 else "tie as"
    return format_html(
        '<span class="headline">{} {} {} of {}.</span>',
        names,
        verb,
        superlative,
        pluralize(len(estimators.scores), estimators.estimator_type),
    )


def _describe_lead(estimators: EstimatorResults, excluded_names: Collection[str]) -> Markup:
    """Returns sentences on whether the best's lead over the others but `excluded_names` is beyond chance.

    The leads that are negligible or unclear are named. If there are none, the smallest lead is given.
    """
    pronoun = "Their" if len(estimators.best_names) > 1 else "Its"
    pairs = [
        pair
        for pair in estimators.pairs
        if pair["method"] == estimators.names[0]
        and pair["comparator"] not in {*estimators.best_names, *excluded_names}
    ]
    links_by_label = defaultdict(list)
    for pair in pairs:
        label = classify_difference(pair, "difference", estimators.estimator_type == "method")
        links_by_label[label].append(estimators.format_link(pair["comparator"]))
    sentences = [
        format_html("{} lead over {} {}.", pronoun, join_truncated(links), DIFFERENCE_PHRASES[label])
        for label in (DifferenceLabel.NEGLIGIBLE, DifferenceLabel.UNCLEAR)
        if (links := links_by_label[label])
    ]
    if sentences or not pairs or pairs[0]["comparator"] != estimators.names[len(estimators.best_names)]:
        return Markup(" ").join(sentences)
    return format_html(
        "The next best, {}, is {} behind{}, which is beyond chance.",
        estimators.format_link(pairs[0]["comparator"]),
        format_effect_size(pairs[0]["difference"]),
        _format_runner_up_interval(estimators),
    )


def _format_runner_up_interval(estimators: EstimatorResults) -> str:
    """Returns the interval that the table shows for the runner-up, if the best is the reference."""
    row = estimators.scores[len(estimators.best_names)]
    column = "rmse_difference" if estimators.estimator_type == "method" else "ndcg_difference"
    is_gap = row["reference"] in estimators.best_names
    return format_gap_interval(row[f"{column}_low"], row[f"{column}_high"]) if is_gap else ""


def describe_reference_difference(estimators: EstimatorResults, row: Mapping[str, Any]) -> Markup:
    """Returns sentences on the difference of `row` from the reference, and whether it is beyond chance."""
    is_error = estimators.estimator_type == "method"
    column = "rmse_difference" if is_error else "ndcg_difference"
    if row["method"] == row["reference"]:
        return format_html("It is the reference that all are compared with.")
    gap, low, high = (row[column + suffix] for suffix in ("", "_low", "_high"))
    if gap == 0:
        return format_html("That ties with {}, the reference.", estimators.format_link(row["reference"]))
    return format_html(
        "That is <strong>{} {}</strong> than {}, the reference{}. <strong>The gap {}.</strong>",
        format_effect_size(gap),
        "better" if (gap < 0) == is_error else "worse",
        estimators.format_link(row["reference"]),
        format_gap_interval(low, high),
        DIFFERENCE_PHRASES[classify_difference(row, column, is_error)],
    )
