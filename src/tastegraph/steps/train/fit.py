"""Fits one method on each fold's training ratings and predicts the fold's test pairs."""

import pyarrow as pa

from tastegraph.config.building import instantiate_spec
from tastegraph.estimators.base import clone, make_cache_key
from tastegraph.evaluation.fit_records import FitRecord
from tastegraph.pipeline.job_io.fit_files import fit_folds, write_fit_outputs
from tastegraph.pipeline.job_io.folds import load_folds
from tastegraph.pipeline.task import JobContext, read_json


def run(task: JobContext) -> None:
    """Writes `predictions` and `fit` for the param `folds`. Tuning reuses the sweeps' validation losses."""
    folds, model = load_folds(task), instantiate_spec(task.params["spec"])
    sweep_points = [
        (hyperparameter, point)
        for hyperparameter, path in zip(task.params["swept"], task.inputs["sweeps"], strict=True)
        for point in read_json(path)
    ]

    def fit_fold(index: int) -> tuple[pa.Table, FitRecord]:
        sweep_losses = {
            make_cache_key(clone(model.model, **{hyperparameter: point["value"]})): point["validation_rmse"]
            for hyperparameter, point in sweep_points
            if point.get("fold") == index
        }
        return folds.predict(model, index, cached_losses=sweep_losses)

    write_fit_outputs(task, *fit_folds(task, fit_fold, task.params["folds"]))
