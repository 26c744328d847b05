"""The rows of the result tables, and their escaping in CSV, Markdown and LaTeX."""

import csv

import numpy as np
import pytest

from tastegraph.config.schema import Filter, Split
from tastegraph.data.ratings import Ratings
from tastegraph.evaluation import breakdowns, sweeps, trials
from tastegraph.evaluation.rating import RatingEvaluator
from tastegraph.metrics.significance import ClusterRobustEstimator
from tastegraph.models.base import Prediction
from tastegraph.models.baselines.mean_predictor import MeanPredictor
from tastegraph.papers.cold_start import diagnose_cold_start
from tastegraph.report.tables.result_tables import make_metrics_table, render_latex, render_markdown
from tastegraph.report.tables.spreadsheet import write_csv


def make_rating_evaluator(**noise):
    """Returns an evaluator whose errors are a shared term plus noise with the std `noise[method]`."""
    rng = np.random.default_rng(0)
    pairs = rng.choice(200 * 80, 4000, replace=False)
    stars, shared_error = rng.integers(1, 6, 4000).astype(float), rng.normal(0, 0.8, 4000)
    fallback = np.arange(4000) < 1000
    predictions = {
        name: Prediction(stars + shared_error + rng.normal(0, noise[name], 4000), fallback)
        for name in sorted(noise)
    }
    sample = ClusterRobustEstimator(np.arange(4000) % 4, pairs // 80, pairs % 80)
    return RatingEvaluator(sample, stars, list(noise), predictions.__getitem__)


def test_rows_are_sorted_by_rmse_and_paired_with_tuned_baseline():
    scores = make_rating_evaluator(bad=0.9, tuned_baseline=0.4, naive_baseline=0.5, good=0)
    good, reference, _, bad = rows = scores.compute_rows()
    assert [row["method"] for row in rows] == ["good", "tuned_baseline", "naive_baseline", "bad"]
    assert good["rmse_difference"] == good["rmse"] - reference["rmse"]
    assert good["rmse_difference_high"] < 0 < bad["rmse_difference_low"]
    assert (
        good["rmse_difference_high"]
        == scores.compute_difference("good", "tuned_baseline", comparison_count=3).high
    )
    assert (good["fallback_share"], good["rmse_behind_best"]) == (0.25, 0)
    assert (
        rows == make_rating_evaluator(good=0, naive_baseline=0.5, tuned_baseline=0.4, bad=0.9).compute_rows()
    )


@pytest.mark.parametrize(
    ("methods", "reference"),
    [
        ({"a": 0, "global_mean": 1, "naive_baseline": 2}, "naive_baseline"),
        ({"a": 1, "b": 0}, "b"),
        ({"a": 1}, "a"),
    ],
)
def test_reference_falls_back_without_tuned_baseline(methods, reference):
    assert {row["reference"] for row in make_rating_evaluator(**methods).compute_rows()} == {reference}


def test_latex_and_markdown_escape_names():
    rows = make_rating_evaluator(tuned_baseline=0.3, __mine__=0).compute_rows()
    protocol = {
        "data": r"R&D_50% $\input{x}|<b>",
        "filter": Filter().model_dump(),
        "split": Split().effective_options,
    }
    tex, text = (
        render(make_metrics_table(rows, protocol, {"synthetic": True}))
        for render in (render_latex, render_markdown)
    )
    assert r"R\&D\_50\% \$\textbackslash{}input\{x\}\textbar{}\textless{}b\textgreater{} (synthetic" in tex
    assert r"\_\_mine\_\_ & " in tex
    assert tex.isascii()
    assert r"R\&D_50% \$\\input{x}\|\<b\> (synthetic" in text
    assert rf"| \_\_mine\_\_ | {rows[0]['rmse']:.4f} |" in text
    assert "| tuned_baseline |" in text


def test_csv_escapes_formulas_but_not_numbers(tmp_path):
    cells = ["=1+1", "-x", "@a", 'a, "b"\nc', -0.1, None]
    write_csv(tmp_path / "t.csv", ["a", "b"], [{"a": cell, "b": 1} for cell in cells])
    with (tmp_path / "t.csv").open(newline="") as file:
        assert [row["a"] for row in csv.DictReader(file)] == ["'=1+1", "'-x", "'@a", 'a, "b"\nc', "-0.1", ""]


def test_breakdown_has_separate_cold_start_group():
    stars, predictions = np.array([5.0, 1, 4, 4]), np.array([2.0, 2, 4, 4.1])
    groupings = {"user_ratings": breakdowns.group_by_count(np.array([0, 1, 2, 200]))}
    rows = breakdowns.compute_breakdown("m", stars, predictions, groupings, (1, 5))
    actual = {
        (row["by"], row["group"]): (row["test_ratings"], row["rmse"], row["mean_stars"]) for row in rows
    }
    assert actual == {
        ("user_ratings", "0"): (1, 3, 5),
        ("user_ratings", "1-2"): (2, pytest.approx(0.5**0.5), 2.5),
        ("user_ratings", "200+"): (1, pytest.approx(0.1), 4),
        ("prediction", "2"): (2, pytest.approx(5**0.5), 3),
        ("prediction", "4"): (2, pytest.approx(0.005**0.5), 4),
    }


def test_scale_with_many_values_is_binned():
    labels, codes = breakdowns.group_by_stars(np.arange(1.0, 101), (1, 100))
    assert (len(labels), codes[0], labels[codes[-1]]) == (9, 0, "100")


def make_trial(fold, steps, chosen, at_edge=()):
    fields = {"settings": {"steps": steps}, "loss": 1.0, "chosen": chosen, "at_edge": list(at_edge)}
    return {"fold": fold, "part": "", "stage": 0} | fields


def test_sweeps_count_selections_and_trials_flag_grid_boundaries():
    trial_records = [
        make_trial(0, 2, True, ["steps"]),
        make_trial(0, 4, False),
        make_trial(1, 2, True, ["steps"]),
        make_trial(1, 4, False),
    ]
    fits = {"multistep_selected": {"trials": trial_records}}
    points = [
        {
            "sweep": "walk_steps",
            "value": value,
            "fold": fold,
            "rmse": value + fold,
            "mae": 1,
            "validation_rmse": 2,
            "test_to_training": 1.5,
        }
        for value in (4, 2)
        for fold in (1, 0)
    ]
    short, long = sweeps.build_curve_rows(sweeps.build_curves(points, fits))
    assert (short["value"], short["rmse"], short["selected_folds"], long["selected_folds"]) == (2, 2.5, 2, 0)
    assert short["rmse_high"] == pytest.approx(2.5 + 12.706, abs=1e-3)
    (single_row,) = sweeps.build_curve_rows(sweeps.build_curves(points[:1], {}))
    assert (single_row["rmse_low"], single_row["selected_folds"]) == (None, None)
    assert trials.find_boundary_selections(fits) == [
        {"method": "multistep_selected", "part": "", "setting": "steps", "value": 2, "folds": 2}
    ]
    assert trials.build_trial_rows(fits) == trials.build_trial_rows(
        {"multistep_selected": {"trials": trial_records[::-1]}}
    )


def test_diagnostic_affects_only_cold_start_users():
    users, businesses = np.int32([0, 0, 1, 1, 2]), np.int32([0, 1, 0, 1, 0])
    ratings = Ratings(users, businesses, np.array([5.0, 3, 4, 3, 4]), np.arange(3), np.arange(2))
    result = diagnose_cold_start(
        {"naive": MeanPredictor()}, ratings.take(np.arange(3)), ratings.take(np.arange(3, 5))
    )
    # The seen user is predicted exactly. The unseen one gets 4.5, or 0.5 from a mean of 0, or 1 when clipped.
    errors = {"correct": 0.5, "zero_mean": 3.5, "zero_mean_clipped": 3}
    assert result["methods"] == [
        {"method": "naive"} | {key: pytest.approx(error / 2**0.5) for key, error in errors.items()}
    ]
    assert result["cold_share"] == 0.5
