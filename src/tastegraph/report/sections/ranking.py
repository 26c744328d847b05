"""The finding and the tables on ranking quality, and the example lists."""

from collections.abc import Iterator

from markupsafe import Markup

from tastegraph.metrics.definitions import TOP_METRICS
from tastegraph.report.commands import suggest_recommender
from tastegraph.report.components import (
    ASCENDING,
    DESCENDING,
    Cell,
    PageTable,
    make_difference_cell,
    make_estimate_cell,
    make_score_cell,
)
from tastegraph.report.differences import classify_difference
from tastegraph.report.numbers import format_percent, format_score
from tastegraph.report.prose import Caveat, Finding, format_html, join_with_and, pluralize
from tastegraph.report.results import Results
from tastegraph.report.sections import added_metrics
from tastegraph.report.sections.best import describe_best
from tastegraph.report.tables.result_tables import (
    METRIC_NAMES,
    describe_list_count,
    describe_marks,
    describe_ranking_protocol,
    describe_test,
    format_marked_score,
)
from tastegraph.report.tables.times import make_time_table

_POOR_LIST_THRESHOLD = 0.1  # at or above this `poor_share`, the finding names a ranker with a lower one
_INTERVAL_CAVEAT = Caveat(
    "The intervals are about other users.",
    "They hold for these businesses and these fitted models. They do not cover what other training ratings "
    "would change.",
)
_EXPOSURE_CAVEAT = Caveat(
    "Only visits that happened count.", "A good suggestion that the user never tried is a miss."
)


def make_finding(results: Results) -> Finding:
    """Returns the finding on the best ranker of `results`, its trade-offs and how to save it."""
    rankers = results.rankers
    details = [Markup(" ").join(_describe_trade_offs(results))] if len(rankers.scores) > 1 else []
    caveats = [_INTERVAL_CAVEAT] * rankers.has_intervals + [_EXPOSURE_CAVEAT]
    answer = describe_best(rankers, "the most accurate", f"nDCG for lists of {rankers.scores[0]['top']}")
    return Finding(
        "Which ranker makes the best lists?", [answer], [*details, *_describe_recommenders(results)], caveats
    )


def make_tables(results: Results) -> Iterator[PageTable]:
    """Yields the main table of `results`, one per cutoff, those of added metrics, and that of times."""
    rankers, first_row = results.rankers, results.rankers.scores[0]
    relevant_stars = results.config["ranking"]["relevant_stars"] if results.summary["has_stars"] else None
    context = describe_ranking_protocol(rankers.scores, relevant_stars, results.protocol, results.summary)
    yield _make_main_table(results, context)
    for cutoff in results.config["ranking"]["cutoffs"]:
        is_top = cutoff == first_row["top"]
        columns = {
            f"{metric}@{cutoff}": f"{name}@{cutoff}"
            for metric, name in METRIC_NAMES.items()
            if not (is_top and metric in TOP_METRICS)
        }
        rows = [
            [
                rankers.make_name_cell(row["method"]),
                *(
                    make_score_cell(format_marked_score(rankers.scores, row, key), row[key])
                    for key in columns
                ),
            ]
            for row in rankers.scores
        ]
        yield PageTable(
            f"ranking-at-{cutoff}",
            f"{'More scores' if is_top else 'Scores'} for lists of {cutoff}."
            + describe_marks(rankers.scores, columns),
            ["Ranker", *columns.values()],
            rows,
            [ASCENDING, *[DESCENDING] * len(columns)] * (len(rows) > 1),
            context=context,
        )
    yield from added_metrics.make_ranking_tables(rankers, results.config["ranking"]["cutoffs"], context)
    yield make_time_table(rankers, results.table_context)


def make_sample_tables(results: Results) -> Iterator[PageTable]:
    """Yields a table for each nonempty example list in `results.samples`."""
    for sample in results.samples:
        rows = [
            [
                Cell(f"{rank}. {business['cuisine'] or 'A business'}{' (a hit)' * business['hit']}"),
                Cell(f"{business['ratings']:,}", business["ratings"]),
                *([] if business["stars"] is None else [Cell(f"{business['stars']:.1f}", business["stars"])]),
            ]
            for rank, business in enumerate(sample["businesses"][: results.config["ranking"]["top"]], 1)
        ]
        caption = format_html(
            "What {} lists for a typical user, who has about {} in training{}. Names are withheld.",
            results.rankers.format_link(sample["ranker"]),
            pluralize(sample["user_ratings"], "rating"),
            format_html(", most often of {}", join_with_and(sample["user_cuisines"]))
            if sample["user_cuisines"]
            else "",
        )
        headers = ["Business", "Its ratings, rounded", *["Its mean stars"] * results.summary["has_stars"]]
        if rows:
            name = f"sample-list-{sample['ranker']}"
            yield PageTable(name, caption, headers, rows, is_wide=False, context=results.table_context)


def _make_main_table(results: Results, context: str) -> PageTable:
    rankers, first_row = results.rankers, results.rankers.scores[0]
    columns = {
        "ndcg": (f"nDCG@{first_row['top']}", DESCENDING, lambda row: make_estimate_cell(row, "ndcg")),
        "ndcg_difference": (
            "Difference",
            DESCENDING,
            lambda row: make_difference_cell(
                row, "ndcg_difference", classify_difference(row, "ndcg_difference", is_error=False)
            ),
        ),
        "recall": (f"Recall@{first_row['top']}", DESCENDING, lambda row: make_estimate_cell(row, "recall")),
        "coverage": ("Coverage", DESCENDING, lambda row: make_estimate_cell(row, "coverage", format_percent)),
        "poor_share": (
            "Poor lists",
            ASCENDING,
            lambda row: make_estimate_cell(row, "poor_share", format_percent),
        ),
    }
    if len(rankers.scores) > 1 and first_row["reference"]:
        context += f" The difference is in nDCG from {first_row['reference']}"
        context += f", {describe_test(rankers.scores)}." if rankers.has_intervals else "."
    else:
        del columns["ndcg_difference"]
    if first_row["poor_share"] is None:
        del columns["poor_share"]
    else:
        poor_stars = results.config["ranking"]["poor_stars"]
        context += f" A poor list has a business that averages under {poor_stars:g} stars."
    if rankers.has_intervals:
        context += " The intervals do not cover other training ratings."
    headers, sort_orders, cell_factories = zip(*columns.values(), strict=True)
    return PageTable(
        "ranking",
        f"Each ranker's scores over {describe_list_count(first_row, results.protocol)}"
        f"{', with 95% intervals in small print' * rankers.has_intervals}.",
        ["Ranker", *headers],
        [
            [rankers.make_name_cell(row["method"]), *(make_cell(row) for make_cell in cell_factories)]
            for row in rankers.scores
        ],
        [ASCENDING, *sort_orders] * (len(rankers.scores) > 1),
        context=context,
    )


def _describe_recommenders(results: Results) -> Iterator[Markup]:
    """Yields commands for the best serializable ranker, and for `recommend.method` if it was scored."""
    rankers, configured_name = results.rankers, results.config["recommend"]["method"]
    candidates = [row for row in rankers.scores if row["method"] in results.serializable_rankers]
    if not candidates or candidates[0]["method"] not in rankers.best_names:
        yield format_html("{} cannot be saved as a recommender.", rankers.format_link(rankers.names[0]))
    for row in candidates:
        name, commands = row["method"], suggest_recommender(results, row["method"])
        link = rankers.format_link(name)
        if row is candidates[0]:
            subject = (
                link if name in rankers.best_names else format_html("{}, the best that can be saved", link)
            )
            yield format_html(
                "For a list of your own from {}, save it and then ask it: {}", subject, commands
            )
        elif name == configured_name:
            text = "The study's config saves {} instead, which has an nDCG of {}. To use that: {}"
            yield format_html(text, link, format_score(row["ndcg"]), commands)
    if configured_name and configured_name not in rankers.names:
        yield format_html(
            "The study's config saves {}, which this study did not score.",
            rankers.format_link(configured_name),
        )


def _describe_trade_offs(results: Results) -> Iterator[Markup]:
    rankers, poor_stars = results.rankers, results.config["ranking"]["poor_stars"]
    best = rankers.scores[0]
    yield format_html(
        "The lists of {} reach {} of the businesses{}.",
        rankers.format_link(best["method"]),
        format_percent(best["coverage"]),
        ""
        if best["poor_share"] is None
        else (
            f", and {format_percent(best['poor_share'])} of the lists hold one that averages under "
            f"{poor_stars:g} stars"
        ),
    )
    max_coverage_row = max(rankers.scores, key=lambda row: row["coverage"])
    if format_percent(max_coverage_row["coverage"]) != format_percent(best["coverage"]):
        poor_list_clause = (
            ""
            if max_coverage_row["poor_share"] is None
            else f" and with such a business in {format_percent(max_coverage_row['poor_share'])} of its lists"
        )
        text = "For more variety, {} reaches {}, at an nDCG of {}{}."
        yield format_html(
            text,
            rankers.format_link(max_coverage_row["method"]),
            format_percent(max_coverage_row["coverage"]),
            format_score(max_coverage_row["ndcg"]),
            poor_list_clause,
        )
    if (best["poor_share"] or 0) >= _POOR_LIST_THRESHOLD:
        for row in [row for row in rankers.scores if row["poor_share"] < best["poor_share"] / 2][:1]:
            text = "To avoid such businesses, {} has one in {} of its lists, at an nDCG of {}."
            yield format_html(
                text,
                rankers.format_link(row["method"]),
                format_percent(row["poor_share"]),
                format_score(row["ndcg"]),
            )
