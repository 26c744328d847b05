"""Filters by city, cuisine, distance and price."""

import numpy as np
import pytest
from ranking.synthetic_data import BUSINESSES, CHAIN_NAMES, CLOSED_BUSINESSES, get_recommender, make_ratings
from recommend.queries import get_codes, make_detailed_recommender, run_query

from tastegraph.errors import InputError

MODEL = make_detailed_recommender()
OPEN_INDEPENDENT_CODES = set(BUSINESSES) - {*CLOSED_BUSINESSES, *CHAIN_NAMES}


def get_filtered_codes(model=MODEL, **filters):
    return set(get_codes(run_query(model, top=60, **filters).rows)) - set(CHAIN_NAMES)


def test_city_filter_normalizes_spelling():
    model = make_detailed_recommender(cities=["St. Louis", "Saint Louis", "St Louis", "Louisville"] * 15)
    assert get_filtered_codes(model, city="st louis") == {
        code for code in OPEN_INDEPENDENT_CODES if code % 4 < 3
    }


def test_price_filter_excludes_missing_prices():
    assert (
        get_filtered_codes(max_price=2)
        == get_filtered_codes(max_price="$$")
        == {code for code in OPEN_INDEPENDENT_CODES if code % 5 in (1, 2)}
    )


def test_distances_match_haversine_formula():
    latitudes, longitudes = (
        np.radians(make_ratings().get_business_attribute(key)) for key in ("latitude", "longitude")
    )
    haversine = (
        np.sin((latitudes - latitudes[20]) / 2) ** 2
        + np.cos(latitudes) * np.cos(latitudes[20]) * np.sin((longitudes - longitudes[20]) / 2) ** 2
    )
    expected_km = 2 * 6371 * np.arcsin(np.sqrt(haversine))
    for near in ("Table 20", np.degrees([latitudes[20], longitudes[20]])):
        rows = run_query(MODEL, top=60, near=near, within=1.2).rows
        assert [row.distance_km for row in rows] == pytest.approx(expected_km[get_codes(rows)], abs=1e-6)
        assert get_filtered_codes(near=near, within=1.2) == {
            code for code in OPEN_INDEPENDENT_CODES if expected_km[code] <= 1.2
        }
    assert 3 < len(rows) < 25


def test_near_accepts_city_or_branch_in_city():
    assert (
        get_filtered_codes(near="san jose")
        == get_filtered_codes(near="Noodle Bros", city="San José")
        == get_filtered_codes(city="San José")
    )


def test_empty_list_has_explanatory_note():
    assert "The nearest is 1," in run_query(MODEL, near="20,10").notes[0]
    assert (
        "No open business passes"
        in run_query(make_detailed_recommender(prices=[4] * 60), max_price=1).notes[0]
    )


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        ("bbq", "Barbeque"),
        ("steak", "Steakhouses"),
        ("noodle", "Thai"),
        ("Tai", "Thai"),
        ("veggie", "Vegetarian"),
    ],
)
def test_unknown_cuisine_error_suggests_label(text, suggestion):
    model = make_detailed_recommender(families=["Barbeque", "Steakhouses", "Vegetarian", "Bars"] * 15)
    with pytest.raises(InputError, match=f"Did you mean '{suggestion}'"):
        get_filtered_codes(model, cuisine=text)


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"within": 3}, "within requires near"),
        ({"near": "Table 20", "within": float("nan")}, "greater than 0 km"),
        ({"near": "-112,33"}, "expected a latitude"),
        ({"near": "Nortby"}, "Or a city.*'Northby'"),
        ({"max_price": 20}, "level from 1 to 4"),
        ({"max_price": 2}, "Cannot filter by price"),
    ],
)
def test_invalid_filters_are_rejected(filters, message):
    with pytest.raises(InputError, match=message):
        get_filtered_codes(get_recommender(), **filters)
