"""The name, location and identity of a data source."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from data.samples import CSV, FILES, REVIEWS, encode_json_lines, write_files

from tastegraph.config.schema import Config
from tastegraph.config.source import YELP_SHA256, YELP_URL, Source
from tastegraph.errors import InputError
from tastegraph.pipeline.task import JobContext
from tastegraph.steps.data import read

URL = "http://me:secret@127.0.0.1/files/city%20one.tar.gz?key=1"


@pytest.fixture(autouse=True)
def _temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_source(data, **config):
    return Source(Config(data=str(data), **config))


def test_source_name_and_location(tmp_path, monkeypatch):
    write_files(Path("v1.2"), {"ratings.csv": CSV})
    write_files(Path(), {"r.CSV.gz": "", "Yelp-JSON.zip": ""})
    expected_names = {
        "demo": "demo",
        "Yelp-JSON.zip": "Yelp-JSON",
        "v1.2/": "v1.2",
        "r.CSV.gz": "r",
        URL: "city one",
    }
    assert {data: make_source(data).name for data in expected_names} == expected_names
    monkeypatch.setenv("HOME", str(tmp_path))
    assert make_source("~/v1.2").location == make_source("./v1.2/../v1.2").location == "./v1.2"
    assert make_source(URL).location == "http://127.0.0.1/files/city%20one.tar.gz"


def test_url_identity_ignores_password_and_includes_query():
    recorded = make_source(URL).location, make_source(URL).content_digest
    assert make_source(URL.replace("secret", "new")).is_same_source(*recorded)
    assert not make_source(URL.replace("key=1", "key=2")).is_same_source(*recorded)


def test_invalid_source_raises_before_any_job():
    with pytest.raises(InputError, match="no file or directory"):
        make_source("absent")
    with pytest.raises(InputError, match="not a SHA-256"):
        make_source(URL, checksum="abc")
    for data in ("yelp", YELP_URL):
        with pytest.raises(
            InputError, match=r"https://business\.yelp\.com.*approval.*ends.*accept_yelp_terms"
        ):
            make_source(data)
    download = make_source("yelp", accept_yelp_terms=True).download
    assert (download["url"], download["checksum"]) == (YELP_URL, YELP_SHA256)


def test_parsed_directory_depends_only_on_read_content_and_options():
    directory = write_files(Path("city"), FILES)
    initial_directory = make_source(directory).directory
    write_files(directory, {"yelp_academic_dataset_user.json": "changed"})
    assert (
        make_source(shutil.copytree(directory, "elsewhere"), seed=1).directory
        == initial_directory
        != make_source(directory, scale=(1, 10)).directory
    )

    review_file = directory / "yelp_academic_dataset_review.json"
    initial_stat = review_file.stat()
    while review_file.stat().st_ctime_ns == initial_stat.st_ctime_ns:
        review_file.write_bytes(encode_json_lines(REVIEWS[::-1]))
        os.utime(review_file, ns=(initial_stat.st_atime_ns, initial_stat.st_mtime_ns))
    assert make_source(directory).directory != initial_directory


def test_read_step_verifies_checksum():
    def run_read_step(checksum):
        source = make_source("ratings.csv", checksum=checksum)
        params = {
            "path": "ratings.csv",
            "files": ["ratings.csv"],
            "sha256": source.sha256,
            "checksum": source.checksum,
        }
        outputs = {name: Path(name) for name in ("reviews", "businesses", "summary")}
        read.run(JobContext("read", params | {"reading": Config().reader_options}, {}, outputs))

    write_files(Path(), {"ratings.csv": CSV})
    run_read_step(f"SHA256:{hashlib.sha256(CSV.encode()).hexdigest()}")
    assert pq.read_table("reviews")["user_id"].to_pylist() == ["ann", "007", "zoë"]
    with pytest.raises(InputError, match=r"checksum: .* not 0000"):
        run_read_step("0" * 64)


@pytest.mark.parametrize("name", ["review.json", "ratings.csv"])
def test_review_count_estimate(name):
    write_files(
        Path("city"),
        {name: (encode_json_lines(REVIEWS) if name.endswith("json") else CSV.partition("\n")[2]) * 5000},
    )
    assert make_source("city").estimate_review_count() == pytest.approx(15_000, rel=0.05)


def test_planning_does_not_import_numpy_or_pyarrow():
    code = "import sys, tastegraph.pipeline.run; print({'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
