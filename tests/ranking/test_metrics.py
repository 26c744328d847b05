"""The metrics and confidence intervals in ranking.csv."""

from math import log2

import numpy as np
import pytest
from pytrec_eval import RelevanceEvaluator
from ranking.metric_data import compute_ranking_rows
from scipy import stats
from sklearn.metrics import ndcg_score

from tastegraph.data.ratings import Ratings
from tastegraph.evaluation.ranking import get_ranking_columns
from tastegraph.metrics.ranking import RankedLists, compute_mean_ndcg, sample_test_users


def make_test_ratings(stars):
    users, businesses = np.nonzero(stars)
    return Ratings(users, businesses, stars[users, businesses], *map(np.arange, stars.shape))


def test_metrics_match_hand_computed_values():
    test = make_test_ratings(np.array([[5, 4, 4, 0, 0, 0], [0, 0, 0, 4, 3, 0], [2, 0, 0, 0, 0, 0]], float))
    users = sample_test_users(test, 4, None, 0)
    assert users.tolist() == [0, 1]
    lists = {
        "short": [RankedLists(users, np.array([[4, 1], [3, -1]]))],
        "perfect": [RankedLists(users, np.array([[0, 2], [3, 0]]))],
    }
    is_poor = np.array([0, 0, 0, 0, 1, 1], bool)
    perfect, short = compute_ranking_rows(lists, [(6, test)], is_poor, 4, "perfect", 2)
    assert set(short) == set(get_ranking_columns())
    second_discount = 1 / log2(3)
    assert (perfect["ndcg"], perfect["ndcg_difference"]) == (pytest.approx(1), 0)
    assert short["ndcg"] == pytest.approx((second_discount / (1 + second_discount) + 1) / 2)
    assert short["ndcg_difference"] == pytest.approx(short["ndcg"] - 1)
    assert short["recall"] == pytest.approx((1 / 3 + 1) / 2)
    assert (short["coverage"], short["poor_share"], short["top"], short["lists"]) == (0.5, 0.5, 2, 2)


def test_ndcg_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    stars, scores = rng.integers(1, 6, (40, 30)) * (rng.random((40, 30)) < 0.3), rng.random((40, 30))
    test = make_test_ratings(stars.astype(float))
    users = sample_test_users(test, 4, None, 0)
    actual = compute_mean_ndcg(RankedLists(users, np.argsort(-scores[users])[:, :5]), test, 4)
    assert actual == pytest.approx(ndcg_score(stars[users] >= 4, scores[users], k=5))


def test_every_metric_and_cutoff_agrees_with_trec_eval():
    rng = np.random.default_rng(1)
    stars = rng.integers(1, 6, (60, 40)) * (rng.random((60, 40)) < rng.random((60, 1)))
    test = make_test_ratings(stars.astype(float))
    users = sample_test_users(test, 4, None, 0)
    lists = np.argsort(rng.random((len(users), 40)))[:, :20]
    lists[::7, 3:] = -1
    (row,) = compute_ranking_rows(
        {"candidate": [RankedLists(users, lists)]}, [(40, test)], None, 4, None, 10, [1, 5, 20]
    )
    qrels = {str(user): {str(item): 1 for item in np.flatnonzero(stars[user] >= 4)} for user in users}
    for k in (1, 5, 20):
        run = {
            str(user): {str(item): -float(rank) for rank, item in enumerate(ranked_list[:k]) if item >= 0}
            for user, ranked_list in zip(users, lists, strict=True)
        }
        names = {
            "ndcg": f"ndcg_cut_{k}",
            "recall": f"recall_{k}",
            "precision": f"P_{k}",
            "hit_rate": f"success_{k}",
            "mrr": "recip_rank",
        }
        reference_scores = RelevanceEvaluator(qrels, set(names.values())).evaluate(run)
        for metric, name in names.items():
            assert row[f"{metric}@{k}"] == pytest.approx(
                np.mean([scores[name] for scores in reference_scores.values()])
            )
    assert row["poor_share"] is None


def test_user_sample_is_determined_by_seed():
    test = make_test_ratings(np.full((50, 2), 5.0))
    first, repeated, other_seed = (sample_test_users(test, 4, 10, seed).tolist() for seed in (0, 0, 1))
    assert first == repeated == sorted(first) != other_seed
    assert len(set(first)) == 10


def make_random_lists(rng, stars, names, length=5):
    """Returns the test ratings of one fold, and random `RankedLists` for each of `names`."""
    test = make_test_ratings(stars.astype(float))
    users = sample_test_users(test, 4, None, 0)
    shape = (len(users), stars.shape[1])
    return test, {name: [RankedLists(users, np.argsort(rng.random(shape))[:, :length])] for name in names}


def make_random_stars(rng):
    return rng.integers(1, 6, (80, 30)) * (rng.random((80, 30)) < 0.2)


def test_single_fold_difference_equals_paired_t_test():
    rng = np.random.default_rng(2)
    stars = make_random_stars(rng)
    test, lists = make_random_lists(rng, stars, ["candidate", "reference"])
    rows = compute_ranking_rows(lists, [(30, test)], None, 4, "reference", 5)
    (row,) = (row for row in rows if row["method"] == "candidate")
    per_user = {"ndcg": [], "recall": []}
    for ((users, businesses),) in lists.values():
        is_relevant, scores = stars[users] >= 4, np.zeros((len(users), 30))
        np.put_along_axis(scores, businesses, np.arange(5, 0, -1), axis=1)
        per_user["ndcg"].append([ndcg_score([a], [b], k=5) for a, b in zip(is_relevant, scores, strict=True)])
        per_user["recall"].append((is_relevant & (scores > 0)).sum(axis=1) / is_relevant.sum(axis=1))
    for metric, (candidate, reference) in per_user.items():
        expected = stats.ttest_rel(candidate, reference)
        assert row[f"{metric}_difference_p"] == pytest.approx(expected.pvalue)
        assert (row[f"{metric}_difference_low"], row[f"{metric}_difference_high"]) == pytest.approx(
            expected.confidence_interval()
        )
        assert (row[f"{metric}_low"], row[f"{metric}_high"]) == pytest.approx(
            stats.ttest_1samp(candidate, 0).confidence_interval()
        )


def test_repeated_fold_does_not_narrow_intervals():
    rng = np.random.default_rng(3)
    test, lists = make_random_lists(rng, make_random_stars(rng), ["a", "b"])
    once = compute_ranking_rows(lists, [(30, test)], None, 4, "a", 5)
    twice = compute_ranking_rows(
        {name: 2 * fold_lists for name, fold_lists in lists.items()}, 2 * [(30, test)], None, 4, "a", 5
    )
    for column in ("ndcg_low", "recall_high", "ndcg_difference_low", "ndcg_difference_p"):
        assert [row[column] for row in twice] == pytest.approx([row[column] for row in once])


@pytest.mark.parametrize(
    ("names", "configured", "expected", "comparisons"),
    [
        (["a", "popularity", "als", "b"], None, "als", 3),
        (["a", "popularity", "b", "c"], None, "popularity", 3),
        (["a", "popularity", "als", "b"], "b", "b", 3),
        (["a", "b", "c", "d"], None, None, 6),  # None: the best ranker
        (["a"], None, "a", 0),
    ],
)
def test_reference_selection(names, configured, expected, comparisons):
    rng = np.random.default_rng(4)
    test, lists = make_random_lists(rng, make_random_stars(rng), names)
    rows = compute_ranking_rows(lists, [(30, test)], None, 4, configured, 5)
    reference = expected or max(rows, key=lambda row: row["ndcg"])["method"]
    assert {(row["reference"], row["comparisons"]) for row in rows} == {(reference, comparisons)}
    for row in (row for row in rows if row["method"] != reference):
        pair = {name: lists[name] for name in (row["method"], reference)}
        p_value = min(
            pair_row["ndcg_difference_p"]
            for pair_row in compute_ranking_rows(pair, [(30, test)], None, 4, reference, 5)
        )
        assert row["ndcg_difference_p"] == pytest.approx(min(1, comparisons * p_value))


def test_intervals_are_calibrated_over_samples_of_users():
    """The businesses and both rankers are fixed, and a few popular businesses account for most hits."""
    rng = np.random.default_rng(0)
    user_count, business_count, fold_count, rows = 150, 200, 2, []
    users, popularity = np.arange(user_count), 1 / np.arange(1, business_count + 1)
    base_scores = {name: np.log(popularity) + rng.normal(size=business_count) for name in ("a", "b")}
    for _ in range(600):
        preferences = rng.gumbel(size=(user_count, business_count))  # shared by a user's folds
        folds, lists = [], {name: [] for name in base_scores}
        for _ in range(fold_count):
            utilities = np.log(popularity) + preferences + 0.5 * rng.random(preferences.shape)
            folds.append(
                (business_count, make_test_ratings(5.0 * (utilities >= np.sort(utilities)[:, [-3]])))
            )
            for name, scores in base_scores.items():
                lists[name].append(
                    RankedLists(users, np.argsort(-scores - 4 * rng.random(preferences.shape))[:, :5])
                )
        table = compute_ranking_rows(lists, folds, np.arange(business_count) % 10 == 9, 4, "b", 5, [3])
        rows += [row for row in table if row["method"] == "a"]
    for score in (
        "ndcg",
        "recall",
        "poor_share",
        "ndcg_difference",
        "mrr@3",
        "hit_rate@3_difference",
        "coverage",
    ):
        values, lows, highs = (
            np.array([row[score + suffix] for row in rows]) for suffix in ("", "_low", "_high")
        )
        covered = np.mean((lows <= values.mean()) & (values.mean() <= highs))
        width_ratio = np.mean(highs - lows) / (2 * 1.96 * values.std())
        # The jackknife of catalog coverage is conservative.
        assert covered >= 0.92 and 0.9 < width_ratio < (1.4 if score == "coverage" else 1.1), score
