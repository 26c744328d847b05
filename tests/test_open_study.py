"""`api.open_study`, on files that are written as the workflow writes them."""

import pandas as pd
import pytest

from tastegraph import api
from tastegraph.report.tables.spreadsheet import write_csv

ROWS = [
    {"method": "NA", "group": "0", "=x": "+dates", "rmse": 0.1 + 0.2, "lists": 3, "folds": None},
    {"method": "=1+1", "group": "1", "=x": "007", "rmse": -1e-05, "lists": 4, "folds": 2},
]
SHARED_CELLS = {"chosen": True, "rmse_low": None, "reason": None, "start": "2012-01-31"}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    directory = tmp_path / "results/thesis"
    for name in ("sweeps", "backups", "predictions"):
        (directory / name).mkdir(parents=True)
    (directory / "source.txt").touch()
    for name in ("metrics", "sweeps/depth", "backups/metrics.1"):
        write_csv(directory / f"{name}.csv", [*ROWS[0], *SHARED_CELLS], [row | SHARED_CELLS for row in ROWS])
    for name in ("folds", "predictions/a", "predictions/b"):
        pd.DataFrame({"user_id": ["007"]}).to_parquet(directory / f"{name}.parquet")
    return api.open_study("thesis")


def test_tables_are_discovered_by_name_or_directory(study):
    assert study == api.open_study("results/thesis") == api.open_study(study.directory)
    assert study.table_names == ["folds", "metrics", "sweeps/depth"]
    pd.testing.assert_frame_equal(study["sweeps/depth.csv"], study.metrics)
    assert study.read_predictions().to_dict("list") == {"method": ["a", "b"], "user_id": ["007", "007"]}
    assert list(study.read_predictions("b").method) == ["b"]


def test_values_and_dtypes_are_restored(study):
    assert study.metrics[list(ROWS[0])].to_dict("records") == ROWS
    assert list(map(str, study.metrics.dtypes))[:-1] == [
        *("str", "str", "str", "float64", "int64", "Int64"),
        *("bool", "float64", "str"),
    ]
    assert study.metrics.start[0] == pd.Timestamp("2012-01-31")


def test_missing_study_or_table_is_reported(study):
    for action, message in (
        (lambda: api.open_study("theses"), "neither a study.*Did you mean 'thesis'"),
        (lambda: api.open_study("results"), "neither a study"),
        (lambda: study["metric"], "no table 'metric'. Did you mean 'metrics'"),
        (lambda: study.ranking, "no table 'ranking'. Available: folds, metrics, sweeps/depth"),
        (lambda: study.read_predictions("c"), "no predictions of 'c'. Available: a, b"),
        (study.read_lists, "has no lists"),
    ):
        with pytest.raises(api.InputError, match=message):
            action()
    assert not hasattr(study, "ranking")
