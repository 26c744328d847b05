"""Tests the `given` and `last` splits, implicit feedback, and imported lists."""

import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.splitting.validation_sets import build_inner_folds, split_holdout
from tastegraph.evaluation.imported import import_lists
from tastegraph.evaluation.lists import RankingEvaluator

NO_FILTER = {"categories": [], "min_user_reviews": 0, "min_business_reviews": 0}


def make_frame():
    """Returns ratings from a single day, whose timestamps decrease with the item number."""
    rng = np.random.default_rng(0)
    users, businesses = np.nonzero(rng.random((30, 20)) < 0.5)
    times = pd.Timestamp("2020-01-01 12:00") - pd.to_timedelta(businesses, "min")
    return pd.DataFrame(
        {"user": users, "item": businesses, "rating": rng.integers(1, 6, len(users)), "date": times}
    )


def make_split_frame(labels=("train", "train", "train", "valid", "test")):
    """Returns ratings whose `split` column cycles through `labels`, plus two cold-start test pairs."""
    rows = make_frame()
    cold_start_rows = pd.DataFrame(
        {"user": [99, 0], "item": [0, 99], "rating": 5, "date": rows.date[0], "split": "test"}
    )
    return pd.concat([rows.assign(split=np.resize(labels, len(rows))), cold_start_rows])


def get_pairs(ratings):
    return set(
        zip(
            ratings.user_ids[ratings.users].astype(int),
            ratings.business_ids[ratings.businesses].astype(int),
            strict=True,
        )
    )


def get_frame_pairs(rows):
    return set(zip(rows.user, rows.item, strict=True))


def test_last_split_holds_out_latest_rating_and_validates_on_previous():
    (fold,) = api.from_frame(make_frame()).build_folds(Split(kind="last"), 0)
    by_user = make_frame().groupby("user")
    assert get_pairs(fold.test) == get_frame_pairs(by_user.nth(0))
    (inner,) = build_inner_folds(fold.train, False, 0)
    assert (
        get_pairs(inner.test)
        == get_pairs(split_holdout(fold.train, 0.2, False, 0).test)
        == get_frame_pairs(by_user.nth(1))
    )
    assert set(build_inner_folds(inner.train, False, 0)[0].test.user_counts) == {1}
    with pytest.raises(api.InputError, match="needs dates"):
        api.cross_validate("global_mean", api.from_frame(make_frame().drop(columns="date")), kind="last")


def test_last_split_breaks_ties_by_seed():
    data = api.from_frame(make_frame().assign(date="2020-01-01"))
    first, second = (get_pairs(data.build_folds(Split(kind="last"), seed)[0].test) for seed in (0, 1))
    assert len(first) == 30 and len(first & second) < 10


def test_given_split_scores_all_test_pairs_and_uses_validation_set():
    rows = make_split_frame()
    data = api.from_frame(rows, split="given")
    (fold,) = data.build_folds(Split(kind="given"), 0)
    assert get_pairs(build_inner_folds(fold.train, False, 0)[0].test) == get_frame_pairs(
        rows.query("split == 'valid'")
    )
    test_rows = api.cross_validate("tuned_baseline", data).predictions
    assert len(test_rows) == (rows.split == "test").sum() and test_rows.fallback.sum() == 2
    scores = api.cross_validate_rankers("popularity", data, max_users=3, cutoffs=[5]).metrics
    assert scores.lists.item() == rows.query("split == 'test' and rating >= 4").user.nunique()
    with pytest.raises(api.InputError, match="a predefined split"):
        api.cross_validate("global_mean", data, kind="kfold")


@pytest.mark.parametrize(
    ("max_users", "enough_folds", "lists"),
    [(2, 0.5, [8]), (2, 1.5, [4, 4]), (2, 9, [2] * 4), (2, None, [2] * 4), (None, 0.5, None)],
)
def test_enough_ratings_limits_folds_without_changing_lists(max_users, enough_folds, lists):
    data = api.from_frame(make_frame())

    def compute_lists(**ranking):
        return api.cross_validate_rankers("spreading", data, folds=4, **ranking).lists

    all_lists = compute_lists(max_users=None, enough_ratings=None)
    sampled_lists = compute_lists(
        max_users=max_users, enough_ratings=enough_folds and int(enough_folds * len(data) / 4)
    )
    assert len(sampled_lists.merge(all_lists)) == len(sampled_lists)
    assert list(sampled_lists.groupby("fold").user_id.nunique()) == (
        lists or list(all_lists.groupby("fold").user_id.nunique())
    )


def test_given_split_rejects_dropped_and_overlapping_pairs():
    rows = make_split_frame()
    with pytest.raises(
        api.InputError, match=r"but 1 would be dropped at the step 'thresholds.*min_user_reviews: 0"
    ):
        api.from_frame(rows, split="given").filter(**NO_FILTER | {"min_user_reviews": 1})
    with pytest.raises(api.InputError, match=r"two sets of the given split: 1, such as user '0'"):
        api.from_frame(pd.concat([rows, rows[:1].assign(split="test")]), split="given")


def test_implicit_feedback_is_all_relevant_and_has_no_poor_share():
    rows = make_split_frame().drop(columns="rating")
    data = api.from_frame(rows, split="given")
    scores, lists = api.cross_validate_rankers(["popularity", "blend"], data, top=3, reference="popularity")
    test_rows = (
        rows.query("split == 'test'").astype(str).rename(columns={"user": "user_id", "item": "business_id"})
    )
    hits = test_rows.merge(lists.query("method == 'blend'"), how="left")["rank"].notna()
    assert scores.recall["blend"] == pytest.approx(hits.groupby(test_rows.user_id.to_numpy()).mean().mean())
    assert scores.poor_share.isna().all() and 0 <= scores.recall_difference_p["blend"] <= 1
    for run, name in ((api.cross_validate, "global_mean"), (api.cross_validate_rankers, "by_tuned_baseline")):
        with pytest.raises(api.InputError, match="it predicts stars, and this data has none"):
            run(name, data)


@pytest.fixture(scope="module")
def evaluator_and_lists():
    evaluator = RankingEvaluator(
        api.from_frame(make_split_frame(), split="given").build_folds(Split(kind="given"), 0), 4, 1, None, 0
    )
    return evaluator, evaluator.rank_fold(api.ranker("spreading"), "", 0)[0]


def test_imported_lists_accept_rank_or_score_in_any_row_order(evaluator_and_lists, tmp_path):
    evaluator, table = evaluator_and_lists
    rows = table.to_pandas().sample(frac=1, random_state=0)
    for variant in (
        rows,
        rows.assign(rank=rows["rank"] - 1),
        rows.assign(score=1 / rows["rank"]).drop(columns=["rank", "fold"]),
    ):
        variant.to_csv(tmp_path / "lists.csv", index=False)
        assert import_lists(tmp_path / "lists.csv", evaluator) == table


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda rows: rows[rows.user_id != "99"], "lacks a list for 1 of the .* such as '99'"),
        (lambda rows: rows[rows["rank"] < 3], "longest list of fold 0 has 2 entries"),
        (lambda rows: rows.assign(rank=1), "line 3: rank 1 is given twice"),
        (lambda rows: pd.concat([rows, rows[:1].assign(rank=9)]), "for the second time"),
        (lambda rows: rows.assign(business_id="b" + rows.business_id), "line 2: .* is not in this study"),
        (
            lambda rows: pd.concat([rows, rows[:1].assign(rank=9, business_id=make_frame().item[0])]),
            "training ratings",
        ),
        (lambda rows: rows.drop(columns="rank"), "no column gives the order"),
    ],
)
def test_invalid_imported_lists_are_rejected(evaluator_and_lists, tmp_path, corrupt, message):
    corrupt(evaluator_and_lists[1].to_pandas()).to_csv(tmp_path / "lists.csv", index=False)
    with pytest.raises(api.InputError, match=message):
        import_lists(tmp_path / "lists.csv", evaluator_and_lists[0])


def test_last_split_excludes_later_ratings_below_thresholds():
    data = api.from_frame(make_frame()).filter(**NO_FILTER | {"min_business_reviews": 16, "train_on": "all"})
    (fold,) = data.build_folds(Split(kind="last"), 0)
    test_item_by_user = dict(get_pairs(fold.test))
    assert not fold.train.evaluation_mask.all() and any(
        item < test_item_by_user.get(user, 0) for user, item in get_frame_pairs(make_frame())
    )
    assert all(item > test_item_by_user.get(user, -1) for user, item in get_pairs(fold.train))
