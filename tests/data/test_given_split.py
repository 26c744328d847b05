"""Reading a given split from files or from a split column."""

import gzip
import re
import subprocess
import sys

import pandas as pd
import pytest
from data.samples import (
    BUSINESSES,
    CSV,
    REVIEWS,
    encode_json_lines,
    make_tar,
    make_zip,
    write_and_read,
    write_files,
)

from tastegraph import api
from tastegraph.config.schema import check_config
from tastegraph.data.readers.discovery import find_source_files
from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError

GIVEN_SPLIT_OPTIONS = check_config({"split": {"kind": "given"}}).reader_options
PARTS = ["train", "validation", "test"]
ARCHIVERS = {"directory": None, "zip": make_zip, "tar.gz": lambda files: gzip.compress(make_tar(files))}


def make_csv(user):
    return f"user,item,rating\n{user},b1,4\n".encode()


def get_user_parts(data):
    return list(zip(data.reviews["user_id"].to_pylist(), data.reviews["split"].to_pylist(), strict=True))


def get_unread_files(data):
    return re.findall(r"Not read: (.*?)\. ", " ".join(data.summary["notices"]))


@pytest.fixture(params=ARCHIVERS)
def source_factory(request, tmp_path):
    archiver = ARCHIVERS[request.param]
    return lambda files: write_files(
        tmp_path, {f"all.{request.param}": archiver(files)} if archiver else files
    )


@pytest.mark.parametrize(
    "names",
    [
        ("train.csv", "valid.csv", "test.csv"),
        ("x/Ratings_Train.tsv", "x/Ratings_Dev.tsv", "x/Ratings_Test.tsv"),
        ("x.train.inter", "x.valid.inter", "x.test.inter"),
        ("u1.base", "u1.val", "u1.test"),
        ("Town_train.txt", "Town_tune.txt", "Town_test.txt"),
        ("trainset.txt", "validationset.txt", "testset.txt"),
    ],
)
def test_split_parts_are_inferred_from_file_names(source_factory, names):
    files = dict(zip(names, map(make_csv, PARTS), strict=True))
    directory = source_factory(
        files | {"business.json": encode_json_lines(BUSINESSES), "item_list.txt": b"x", "u.data": b"x"}
    )
    data = read_source(directory, **GIVEN_SPLIT_OPTIONS)
    assert get_user_parts(data) == [(part, part) for part in PARTS]
    assert data.businesses.num_rows == 2
    assert get_unread_files(data) == ["u.data", "item_list.txt"]
    read_names = [file["name"] for file in data.summary["files"]]
    assert read_names == [file.name for file in find_source_files(directory, GIVEN_SPLIT_OPTIONS["split"])]


def test_multiple_splits_require_explicit_file_names(source_factory):
    directory = source_factory(
        {
            f"ml/u{split_number}.{extension}": make_csv(f"{extension}{split_number}")
            for split_number in (1, 2)
            for extension in ("base", "test")
        }
    )
    with pytest.raises(InputError, match=r"ml/u1\.base, ml/u2\.base.*`split\.train`"):
        read_source(directory, **GIVEN_SPLIT_OPTIONS)
    with pytest.raises(InputError, match=r"ml/u1\.test, ml/u2\.test.*`split\.test`"):
        read_source(directory, split={"train": "u2.base"})
    data = read_source(directory, split={"train": "u2.base", "test": "ml/u2.test"})
    assert get_user_parts(data) == [("base2", "train"), ("test2", "test")]
    with pytest.raises(InputError, match=r"`split\.test: u3\.test`.*u2\.test"):
        read_source(directory, split={"train": "u2.base", "test": "u3.test"})
    with pytest.raises(InputError, match="cannot be both train and test"):
        read_source(directory, split={"train": "u2.base", "test": "u2.base"})


def test_configured_split_files_may_have_any_name(source_factory):
    directory = source_factory(
        {"early.csv": make_csv("a"), "late.csv": make_csv("b"), "valid.csv": make_csv("c")}
    )
    with pytest.raises(InputError, match=r"Set `split\.train` and `split\.test`"):
        read_source(directory, **GIVEN_SPLIT_OPTIONS)
    names = {"train": "early.csv", "test": "late.csv"}
    data = read_source(directory, split=names)
    assert get_user_parts(data) == [("a", "train"), ("b", "test")]
    assert get_unread_files(data) == ["valid.csv"]
    assert ("c", "validation") in get_user_parts(
        read_source(directory, split=names | {"validation": "valid.csv"})
    )


def test_split_files_are_reported_without_given_split(source_factory):
    files = {"train.csv": make_csv("a"), "test.csv": make_csv("b")}
    with pytest.raises(InputError, match=r"test\.csv, train\.csv.*`split\.kind: given`"):
        read_source(source_factory(files))
    data = read_source(source_factory(files | {"ratings.csv": CSV.encode()}))
    assert "split" not in data.reviews.column_names
    assert data.summary["notices"][0].startswith("Not read: test.csv, train.csv")


@pytest.mark.parametrize(
    ("test_rows", "message"),
    [
        (
            "1.0,12.0\n2.0,10.0\n",
            r"user_id is '1' in train \(.*train\.csv\) and '1\.0' in test \(.*test\.csv\)",
        ),
        ("1,012\n2,010\n", r"business_id is '12' in train .* and '012' in test"),
        ("u1,i12\nu2,i10\n", r"No user_id of test .* 'u1', is in train .* '1'\. No business_id"),
    ],
)
def test_ids_in_different_forms_are_rejected(tmp_path, test_rows, message):
    write_files(tmp_path, {"train.csv": "user,item\n1,10\n2,12\n", "test.csv": "user,item\n" + test_rows})
    with pytest.raises(InputError, match=message):
        read_source(tmp_path, **GIVEN_SPLIT_OPTIONS)


@pytest.mark.parametrize(
    ("test_rows", "message"),
    [("8,10\n9,12\n", "No user_id of test"), ("1,12\n2,10\n02,10\n", "1 of 3 differ in this way")],
)
def test_cold_users_and_isolated_id_mismatches_produce_notice(tmp_path, test_rows, message):
    write_files(tmp_path, {"train.csv": "user,item\n1,10\n2,12\n", "test.csv": "user,item\n" + test_rows})
    (notice,) = read_source(tmp_path, **GIVEN_SPLIT_OPTIONS).summary["notices"]
    assert message in notice


def test_split_files_may_be_adjacency_lists(tmp_path):
    data = read_source(
        write_files(tmp_path, {"train.txt": "0 1 2\n1 2\n", "test.txt": "0\n1 1\n"}), **GIVEN_SPLIT_OPTIONS
    )
    assert get_user_parts(data) == [("0", "train"), ("0", "train"), ("1", "train"), ("1", "test")]
    assert data.summary["has_stars"] is False
    assert data.reviews["stars"].null_count == 4


@pytest.mark.parametrize(
    ("test_content", "field"),
    [("user,item\nb,b1\n", "stars"), (CSV, "date"), ("user,item,rating,set\nb,b1,4,train\n", "split")],
)
def test_inconsistent_split_file_columns_are_rejected(tmp_path, test_content, field):
    write_files(tmp_path, {"train.csv": make_csv("a"), "test.csv": test_content})
    with pytest.raises(InputError, match=rf"test\.csv.*`columns\.{field}: false`"):
        read_source(tmp_path, **GIVEN_SPLIT_OPTIONS)
    assert get_user_parts(read_source(tmp_path, split={}, columns={field: False}))[-1][1] == "test"


@pytest.mark.parametrize("file_format", ["csv", "json", "parquet"])
def test_split_column_assigns_parts(tmp_path, file_format):
    frame = pd.DataFrame(REVIEWS).assign(usage=["Training", "val", "TEST"])
    content = (
        encode_json_lines(frame.to_dict("records"))
        if file_format == "json"
        else getattr(frame, f"to_{file_format}")()
    )
    with pytest.raises(InputError, match=r"`split\.kind: given` and `columns\.split: usage`"):
        write_and_read(tmp_path, content)
    with pytest.raises(InputError, match=r"no column for split.*`columns\.split`"):
        write_and_read(tmp_path, content, **GIVEN_SPLIT_OPTIONS)
    assert read_source(tmp_path, split={}, columns={"split": "usage"}).reviews["split"].to_pylist() == PARTS


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["train", "test", "other"], "row 3: split 'other' should be"),
        (["train", "test", None], "row 3: split is missing"),
        (["train", "train", "valid"], "no row is marked test"),
    ],
)
def test_invalid_split_labels_are_rejected(labels, message):
    with pytest.raises(InputError, match=message):
        api.from_frame(pd.DataFrame(REVIEWS).assign(split=labels), split="given")


def test_api_preserves_split_column(tmp_path):
    write_files(tmp_path, {"train.csv": make_csv("a") + b"b,b2,4\n", "test.csv": make_csv("b")})
    for split in ("given", {"train": "train.csv", "test": "test.csv"}):
        frame = api.load(tmp_path, split=split).to_frame()
        assert list(frame["split"]) == ["train", "test", "train"]
    assert api.from_frame(frame, split="given").to_frame().equals(frame)


def test_discovery_does_not_import_numpy_pyarrow_or_requests():
    code = "import sys, tastegraph.data.readers.discovery, tastegraph.data.sources.urls; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow", "requests"} & set(loaded)
