"""Generates data with the layout and size of Yelp's 2022 release. None of it is Yelp's.

python benchmarks/official_size.py DIRECTORY               DIRECTORY/json/ and DIRECTORY/Yelp-JSON.zip (15 GB)
python benchmarks/official_size.py DIRECTORY --no-text       DIRECTORY/notext/: the same ratings (0.9 GB)
python benchmarks/official_size.py DIRECTORY --size 0.1      a tenth of either
"""

import io
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from tastegraph.data.demo import generate_dataset, write_businesses, write_json_lines
from tastegraph.data.demo.businesses import generate_ids, sample_indices
from tastegraph.data.demo.reviews import DatasetSpec

OFFICIAL_SPEC = DatasetSpec(
    review_count=6_990_280,
    user_count=1_987_897,
    business_count=150_346,
    region_count=12,
    restaurant_fraction=0.35,
    activity_sigma=2.25,
    popularity_sigma=2.25,
    max_user_reviews=700,
    period=("2005-02-16", "2022-01-19"),
)
BATCH_SIZE = 50_000
DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Attributes of a real business record that the reader must skip.
OTHER_ATTRIBUTES = {
    "BusinessAcceptsCreditCards": "True",
    "BusinessParking": str(dict.fromkeys(("garage", "street", "validated", "lot", "valet"), False)),
    "WiFi": "u'free'",
    "Alcohol": "u'none'",
    "RestaurantsTakeOut": "True",
    "RestaurantsDelivery": "None",
    "BikeParking": "True",
}

ColumnSampler = Callable[[int], pa.Array]


def build_spec(size: float) -> DatasetSpec:
    """Returns `OFFICIAL_SPEC` scaled by `size`. The region count scales too, to keep region sizes."""
    return replace(OFFICIAL_SPEC, region_count=max(1, round(OFFICIAL_SPEC.region_count * size))).scale_size(
        size
    )


def get_table_path(directory: Path, table: str) -> Path:
    """Returns the path in `directory` that Yelp's release uses for `table`."""
    return directory / f"yelp_academic_dataset_{table}.json"


def write_ratings_only(directory: Path, size: float) -> None:
    """Writes the business file and a review file without text to `directory`, at relative `size`."""
    businesses, reviews = generate_dataset(build_spec(size), seed=0)
    write_businesses(get_table_path(directory, "business"), businesses)
    write_table(get_table_path(directory, "review"), reviews, {})


def write_all_tables(directory: Path, size: float) -> None:
    """Writes the five tables of Yelp's release to `directory`, at relative `size`."""
    businesses, reviews = generate_dataset(build_spec(size), seed=0)
    rng = np.random.default_rng(1)
    for record in businesses:
        record |= {"address": "100 Sample Street", "state": "XX", "postal_code": "00000"}
        record["attributes"] = record["attributes"] and record["attributes"] | OTHER_ATTRIBUTES
        record["hours"] = dict.fromkeys(DAYS, "11:0-22:0")
    write_businesses(get_table_path(directory, "business"), businesses)

    def sample_votes(count: int) -> pa.Array:
        return pa.array(rng.poisson(0.7, count))

    def sample_ids(count: int) -> pa.Array:
        return generate_ids(count, rng)

    words = generate_vocabulary(rng)
    review_fields = {
        "review_id": sample_ids,
        "useful": sample_votes,
        "funny": sample_votes,
        "cool": sample_votes,
    }
    text = build_text_sampler(words, 104, " ", rng)
    write_table(get_table_path(directory, "review"), reviews, review_fields | {"text": text})
    tips = reviews.slice(0, len(reviews) // 8).drop_columns("stars")
    write_table(get_table_path(directory, "tip"), tips, {"text": build_text_sampler(words, 15, " ", rng)})
    reviewed_businesses = pa.table({"business_id": pc.unique(reviews["business_id"])})
    timestamps = reviews["date"][:50_000].combine_chunks().cast(pa.string())
    write_table(
        get_table_path(directory, "checkin"),
        reviewed_businesses,
        {"date": build_text_sampler(timestamps, 90, ", ", rng)},
    )
    users = pa.table({"user_id": pc.unique(reviews["user_id"])})
    write_table(
        get_table_path(directory, "user"),
        users,
        {"friends": build_text_sampler(sample_ids(50_000), 68, ", ", rng)},
    )


def write_table(path: Path, table: pa.Table, extra_columns: dict[str, ColumnSampler]) -> None:
    """Writes `table` to `path` as JSON Lines, with a sampled column for each of `extra_columns`."""
    with path.open("wb") as stream:
        for batch in table.to_batches(BATCH_SIZE):
            columns: dict[str, Any] = dict(zip(batch.column_names, batch.columns, strict=True))
            write_json_lines(
                stream, columns | {name: sampler(len(batch)) for name, sampler in extra_columns.items()}
            )


def generate_vocabulary(rng: np.random.Generator) -> pa.Array:
    """Returns words with Zipf-distributed frequencies, and escapes and accents that slow JSON parsing."""
    letters = np.array(list("etaoinshrdlcumwfgypb"))
    words = [
        "".join(letters[sample_indices(np.arange(20, 0, -1), 3 + rank // 40 % 7, rng)])
        for rank in range(9000)
    ]
    words[8], words[60], words[400] = r"so.\n\nA", r"\"ok\"", "café"
    return pa.array(words).take(sample_indices(1 / np.arange(1, len(words) + 1), 200_000, rng))


def build_text_sampler(
    words: pa.Array, mean_words: int, separator: str, rng: np.random.Generator
) -> ColumnSampler:
    """Returns a sampler of texts that join `mean_words` of `words` on average with `separator`.

    It samples from a precomputed pool, which is far larger than a compressor's window.
    """
    lengths = np.minimum(1 + rng.gamma(1.4, mean_words / 1.4, 20_000), 900).astype(np.int32)
    sampled_words = words.take(rng.integers(len(words), size=lengths.sum()))
    pool = pc.binary_join(pa.ListArray.from_arrays(np.append(0, lengths.cumsum()), sampled_words), separator)
    return lambda count: pool.take(rng.integers(len(pool), size=count))


def write_archive(directory: Path, archive: Path) -> None:
    """Writes the tables in `directory` to `archive`, in the layout of Yelp's download.

    That is a zip around a gzipped file named `.tar`, each with the extra members of the real one.
    """
    terms = b"%PDF-1.4\n"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=0) as outer:
        outer.writestr("Yelp JSON/Yelp Dataset Documentation & ToS copy.pdf", terms)
        outer.writestr("__MACOSX/Yelp JSON/._yelp_dataset.tar", b"\0\5\26\7")
        with (
            outer.open("Yelp JSON/yelp_dataset.tar", "w", force_zip64=True) as member,
            igzip.IGzipFile(fileobj=member, mode="wb", compresslevel=1, mtime=0) as compressed,
            tarfile.open(fileobj=compressed, mode="w", copybufsize=1 << 20) as inner,
        ):
            agreement = tarfile.TarInfo("Dataset_User_Agreement.pdf")
            agreement.size = len(terms)
            inner.addfile(agreement, io.BytesIO(terms))
            for file in sorted(directory.glob("*.json")):
                inner.add(file, file.name)


@click.command(help=__doc__.partition("\n")[0])
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--size", type=click.FloatRange(0.001, 2), default=1.0, help="Fraction of the official size.")
@click.option("--text/--no-text", default=True, help="Without text: only the two files that a study reads.")
def main(directory: Path, size: float, text: bool) -> None:
    table_directory = directory / ("json" if text else "notext")
    table_directory.mkdir(parents=True, exist_ok=True)
    if text:
        write_all_tables(table_directory, size)
        write_archive(table_directory, directory / "Yelp-JSON.zip")
    else:
        write_ratings_only(table_directory, size)
    for file in [*sorted(table_directory.iterdir()), *directory.glob("Yelp-JSON.zip")]:
        click.echo(f"{file.stat().st_size / 1e6:9,.0f} MB  {file}")


if __name__ == "__main__":
    main()
