"""Parsing and validation of business records."""

import io
import subprocess
import sys

import pandas as pd
import pyarrow.parquet as pq
import pytest
from data.samples import CSV, FILES, encode_json_lines, write_files

from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError

CATEGORIES = ["Beer, Wine & Spirits", "Pizza", "Restaurants"]
BASE_RECORD = {"business_id": "007", "name": "Café", "city": "Laval", "latitude": 45.5, "longitude": -73.25}
BASE_RECORD |= {"address": "1 Elm St, Ste 2", "state": "QC"}
EXPECTED = BASE_RECORD | {
    "categories": CATEGORIES,
    "is_open": False,
    "price": 2,
    "ambience": ["casual", "trendy"],
}
AMBIENCE_FLAGS = {"trendy": True, "romantic": False, "casual": True, "divey": None}
RELEASES = {
    2014: {
        "open": False,
        "categories": CATEGORIES,
        "attributes": {"Price Range": 2, "Ambience": AMBIENCE_FLAGS},
    },
    2017: {
        "is_open": 0,
        "categories": CATEGORIES,
        "attributes": ["WiFi: free", f"Ambience: {AMBIENCE_FLAGS}", "RestaurantsPriceRange2: 2"],
    },
    2022: {
        "is_open": 0,
        "categories": ", ".join(CATEGORIES),
        "attributes": {"WiFi": "u'free'", "RestaurantsPriceRange2": "2", "Ambience": str(AMBIENCE_FLAGS)},
    },
}


def read_businesses(directory, content, name="business.json"):
    return read_source(write_files(directory, {name: content, "review.csv": CSV})).businesses.to_pylist()


@pytest.mark.parametrize("year", RELEASES)
def test_each_yelp_release_and_export_format_is_normalized(tmp_path, year):
    records = [BASE_RECORD | RELEASES[year] | {"stars": 4.5, "review_count": 9}]
    assert read_businesses(tmp_path / "json", encode_json_lines(records)) == [EXPECTED]
    assert read_businesses(tmp_path / "csv", pd.DataFrame(records).to_csv(), "business.csv") == [EXPECTED]
    flattened_csv = pd.json_normalize(records).to_csv(sep=";", decimal=",")
    assert read_businesses(tmp_path / "flat", flattened_csv, "business.csv") == [EXPECTED]
    assert read_businesses(tmp_path / "parquet", pd.DataFrame(records).to_parquet(), "business.parquet") == [
        EXPECTED
    ]


def test_parsed_tables_round_trip_through_parquet(tmp_path):
    data = read_source(
        write_files(
            tmp_path / "raw",
            {"business.json": encode_json_lines([BASE_RECORD | RELEASES[2022]]), "review.csv": CSV},
        )
    )
    pq.write_table(data.reviews, tmp_path / "ratings.parquet")
    pq.write_table(data.businesses, tmp_path / "businesses.parquet")
    assert read_source(tmp_path)[:2] == data[:2]


@pytest.mark.parametrize("separator", [";", ",", " ; ", "|"])
def test_categories_are_split_on_each_separator(tmp_path, separator):
    (business,) = read_businesses(
        tmp_path, encode_json_lines([BASE_RECORD | {"categories": separator.join(CATEGORIES)}])
    )
    assert business["categories"] == CATEGORIES


@pytest.mark.parametrize("attributes", [None, {}, [], {"Ambience": "None", "RestaurantsPriceRange2": "None"}])
def test_missing_attributes_are_null_or_empty(tmp_path, attributes):
    (business,) = read_businesses(
        tmp_path, encode_json_lines([BASE_RECORD | {"categories": None, "attributes": attributes}])
    )
    assert business == BASE_RECORD | {"categories": [], "is_open": None, "price": None, "ambience": []}


def test_attribute_literal_is_not_executed(tmp_path):
    code = f"{{'casual': open({str(tmp_path / 'ran')!r}, 'w')}}"
    with pytest.raises(InputError, match=r"business\.json, line 1: .*neither JSON nor a Python literal"):
        read_businesses(tmp_path, encode_json_lines([BASE_RECORD | {"attributes": {"Ambience": code}}]))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"business_id": None}, "id is missing"),
        ({"latitude": "north"}, "latitude 'north'"),
        ({"is_open": "maybe"}, "true or false"),
        ({"categories": {"a": 1}}, "not a list of names"),
        ({"attributes": {"Ambience": "{" * 5000}}, "neither JSON"),
        ({"attributes": {"Ambience": "{" * 50_000}}, "exceeds the limit"),
        ({"name": "Another"}, "duplicate business id '007'"),
    ],
)
def test_invalid_input_error_names_location_and_cause(tmp_path, overrides, message):
    with pytest.raises(InputError, match=rf"business\.json, line 2: .*{message}"):
        read_businesses(tmp_path, encode_json_lines([BASE_RECORD, BASE_RECORD | overrides]))


def test_exact_duplicates_and_corrupted_ids_are_dropped(tmp_path):
    content = "business_id,name\nb1,One\nb1,One\n#NAME?,Two\n#NAME?,Three\n"
    assert [business["name"] for business in read_businesses(tmp_path, content, "business.csv")] == ["One"]


def test_non_ascii_text_is_decoded_under_ascii_locale(tmp_path):
    write_files(tmp_path, {"business.json": FILES["yelp_academic_dataset_business.json"], "review.csv": CSV})
    code = (  # set the locale after startup, because Python may need the original to find this checkout
        "import locale, sys; from tastegraph.data.readers.source import read_source;"
        "locale.setlocale(locale.LC_ALL, 'C'); assert 'UTF' not in locale.getencoding();"
        "data = read_source(sys.argv[1]);"
        "print(ascii([data.businesses['name'][0].as_py(), data.reviews['user_id'][2].as_py()]))"
    )
    output = subprocess.check_output([sys.executable, "-X", "utf8=0", "-c", code, tmp_path], text=True)
    assert output.strip() == ascii(["Café Ñandú", "zoë"])


def test_numpy_list_literals_are_parsed(tmp_path):
    names = [
        *CATEGORIES,
        "Children's Clothing",
        *(f"A name that wraps the line {index}" for index in range(3)),
    ]
    frame = pd.DataFrame([BASE_RECORD | RELEASES[2017] | {"categories": names}])
    exported = pd.read_parquet(io.BytesIO(frame.to_parquet())).to_csv()
    assert "'Pizza' 'Restaurants'" in exported
    assert read_businesses(tmp_path, exported, "business.csv") == [EXPECTED | {"categories": names}]


@pytest.mark.parametrize(
    ("second_name", "expected"), [('"Pots"', ["Pans", "Pots"]), ("Pots", ['"Pans"', "Pots"])]
)
def test_quotes_are_stripped_only_if_every_name_has_them(tmp_path, second_name, expected):
    content = pd.DataFrame({"business_id": ["b1", "b2"], "name": ['"Pans"', second_name]}).to_csv()
    assert [business["name"] for business in read_businesses(tmp_path, content, "business.csv")] == expected


def test_multiline_address_is_joined(tmp_path):
    (business,) = read_businesses(
        tmp_path, encode_json_lines([{"business_id": "b1", "full_address": "1 Elm St\n\nLaval, QC "}])
    )
    assert business["address"] == "1 Elm St, Laval, QC"
