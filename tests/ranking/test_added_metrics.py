"""The metrics of `ranking.metrics` and `metrics`: their values, intervals, directions and errors."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pytest
from pytrec_eval import RelevanceEvaluator
from ranking.metric_data import compute_ranking_rows, generate_metric_data
from report.fixtures import make_rating_evaluator, make_results, render_comparison, render_study
from scipy import stats

from tastegraph.config.metrics import resolve_metrics
from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError
from tastegraph.evaluation.comparison import melt_scores
from tastegraph.evaluation.ranking import get_ranking_columns
from tastegraph.evaluation.rating import get_rating_columns
from tastegraph.metrics.beyond_accuracy import estimate_gini
from tastegraph.metrics.ranking import RankedLists
from tastegraph.report.comparison.tables import make_comparison_tables
from tastegraph.report.tables.result_tables import Bold, make_metrics_table, make_ranking_table

IS_TRAIN, IS_TEST, USERS, LISTS, CATEGORIES = generate_metric_data()
# At lengths 3 and 10. The first four are from RecTools 0.19.0: MAP, MeanInvUserFreq, AvgRecPopularity, and
# IntraListDiversity with scikit-learn's cosine_distances. The last two are from RecBole 1.2.1: GiniIndex, and
# TailPercentage with tail_ratio=0.8.
RECORDED_VALUES = {
    "map": (0.1218053044002411, 0.19196236019020826),
    "novelty": (1.9763881859323682, 2.4251204142493483),
    "average_popularity": (23.80168776371308, 17.455696202531648),
    "diversity": (0.6647942132594991, 0.7099634659604966),
    "gini": (0.7109704641350212, 0.5142784810126583),
    "tail_share": (0.2869198312236287, 0.4759493670886075),
}


def make_ratings(is_rated, categories=CATEGORIES):
    records = pa.table({"categories": [list(map(str, np.flatnonzero(row))) for row in categories]})
    stars = np.full(is_rated.sum(), 5.0)
    return Ratings(*np.nonzero(is_rated), stars, *map(np.arange, is_rated.shape), records=records)


def score_rankers(items, cutoffs=(), categories=CATEGORIES, **lists):
    """Returns the rows of ranking.csv by ranker. The first of `lists` is the reference."""
    lists = {name: [RankedLists(USERS, matrix)] for name, matrix in (lists or {"a": LISTS}).items()}
    folds = [(IS_TRAIN.shape[1], make_ratings(IS_TEST), make_ratings(IS_TRAIN, categories))]
    metrics = resolve_metrics("ranking", items)
    rows = compute_ranking_rows(lists, folds, None, 4, next(iter(lists)), 10, cutoffs, metrics)
    assert all(list(row) == get_ranking_columns(cutoffs, metrics) for row in rows)
    return {row["method"]: row for row in rows}


@pytest.mark.parametrize("name", RECORDED_VALUES)
def test_metric_matches_other_library(name):
    row = score_rankers([name], [3])["a"]
    assert (row[f"{name}@3"], row[name]) == pytest.approx(RECORDED_VALUES[name], rel=1e-12)
    assert row[f"{name}_low"] < row[name] < row[f"{name}_high"]


def test_map_of_short_lists_matches_trec_eval():
    lists = LISTS.copy()
    lists[::3, 4:] = -1
    qrels = {str(user): {str(item): 1 for item in np.flatnonzero(IS_TEST[user])} for user in USERS}
    run = {
        str(user): {str(item): -float(rank) for rank, item in enumerate(items) if item >= 0}
        for user, items in zip(USERS, lists, strict=True)
    }
    expected = RelevanceEvaluator(qrels, {"map_cut.2,10"}).evaluate(run).values()
    row = score_rankers("map", [2], a=lists)["a"]
    for column, name in (("map@2", "map_cut_2"), ("map", "map_cut_10")):
        assert row[column] == pytest.approx(np.mean([scores[name] for scores in expected]))


def test_difference_in_popularity_equals_paired_t_test():
    other, counts = np.roll(LISTS, 1, axis=0) // 2, IS_TRAIN.sum(axis=0)
    row = score_rankers("average_popularity", a=LISTS, b=other)["b"]
    expected = stats.ttest_rel(counts[other].mean(axis=1), counts[LISTS].mean(axis=1))
    interval = row["average_popularity_difference_low"], row["average_popularity_difference_high"]
    assert interval == pytest.approx(expected.confidence_interval())


def test_gini_standard_error_matches_variation_over_user_samples():
    rng, train = np.random.default_rng(0), make_ratings(IS_TRAIN)
    log_weights = -1.5 * np.log(np.arange(1, 51))
    estimates = [
        estimate_gini(np.argsort(-log_weights - rng.gumbel(size=(300, 50)))[:, :5], train) for _ in range(300)
    ]
    standard_error = np.mean([np.linalg.norm(estimate.influence) for estimate in estimates])
    assert 0.9 < standard_error / np.std([estimate.value for estimate in estimates]) < 1.25


def test_padding_and_empty_lists_do_not_lower_popularity():
    lists = LISTS.copy()
    lists[:, 3:], lists[:20] = -1, -1
    rows = score_rankers(list(RECORDED_VALUES), a=lists, empty=np.full_like(LISTS, -1))
    assert rows["a"]["average_popularity"] == pytest.approx(IS_TRAIN.sum(axis=0)[LISTS[20:, :3]].mean())
    assert [rows["empty"][name] for name in RECORDED_VALUES] == [0, None, None, None, None, None]


def test_diversity_requires_categories():
    with pytest.raises(InputError, match="diversity requires the businesses' categories"):
        score_rankers("diversity", categories=np.zeros_like(CATEGORIES))


def test_user_function_receives_each_cutoff_and_cannot_modify_lists():
    def my_recall(lists):
        lists.businesses[:] = 0
        return lists.hits.sum(axis=1) / lists.relevant_counts

    row = score_rankers([my_recall, "novelty"], [3], a=LISTS.copy())["a"]
    for suffix in ("", "_low", "@3", "@3_high"):
        assert row[f"my_recall{suffix}"] == pytest.approx(row[f"recall{suffix}"])
    assert row["novelty"] == pytest.approx(RECORDED_VALUES["novelty"][1])


def test_user_rating_function_has_intervals_of_built_in_metric():
    metrics = resolve_metrics("rating", {"absolute": lambda stars, predictions: abs(stars - predictions)})
    for row in make_rating_evaluator({"a": 1.0, "b": 1.1}).compute_rows("b", metrics):
        assert set(row) == set(get_rating_columns(metrics))
        for suffix in ("", "_low", "_high", "_difference", "_difference_low", "_difference_p"):
            assert row[f"absolute{suffix}"] == row[f"mae{suffix}"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda lists: 1 / 0, r"top 10 of a, mine raised ZeroDivisionError.*test_added_metrics.py, line"),
        (
            lambda lists: 0.5,
            r"returned a single number. It must return one number per list, of shape \(79,\)",
        ),
        (lambda lists: lists.hits, r"returned shape \(79, 10\)"),
        (lambda lists: None, "returned a non-numeric NoneType"),
        (lambda lists: [[1], [1, 2]], "returned a non-numeric list"),
        (lambda lists: np.where(np.arange(79) < 2, np.nan, 1), "NaN or infinity for 2 of 79 lists"),
    ],
)
def test_invalid_result_of_user_function_is_rejected(function, message):
    with pytest.raises(InputError, match=message):
        score_rankers({"mine": function})


@pytest.mark.parametrize(
    ("task", "items", "message"),
    [
        ("ranking", ["novelti"], "ranking.metrics: unknown metric 'novelti'. Did you mean 'novelty'"),
        ("rating", ["map"], "It belongs under ranking.metrics"),
        ("rating", ["absent.py:score"], "metrics: the file absent.py does not exist"),
        ("rating", ["math:absent"], "cannot load math:absent: AttributeError"),
        ("rating", ["math:pi"], "is not a function"),
        ("ranking", [lambda lists: 0], "needs a column name"),
        ("ranking", [partial(len)], "needs a column name"),
        ("ranking", {"ndcg_low": len}, "conflicts with another metric or column"),
        ("ranking", [len, len], "conflicts with another metric or column"),
        ("rating", {"mine": lambda errors: 0}, r"must accept the call mine\(stars, predictions\)"),
    ],
)
def test_invalid_metric_is_rejected(task, items, message):
    with pytest.raises(InputError, match=message):
        resolve_metrics(task, items)


def test_direction_determines_marks_in_every_table():
    def miss_count(lists):
        """Listed <b>businesses</b> that are not hits."""
        return (~lists.hits).sum(axis=1)

    def closeness(stars, predictions):
        return -abs(stars - predictions)

    miss_count.higher_is_better, closeness.higher_is_better = False, True
    items = ["gini", "novelty", miss_count]
    metrics = {"ranking": resolve_metrics("ranking", items), "rating": resolve_metrics("rating", closeness)}
    rows = list(score_rankers(items, a=LISTS, obscure=np.tile(np.arange(40, 50), (79, 1))).values())
    rating_rows = make_rating_evaluator({"a": 1.0, "b": 1.1}).compute_rows("a", metrics["rating"])
    results = make_results({"a": 1.0, "b": 1.1}, rows)

    def get_marks(cells):
        return [(isinstance(cell, Bold), cell[-1]) for cell in cells]

    table = make_ranking_table(rows, [], 4, results.protocol, results.summary, metrics["ranking"])
    assert table.cells[0][3:] == ["Gini@10", "Novelty@10", "miss_count@10"]
    assert get_marks(table.cells[2][3:]) == [(False, "↓"), (True, "↑"), (False, "↓")]
    rating_table = make_metrics_table(rating_rows, results.protocol, results.summary, metrics["rating"])
    assert isinstance(rating_table.cells[1][-2], Bold) and rating_table.cells[2][-2].endswith("↓")

    long_rows = [*melt_scores("s", 0, "ranking", rows, {}), *melt_scores("s", 0, "rating", rating_rows, {})]
    metadata = {task: [metric.metadata for metric in task_metrics] for task, task_metrics in metrics.items()}
    study = {"protocol": results.protocol, "top": 10, "synthetic": False, "metrics": metadata}
    tables = make_comparison_tables(long_rows, {"s": study})
    best = {
        key: next(row[0] for row in table.cells if isinstance(row[1], Bold)) for key, table in tables.items()
    }
    assert [best[key] for key in ("closeness", "gini@10", "novelty@10", "miss_count@10")] == [
        "a",
        "a",
        "obscure",
        "a",
    ]

    results = replace(
        results,
        methods=replace(results.methods, scores=rating_rows, metrics=metrics["rating"]),
        rankers=replace(results.rankers, metrics=metrics["ranking"]),
    )
    for page in (render_study(results), render_comparison(long_rows, {"s": study})):
        assert "Listed &lt;b&gt;businesses" in page and "closeness" in page
        assert f"<strong>{table.cells[2][4]}</strong>" in page
