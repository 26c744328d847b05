"""Parsing and validation of delimited, Parquet and in-memory tables."""

import gzip
import io
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data.samples import CSV, REVIEWS, ROWS, get_review_rows, write_and_read

from tastegraph.data import schema
from tastegraph.data.readers.columns import MAX_LINE_LENGTH
from tastegraph.data.readers.delimited import read_delimited
from tastegraph.data.readers.source import read_tables
from tastegraph.errors import InputError

HEADER, BODY = CSV.split("\n", 1)
GERMAN_CSV = CSV.replace(",", ";").replace("4.5", "4,5")
MULTILINE_CSV = f"{HEADER},text\n" + BODY.replace("\n", ',"Two\nlines, ""quoted"""\n')
VARIANTS = {
    "clean": CSV,
    "tabs": CSV.replace(",", "\t"),
    "semicolons and decimal commas": GERMAN_CSV,
    "quoted decimal comma": CSV.replace("4.5", '"4,5"'),
    "BOM and CRLF": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no trailing newline": CSV.rstrip(),
    "letter case": "User ID,BUSINESS_ID,Stars,Date\n" + BODY,
    "MovieLens": "userId,movieId,rating,timestamp\n" + BODY,
    "empty rows": CSV.replace("\n", "\n\n,,,\n"),
    "title": "sep=;\nStars, by user;;;\n;;;\n" + GERMAN_CSV,
    "title in brackets": "[Draft] ratings\n" + CSV,
    "spaces": CSV.replace(",", " , "),
    "empty columns": CSV.replace("\n", ",,\n"),
    "trailing delimiters": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "trailing cells omitted": f"{HEADER},notes\n{BODY}",
    "multiline cell": MULTILINE_CSV,
    "pandas index": pd.DataFrame(REVIEWS).to_csv(),
    "gzipped": gzip.compress(GERMAN_CSV.encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_yield_identical_reviews(tmp_path, variant):
    data = write_and_read(tmp_path, VARIANTS[variant])
    assert get_review_rows(data) == ROWS
    assert data.reviews.schema == schema.REVIEWS
    assert data.businesses == schema.BUSINESSES.empty_table()


def test_numeric_and_null_like_ids_remain_distinct(tmp_path):
    ids = ["007", "7", "1e3", "NA", "-abc", "null", "7.0", "#1", "#tag"]
    data = write_and_read(tmp_path, "user,item,rating\n" + "".join(f"{id_},{id_},3\n" for id_ in ids))
    assert get_review_rows(data) == [(id_, id_, 3, None) for id_ in ids]


def test_spreadsheet_corrupted_ids_are_dropped_and_counted(tmp_path):
    corrupted_pairs = [
        "#NAME?,b1",
        "#NAME?,b2",
        "ann,#VALUE!",
        "#NAME?,#VALUE!",
        "#¿NOMBRE?,b1",
        "ann,9.78044E+12",
    ]
    data = write_and_read(tmp_path, CSV + "".join(f"{pair},3,2012-01-01\n" for pair in corrupted_pairs))
    assert get_review_rows(data) == ROWS
    assert {entry["reason"]: entry["ratings"] for entry in data.summary["dropped"]} == {
        "a spreadsheet replaced the user_id with #NAME?": 3,
        "a spreadsheet replaced the user_id with #¿NOMBRE?": 1,
        "a spreadsheet replaced the business_id with #VALUE!": 1,
        "a spreadsheet replaced the business_id with a rounded number": 1,
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "a,b,0,2012-01-01\n", "line 5: stars 0 is outside the scale of 1 to 5"),
        (CSV + "a,b,6,2012-01-01\n", "line 5: stars 6 is outside .*`scale"),
        (CSV + "a,b,five,2012-01-01\n", "line 5: stars 'five' is not a number"),
        (CSV + "a,b,nan,2012-01-01\n", "line 5: stars 'nan' is not a number"),
        (CSV + "a,b,,2012-01-01\n", "line 5: stars is missing"),
        (CSV + ",b,3,2012-01-01\n", "line 5: user is missing"),
        (CSV + "a,b,3,\n", "line 5: date is missing"),
        (CSV + "a,b,4,5,2012-01-01\n", "line 5: the row has 5 cells, but the header has 4"),
        (CSV + "a,b,3", "line 5: .*truncated"),
        (CSV[:-2], "line 4: .*truncated"),
        (MULTILINE_CSV[:-8], "line 6: .*truncated"),
        (MULTILINE_CSV.replace('"""\n', '""\n', 1), "line 2: .*not closed"),
        ("Title\n\n" + MULTILINE_CSV + "\na,b,9,2012-01-01,\n", "line 11: stars 9"),
        (CSV.replace("user_id", "who"), "no column for user.*`columns.user`"),
        (CSV.replace("stars", "grade"), "no column for stars.*'grade'.*`columns.stars`"),
        (CSV.replace("date", "stars"), "two columns are named 'stars'"),
        ("user,item,stars,review_stars\na,b,3.5,5\n", "'stars' and 'review_stars' could each be the rating"),
        (HEADER, "contains no ratings"),
        ("", "is empty"),
        (CSV.encode("cp1252"), "not UTF-8"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (b"PAR1 and no more", "truncated or corrupted"),
    ],
)
def test_invalid_input_error_names_location_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"ratings\.csv.*{message}"):
        write_and_read(tmp_path, content)


@pytest.mark.parametrize("prefix", ["", CSV])
def test_line_length_limit_is_enforced(tmp_path, prefix):
    with pytest.raises(InputError, match=f"line {len(prefix.splitlines()) + 1}: .*limit of 1,000,000"):
        write_and_read(tmp_path, f"{prefix}{'x' * MAX_LINE_LENGTH},b,3,2012-01-01\n")


def test_csv_parser_fallback_preserves_rows_and_line_numbers(tmp_path):
    unquoted_rows = "".join(f"user{index},business,3\n" for index in range(70_000))
    content = f'user,item,rating\n{unquoted_rows}"a",b,4\n{unquoted_rows}'
    users = write_and_read(tmp_path, content).reviews["user_id"].to_pylist()
    assert users == [line.split(",")[0].strip('"') for line in content.splitlines()[1:]]
    with pytest.raises(InputError, match="line 140003: stars 7"):
        write_and_read(tmp_path, content + "a,b,7\n")


def test_columns_and_scale_options_override_defaults(tmp_path):
    content = "user,who,what,stars,mark,when\nx,ann,b1,1,9.5,2012-01-25\n"
    columns = {"user": "who", "business": "what", "stars": "mark", "date": "when"}
    data = write_and_read(tmp_path, content, columns=columns, scale=(1, 10))
    assert get_review_rows(data) == [("ann", "b1", 9.5, datetime(2012, 1, 25))]
    with pytest.raises(InputError, match="no column for date"):
        write_and_read(tmp_path, CSV, columns={"date": "when"})
    with pytest.raises(InputError, match="cannot be both user and business"):
        write_and_read(tmp_path, CSV, columns={"user": "business_id"})


def test_parquet_and_in_memory_tables_yield_identical_reviews(tmp_path):
    frame = pd.DataFrame(
        {
            "userId": pd.Categorical(["007", "7"]),
            "item_id": [12345678901234.0, 2.0],
            "rating": pd.array([4, 5], "int8"),
            "timestamp": pd.to_datetime(["2012-01-25 01:00:00.000001+01:00"] * 2),
        }
    )
    table, buffer = pa.table(frame), io.BytesIO()
    pq.write_table(table, buffer)
    data = write_and_read(tmp_path, buffer.getvalue(), "ratings.parquet")
    day = datetime(2012, 1, 25)
    assert get_review_rows(data) == [("007", "12345678901234", 4, day), ("7", "2", 5, day)]
    assert read_tables(table).reviews == data.reviews
    with pytest.raises(InputError, match="ratings, row 2: stars 5 is outside"):
        read_tables(table, scale=(1, 4))


def test_read_delimited_accepts_custom_aliases(tmp_path):
    (tmp_path / "custom.csv").write_text(
        "My places\nPlace;Stars\n\nCafé, Bar;4,5\nGrill;\n", encoding="utf-8"
    )
    parsed = read_delimited(
        tmp_path / "custom.csv", {"name": ["name", "place"], "stars": ["stars"]}, ["stars"]
    )
    assert parsed.table.to_pydict() == {"name": ["Café, Bar", "Grill"], "stars": ["4,5", None]}
    assert parsed.parse_finite_numbers("stars", allow_blank=True)[0] == 4.5
    assert parsed.format_location(1).endswith("custom.csv, line 5")
