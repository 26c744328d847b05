"""Importing predictions and ranked lists in the formats that other libraries write."""

import pandas as pd
import pytest

from tastegraph import api
from tastegraph.config.schema import Split
from tastegraph.evaluation.imported import import_lists, import_predictions
from tastegraph.evaluation.lists import RankingEvaluator


@pytest.fixture
def folds():
    rows = [(1, 10, "train"), (2, 11, "train"), (3, 12, "train"), (1, 12, "test"), (2, 10, "test")]
    frame = pd.DataFrame(rows, columns=["user", "item", "split"]).assign(rating=5)
    return api.from_frame(frame, split="given").build_folds(Split(kind="given"), 0)


def test_surprise_predictions_are_imported(tmp_path, folds):
    (path := tmp_path / "surprise.csv").write_text("uid,iid,r_ui,est\n2,10,5,4.1\n1,12,5,4.4\n")
    assert import_predictions(path, folds)["prediction"].to_pylist() == [4.4, 4.1]


def test_headerless_elliot_lists_are_imported(tmp_path, folds):
    (path := tmp_path / "elliot.tsv").write_text("1\t12\t0.9\n1\t11\t0.2\n2\t12\t0.8\n2\t10\t0.8\n")
    lists = import_lists(path, RankingEvaluator(folds, 2, 4, None, 0))
    assert lists["business_id"].to_pylist() == ["12", "11", "12", "10"]


def test_ranks_without_header_are_not_read_as_scores(tmp_path, folds):
    (path := tmp_path / "ranks.tsv").write_text("1\t12\t1\n1\t11\t2\n2\t12\t1\n2\t10\t2\n")
    with pytest.raises(api.InputError, match=r"line 2: score 2 is higher.*either rank or score"):
        import_lists(path, RankingEvaluator(folds, 2, 4, None, 0))
