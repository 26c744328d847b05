"""Tests of splitting, tuning, and the validation of a model's or an external tool's predictions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from graphs import make_random_matrix, make_ratings_from_matrix

from tastegraph.data.splitting.test_sets import build_holdout_masks
from tastegraph.data.splitting.validation_sets import build_inner_folds, build_kfold_masks, split_holdout
from tastegraph.errors import InputError
from tastegraph.evaluation import imported
from tastegraph.models.base import Model
from tastegraph.models.prediction import validate_and_clip_prediction
from tastegraph.models.tuning import TunedPredictor
from tastegraph.rankers.tuning import TunedRanker

RATINGS = make_ratings_from_matrix(make_random_matrix(0, 60, 40, 0.4))


@dataclass
class ConstantPredictor(Model):
    whole: int = 0
    tenths: int = 0

    def fit(self, train):
        self.size_ = len(train)
        return self

    def predict(self, users, businesses, dates=None):
        return np.full(len(users), self.whole + self.tenths / 10)


def test_kfold_partitions_ratings_and_holdouts_are_distinct():
    folds = np.array(build_kfold_masks(103, 10, 0))
    assert (folds.sum(axis=0) == 1).all()
    assert set(folds.sum(axis=1)) == {10, 11}
    assert not np.array_equal(folds, build_kfold_masks(103, 10, 1))
    holdout_masks = np.array(build_holdout_masks(200, 3, 0.1, 0))
    assert list(holdout_masks.sum(axis=1)) == [20] * 3
    assert len(np.unique(holdout_masks, axis=0)) == 3


def test_temporal_folds_are_chronological_and_split_between_days():
    folds = build_inner_folds(RATINGS, temporal=True, seed=0)
    assert all(fold.train.dates.max() < fold.test.dates.min() for fold in folds)
    assert sum(fold.held_out for fold in folds).max() == 1


@pytest.mark.parametrize("temporal", [False, True])
def test_validation_sets_contain_only_evaluation_rows(temporal):
    train = replace(RATINGS, evaluation_mask=(RATINGS.users % 2 == 0) & (RATINGS.businesses < 30))
    folds = [*build_inner_folds(train, temporal, 0), split_holdout(train, 0.2, temporal, 0)]
    assert len(folds) == 6
    for fold in folds:
        assert fold.test.evaluation_mask.all() and not fold.train.evaluation_mask.all()
        assert not fold.train.candidate_mask[30:].any()
    assert len(folds[0].test) == pytest.approx(train.evaluation_mask.sum() / (10 if temporal else 5), abs=3)


def test_tuning_records_trials_flags_boundaries_and_refits_on_all_ratings():
    validation_mean = build_inner_folds(RATINGS, False, 0, 1)[0].test.mean
    model = TunedPredictor(ConstantPredictor(), [{"whole": [1, 2, 3]}, {"tenths": list(range(-9, 10))}]).fit(
        RATINGS
    )
    assert model.best_hyperparameters_ == {"whole": 3, "tenths": round(10 * (validation_mean - 3))}
    assert [trial.at_edge for trial in model.trials_ if trial.chosen] == [["whole"], []]
    assert len(model.trials_) == 22
    assert model.best_model_.size_ == len(RATINGS)


@pytest.mark.parametrize("search", ["joint", "separate"])
def test_worse_stage_keeps_previous_best_params(search):
    stages = [{"whole": [3]}, {"tenths": [15, 20]}, {"whole": [1]}]
    model = TunedPredictor(ConstantPredictor(whole=5), stages, search).fit(RATINGS)
    assert model.best_model_.get_params() == model.best_hyperparameters_ == {"whole": 3, "tenths": 0}
    chosen = [trial for trial in model.trials_ if trial.chosen]
    assert [trial.settings for trial in chosen] == [{"whole": 3}, {"tenths": 0}, {"whole": 3}]
    assert {trial.loss for trial in chosen} == {min(trial.loss for trial in model.trials_)}
    assert not any(trial.at_edge for trial in model.trials_)


def test_worse_combination_in_separate_search_keeps_previous_best_params():
    stages = [{"whole": [2]}, {"whole": [4], "tenths": [19]}]  # 2.0, against 4.0 and 3.9; combined, 5.9
    assert TunedPredictor(ConstantPredictor(), stages, "separate").fit(RATINGS).best_hyperparameters_ == {
        "whole": 2,
        "tenths": 0,
    }


def test_initial_params_are_not_candidates_in_first_stage():
    assert TunedPredictor(ConstantPredictor(whole=3), {"whole": [1]}).fit(RATINGS).best_hyperparameters_ == {
        "whole": 1
    }


@pytest.mark.parametrize("tuner", [TunedPredictor, TunedRanker])
@pytest.mark.parametrize(
    ("grid", "search", "candidate_count"),
    [
        ({"whole": range(10**9)}, "separate", "1,000,000,000"),
        (dict.fromkeys("abc", range(1000)), "joint", "1,000,000,000"),
        ([{"whole": range(10_000)}, {"tenths": [1]}], "joint", "10,001"),
    ],
)
def test_oversized_grid_is_rejected_on_construction(tuner, grid, search, candidate_count):
    with pytest.raises(InputError, match=f"has {candidate_count} candidates, and the limit is 10,000"):
        tuner(ConstantPredictor(), grid, search)


def test_separate_search_counts_values_instead_of_combinations():
    model = TunedPredictor(ConstantPredictor(), {"whole": range(101), "tenths": range(101)}, "separate").fit(
        RATINGS
    )
    assert len(model.trials_) == 202


@pytest.mark.parametrize("grid", [3, "whole", [1, 2]])
def test_non_mapping_grid_is_rejected(grid):
    with pytest.raises(InputError, match="expected a mapping"):
        TunedPredictor(ConstantPredictor(), grid)


def test_disabling_zero_is_excluded_from_grid_boundary(monkeypatch):
    def get_boundary_params(values):
        model = TunedPredictor(ConstantPredictor(), {"whole": values}).fit(RATINGS)
        return [trial.at_edge for trial in model.trials_ if trial.chosen]

    assert get_boundary_params([0, 3, 5]) == [[]]
    monkeypatch.setattr(ConstantPredictor, "disabled_at_zero", ("whole",))
    assert get_boundary_params([0, 3, 5]) == [["whole"]]


def test_separate_search_varies_each_param_from_initial_params():
    model = TunedPredictor(
        ConstantPredictor(whole=1), {"whole": [1, 3, 5], "tenths": [0, 20, 50]}, "separate"
    ).fit(RATINGS)
    assert model.best_hyperparameters_ == {"whole": 3, "tenths": 20}


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        ([3, np.nan], "Mine returned NaN or infinity for 1 of 2"),
        ([3], r"Mine returned values of shape \(1,\) for 2"),
    ],
)
def test_invalid_prediction_error_names_the_model(predictions, message):
    with pytest.raises(InputError, match=message):
        validate_and_clip_prediction(predictions, 2, (1, 5), "Mine")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, "007", "a")], "lacks 1 of the 2 test pairs"),
        ([(0, "007", "a"), (1, "7", "a"), (1, "7", "a")], "line 4: .* for the second time"),
        ([(0, "7", "a"), (1, "007", "a")], "line 2: .* not a test pair of that fold"),
        ([(1, "007", "a"), (2, "7", "a")], "line 3: fold 2 is not one of the folds, 0 to 1"),
    ],
)
def test_prediction_file_requires_each_test_pair_once(tmp_path, rows, message):
    pairs = pa.table(
        {"fold": pa.array([0, 1], pa.int32()), "user_id": ["007", "7"], "business_id": ["a", "a"]}
    )
    pd.DataFrame(rows, columns=pairs.column_names).assign(prediction=3).to_csv(
        tmp_path / "p.csv", index=False
    )
    with pytest.raises(InputError, match=message):
        imported.match_test_pairs(imported.read_predictions(tmp_path / "p.csv", 2), pairs)
