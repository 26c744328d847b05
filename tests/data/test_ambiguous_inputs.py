"""Each ambiguous input yields the expected table, or an error whose hint leads to that table."""

import gzip
import io
import re
import subprocess
from datetime import datetime

import pandas as pd
import pytest
from data.samples import (
    BUSINESSES,
    encode_json_lines,
    get_review_rows,
    make_tar,
    make_zip,
    write_and_read,
    write_files,
)

from tastegraph import api
from tastegraph.data.readers import json_columns
from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError

HEADER = "user,item,rating\n"
ARCHIVERS = [None, make_zip, make_tar]


def write_source(directory, files, archiver=None):
    files = {
        name: content.encode() if isinstance(content, str) else content for name, content in files.items()
    }
    return write_files(directory, {"all.zip": archiver(files)} if archiver else files)


def get_pairs(data):
    return [user + business for user, business, *_ in get_review_rows(data)]


@pytest.mark.parametrize("archiver", ARCHIVERS)
@pytest.mark.parametrize("name", ["export_2024.csv", "more.txt", "2024/export.csv", "checkins.tsv"])
def test_unread_table_produces_notice(tmp_path, name, archiver):
    files = {
        "ratings.csv": HEADER + "a,x,4\n",
        "business.json": encode_json_lines(BUSINESSES),
        "README.txt": "",
    }
    data = read_source(write_source(tmp_path, files | {name: HEADER + "b,x,3\n"}, archiver))
    (notice,) = data.summary["notices"]
    assert notice.startswith(f"Not read: {name}. ")


def test_ratings_file_in_subdirectory_produces_notice(tmp_path):
    write_files(tmp_path, {"ratings.csv": HEADER + "a,x,4\n", "2024/ratings.csv": HEADER + "b,x,3\n"})
    (notice,) = read_source(tmp_path).summary["notices"]
    assert notice.startswith("Not read: 2024/ratings.csv. ")


@pytest.mark.parametrize("archiver", ARCHIVERS)
@pytest.mark.parametrize("directory", ["ratings.csv", "ratings"])
def test_shards_are_concatenated_in_numeric_order(tmp_path, directory, archiver):
    shards = {
        "part-10-c000.csv.gz": gzip.compress(f"{HEADER}c,x,2\n".encode()),
        "part-0-c000.csv": HEADER,
        "part-1-c000.csv": "",
        "part-2-c000.csv": HEADER + "a,x,4\nb,y,3\n",
        "_SUCCESS": "",
        ".part-2-c000.csv.crc": "x",
    }
    files = {f"{directory}/{name}": content for name, content in shards.items()}
    write_source(tmp_path, files | {"business.json": encode_json_lines(BUSINESSES)}, archiver)
    data = read_source(tmp_path)
    assert (get_pairs(data), data.businesses.num_rows, data.summary["notices"]) == (["ax", "by", "cx"], 2, [])
    if not archiver:
        assert read_source(tmp_path / directory).reviews == data.reviews


def test_given_split_accepts_sharded_tables(tmp_path):
    rows = {"train/part.0": "a,x,4", "train/part.1": "b,y,4", "test/part.0": "a,y,4"}
    write_files(
        tmp_path,
        {
            f"{name}.parquet": pd.read_csv(io.StringIO(HEADER + row)).to_parquet()
            for name, row in rows.items()
        },
    )
    assert read_source(tmp_path, split={}).reviews["split"].to_pylist() == ["train", "train", "test"]


def test_sharded_business_table_is_rejected(tmp_path):
    files = {
        f"business/part-{index}.json": encode_json_lines([record]) for index, record in enumerate(BUSINESSES)
    }
    with pytest.raises(InputError, match="several part files"):
        read_source(write_files(tmp_path, files | {"ratings.csv": HEADER + "a,b1,4\n"}))


@pytest.mark.parametrize("columns", [{}, {"user": "2"}])
def test_data_row_with_column_alias_is_not_the_header(tmp_path, columns):
    content = "1\tv1\tBar\t-240\t4\n2\tv2\tRestaurant\t-240\t5\n3\tv1\tBar\t-240\t3\n"
    with pytest.raises(InputError, match=r"has no header: its row '1.*`column_order"):
        write_and_read(tmp_path, content, columns=columns)
    data = write_and_read(tmp_path, content, column_order=["user", "business", "type", "offset", "stars"])
    assert get_pairs(data) == ["1v1", "2v2", "3v1"]


def test_text_row_with_column_alias_is_not_the_header(tmp_path):
    with pytest.raises(InputError, match=r"the column names are 'ann', 'Bar'.*`column_order`"):
        write_and_read(tmp_path, "ann,Bar\nbob,Restaurant\ncy,Bar\n")


def test_header_with_numeric_column_name_is_accepted(tmp_path):
    assert get_pairs(write_and_read(tmp_path, "Survey,2024\nuser,item,rating,2019\na,x,4,1\n")) == ["ax"]


@pytest.mark.parametrize("line_per_user", [False, True])
def test_leading_count_is_not_a_user_id(tmp_path, line_per_user):
    with pytest.raises(InputError, match="the count of the fields after it, not a user id") as error:
        write_and_read(tmp_path, "2 7 8\n3 7 5 6\n2 5 9\n", "users.dat", line_per_user=line_per_user)
    command = str(error.value).rpartition(": ")[2].replace("FILE", "users.dat")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert get_pairs(read_source(tmp_path / "visits.txt")) == ["07", "08", "17", "15", "16", "25", "29"]


@pytest.mark.parametrize("counts", [[9000, 18, 31, 44, 57], [1, 1, 2, 1, 14], [0, 1, 1, 2, 14]])
def test_hint_for_counts_is_not_a_scale(tmp_path, counts):
    content = HEADER + "".join(f"a,{index},{count}\n" for index, count in enumerate(counts))
    with pytest.raises(InputError, match=r"as counts are.*`columns\.stars: false`") as error:
        write_and_read(tmp_path, content)
    assert "`scale" not in str(error.value)


def test_hint_for_wider_scale_mentions_zeros(tmp_path):
    content = HEADER + "".join(f"a,{index},{stars}\n" for index, stars in enumerate([0, 0, 0, 0, 2, 8, 10]))
    with pytest.raises(InputError, match=r"from 0 to 10.*`scale: .*`unrated: 0`"):
        write_and_read(tmp_path, content)


def test_unrated_rows_are_dropped_and_counted(tmp_path):
    write_files(tmp_path, {"ratings.csv": HEADER + "a,x,0\nb,x,5\nc,x,0\n"})
    with pytest.raises(InputError, match=r"line 2: stars 0 .*0 may mean unrated.*`unrated: 0`"):
        api.load(tmp_path)
    with pytest.warns(UserWarning, match="stars 0 means unrated: 2"):
        data = api.load(tmp_path, unrated=0)
    assert (list(data.to_frame().stars), data.dropped) == ([5], {"stars 0 means unrated": 2})


@pytest.mark.parametrize("file_format", ["csv", "json", "parquet"])
def test_invalid_rows_are_all_counted_and_can_be_dropped(tmp_path, monkeypatch, file_format):
    monkeypatch.setattr(json_columns, "BLOCK_SIZE", 150)
    frame = pd.DataFrame(
        {
            "user": ["a", None, "b", "c", "d", "e"],
            "item": "x",
            "rating": ["5", None, "4", "Like", "3", "2"],
            "date": ["2019-05-25", None, "2019-05-24", "2019-05-23", None, "2019-05-22"],
        }
    )
    if file_format == "json":
        content = encode_json_lines(row.dropna().to_dict() for _, row in frame.iterrows())
    else:
        content = getattr(frame, f"to_{file_format}")(index=False)
    with pytest.raises(InputError, match=r"user is missing\. Invalid rows: 3 of 6 .*`invalid_rows: drop`"):
        write_and_read(tmp_path, content)
    data = write_and_read(tmp_path, content, invalid_rows="drop")
    assert get_pairs(data) == ["ax", "bx", "ex"]
    assert [entry["ratings"] for entry in data.summary["dropped"]] == [1, 1, 1]


def test_dropping_invalid_rows_does_not_hide_a_wrong_scale(tmp_path):
    with pytest.raises(InputError, match="line 3: stars 8 is outside"):
        write_and_read(tmp_path, HEADER + ",x,4\nb,x,8\n", invalid_rows="drop")


def test_dropping_is_not_suggested_when_every_row_is_invalid(tmp_path):
    with pytest.raises(InputError, match=r"2 of 2 .* Check that `columns`"):
        write_and_read(tmp_path, HEADER + "a,x,good\nb,x,bad\n")


@pytest.mark.parametrize("file_format", ["json", "parquet", "frame"])
def test_nested_values_are_read_by_path(tmp_path, file_format):
    records = [
        {"author": {"id": "a"}, "offering": 7, "ratings": {"overall": 4.0, "service": 5.0}},
        {"author": {"id": "b"}, "offering": 7, "ratings": {"overall": 2.0}},
    ]

    def load_rows(**columns):
        columns["business"] = "offering"
        if file_format == "frame":
            data = api.from_frame(pd.DataFrame(records), columns=columns)
        else:
            content = (
                encode_json_lines(records) if file_format == "json" else pd.DataFrame(records).to_parquet()
            )
            data = api.load(write_files(tmp_path, {f"review.{file_format}": content}), columns=columns)
        return data.to_frame().iloc[:, :3].to_numpy().tolist()

    assert load_rows(user="author.id", stars="ratings.overall") == [["a", "7", 4], ["b", "7", 2]]
    with pytest.raises(InputError, match=r"`columns\.user` to .*path.*author\.id"):
        load_rows(user="author", stars="ratings.overall")
    with pytest.raises(InputError, match="no column for user"):
        load_rows(user="author.name", stars="ratings.overall")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("user,Blue Spoon,Red Ladle,Fork\nu1,4,,2\nu2,,5,\n", ["u1Blue Spoon", "u1Fork", "u2Red Ladle"]),
        ("user_id,1,2\nu1,4,\nu2,,5\n", ["u11", "u22"]),
        (",10,11,12\nu1,4,,\nu2,,5,\n", ["u110", "u211"]),
        ("0 4 0 2 0\n5 0 0 0 0\n0 0 1 0 0\n", ["01", "03", "10", "22"]),
        ("0 4 0 2 0\n5 0 0 0 0\n", ["01", "03", "10"]),
    ],
)
def test_matrix_is_rejected_with_working_reshape_code(tmp_path, monkeypatch, content, expected):
    with pytest.raises(InputError, match="A row is needed for each rating") as error:
        write_and_read(tmp_path, content, "matrix.txt")
    monkeypatch.chdir(tmp_path)
    eval(re.search(r"pd\.read_csv.*", str(error.value))[0], {"pd": pd, "FILE": "matrix.txt"})
    assert get_pairs(read_source(tmp_path / "ratings.csv", unrated=0)) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (r"DOM\alice", r"DOM\alice"),
        (r"\\host\alice" + "\\", r"\\host\alice" + "\\"),
        (r'"DOM\alice"', r"DOM\alice"),
        (r'"DOM\\alice, \"Al\"\\"', 'DOM\\alice, "Al"\\'),
        ('"two\\\n\\"lines\\",\n\\"here"', 'two\\\n"lines",\n"here'),
    ],
)
def test_backslash_escapes_only_apply_inside_quotes(tmp_path, cell, expected):
    content = f'user,item,rating,text\n{cell},x,4,""\nb,x,3,"a \\"fine\\", hot pie"\n'
    assert write_and_read(tmp_path, content, quotes="backslash").reviews["user_id"].to_pylist() == [
        expected,
        "b",
    ]


def test_latest_review_is_chosen_by_utc_time(tmp_path):
    content = "date,user,item,rating\n2024/03/05 6:00:00 PM GMT+8,a,x,5\n2024/03/05 9:00:00 AM GMT-5,a,x,1\n"
    (row,) = api.load(write_files(tmp_path, {"ratings.csv": content})).table.to_pylist()
    assert (row["stars"], row["date"]) == (1, datetime(2024, 3, 5, 14))
