"""Extra columns reach a model for its training rows only, and `filter.states` selects businesses."""

import json

import numpy as np
import pandas as pd
import pytest

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.data.splitting.validation_sets import build_inner_folds
from tastegraph.errors import InputError

ROW_INDICES = np.arange(600)
REVIEWS = pd.DataFrame(
    {
        "user_id": [f"u{index % 23}" for index in ROW_INDICES],
        "business_id": [f"b{index % 20:02}" for index in ROW_INDICES],  # 140 pairs occur twice
        "stars": ROW_INDICES % 5 + 1,
        "date": (np.datetime64("2020-01-01") + ROW_INDICES.astype("m8[D]")).astype(str),
        "useful": ROW_INDICES,
        "verified": ROW_INDICES % 2 == 0,
    }
)
BUSINESSES = pd.DataFrame(
    {
        "business_id": [f"b{index:02}" for index in reversed(range(20))],
        "city": "Springfield",
        "state": ["AZ", "NV"] * 10,
        "postal_code": [f"0{index:02}" for index in reversed(range(20))],
        "seats": [None, *np.arange(18.5, 0, -1)],
        "stars": 4.5,
    }
)
EXTRA_COLUMNS = {"ratings": ["useful", "verified"], "businesses": ["postal_code", "seats"]}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "json": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


def load_format(file_format, directory, extra_columns):
    if file_format == "frame":
        return api.from_frame(REVIEWS, BUSINESSES, extra_columns=extra_columns)
    for name, frame in (("reviews", REVIEWS), ("businesses", BUSINESSES)):
        WRITERS[file_format](frame, directory / f"{name}.{file_format}")
    return api.load(directory, extra_columns=extra_columns)


def assert_aligned(ratings):
    row_indices = (ratings.dates - np.datetime64("2020-01-01")).astype(int)
    assert np.array_equal(ratings.get_rating_column("useful"), row_indices)
    assert np.array_equal(ratings.get_rating_column("verified"), row_indices % 2 == 0)


@pytest.mark.parametrize("file_format", ["frame", *WRITERS])
def test_every_reader_supplies_typed_columns(file_format, tmp_path):
    ratings = load_format(file_format, tmp_path, EXTRA_COLUMNS).ratings
    assert_aligned(ratings)
    assert ratings.get_business_column("postal_code").tolist() == [f"0{index:02}" for index in range(20)]
    np.testing.assert_array_equal(ratings.get_business_column("seats"), [*np.arange(0.5, 19), np.nan])


@pytest.mark.parametrize("file_format", ["frame", *WRITERS])
@pytest.mark.parametrize(("table", "available"), [("ratings", "useful"), ("businesses", "seats")])
def test_missing_column_error_lists_available_columns(file_format, table, available, tmp_path):
    with pytest.raises(InputError, match=f"extra_columns: .* has no column 'funny'.*'{available}'"):
        load_format(file_format, tmp_path, {table: ["funny"]})


@pytest.mark.parametrize(
    ("values", "expected"),
    [(["12,5", "NA"], [12.5, np.nan]), (["1,200", "7"], ["1,200", "7"]), (["NA", "EU"], ["NA", "EU"])],
)
def test_text_becomes_numbers_only_if_unambiguous(values, expected):
    data = api.from_frame(REVIEWS[:2].assign(spend=values), extra_columns={"ratings": "spend"})
    np.testing.assert_array_equal(data.ratings.get_rating_column("spend"), expected)


def test_dotted_name_reads_nested_json_value(tmp_path):
    review = {"user_id": "u", "business_id": "b", "stars": 3, "votes": {"useful": 7}}
    businesses = [{"business_id": "a"}, {"business_id": "b", "hours": {"Monday": "9-17"}}]
    (tmp_path / "review.json").write_text(json.dumps(review))
    (tmp_path / "business.json").write_text("\n".join(map(json.dumps, businesses)))
    data = api.load(tmp_path, extra_columns={"ratings": "votes.useful", "businesses": "hours.Monday"})
    assert data.ratings.get_rating_column("votes.useful").tolist() == [7]
    assert data.ratings.get_business_column("hours.Monday").tolist() == ["9-17"]


@pytest.mark.parametrize(
    "split",
    [Split(folds=2), Split(kind="temporal", test_share=0.5), Split(kind="rolling", folds=1, window_days=300)],
    ids=lambda split: split.kind,
)
def test_only_training_rows_have_rating_columns(split):
    folds = api.from_frame(REVIEWS, BUSINESSES, extra_columns=EXTRA_COLUMNS).build_folds(split, 0)
    assert folds.test_ratings.extra_columns is None
    for fold in (folds[0], *build_inner_folds(folds[0].train, split.temporal, 0)):
        assert_aligned(fold.train)
        assert fold.train.get_business_column("seats")[0] == 0.5
        with pytest.raises(InputError, match="no extra column 'useful'"):
            fold.test.get_rating_column("useful")


@pytest.mark.parametrize(
    ("extra_columns", "message"),
    [
        ({"businesses": ["stars"]}, "would leak the test ratings"),
        ({"businesses": ["Review Count"]}, "would leak the test ratings"),
        ({"ratings": ["average_stars"]}, "would leak the test ratings"),
        ({"ratings": ["stars"]}, "already read as stars"),
        ({"businesses": ["state"]}, "already read as state"),
    ],
)
def test_leaking_and_standard_columns_are_rejected(extra_columns, message):
    with pytest.raises(InputError, match=message):
        api.from_frame(REVIEWS, BUSINESSES, extra_columns=extra_columns)


def test_business_columns_require_a_business_file():
    with pytest.raises(InputError, match="the data has no business file"):
        api.from_frame(REVIEWS, extra_columns={"businesses": ["seats"]})


def test_states_filter_intersects_with_cities():
    data = api.from_frame(REVIEWS, BUSINESSES)
    options = {"categories": [], "min_user_reviews": 0, "min_business_reviews": 0}
    filtered = data.filter(states="nv", cities="Springfield", **options)
    assert set(filtered.to_frame()["business_id"]) == set(BUSINESSES.query("state == 'NV'")["business_id"])
    with pytest.raises(InputError, match=r"filter.states: no business has 'Nevada'. The states are: AZ, NV"):
        data.filter(states="Nevada", **options)
