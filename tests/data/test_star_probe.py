"""The probe for stars, which must agree with the reader."""

import gzip

import pandas as pd
import pytest

from tastegraph.data.readers import star_probe
from tastegraph.data.readers.source import read_source

RATINGS = pd.DataFrame({"user": range(300), "item": [f"b{index % 7}" for index in range(300)], "rating": 4})


@pytest.mark.parametrize("has_stars", [True, False])
@pytest.mark.parametrize("name", ["ratings.csv", "ratings.csv.gz", "ratings.parquet"])
def test_probe_agrees_with_reader(tmp_path, monkeypatch, name, has_stars):
    monkeypatch.setattr(star_probe, "SAMPLE_BYTES", 100)
    frame, path = RATINGS if has_stars else RATINGS.drop(columns="rating"), tmp_path / name
    (frame.to_parquet if name.endswith("parquet") else frame.to_csv)(path, index=False)
    assert read_source(path).summary["has_stars"] == has_stars != star_probe.probe_missing_stars(path)


def test_probe_leaves_invalid_input_to_reader(tmp_path):
    (tmp_path / "ratings.csv.gz").write_bytes(gzip.compress(b"user,item\n1,2\n")[:15])
    assert not star_probe.probe_missing_stars(tmp_path / "ratings.csv.gz")
