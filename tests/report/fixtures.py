"""Builds the inputs of a page without Snakemake, and extracts text and downloads from its HTML."""

import base64
import re
from itertools import combinations

import numpy as np
from graphs import DEFAULTS
from markupsafe import Markup

from tastegraph.config.comparison import merge_configs
from tastegraph.config.schema import Filter, Split, check_config
from tastegraph.evaluation.comparison import melt_scores
from tastegraph.evaluation.rating import RatingEvaluator
from tastegraph.metrics.significance import ClusterRobustEstimator
from tastegraph.models.base import Prediction
from tastegraph.papers.claims import StudyResults, evaluate_claims
from tastegraph.papers.published import read_papers
from tastegraph.report import page
from tastegraph.report.comparison import page as comparison_page
from tastegraph.report.components import EmbeddedFigure
from tastegraph.report.results import EstimatorResults, Results
from tastegraph.report.tables.result_tables import METRIC_NAMES

PAPERS = read_papers()
SAWANT = PAPERS["Sawant 2013"]
SAWANT_RMSE = SAWANT["rmse"] | {form: SAWANT["rmse"][name] for form, name in SAWANT["forms"].items()}
OTHER_DATA = {"ratings": 3000, "users": 100, "businesses": 30}
GRAPH_STATISTICS = {claim["id"]: 1 for claim in SAWANT["claims"]}
PROVENANCE = {"libraries": {}, "git": None, "python": "3", "inputs": []}
EMPTY_FIT = {"left_out": None, "seconds": 1.25, "trials": [], "convergence": []}
EMPTY_FIT |= {"tuning_seconds": 0.75, "fitting_seconds": 0.4, "scoring_seconds": 0.1}


def make_rating_evaluator(rmse, user_count=100):
    """Returns an evaluator in which each method's errors are the same noise, scaled to `rmse[method]`."""
    errors = np.random.default_rng(0).normal(size=3000)
    errors /= np.sqrt(np.mean(errors**2))
    score_estimator = ClusterRobustEstimator(
        np.zeros(3000, int), np.arange(3000) % user_count, np.arange(3000) // 100
    )
    return RatingEvaluator(
        score_estimator, 0 * errors, list(rmse), lambda name: Prediction(rmse[name] * errors, errors > 9)
    )


def make_ranking_rows(ndcg, reference=None, top=10, cutoffs=(), poor_fraction=0.05, half_width=0.01):
    """Returns rows of ranking.csv. Every metric is `ndcg[ranker]`; `half_width=None` omits intervals."""

    def make_interval(column, value):
        low, high = (None, None) if None in (value, half_width) else (value - half_width, value + half_width)
        return {column: value, f"{column}_low": low, f"{column}_high": high}

    rows = []
    for name in sorted(ndcg, key=lambda name: (-ndcg[name], name)):
        row = {"method": name, "reference": reference, "top": top, "lists": 500, "folds": 10}
        row |= make_interval("coverage", 0.5) | make_interval("poor_share", poor_fraction)
        for column in ["ndcg", "recall", *(f"{metric}@{k}" for metric in METRIC_NAMES for k in cutoffs)]:
            difference = ndcg[name] - ndcg[reference] if reference else None
            row |= make_interval(column, ndcg[name]) | make_interval(f"{column}_difference", difference)
            row[f"{column}_difference_p"] = 0.5 if reference else None
        rows.append(row)
    return rows


def make_ranking_pairs(rows):
    """Returns the paired differences of `rows` of ranking.csv, with the width of the rows' own intervals."""
    pairs = []
    for row, comparator in combinations(rows, 2):
        bounds = {suffix: row.get(f"ndcg{suffix}") for suffix in ("", "_low", "_high")}
        pairs.append(
            {"method": row["method"], "comparator": comparator["method"]}
            | {
                f"difference{suffix}": None if bound is None else bound - comparator["ndcg"]
                for suffix, bound in bounds.items()
            }
        )
    return pairs


def make_estimator_results(estimator_type, rows, pairs, configs, metadata):
    labels = {
        row["method"]: {"color": "", "models": [], "uses_dates": False, "description": ""}
        | {key: value for key, value in configs[row["method"]].items() if key in ("description", "family")}
        | metadata
        for row in rows
    }
    return EstimatorResults(
        estimator_type, rows, configs, labels, dict.fromkeys(labels, EMPTY_FIT), pairs=pairs
    )


def make_results(
    rmse, rankers=(), data=OTHER_DATA, config=(), metadata=(), has_stars=True, user_count=100, **evaluation
):
    """Returns `Results`. `rmse` is by method, `rankers` has rows of ranking.csv, `config` has overrides."""
    ranker_names = [row["method"] for row in rankers]
    raw_config = merge_configs(
        merge_configs(DEFAULTS, {"run": list(rmse), "ranking": {"run": ranker_names}}), dict(config)
    )
    for section, names in (("methods", rmse), ("rankers", ranker_names)):
        raw_config[section] = {name: {"model": "custom"} for name in names} | raw_config[section]
    validated_config = check_config(raw_config)
    protocol = {
        "data": "d",
        "filter": validated_config.filter.model_dump(),
        "split": validated_config.split.effective_options,
    }
    scores = make_rating_evaluator(rmse, user_count)
    counts = SAWANT["data"] | {"cuisines": 9, "ratings with a known style": 5}
    study_results = StudyResults(scores, {}, {}, GRAPH_STATISTICS, counts, data, False, protocol, {})
    defaults = {"counts": counts, "share_before_training_ends": None, "given_split": None}
    return Results(
        "s",
        protocol,
        validated_config.model_dump(mode="json"),
        make_estimator_results(
            "method", scores.compute_rows(), scores.compare_pairs(), validated_config.methods, dict(metadata)
        ),
        make_estimator_results("ranker", rankers, make_ranking_pairs(rankers), validated_config.rankers, {}),
        defaults
        | {"claims": evaluate_claims(PAPERS, study_results) if validated_config.claims else []}
        | evaluation,
        {"synthetic": False, "has_stars": has_stars, "has_restaurants": True, "dropped": []},
        [data | {"step": "reviews read"}],
        dict.fromkeys(["study", "unfiltered"], GRAPH_STATISTICS),
        None,
        [],
        [name for name in ranker_names if not name.startswith("by_")],
    )


def render_study(results, figures=()):
    svg = b"<svg xmlns='http://www.w3.org/2000/svg'/>"
    return page.render_study_page(
        results, dict.fromkeys(figures, EmbeddedFigure(svg, "A caption.")), PROVENANCE, []
    )


def make_member_rows(study, rmse=(), rankers=(), seed=0, skip_reasons=()):
    """Returns the rows of comparison.csv for one `study` and `seed`."""
    return [
        *melt_scores(
            study, seed, "rating", make_rating_evaluator(dict(rmse)).compute_rows(), dict(skip_reasons)
        ),
        *melt_scores(study, seed, "ranking", rankers, {}),
    ]


def render_comparison(rows, studies, claims=()):
    """Renders a comparison page. `studies` maps each label to overrides of its comparison.json entry."""
    protocol = {"data": "d", "filter": Filter().model_dump(), "split": Split().effective_options}
    defaults = {"protocol": protocol, "top": 10, "synthetic": False, "pages": [(0, "member.html")]}
    defaults["metrics"] = {"rating": [], "ranking": []}
    studies = {label: defaults | overrides for label, overrides in studies.items()}
    is_synthetic = all(study["synthetic"] for study in studies.values())
    summary = {
        "studies": studies.items(),
        "claims": claims,
        "synthetic": is_synthetic,
        "has_restaurants": True,
    }
    return comparison_page.render_comparison_page("c", rows, summary, {})


def extract_text(html):
    """Returns the text of `html`, without its script, style sheet and config."""
    return Markup(re.sub(r"(?s)<(style|script|pre)\b.*?</\1>|(?=</(?:td|th|dt)>)", " ", html)).striptags()


def extract_commands(html):
    return [Markup(code).striptags() for code in re.findall(r'<code class="command">(.*?)</code>', html)]


def extract_downloads(html):
    """Returns the text of each download in `html` except the figures, by file name."""
    links = re.findall(r' download="([^"]+)" href="data:[^,]+,([^"]*)"', html)
    return {Markup(name).unescape(): base64.b64decode(content).decode() for name, content in links}
