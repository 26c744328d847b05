"""The limitations that apply to the methods and the rankers alike, derived from the study's outputs."""

from collections.abc import Iterator

from tastegraph.data.filter_steps import FilterStep
from tastegraph.report.commands import suggest_variant
from tastegraph.report.numbers import format_percent
from tastegraph.report.prose import Caveat, format_html, join_with_and
from tastegraph.report.results import EstimatorResults, Results

_MIN_CAVEAT_FRACTION = 0.05  # a smaller fraction of ratings or users gets no caveat


def describe_caveats(results: Results) -> Iterator[Caveat]:
    """Yields the caveats on the best method and ranker of `results`; none if nothing has a score.

    They cover temporal leakage, model development on the same dataset, and users that the filter removes.
    """
    tasks = [estimators for estimators in (results.methods, results.rankers) if estimators.scores]
    if not tasks:
        return
    best = [(estimators, name) for estimators in tasks for name in estimators.best_names]
    overlap_fraction = results.evaluation["share_before_training_ends"]
    if overlap_fraction and overlap_fraction > _MIN_CAVEAT_FRACTION:
        text = format_html(
            "For {} of the test ratings, training holds a rating by the same user from that day or later. ",
            format_percent(overlap_fraction),
        )
        for estimators, name in best:
            if estimators.metadata[name]["uses_dates"]:
                text += format_html(
                    "This split flatters {}, which uses dates. ", estimators.format_link(name)
                )
        has_margin = any(len(estimators.best_names) < len(estimators.scores) for estimators in tasks)
        text += f"On future ratings the {'lead may shrink or vanish' if has_margin else 'scores may differ'}."
        overrides = {"split": {"kind": "temporal", "folds": 1}}
        text += suggest_variant(results, "To test on the latest ratings", "later", overrides)
        yield Caveat("This is no forecast.", text)
    if links := [
        estimators.format_link(name)
        for estimators, name in best
        if is_developed_on_data(results, estimators, name)
    ]:
        text = format_html(
            "The design of {} was chosen on this same data, so {} may do less well on other data.",
            join_with_and(links),
            "it" if len(links) == 1 else "they",
        )
        yield Caveat("This is no independent test.", text)
    steps, final_counts = [step["step"] for step in results.funnel], results.funnel[-1]
    initial_counts = (
        results.funnel[steps.index(FilterStep.THRESHOLDS) - 1]
        if FilterStep.THRESHOLDS in steps
        else final_counts
    )
    if final_counts["users"] < (1 - _MIN_CAVEAT_FRACTION) * initial_counts["users"]:
        has_user_threshold = results.protocol["filter"]["min_user_reviews"] > 1
        yield Caveat(
            "Only active users are tested." if has_user_threshold else "Some users are not tested.",
            f"The filter's minimum numbers of ratings leave {final_counts['users']:,} of "
            f"{initial_counts['users']:,} users, so the scores say little about the rest.",
        )


def is_developed_on_data(results: Results, estimators: EstimatorResults, name: str) -> bool:
    """Returns whether the estimator `name` contains a model that was developed on the study's dataset."""
    developed_models = results.dataset["informed"] if results.dataset else []
    return any(model in developed_models for model in estimators.metadata[name]["models"])
