"""Tables of the hyperparameter trials that each fit recorded."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, TypedDict

from tastegraph.evaluation.fit_records import FitMetadata, FitSummary

COLUMNS = ("method", "fold", "part", "stage", "settings", "loss", "chosen", "at_edge", "task")

type Fits = Mapping[str, FitSummary]  # by method


class BoundarySelection(TypedDict):
    """A selected hyperparameter value that is the minimum or maximum of its grid."""

    method: str
    part: str  # the label of the nested estimator; "" for the top-level estimator
    setting: str  # the hyperparameter
    value: Any
    folds: int  # the number of folds that selected it


def build_trial_rows(fits: Mapping[str, FitMetadata], task: str = "rating") -> list[dict[str, Any]]:
    """Returns the sorted rows of trials.csv for `fits`. `task` is "rating" or "ranking".

    A grid's trials are sorted by their settings, and sampled trials stay in order of evaluation.
    """
    sampled_parts = {
        (method, search["part"])
        for method, fit in fits.items()
        for search in fit.get("searches", [])
        if search["strategy"] == "tpe"
    }
    rows: list[dict[str, Any]] = [
        dict(trial)
        | {
            "task": task,
            "method": method,
            "settings": json.dumps(trial["settings"], sort_keys=True),
            "at_edge": " ".join(sorted(trial["at_edge"])),
        }
        for method, fit in fits.items()
        for trial in fit["trials"]
    ]
    return sorted(
        rows,
        key=lambda row: [
            row[column] for column in COLUMNS[: 4 if (row["method"], row["part"]) in sampled_parts else 5]
        ],
    )


def find_boundary_selections(fits: Fits) -> list[BoundarySelection]:
    """Returns each selected hyperparameter value in `fits` that lies on the boundary of its grid."""
    folds_by_key = defaultdict(set)
    for method, fit in fits.items():
        for trial in fit["trials"]:
            for hyperparameter in trial["at_edge"]:
                folds_by_key[method, trial["part"], hyperparameter, trial["settings"][hyperparameter]].add(
                    trial["fold"]
                )
    return [
        {
            "method": method,
            "part": part,
            "setting": hyperparameter,
            "value": value,
            "folds": len(fold_indices),
        }
        for (method, part, hyperparameter, value), fold_indices in sorted(folds_by_key.items())
    ]


def count_selected_values(fit: FitSummary, hyperparameter: str) -> Counter[int]:
    """Counts the folds of `fit` that selected each value of `hyperparameter`, in its last tuning stage."""
    by_fold = {
        trial["fold"]: trial["settings"][hyperparameter]
        for trial in sorted(fit["trials"], key=lambda trial: trial["stage"])
        if trial["chosen"] and hyperparameter in trial["settings"]
    }
    return Counter(by_fold.values())
