"""`order: file`: each user's rows are in time order."""

import pandas as pd
import pytest
from data.samples import write_files

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.splitting.validation_sets import build_inner_folds

USER_LINES = "1 4 2 7 5\n2 7 3 4\n3 2 5 3 6 4\n"
LAST = Split(kind="last")


def get_businesses(ratings):
    return list(ratings.business_ids[ratings.businesses])


def load_lines(directory, content, **settings):
    return api.load(write_files(directory, {"visits.txt": content}) / "visits.txt", **settings)


def test_order_is_never_inferred(tmp_path):
    with pytest.raises(api.InputError, match=r"last needs dates.*set `order: file`"):
        load_lines(tmp_path, USER_LINES).build_folds(LAST, 0)


@pytest.mark.parametrize("seed", range(3))
def test_last_split_and_nested_validation_follow_file_order(tmp_path, seed):
    (fold,) = load_lines(tmp_path, USER_LINES, order="file").build_folds(LAST, seed)
    (validation,) = build_inner_folds(fold.train, False, seed)
    (nested,) = build_inner_folds(validation.train, False, seed)
    assert get_businesses(fold.test) == ["5", "4", "4"]
    assert get_businesses(validation.test) == ["7", "3", "6"]
    assert get_businesses(nested.test) == ["2", "7", "3"]
    assert fold.train.dates is None


def test_order_survives_interleaved_users_filtering_and_export():
    frame = pd.DataFrame({"user": list("ababab"), "item": list("zxyzxy"), "rating": 4})
    data = api.from_frame(frame, order="file").filter(
        categories=[], min_user_reviews=1, min_business_reviews=1
    )
    for candidate in (data, api.from_frame(data.to_frame(), order="file")):
        assert get_businesses(candidate.build_folds(LAST, 0)[0].test) == ["x", "y"]


def test_repeated_business_keeps_its_last_occurrence():
    frame = pd.DataFrame({"user": "a", "item": list("xyzx"), "rating": [5, 4, 3, 1]})
    (fold,) = api.from_frame(frame, order="file").build_folds(LAST, 0)
    assert (get_businesses(fold.test), list(fold.test.stars)) == (["x"], [1])
    assert get_businesses(fold.train) == ["y", "z"]


def test_order_breaks_date_ties_and_must_agree_with_dates():
    dates = ["2020-01-01", "2020-01-02", "2020-01-02", "2020-01-02"]
    frame = pd.DataFrame({"user": "a", "item": list("wzxy"), "date": dates})
    data = api.from_frame(frame, order="file")
    assert {get_businesses(data.build_folds(LAST, seed)[0].test)[0] for seed in range(5)} == {"y"}
    with pytest.raises(api.InputError, match="`order: file` contradicts the dates: user 'a'"):
        api.from_frame(frame[::-1], order="file")


def test_train_on_all_excludes_rows_after_test_rating(tmp_path):
    data = load_lines(tmp_path, "1 8 2 3 4 9\n2 2 3 4\n", order="file")
    data = data.filter(categories=[], min_user_reviews=0, min_business_reviews=2, train_on="all")
    assert set(get_businesses(data.build_folds(LAST, 0)[0].train)) == {"2", "3", "8"}
