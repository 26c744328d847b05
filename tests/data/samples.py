"""Small synthetic datasets, and helpers that write and archive them."""

import io
import json
import tarfile
import zipfile
from datetime import datetime

from tastegraph.data.readers.source import read_source

REVIEWS = [
    {"user_id": "ann", "business_id": "b1", "stars": 4.5, "date": "2012-01-25"},
    {"user_id": "007", "business_id": "b2", "stars": 2, "date": "2012-02-03"},
    {"user_id": "zoë", "business_id": "b1", "stars": 5, "date": "2011-11-14"},
]
ROWS = [
    (review["user_id"], review["business_id"], review["stars"], datetime.fromisoformat(review["date"]))
    for review in REVIEWS
]
BUSINESSES = [
    {"business_id": "b1", "name": "Café Ñandú", "city": "Montréal", "categories": ["Pizza", "Restaurants"]},
    {"business_id": "b2", "name": "Pots", "city": "Laval", "categories": ["Restaurant Supplies"]},
]
CSV = "user_id,business_id,stars,date\nann,b1,4.5,2012-01-25\n007,b2,2,2012-02-03\nzoë,b1,5,2011-11-14\n"


def encode_json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


FILES = {
    "yelp_academic_dataset_business.json": encode_json_lines(BUSINESSES),
    "yelp_academic_dataset_checkin.json": b"not read",
    "yelp_academic_dataset_review.json": encode_json_lines(REVIEWS),
    "yelp_academic_dataset_user.json": b"not read",
}


def write_files(directory, files):
    """Writes `files`, a mapping of relative path to text or bytes, under `directory`, and returns it."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return directory


def write_and_read(directory, content, name="ratings.csv", **options):
    """Writes `content` to the file `name` in `directory`, and reads it with the reader `options`."""
    return read_source(write_files(directory, {name: content}) / name, **options)


def get_review_rows(data):
    """Returns the reviews of `data` as tuples, comparable with `ROWS`."""
    return [tuple(row.values()) for row in data.reviews.to_pylist()]


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
