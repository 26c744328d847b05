"""Rolling splits: each fold is a temporal split, and no later review affects it."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tastegraph import api
from tastegraph.config.schema import Split, check_config
from tastegraph.errors import InputError
from tastegraph.evaluation.groupings import build_groupings
from tastegraph.evaluation.split_statistics import compute_temporal_overlap
from tastegraph.external.tables import build_business_table
from tastegraph.report.windows import describe_windows

CUTOFFS = ["2020-05-01", "2020-07-01", "2020-09-01"]
ENDS = [*CUTOFFS[1:], "2021-01-01"]
THRESHOLDS = {"categories": [], "min_user_reviews": 5, "min_business_reviews": 6}


def make_reviews():
    """Returns a year of reviews with many duplicate pairs, whose k-core grows from cutoff to cutoff."""
    rng, row_count = np.random.default_rng(0), 2500
    return pd.DataFrame(
        {
            "user_id": [f"u{code}" for code in (120 * rng.random(row_count) ** 1.5).astype(int)],
            "business_id": [f"b{code}" for code in (90 * rng.random(row_count) ** 1.5).astype(int)],
            "stars": rng.integers(1, 6, row_count),
            "date": np.datetime64("2020-01-01", "ms")
            + rng.integers(366 * 24, size=row_count).astype("m8[h]"),
        }
    )


REVIEWS = make_reviews()


def load_rolling(reviews=REVIEWS, **settings):
    return api.from_frame(reviews).filter(**THRESHOLDS | settings)


def load_temporal(index, **settings):
    """Returns the data of a temporal study that is cut at cutoff `index` and ends with its window."""
    reviews = REVIEWS[REVIEWS["date"] < ENDS[index]]
    test_share = float((reviews["date"] >= CUTOFFS[index]).mean())
    data = api.from_frame(reviews).filter(**THRESHOLDS | settings, test_share=test_share)
    assert data.first_test_day == CUTOFFS[index]
    return data


def decode_rows(ratings):
    is_evaluated = np.ones(len(ratings), bool) if ratings.evaluation_mask is None else ratings.evaluation_mask
    ids = ratings.user_ids[ratings.users], ratings.business_ids[ratings.businesses]
    return list(zip(*ids, ratings.stars, ratings.timestamps, is_evaluated, strict=True))


def select_fold(frame, index):
    return frame[frame["fold"] == index].drop(columns="fold").reset_index(drop=True)


@pytest.mark.parametrize("settings", [{}, {"train_on": "all"}, {"repeat": False}, {"min_user_reviews": 0}])
def test_each_fold_has_the_ratings_of_a_temporal_split(settings):
    folds = load_rolling(**settings).build_folds(Split(kind="rolling", dates=CUTOFFS), 0)
    assert len(folds) == 3 and len(folds.unique_ratings) < len(folds.ratings)
    for index, fold in enumerate(folds):
        expected = load_temporal(index, **settings).build_folds(Split(kind="temporal"), 0)[0]
        assert decode_rows(fold.train) == decode_rows(expected.train)
        assert decode_rows(fold.test) == decode_rows(expected.test)
        assert fold.train.dates.max() < np.datetime64(CUTOFFS[index]) <= fold.test.dates.min()
    assert folds[0].train.candidate_mask.sum() < folds[2].train.candidate_mask.sum()
    assert decode_rows(folds.filtered_ratings) == decode_rows(load_temporal(2, **settings).ratings)
    assert compute_temporal_overlap(folds) == 0


@pytest.mark.parametrize(
    ("cross_validate", "names"),
    [
        (api.cross_validate, ["tuned_baseline", "pearson"]),
        (api.cross_validate_rankers, ["popularity", "trending"]),
    ],
)
def test_each_fold_has_the_outputs_and_scores_of_a_temporal_study(cross_validate, names):
    results = cross_validate(names, load_rolling(), kind="rolling", dates=CUTOFFS)
    _, outputs = results
    assert results.windows["last_day"].unique().tolist() == ["2020-06-30", "2020-08-31", "2020-12-31"]
    for index in range(3):
        expected_scores, expected_outputs = cross_validate(names, load_temporal(index), kind="temporal")
        assert select_fold(outputs, index).equals(select_fold(expected_outputs, 0))
        scores = select_fold(results.windows, index).set_index("method")
        pd.testing.assert_frame_equal(scores[expected_scores.columns], expected_scores)


@pytest.mark.parametrize("train_on", ["kept", "all"])
def test_later_reviews_do_not_change_an_earlier_fold(train_on):
    def compute_outputs(reviews):
        data, options = load_rolling(reviews, train_on=train_on), {"kind": "rolling", "dates": CUTOFFS}
        predictions = api.cross_validate("tuned_baseline", data, **options).predictions
        return predictions, api.cross_validate_rankers("trending", data, **options, max_users=20).lists

    is_later = REVIEWS["date"] >= CUTOFFS[1]
    altered = REVIEWS.assign(stars=REVIEWS["stars"].mask(is_later, REVIEWS["stars"] % 5 + 1))
    altered = altered[~is_later | (altered.index % 3 > 0)]
    for actual, expected in zip(compute_outputs(altered), compute_outputs(REVIEWS), strict=True):
        assert select_fold(actual, 0).equals(select_fold(expected, 0))
        assert not select_fold(actual, 2).equals(select_fold(expected, 2))


def test_breakdowns_count_only_the_training_ratings_of_each_fold():
    folds = load_rolling().build_folds(Split(kind="rolling", dates=CUTOFFS), 0)
    labels, codes = build_groupings(folds)["user_ratings"]
    counts = np.concatenate([train.user_counts[test.users] for train, test, _ in folds])
    assert np.array_equal(codes == labels.index("3-9"), counts < 10)


def test_added_metrics_are_scored_in_each_window():
    options = {"metrics": ["map", "novelty"]}
    results = api.cross_validate_rankers(
        "popularity", load_rolling(), kind="rolling", dates=CUTOFFS, **options
    )
    expected = api.cross_validate_rankers("popularity", load_temporal(0), kind="temporal", **options).metrics
    assert (
        results.windows.loc[0, options["metrics"]].tolist() == expected.iloc[0][options["metrics"]].tolist()
    )


def test_every_window_is_ranked_despite_enough_ratings():
    results = api.cross_validate_rankers(
        "popularity", load_rolling(), kind="rolling", dates=CUTOFFS, enough_ratings=1
    )
    assert set(results.lists["fold"]) == {0, 1, 2}


def test_is_open_is_dropped_and_estimators_validate_forward_in_time():
    businesses = pd.DataFrame({"business_id": REVIEWS["business_id"].unique(), "is_open": True})
    config = check_config({"split": {"kind": "rolling", "dates": CUTOFFS}})
    data = api.from_frame(REVIEWS, businesses)
    assert "is_open" in data.ratings.records.column_names
    assert all("is_open" not in fold.train.records.column_names for fold in data.build_folds(config.split, 0))
    assert config.estimator_context["temporal"]


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ({"folds": 2, "window_days": 31}, "2020-10-31 to 2020-11-30, 2020-12-01 to 2020-12-31"),
        ({"dates": CUTOFFS[:2], "window_days": 10}, "2020-05-01 to 2020-05-10, 2020-07-01 to 2020-07-10"),
        ({"dates": ["2020-12-01"], "window_days": 99}, "2020-12-01 to 2020-12-31 is tested"),
        ({"dates": ["2020/7/1", date(2020, 5, 1)]}, "2020-05-01 to 2020-06-30, 2020-07-01 to 2020-12-31"),
        ({"dates": datetime(2020, 7, 1)}, "2020-07-01 to 2020-12-31 is tested"),
        ({"window_days": 1}, "first 2020-12-22 to 2020-12-22, last 2020-12-31 to 2020-12-31"),
    ],
)
def test_window_dates(split, expected):
    assert expected in describe_windows(load_rolling().find_windows(Split(kind="rolling", **split)))


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ({}, "needs split.window_days"),
        ({"kind": "temporal", "dates": CUTOFFS}, "split.dates applies only to a rolling split"),
        ({"dates": CUTOFFS, "folds": 2}, "Set `split.folds: 3`"),
        ({"dates": CUTOFFS, "window_days": 62}, "2020-05-01 and 2020-07-01 overlap"),
        ({"dates": ["01/02/2020"]}, "split.dates: '01/02/2020' is not allowed"),
        ({"dates": [2020]}, "split.dates: 2020 is not allowed"),
        ({"dates": ["2020-02-30"]}, "split.dates: '2020-02-30' is not allowed"),
        ({"dates": ["2020-05-01 12:00"]}, "no time of day"),
        ({"dates": ["2020-01-01"]}, "2020-01-01 leaves no training ratings"),
        (
            {"dates": ["2021-01-01"]},
            "no test ratings, because the reviews are dated 2020-01-01 to 2020-12-31",
        ),
        ({"window_days": 120}, "split.folds: 10 times split.window_days: 120"),
        ({"dates": ["2020-01-05"]}, "has 0 for training .* Start later"),
        ({"folds": 2, "window_days": 1}, r"fold 0 \(2020-12-30 to 2020-12-30\).* Lengthen the window"),
    ],
)
def test_invalid_windows_are_rejected(split, message):
    with pytest.raises(InputError, match=message):
        load_rolling().build_folds(check_config({"split": {"kind": "rolling"} | split}).split, 0)


def test_data_without_dates_or_with_earlier_thresholds_is_rejected():
    split = Split(kind="rolling", dates=CUTOFFS)
    with pytest.raises(InputError, match="rolling needs dates"):
        api.from_frame(REVIEWS.drop(columns="date")).build_folds(split, 0)
    with pytest.raises(InputError, match="already counted future ratings"):
        load_rolling().filter(**THRESHOLDS).build_folds(split, 0)


def test_command_gets_no_business_that_passes_the_thresholds_later():
    businesses = pd.DataFrame({"business_id": REVIEWS["business_id"].unique(), "city": "Tempe"})
    data = api.from_frame(REVIEWS, businesses).filter(**THRESHOLDS)
    train = data.build_folds(Split(kind="rolling", dates=CUTOFFS), 0)[0].train
    rated_ids, cold_ids = (list(train.business_ids[(train.business_counts > 0) == flag]) for flag in (1, 0))
    assert len(cold_ids) > 1
    for test, expected in (({"user_id": ["u0"]}, []), ({"business_id": cold_ids[:1]}, cold_ids[:1])):
        table = build_business_table(train, pa.table(test))
        assert set(table["business_id"].to_pylist()) == {*rated_ids, *expected}
