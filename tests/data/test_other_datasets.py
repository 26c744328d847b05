"""Reading the file formats of public recommendation datasets, with synthetic contents."""

from datetime import datetime

import pytest
from data.samples import (
    BUSINESSES,
    REVIEWS,
    ROWS,
    encode_json_lines,
    get_review_rows,
    write_and_read,
    write_files,
)

from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError

NUMERIC_CSV = "1,11,4,1327449600\n1,12,2.5,1328227200\n2,11,5,1321228800\n"
EXPECTED_ROWS = [("1", "11", 4, ROWS[0][3]), ("1", "12", 2.5, ROWS[1][3]), ("2", "11", 5, ROWS[2][3])]


def get_names_and_categories(data):
    return [(row["name"], row["categories"]) for row in data.businesses.to_pylist()]


@pytest.mark.parametrize("delimiter", [",", "\t", ";", "|", "::", " "])
def test_headerless_table_keeps_first_row(tmp_path, delimiter):
    data = read_source(
        write_files(tmp_path, {"u.data": NUMERIC_CSV.replace(",", delimiter), "u.item": b"\xe9"})
    )
    assert get_review_rows(data) == EXPECTED_ROWS
    assert "read as user, business, stars, date" in data.summary["notices"][0]


def test_column_order_overrides_inferred_header(tmp_path):
    data = write_and_read(tmp_path, NUMERIC_CSV, column_order=["business", "user", "stars", "date"])
    assert get_review_rows(data) == [(user, business, *rest) for business, user, *rest in EXPECTED_ROWS]
    assert data.summary["notices"] == []
    with pytest.raises(InputError, match="line 1: the row does not have the 3 cells"):
        write_and_read(tmp_path, NUMERIC_CSV, column_order=["user", "business", "stars"])


def test_pandas_default_column_names_are_not_parsed_as_data(tmp_path):
    with pytest.raises(InputError, match=r"`columns\.user`"):
        write_and_read(tmp_path, "0,1,2\nann,b1,4\n")
    data = write_and_read(tmp_path, "0,1,2\nann,b1,4\n", columns={"user": "0", "business": "1", "stars": "2"})
    assert get_review_rows(data) == [("ann", "b1", 4, None)]


def test_movielens_double_colon_files_are_read(tmp_path):
    movies = '11::"Été": Two, Too (1999)::Drama|War\n12::Pots (2001)::Comedy\n'.encode("latin-1")
    files = {"ratings.dat": NUMERIC_CSV.replace(",", "::"), "movies.dat": movies, "users.dat": "1::F::1"}
    data = read_source(write_files(tmp_path, files), encoding="latin-1")
    assert get_review_rows(data) == EXPECTED_ROWS
    assert get_names_and_categories(data) == [
        ('"Été": Two, Too (1999)', ["Drama", "War"]),
        ("Pots (2001)", ["Comedy"]),
    ]


@pytest.mark.parametrize(
    ("raw_categories", "expected_categories"),
    [("Hot Dogs, Bars", ["Hot Dogs", "Bars"]), ("Drama War", ["Drama", "War"])],
)
def test_recbole_atomic_files_are_read(tmp_path, raw_categories, expected_categories):
    files = {
        "city.inter": ("user_id:token,item_id:token,rating:float,timestamp:float\n" + NUMERIC_CSV).replace(
            ",", "\t"
        ),
        "city.item": f"item_id:token\titem_name:token_seq\tcategories:token_seq\n"
        f"11\tOld Pots\t{raw_categories}\n",
        "city.user": "not read",
    }
    data = read_source(write_files(tmp_path, files))
    assert (get_review_rows(data), get_names_and_categories(data)) == (
        EXPECTED_ROWS,
        [("Old Pots", expected_categories)],
    )


@pytest.mark.parametrize("first_group_index", range(3))
def test_mixed_record_types_of_first_yelp_release_are_separated(tmp_path, first_group_index):
    groups = [
        [{"type": "user", "user_id": "ann", "average_stars": 3.5}],
        [review | {"type": "review"} for review in REVIEWS],
        [business | {"type": "business", "stars": 3} for business in BUSINESSES],
    ]
    content = b"".join(map(encode_json_lines, groups[first_group_index:] + groups[:first_group_index]))
    data = read_source(write_files(tmp_path, {"yelp_academic_dataset.json": content}))
    assert get_review_rows(data) == ROWS
    assert data.businesses["name"].to_pylist() == ["Café Ñandú", "Pots"]


def test_review_with_business_type_is_read_as_review(tmp_path):
    assert (
        get_review_rows(
            write_and_read(tmp_path, encode_json_lines(review | {"type": "business"} for review in REVIEWS))
        )
        == ROWS
    )


@pytest.mark.parametrize(
    "content",
    [
        "0 5 6 7\n1\n2 5\n",
        "\ufeff0  5 6 7 \r\n\r\n1 \r\n2 5",
        "user,item\n0,5\n0,6\n0,7\n2,5\n",
        ",userId,itemId,,\n0,0,5,,\n1,0,6,,\n2,0,7,,\n3,2,5,,\n",
        "0\t5\n0\t6\n0\t7\n2\t5\n",
        "0 5\n0 6\n0 7\n2 5\n",
        encode_json_lines({"user": user, "item": item} for user, item in ("05", "06", "07", "25")),
    ],
)
def test_implicit_feedback_formats_are_read(tmp_path, content):
    data = write_and_read(tmp_path, content, "visits.txt")
    assert get_review_rows(data) == [(*pair, None, None) for pair in ("05", "06", "07", "25")]
    assert data.summary["has_stars"] is False


@pytest.mark.parametrize("header", ["", "user,item,time\n"])
def test_implicit_feedback_with_dates_is_read(tmp_path, header):
    assert get_review_rows(write_and_read(tmp_path, f"{header}a,b,1327449600\n")) == [
        ("a", "b", None, datetime(2012, 1, 25))
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,item,\na,b,4\n", "no column for stars"),
        ("user,item,rating\na,b,\n", "stars is missing"),
        ("user,item\na,b,4\n", "3 cells, but the header has 2"),
        ("who,what\na,b\n", "no column for user"),
        (
            encode_json_lines([{"user": "a", "item": "b"}, {"user": "a", "item": "c", "stars": 4}]),
            "some reviews have stars",
        ),
        ("1 7 3\n1 8\n2 8 4\n", "could be a table"),
    ],
)
def test_ambiguous_implicit_feedback_is_rejected(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        write_and_read(tmp_path, content)
