from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from tastegraph.data import schema
from tastegraph.data.filtering import filter_reviews
from tastegraph.data.splitting.cutoff import find_cutoff_date
from tastegraph.errors import InputError

NO_BUSINESSES = schema.BUSINESSES.empty_table()
BUSINESSES = pa.Table.from_pylist(
    [
        {"business_id": "a", "city": "Laval", "categories": ["Pizza", "Restaurants"]},
        {"business_id": "b", "city": "montréal ", "categories": ["restaurants"]},
        {"business_id": "c", "city": "Montréal", "categories": ["Restaurant Supplies"]},
        {"business_id": "d", "city": None, "categories": []},
    ],
    schema.BUSINESSES,
)


def make_reviews(*rows):
    """Builds reviews from rows such as "1a" (user "1", business "a") or ("1a", stars, day offset)."""
    expanded_rows = [(row, 3, 0) if isinstance(row, str) else row for row in rows]
    records = [
        (pair[0], pair[1:], stars, None if day is None else datetime(2012, 1, 1) + timedelta(day))
        for pair, stars, day in expanded_rows
    ]
    return pa.table(list(map(list, zip(*records, strict=True))), schema=schema.REVIEWS)


def run_filter(table, businesses=NO_BUSINESSES, min_counts=(0, 0), **options):
    thresholds = {"min_user_reviews": min_counts[0], "min_business_reviews": min_counts[1]}
    return filter_reviews(table, businesses, **{"categories": []} | thresholds | options)


def get_pairs(table):
    return [row["user_id"] + row["business_id"] for row in table.to_pylist()]


@pytest.mark.parametrize(
    ("rows", "stars"),
    [
        ([("1a", 2, 0), ("1a", 5, 1)], 5),
        ([("1a", 5, 0), ("1a", 2, 1)], 2),
        ([("1a", 5, 0.25), ("1a", 2, 0.5)], 2),
        ([("1a", 5, 0), ("1a", 2, 0)], 5),
        ([("1a", 5, None), ("1a", 2, None)], 5),
    ],
)
def test_deduplication_keeps_latest_review_in_any_row_order(rows, stars):
    for ordered in (rows, rows[::-1]):
        assert run_filter(make_reviews(*ordered)).ratings["stars"].to_pylist() == [stars]


def test_thresholds_repeat_until_both_hold():
    table = make_reviews("1a", "1b", "2a", "2b", "3b", "3c")
    result = run_filter(table, min_counts=(2, 2))
    assert get_pairs(result.ratings) == ["1a", "1b", "2a", "2b"]
    assert get_pairs(result.below_thresholds) == ["3b", "3c"]
    assert [step[1:] for step in result.funnel] == [(6, 3, 3), (6, 3, 3), (5, 3, 2), (4, 2, 2)]
    assert get_pairs(run_filter(table, min_counts=(2, 2), repeat=False).ratings) == [
        "1a",
        "1b",
        "2a",
        "2b",
        "3b",
    ]


def test_duplicate_reviews_count_once_toward_threshold():
    assert get_pairs(run_filter(make_reviews("1a", "1a", "2a", "2b"), min_counts=(2, 0)).ratings) == [
        "2a",
        "2b",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_filter_matches_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    samples = rng.integers([0, 0, 1, 0], [26, 40, 6, 4], (220, 4)).tolist()
    rows = [(f"{chr(97 + user)}{business}", stars, day) for user, business, stars, day in samples]
    latest = {pair: stars for pair, stars, _ in sorted(rows, key=lambda row: (row[2], row[1]))}
    for _ in rows:
        users, businesses = Counter(pair[0] for pair in latest), Counter(pair[1:] for pair in latest)
        latest = {p: stars for p, stars in latest.items() if users[p[0]] >= 5 and businesses[p[1:]] >= 4}
    ratings = run_filter(make_reviews(*rows), min_counts=(5, 4)).ratings
    assert list(zip(get_pairs(ratings), ratings["stars"].to_pylist(), strict=True)) == sorted(latest.items())


def test_temporal_thresholds_count_only_training_ratings():
    past = ["1a", "1b", "2a", "2b", "3a", "1c"]
    future = [(pair, 3, 9) for pair in ("3b", "3c", "2c")]
    result = run_filter(make_reviews(*past, *future), min_counts=(2, 1), test_fraction=1 / 3)
    assert result.first_test_day == "2012-01-10"
    assert get_pairs(result.ratings) == ["1a", "1b", "1c", "2a", "2b", "2c"]
    assert len(run_filter(make_reviews(*past, *future), min_counts=(2, 1)).ratings) == 9


def test_cutoff_date_is_nearest_day_boundary():
    days = np.datetime64("2012-01-01") + np.repeat([0, 1, 5], [6, 3, 1])
    assert find_cutoff_date(days, 0.2) == np.datetime64("2012-01-06")
    assert find_cutoff_date(days, 0.3) == np.datetime64("2012-01-02")
    with pytest.raises(InputError, match="at least two days"):
        find_cutoff_date(days[:6], 0.1)
    with pytest.raises(InputError, match="needs dates"):
        run_filter(make_reviews(("1a", 3, None)), test_fraction=0.1)


def test_categories_and_cities_match_whole_names_case_insensitively():
    table = make_reviews("1a", "1b", "1c", "1d")
    assert get_pairs(run_filter(table, BUSINESSES, categories=["Restaurants"]).ratings) == ["1a", "1b"]
    assert get_pairs(run_filter(table, BUSINESSES, cities=["MONTRÉAL"]).ratings) == ["1b", "1c"]
    both = run_filter(table, BUSINESSES, categories=["Restaurants"], cities=["Montréal"])
    assert (get_pairs(both.ratings), both.businesses["business_id"].to_pylist()) == (["1b"], ["b"])


def test_funnel_counts_reviews_missing_from_business_file():
    assert run_filter(make_reviews("1a", "1x", "2y"), BUSINESSES).funnel[1:] == [
        ("latest review of each pair", 3, 2, 3),
        ("business is in the business file", 1, 1, 1),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"min_counts": (3, 3)},
            r"(?s)reviews read: 2 ratings.*one pass: 0 ratings.*filter\.min_user_reviews",
        ),
        ({"categories": ["Piza"]}, "no business has 'Piza'. Did you mean 'Pizza'"),
        ({"cities": ["Lavall"]}, "filter.cities: .*Did you mean 'Laval'"),
        ({"categories": ["Pizza"], "businesses": NO_BUSINESSES}, r"Set `filter\.categories: \[\]`"),
        ({"businesses": BUSINESSES.slice(3)}, "(?s)No ratings are left.*ids .* do not match"),
    ],
)
def test_empty_result_error_reports_cause(options, message):
    with pytest.raises(InputError, match=message):
        run_filter(make_reviews("1a", "1b"), **{"businesses": BUSINESSES} | options)
