"""Parsing and validation of JSON reviews, through both the typed decoder and the general parser."""

import json

import pytest
from data.samples import REVIEWS, ROWS, encode_json_lines, get_review_rows, write_and_read

from tastegraph.data.readers import json_columns, json_records
from tastegraph.data.readers.columns import MAX_LINE_LENGTH
from tastegraph.data.readers.json_records import MAX_NESTING_DEPTH
from tastegraph.errors import InputError

VALID_LINES = encode_json_lines(REVIEWS)
VARIANTS = {
    "lines": VALID_LINES,
    "no trailing newline": VALID_LINES.rstrip(),
    "BOM and CRLF": b"\xef\xbb\xbf" + VALID_LINES.replace(b"\n", b"\r\n"),
    "blank lines": b"\n" + VALID_LINES.replace(b"\n", b"\n\n"),
    "blank lines after the first": VALID_LINES.replace(b"\n", b"\n\n  \n"),
    "array": json.dumps(REVIEWS),
    "indented array": json.dumps(REVIEWS, indent=2, ensure_ascii=False),
    "indented records": "\n".join(json.dumps(review, indent=2) for review in REVIEWS),
    "stars as text": VALID_LINES.replace(b'"stars": 2', b'"stars": "2"'),
    "key aliases": VALID_LINES.replace(b"user_id", b"userId").replace(b"stars", b"Rating"),
    "extra fields": encode_json_lines(
        review | {"votes": {"stars": 1}, "text": '"stars": 1}\n' + "[" * 500} for review in REVIEWS
    ),
    "lone surrogate in text": "".join(json.dumps(review | {"text": "\ud83d"}) + "\n" for review in REVIEWS),
}


@pytest.fixture(params=[16, 1 << 20], ids=["small blocks", "large blocks"])
def json_reader(request, tmp_path, monkeypatch):
    for module in (json_columns, json_records):
        monkeypatch.setattr(module, "BLOCK_SIZE", request.param)
    monkeypatch.setattr(json_columns, "BATCH_SIZE", request.param // 8)
    return lambda content: write_and_read(tmp_path, content, "review.json")


@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_yield_identical_reviews(json_reader, variant):
    assert get_review_rows(json_reader(VARIANTS[variant])) == ROWS


def test_numeric_ids_are_preserved_verbatim(json_reader):
    ids = ["7", '"007"', "1e3", '"NA"', "123456789012345678901234567890"]
    data = json_reader("".join(f'{{"user_id": {id_}, "business_id": 1, "stars": 3}}\n' for id_ in ids))
    assert data.reviews["user_id"].to_pylist() == [id_.strip('"') for id_ in ids]


@pytest.mark.parametrize(
    ("invalid_record", "message"),
    [
        (b'{"user_id": "a", "business_id": "b', "truncated"),
        (b'{"user_id": "a", "business_id": "b", "stars": 4', "truncated"),
        (b"null", "expected a JSON record"),
        (encode_json_lines([REVIEWS[0] | {"stars": 0}]), "stars 0 is outside the scale"),
        (encode_json_lines([REVIEWS[0] | {"stars": 6}]), "stars 6 is outside the scale"),
        (encode_json_lines([REVIEWS[0] | {"stars": "five"}]), "'five' is not a number"),
        (encode_json_lines([REVIEWS[0] | {"stars": None}]), "stars is missing"),
        (encode_json_lines([REVIEWS[0] | {"stars": float("nan")}]), "stars is missing"),
        (encode_json_lines([REVIEWS[0] | {"stars": True}]), "stars must be text or a number"),
        (encode_json_lines([REVIEWS[0] | {"user_id": ""}]), "user is missing"),
        (encode_json_lines([REVIEWS[0] | {"date": "2012-02-30"}]), "not a date"),
        (encode_json_lines([REVIEWS[0] | {"date": None}]), "date"),
        (b'{"user_id": "a", "stars": 4}', "business is missing"),
    ],
)
@pytest.mark.parametrize("suffix", [b"", b"\n" + VALID_LINES], ids=["last", "inside"])
def test_invalid_record_error_names_file_and_line(json_reader, invalid_record, message, suffix):
    with pytest.raises(InputError, match=rf"review\.json, line 8: .*{message}"):
        json_reader(VALID_LINES + b"\n" + VALID_LINES + invalid_record.rstrip() + suffix)


def test_date_missing_only_from_first_review_is_rejected(json_reader):
    with pytest.raises(InputError, match="line 2: some reviews have a date and some do not"):
        json_reader(b'{"user_id": "a", "business_id": "b", "stars": 4}\n' + VALID_LINES)


def test_truncated_array_is_rejected(json_reader):
    content = json.dumps(REVIEWS, indent=1)
    for length in range(1, len(content), 3):
        with pytest.raises(InputError, match=r"review\.json, line \d+: .*truncated"):
            json_reader(content[:length])


@pytest.mark.parametrize("prefix", [b"", VALID_LINES, b"["], ids=["first", "later", "array"])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('"' + "x" * MAX_LINE_LENGTH + '"', "limit of 1,000,000"),
        ('"' + "x" * 5 * MAX_LINE_LENGTH + '"', "limit of 1,000,000"),
        ("[" * MAX_NESTING_DEPTH + "]" * MAX_NESTING_DEPTH, "limit of 100 levels"),
        ("[" * 200_000 + "]" * 200_000, "limit of 100 levels"),
    ],
    ids=["long", "far too long", "deep", "far too deep"],
)
def test_length_and_depth_limits_are_enforced(tmp_path, prefix, value, message):
    record = f'{json.dumps(REVIEWS[0])[:-1]}, "text": {value}}}\n'.encode()
    with pytest.raises(InputError, match=f"line {len(prefix.split(b'}'))}: .*{message}"):
        write_and_read(tmp_path, prefix + record, "review.json")


def test_record_within_length_and_depth_limits_is_accepted(tmp_path):
    nested = json.loads("[" * (MAX_NESTING_DEPTH - 1) + "]" * (MAX_NESTING_DEPTH - 1))
    reviews = [review | {"text": "x" * (MAX_LINE_LENGTH - 1000), "nested": nested} for review in REVIEWS]
    for content in (encode_json_lines(reviews), json.dumps(reviews)):
        assert get_review_rows(write_and_read(tmp_path, content, "review.json")) == ROWS
