"""Ambiguous files are rejected, and the option that each error suggests yields the expected ratings."""

import json
import re
from datetime import datetime

import pandas as pd
import pytest
import yaml
from data.samples import (
    BUSINESSES,
    CSV,
    REVIEWS,
    ROWS,
    encode_json_lines,
    get_review_rows,
    make_tar,
    make_zip,
    write_and_read,
    write_files,
)

from tastegraph import api
from tastegraph.config.schema import check_config
from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError

UNDATED_ROWS = [(*row[:3], None) for row in ROWS]
IMPLICIT_ROWS = [(user, business, None, date) for user, business, _, date in ROWS]


def make_csv_with_column(column_name, *values, delimiter=","):
    rows = CSV.replace(",", delimiter).splitlines()
    return "".join(
        f"{row}{delimiter}{value}\n" for row, value in zip(rows, [column_name, *values], strict=True)
    )


def make_csv_with_dates(*dates):
    return pd.DataFrame(REVIEWS).assign(date=dates).to_csv(index=False)


def parse_reader_options(*overrides):
    """Returns the reader options of a config with the `key.subkey: value` lines in `overrides`."""
    config = {}
    for override in overrides:
        ((key, value),) = yaml.safe_load(override).items()
        section, _, name = key.rpartition(".")
        (config.setdefault(section, {}) if section else config)[name] = value
    return check_config(config).reader_options


UNBALANCED_QUOTES_TSV = make_csv_with_column("title", '"Good', "fine", 'a 12"', delimiter="\t")
CASES = {
    "two rating columns": (make_csv_with_column("stars_review", 1, 1, 1), "columns.stars: stars", ROWS),
    "business mean rating": (
        make_csv_with_column("stars", 3, 3, 3).replace("stars", "Rating given", 1),
        "columns.stars: Rating given",
        ROWS,
    ),
    "unrecognized stars column": (CSV.replace("stars", "grade"), "columns.stars: grade", ROWS),
    "non-rating column": (CSV.replace("stars", "party size"), "columns.stars: false", IMPLICIT_ROWS),
    "counts in stars column": (CSV.replace("4.5", "40"), "columns.stars: false", IMPLICIT_ROWS),
    "unrecognized user column": (CSV.replace("user_id", "who"), "columns.user: who", ROWS),
    "unrecognized user column after index": (
        pd.DataFrame(REVIEWS).rename(columns={"user_id": "who"}).to_csv(),
        "columns.user: who",
        ROWS,
    ),
    "date detected by column name": (CSV.replace("date", "Date Rated"), "columns.date: Date Rated", ROWS),
    "date detected by value": (CSV.replace("date", "visited"), "columns.date: visited", ROWS),
    "date in JSON": (encode_json_lines(REVIEWS).replace(b"date", b"seen"), "columns.date: seen", ROWS),
    "date in Parquet": (
        pd.DataFrame(REVIEWS).rename(columns={"date": "on"}).to_parquet(),
        "columns.date: 'on'",
        ROWS,
    ),
    "unrelated date column": (CSV.replace("date", "joined"), "columns.date: false", UNDATED_ROWS),
    "two-digit year first": (
        make_csv_with_dates("12-01-25", "12-02-03", "11-11-14"),
        "date_format: '%y-%m-%d'",
        ROWS,
    ),
    "two-digit year last": (
        make_csv_with_dates("25.01.12", "03.02.12", "14.11.11"),
        "date_format: '%d.%m.%y'",
        ROWS,
    ),
    "minutes without separators": (
        make_csv_with_dates(201201250000, 201202030000, 201111140000),
        "date_format: '%Y%m%d%H%M'",
        ROWS,
    ),
    "hours without separators": (
        make_csv_with_dates(2012012500, 2012020300, 2011111400),
        "date_format: '%Y%m%d%H'",
        ROWS,
    ),
    "two-digit year without separators": (
        make_csv_with_dates(120125, 120203, 111114),
        "date_format: '%y%m%d'",
        ROWS,
    ),
    "sequence number as date": (
        make_csv_with_dates(0, 1, 2),
        "date_format: '%s'",
        [(*row[:3], datetime(1970, 1, 1, 0, 0, second)) for second, row in enumerate(ROWS)],
    ),
    "cp1252 encoding": (CSV.encode("cp1252"), "encoding: cp1252", ROWS),
    "UTF-16 encoding": (CSV.replace(",", "\t").encode("utf-16"), "encoding: utf-16", ROWS),
    "unclosed quote in TSV": (UNBALANCED_QUOTES_TSV, "quotes: literal", ROWS),
    "unclosed quote in CSV": (UNBALANCED_QUOTES_TSV.replace("\t", ","), "quotes: literal", ROWS),
    "multiline cell containing rows": (UNBALANCED_QUOTES_TSV, "quotes: doubled", ROWS[:1]),
    "partially quoted cell": (
        make_csv_with_column("title", '"So" good', "a", "b", delimiter="\t"),
        "quotes: literal",
        ROWS,
    ),
    "backslash escapes": (
        make_csv_with_column("text", *[r'"a \"fine\", hot pie"'] * 3),
        "quotes: backslash",
        ROWS,
    ),
    "headerless with extra column": (
        make_csv_with_column("x", "a", "b", "c").split("\n", 1)[1],
        "column_order: [user, business, stars, date, note]",
        ROWS,
    ),
    "split detected by column name": (make_csv_with_column("Split", 0, 0, 1), "columns.split: false", ROWS),
    "split detected by value": (
        make_csv_with_column("usage", "Train", "Test", "Train"),
        "columns.split: false",
        ROWS,
    ),
    "split as Boolean flag": (make_csv_with_column("is_test", 0, 0, 1), "columns.split: false", ROWS),
    "ambiguous format read as table": (
        "1 7 3\n2 8 4\n",
        "column_order: [user, business, stars]",
        [("1", "7", 3, None), ("2", "8", 4, None)],
    ),
    "ambiguous format read as adjacency list": (
        "1 7 3\n2 8 4\n",
        "line_per_user: true",
        [(*pair, None, None) for pair in ("17", "13", "28", "24")],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_suggested_option_yields_expected_rows(tmp_path, case):
    content, override, expected = CASES[case]
    key, value = override.split(": ")
    expected_hint = override if value in ("true", "false") or key == "quotes" else key
    with pytest.raises(InputError, match=re.escape(f"`{expected_hint}")) as error_info:
        write_and_read(tmp_path, content)
    assert "--config" not in str(error_info.value)
    if expected_hint == override:
        assert {key: value} in error_info.value.overrides
    assert get_review_rows(write_and_read(tmp_path, content, **parse_reader_options(override))) == expected


@pytest.mark.parametrize("column_name", ["rating_id", "business_stars", "average_rating", "sentiment_score"])
def test_non_rating_column_name_is_not_ambiguous(tmp_path, column_name):
    assert get_review_rows(write_and_read(tmp_path, make_csv_with_column(column_name, 1, 1, 1))) == ROWS


def test_unrecognized_header_is_not_parsed_as_data(tmp_path):
    with pytest.raises(InputError, match=r"the column names are '', 'who', 'what'.*`columns\.user`"):
        write_and_read(tmp_path, ",who,what\n0,ann,b1\n")


def test_constant_stars_produce_notice(tmp_path):
    content = "user,item,rating\n" + "".join(f"ann,b{index},1\n" for index in range(100))
    (notice,) = write_and_read(tmp_path, content).summary["notices"]
    assert "`columns.stars: false`" in notice
    summary = write_and_read(tmp_path, content, **parse_reader_options("columns.stars: false")).summary
    assert (summary["has_stars"], summary["notices"]) == (False, [])


def test_bytes_literal_ids_are_rejected(tmp_path):
    frame = pd.DataFrame(REVIEWS)
    with pytest.raises(InputError, match=r"line 2: the id b'ann' is wrapped in b'\.\.\.'"):
        write_and_read(tmp_path, frame.assign(user_id=frame["user_id"].str.encode("utf-8")).to_csv())
    with pytest.raises(InputError, match=r"business\.csv, line 2: .*wrapped in b'"):
        read_source(write_files(tmp_path, {"ratings.csv": CSV, "business.csv": "business_id\nb'b1'\n"}))


@pytest.mark.parametrize("copies", [1, 10_000])
def test_column_oriented_json_error_suggests_json_lines(tmp_path, copies):
    frame = pd.DataFrame(REVIEWS * copies)
    with pytest.raises(InputError, match=re.escape('to_json(orient="records", lines=True)')):
        write_and_read(tmp_path, frame.to_json(), "ratings.json")
    data = write_and_read(tmp_path, frame.to_json(orient="records", lines=True), "ratings.json")
    assert get_review_rows(data) == ROWS * copies


@pytest.mark.parametrize("archiver", [None, make_zip, make_tar])
def test_nested_ratings_file_and_top_level_table_are_ambiguous(tmp_path, archiver):
    files = {"survey.csv": CSV.encode(), "old/ratings.csv": CSV.replace("4.5", "1").encode()}
    with pytest.raises(InputError, match=r"old/ratings\.csv, survey\.csv.*separate directory"):
        read_source(write_files(tmp_path / "both", {"all.zip": archiver(files)} if archiver else files))
    assert get_review_rows(read_source(write_files(tmp_path / "single", {"survey.csv": CSV}))) == ROWS


@pytest.mark.parametrize("archiver", [None, make_zip, make_tar])
def test_unread_business_file_produces_notice(tmp_path, archiver):
    def read_with_business_file(name):
        files = {"review.json": encode_json_lines(REVIEWS), name: encode_json_lines(BUSINESSES)}
        return read_source(write_files(tmp_path / name, {"all.zip": archiver(files)} if archiver else files))

    (notice,) = read_with_business_file("meta.json").summary["notices"]
    assert re.fullmatch(r"Not read: meta\.json\. .*'business' in its name\.", notice)
    renamed = read_with_business_file("business-meta.json")
    assert (renamed.businesses.num_rows, renamed.summary["notices"]) == (2, [])


def test_api_warns_about_dropped_rows_and_invalid_prices(tmp_path):
    prices = [record | {"price": price} for record, price in zip(BUSINESSES, ["£10-20", "$$"], strict=True)]
    write_files(
        tmp_path, {"review.csv": CSV + "#NAME?,b1,3,2012-01-01\n", "business.json": json.dumps(prices)}
    )
    with pytest.warns(UserWarning) as recorded_warnings:
        data = api.load(tmp_path)
    corrupted_id_warning, price = (str(warning.message) for warning in recorded_warnings)
    assert (
        corrupted_id_warning == "Ratings left out because a spreadsheet replaced the user_id with #NAME?: 1."
    )
    assert price.endswith("such as '£10-20': 1.")
    assert data.businesses["price"].to_pylist() == [None, 2]


def test_api_accepts_reader_options(tmp_path):
    write_files(tmp_path, {"custom.txt": 'zoë|12-01-25|"b1|0\n'.encode("latin-1")})
    text_options = {"encoding": "latin-1", "quotes": "literal", "date_format": "%y-%m-%d"}
    data = api.load(
        tmp_path / "custom.txt", column_order=["user", "date", "item", "stars"], scale=(0, 2), **text_options
    )
    assert [tuple(row.values()) for row in data.table.to_pylist()] == [("zoë", '"b1', 0, ROWS[0][3])]


@pytest.mark.parametrize(
    "override", ["encoding: nope", "encoding: hex", "quotes: some", "columns.date: true", "split.test: a.csv"]
)
def test_invalid_option_error_names_the_key(override):
    with pytest.raises(InputError, match=f"^{override.split(':')[0]}"):
        parse_reader_options(override)


@pytest.mark.parametrize("date_format", ["%Q", "%d%d", "%d/%m/%Y"])
def test_invalid_date_format_error_names_the_key(tmp_path, date_format):
    with pytest.raises(InputError, match="date_format"):
        write_and_read(tmp_path, CSV, date_format=date_format)
