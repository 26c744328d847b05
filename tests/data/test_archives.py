"""Reading from archives and directories: file selection, truncation, corruption and nesting."""

import bz2
import gzip
import hashlib
import lzma
import re

import pytest
from data.samples import (
    BUSINESSES,
    CSV,
    FILES,
    REVIEWS,
    ROWS,
    encode_json_lines,
    get_review_rows,
    make_tar,
    make_zip,
    write_and_read,
    write_files,
)

from tastegraph.data.readers.archives import MAX_ARCHIVE_DEPTH
from tastegraph.data.readers.source import read_source
from tastegraph.errors import InputError

OFFICIAL_ZIP = make_zip(
    {
        "Yelp JSON/terms.pdf": b"%PDF",
        "Yelp JSON/yelp_dataset.tar": gzip.compress(make_tar({"terms.pdf": b"%PDF"} | FILES)),
        "__MACOSX/Yelp JSON/._yelp_dataset.tar": b"\0\5",
    }
)
REVIEWS_FIRST = {"review.json": encode_json_lines(REVIEWS), "business.json": encode_json_lines(BUSINESSES)}
ARCHIVES = {
    "Yelp-JSON.zip": OFFICIAL_ZIP,
    "kaggle.zip": make_zip(FILES),
    "plain.tar": make_tar(REVIEWS_FIRST),
    "round.tgz": gzip.compress(make_tar({f"./round/{name}": content for name, content in FILES.items()})),
    "no_extension": gzip.compress(make_tar(FILES | {"._yelp_academic_dataset_review.json": b"\0\5"})),
    "round.tar.bz2": bz2.compress(make_tar(FILES)),
    "round.tar.xz": lzma.compress(make_tar(FILES)),
    "twice.zip": make_zip({"inner.zip": make_zip(FILES)}),
    "zip_in.tar": make_tar({"inner.zip": make_zip(FILES)}),
}
DIRECTORIES = {
    "plain": FILES,
    "gzipped": {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()},
    "gzipped and extracted": FILES | {f"{name}.gz": b"not read" for name in FILES},
    "nested": {f"Yelp JSON/yelp_dataset/{name}": content for name, content in FILES.items()},
    "archive only": {"Yelp-JSON.zip": OFFICIAL_ZIP, "Yelp-Photos.zip": b"not read"},
    "extracted next to archive": FILES | {"yelp_dataset.tar": b"not read"},
    "one zip per table": {f"{name}.zip": make_zip({name: content}) for name, content in FILES.items()},
    "alternative file names": {
        "RestaurantReviews (1).CSV": CSV,
        "restaurants.jsonl": encode_json_lines(BUSINESSES),
    },
    "auxiliary tables": {
        "review.csv": CSV,
        "business.json": encode_json_lines(BUSINESSES),
        "business_hours.csv": "x",
    },
}


@pytest.mark.parametrize("name", ARCHIVES)
def test_archive_is_read_without_extraction(tmp_path, name):
    data = write_and_read(tmp_path, ARCHIVES[name], name)
    assert get_review_rows(data) == ROWS
    assert data.businesses["name"].to_pylist() == ["Café Ñandú", "Pots"]
    expected_file = {
        "name": name,
        "bytes": len(ARCHIVES[name]),
        "sha256": hashlib.sha256(ARCHIVES[name]).hexdigest(),
    }
    unread_names = re.findall(r"\w+\.json", "".join(data.summary.pop("notices")))
    assert unread_names == (
        [] if name == "plain.tar" else [file_name for file_name in FILES if FILES[file_name] == b"not read"]
    )
    assert data.summary == {"files": [expected_file], "dropped": [], "synthetic": False, "has_stars": True}
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", DIRECTORIES)
def test_directory_layout_is_read(tmp_path, name):
    data = read_source(write_files(tmp_path, DIRECTORIES[name]))
    assert get_review_rows(data) == ROWS
    assert data.businesses.num_rows == 2


def test_single_table_may_have_any_name(tmp_path):
    assert (
        get_review_rows(read_source(write_files(tmp_path / "a", {"export.csv": CSV, "notes.txt": ""})))
        == ROWS
    )
    assert get_review_rows(write_and_read(tmp_path, make_zip({"export.csv": CSV}), "export.zip")) == ROWS


@pytest.mark.parametrize("name", ARCHIVES)
def test_truncated_archive_is_rejected_or_read_completely(tmp_path, name):
    content, rejected_count = ARCHIVES[name], 0
    for length in {*range(0, len(content), len(content) // 40), *range(0, len(content), 512)}:
        try:
            data = write_and_read(tmp_path, content[:length], name)
        except InputError as error:
            assert name in str(error)
            rejected_count += 1
        else:  # only the loss of an uncompressed tar's zero padding is undetectable
            assert not content[length - 1024 :].strip(b"\0")
            assert (get_review_rows(data), data.businesses.num_rows) == (ROWS, 2)
    assert rejected_count >= 10


def test_gzip_checksum_detects_corruption(tmp_path):
    content = gzip.compress(make_tar(FILES), compresslevel=0).replace(b'"ann"', b'"bob"')
    with pytest.raises(InputError, match=r"round\.tgz.* is truncated or corrupted"):
        write_and_read(tmp_path, content, "round.tgz")


def test_archive_depth_limit_is_enforced(tmp_path):
    content = CSV.encode()
    for _ in range(MAX_ARCHIVE_DEPTH):
        content = gzip.compress(content)
    assert get_review_rows(write_and_read(tmp_path, content, "ratings.csv.gz")) == ROWS
    with pytest.raises(InputError, match="nested more than"):
        write_and_read(tmp_path, gzip.compress(content), "ratings.csv.gz")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.pdf": ""}, r"no JSON, CSV, TSV or Parquet file.*notes\.pdf"),
        ({"business.json": encode_json_lines(BUSINESSES)}, "no JSON, CSV"),
        ({"a.zip": make_zip({"photo.jpg": ""})}, "no JSON, CSV"),
        (
            {"review.json": "", "review.csv": ""},
            r"more than one file that could be the reviews: review\.csv, review\.json",
        ),
        ({"a.tar": make_tar({"a/review.csv": CSV.encode(), "b/review.csv": b""})}, "more than one file"),
        ({"2013.zip": OFFICIAL_ZIP, "2014.zip": OFFICIAL_ZIP}, "several archives"),
        ({"Yelp-JSON.zip": "<!DOCTYPE html><html>"}, "is a web page"),
        ({"ratings.csv": make_zip({"xl/workbook.xml": ""})}, "is a workbook"),
    ],
)
def test_invalid_directory_error_names_the_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_source(write_files(tmp_path, files))
