"""The definitions that a page opens where it uses a term. A `pattern` has no capturing group."""

import re
from collections.abc import Iterable, Iterator

from markupsafe import escape

from tastegraph.metrics.definitions import RANKING_METRICS, RATING_METRICS, Metric
from tastegraph.metrics.effect_size import MIN_EFFECT_SIZE
from tastegraph.report.markup import Term
from tastegraph.report.results import Results

COMMON_TERMS = [
    Term(
        "95% interval",
        r"95%\s+intervals?",
        "The range of values that the test ratings leave plausible. It does not cover what other training "
        "ratings would change.",
    ),
    Term(
        "Beyond chance",
        r"beyond\s+chance|could\s+be\s+chance|significant(?:ly)?",
        "A gap is beyond chance, or significant, if its interval excludes zero. If not, it could be chance.",
    ),
    Term(
        "Negligible",
        r"negligible|too\s+small\s+to\s+matter",
        f"A gap in error of under {MIN_EFFECT_SIZE} stars, which hardly shows in a rating given to two "
        "decimals.",
    ),
    Term(
        "Paired test",
        r"paired\s+tests?",
        "A comparison of two scores on the same test ratings, which is far more precise than either score. "
        "Among many pairs, one could look real by chance, so the test is stricter the more there are.",
    ),
    Term("Reference", "reference", "The one that all others in a study are compared with."),
    Term("Method", "methods?", "It predicts the stars that a user would give a business."),
    Term("Ranker", "rankers?", "It lists businesses for a user to try."),
    Term("Baseline", "baselines?", "A simple method or ranker that others should beat."),
    Term("Training ratings", r"training\s+ratings?", "The ratings that are learned from."),
    Term(
        "Test ratings",
        r"test\s+ratings?",
        "The ratings that are hidden during learning, and give the scores.",
    ),
    Term(
        "Protocol",
        "protocols?",
        "A study's filter, which says what is kept, and its split, which says what is tested.",
    ),
    Term(
        "Fold", "folds?", "A share of the ratings that is tested in its turn. The folds' scores are averaged."
    ),
    Term("Seed", "seeds?", "A number that decides how the ratings are shuffled."),
    Term(
        "Verdict",
        "verdicts?",
        "A claim is supported if a study finds the same: a method must win by "
        f"{MIN_EFFECT_SIZE} or more and beyond chance, and a best number of clusters must beat the distant "
        "ones beyond chance. It is contradicted if the study finds the opposite, or shows that there is no "
        "gap that matters. It is inconclusive if the study cannot tell, or the gap is too small to matter, "
        "and not testable if the study lacks something that it needs.",
    ),
    Term(
        "Processor time",
        r"processor\s+time",
        "It is summed over all folds, in three phases: trying settings, learning with the chosen ones, and "
        "predicting or making the lists. It differs between runs and between computers.",
        "Tuning|Fitting|Scoring",
    ),
    Term(
        "Pareto front",
        r"Pareto\s+front",
        "The points that no other point beats on both axes. Along it, a gain on one axis costs on the other.",
    ),
    Term(
        "Fallbacks",
        "fallbacks?",
        "Predictions for which the method lacked what it needs, such as a similar user, and gave a simpler "
        "guess.",
    ),
    Term("Hyperparameter", "hyperparameters?", "A setting that is chosen before learning."),
    Term(
        "Tuning a setting",
        "tuning",
        "Tuning tries several values of a setting on a part of the training ratings, and keeps the best. It "
        "never sees a test rating.",
    ),
    Term("Validation", "validation", "The part of the training ratings on which tuning scores a candidate."),
    Term(
        "Trial",
        "trials?",
        "A trial fits one candidate, a choice of settings, and scores it on the validation ratings.",
        "Trials",
    ),
    Term("Budget", "budget", "The number of trials allowed."),
    Term("Search space", r"search\s+space", "The choices of settings that a trial may take."),
    Term(
        "Search",
        "",
        "A grid search tries listed values, together or one setting at a time. TPE, the tree-structured "
        "Parzen estimator, starts with random candidates and then favors those near the best so far.",
    ),
    Term("Log scale", r"log\s+scale|logarithmic", "A scale on which 1 to 10 gets as much room as 10 to 100."),
    Term(
        "Variant",
        "variants?|parents?|ablations?",
        "A copy of a method or ranker, its parent, with some settings changed. Comparing the two, an "
        "ablation, shows what those settings contribute.",
        "Changes",
    ),
    Term(
        "Sweep",
        "sweeps?",
        "It fixes one or two hyperparameters at each of several values, and scores the result on the test "
        "ratings. The others keep their values, and those that are tuned are tuned again each time.",
    ),
    Term(
        "Heat map",
        r"heat\s+map",
        "A cell for each pair of values, colored by its score. The best cell is outlined. An arrowhead on "
        "the color bar means that the worst cells share the color of that end.",
    ),
    Term(
        "Window",
        "windows?",
        "A period whose ratings are tested. Its first day is its cutoff. For each window, the filter's "
        "minimum numbers of ratings, the tuning and the training use only the ratings before the cutoff.",
    ),
    Term(
        "Random walk",
        r"random\s+walks?|walks?",
        "A way to find similar users. Each step goes from a user to a business that they rated, or back.",
    ),
    Term("Cluster", "clusters?", "A group of similar users or businesses, which are merged into one."),
    Term(
        "Head and tail",
        "head|tail",
        "The head is the 20% of the businesses with the most training ratings, and the tail is the rest. "
        "Recall for the tail is the share of a user's possible hits in the tail that the list holds, and "
        "likewise for the head.",
    ),
    Term(
        "Benchmark",
        "benchmarks?",
        "A data set with a fixed split, so that different people's scores can be compared.",
    ),
    Term(
        "Topic",
        "topics?",
        "A group of words that occur in the same reviews. Each review is a mixture of topics.",
    ),
    Term(
        "Stars above the mean", "", "The mean stars of the reviews about a topic, minus those of all reviews."
    ),
    Term("Overall mean", r"overall\s+mean", "The mean of all training ratings: the same stars for everyone."),
]
_PROSE_METRICS = ("rmse", "mae", "ndcg", "recall", "novelty")  # other labels are also everyday words


def define_metrics(metrics: Iterable[Metric], links_all_labels: bool = False) -> Iterator[Term]:
    """Yields a term for each of `metrics`. Prose links only `_PROSE_METRICS`, unless `links_all_labels`."""
    for metric in metrics:
        direction = "Higher" if metric.higher_is_better else "Lower"
        pattern = re.escape(escape(metric.label)) * (links_all_labels or metric.name in _PROSE_METRICS)
        yield Term(metric.label, pattern, f"{metric.description} {direction} is better.")


def define_study_terms(results: Results) -> Iterator[Term]:
    """Yields `COMMON_TERMS`, then the metrics and the terms whose definitions depend on `results`."""
    methods, rankers, options = results.methods, results.rankers, results.config["ranking"]
    yield from COMMON_TERMS
    yield from define_metrics([*RATING_METRICS.values(), *RANKING_METRICS.values()])
    yield from define_metrics([*methods.metrics, *rankers.metrics])
    yield Term(
        "RMSE",
        "RMSE",
        "The typical error in stars: the root of the mean squared error. Large errors count most. Lower is "
        "better.",
    )
    yield Term(
        "nDCG",
        "nDCG",
        "Credit for hits, with more for those near the top of a list. 1 is a perfect list, and 0 has no hit. "
        f"“@{options['top']}” is the list's length.",
    )
    yield Term(
        "Recall", "recall", "The share of the user's possible hits that the list holds. Higher is better."
    )
    yield Term(
        "Coverage",
        "",
        "The share of the businesses that appear in any scored list of a fold. Higher means more variety.",
    )
    action = "visited"
    if results.summary["has_stars"]:
        action = f"gave {options['relevant_stars']:g} stars or more"
        yield Term(
            "Poor lists",
            "",
            f"The share of lists with a business that averages under {options['poor_stars']:g} stars. Lower "
            "is better.",
        )
    yield Term("Hit", "hits?", f"A listed business that the user {action} in the test ratings.")
    yield Term("Difference", "", _define_difference(results), r".* difference")


def _define_difference(results: Results) -> str:
    text = (
        f"The score minus that of the reference{', or of the parent' * bool(results.ablations)}. Use it to "
        "compare two scores: both are taken on the same test ratings. "
    )
    if results.methods.scores:
        text += "Unless it is negligible, it "
    else:
        text += "It "
    tasks = [estimators for estimators in (results.methods, results.rankers) if estimators.scores]
    if not any(estimators.has_intervals for estimators in tasks):
        return text + "is unclear here, since too few users or businesses are tested for an interval."
    text += "is unclear if its interval includes zero, or if too few are tested for an interval."
    if any(len(estimators.scores) > 2 for estimators in tasks):
        text += " With several comparisons, one could look real by chance, so the intervals are widened."
    return text
