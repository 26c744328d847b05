"""The demo dataset: synthetic businesses and reviews, written in Yelp's raw format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tastegraph.data.demo.businesses import (
    BUSINESS_TYPES,
    build_business_records,
    generate_ids,
    sample_businesses,
)
from tastegraph.data.demo.reviews import PHOENIX, DatasetSpec, sample_reviews
from tastegraph.data.demo.texts import sample_texts
from tastegraph.errors import InputError

BUSINESS_FILE = "yelp_academic_dataset_business.json"
REVIEW_FILE = "yelp_academic_dataset_review.json"


def write_demo_city(folder: Path, size: float = 1.0, seed: int = 0) -> None:
    """Writes a business file and a review file into the directory `folder`; see `write_demo_files`."""
    folder.mkdir(parents=True, exist_ok=True)
    write_demo_files(folder / BUSINESS_FILE, folder / REVIEW_FILE, size, seed)


def write_demo_files(business_file: Path, review_file: Path, size: float = 1.0, seed: int = 0) -> None:
    """Generates the demo dataset and writes it as JSON Lines.

    Args:
        business_file: The output path of the businesses.
        review_file: The output path of the reviews.
        size: The review count relative to Phoenix in Yelp's 2013 release; at least 0.01.
        seed: The random seed. Equal `size` and `seed` give identical bytes.
    """
    if size < 0.01:
        raise InputError(f"The demo city's size must be at least 0.01, not {size}.")
    businesses, reviews = generate_dataset(PHOENIX.scale_size(size), seed, with_text=True)
    write_businesses(business_file, businesses)
    with review_file.open("wb") as stream:
        for batch in reviews.to_batches(100_000):
            write_json_lines(stream, dict(zip(batch.column_names, batch.columns, strict=True)))


def generate_dataset(
    spec: DatasetSpec, seed: int, with_text: bool = False
) -> tuple[list[dict[str, Any]], pa.Table]:
    """Returns business records in Yelp's 2022 format and shuffled reviews, for `spec` and `seed`.

    `with_text` adds the column `text`, and changes no other value.
    """
    rng = np.random.default_rng(seed)
    businesses = sample_businesses(
        spec.business_count, spec.region_count, spec.restaurant_fraction, spec.popularity_sigma, rng
    )
    reviews = sample_reviews(spec, businesses, rng)
    business_ids = generate_ids(spec.business_count, rng)
    table = pa.table(
        {
            "user_id": generate_ids(spec.user_count, rng).take(reviews.users),
            "business_id": business_ids.take(reviews.businesses),
            "stars": reviews.stars,
            "date": reviews.times,
        }
    )
    if with_text:
        categories = [BUSINESS_TYPES[index].category for index in businesses.type_index]
        texts = sample_texts(categories, reviews.businesses, reviews.stars, np.random.default_rng([seed, 1]))
        table = table.append_column("text", texts)
    return build_business_records(
        businesses, business_ids.to_pylist(), reviews.businesses, reviews.stars, rng
    ), table


def write_businesses(path: Path, records: list[dict[str, Any]]) -> None:
    """Writes `records` to `path` as JSON Lines."""
    lines = (json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n" for record in records)
    path.write_bytes("".join(lines).encode())


def write_json_lines(stream: BinaryIO, columns: Mapping[str, pa.Array]) -> None:
    """Writes one JSON object per row of `columns` to `stream`, vectorized. Strings must be JSON-escaped."""
    parts: list[Any] = []
    for name, column in columns.items():
        is_float = pa.types.is_floating(column.type)  # integer-valued stars, which Yelp writes as 4.0
        prefix, suffix = (
            ("", ".0") if is_float else ("", "") if pa.types.is_integer(column.type) else ('"', '"')
        )
        parts += [f'{"," if parts else "{"}"{name}":{prefix}', column.cast(pa.string()), suffix]
    lines = pc.binary_join_element_wise(*parts, "}\n", "")
    stream.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
