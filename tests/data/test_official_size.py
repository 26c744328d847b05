import runpy
from pathlib import Path

from tastegraph.data.readers.source import read_source

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "official_size.py"


def test_all_output_formats_contain_same_ratings(tmp_path):
    main = runpy.run_path(str(SCRIPT))["main"]
    for text in ("--text", "--no-text"):
        main([str(tmp_path), "--size", "0.001", text], standalone_mode=False)
    archive, directory, without_text = (
        read_source(tmp_path / name) for name in ("Yelp-JSON.zip", "json", "notext")
    )
    assert archive[:2] == directory[:2]
    assert archive.reviews == without_text.reviews
    text_columns = ["address", "state"]
    assert archive.businesses.drop_columns(text_columns) == without_text.businesses.drop_columns(text_columns)
    assert (archive.reviews.num_rows, archive.summary["synthetic"]) == (6990, True)
