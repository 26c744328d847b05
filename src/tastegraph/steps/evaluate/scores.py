"""Prints one method's scores."""

import numpy as np

from tastegraph.metrics.rating import compute_mae, compute_rmse
from tastegraph.pipeline.job_io.parquet import read_table
from tastegraph.pipeline.job_io.score_line import print_scores
from tastegraph.pipeline.task import JobContext


def run(task: JobContext) -> None:
    """Prints the RMSE, MAE and fallback rate of the input `predictions`."""

    def format_scores() -> str:
        table = read_table(task.inputs["predictions"], ["fold", "stars", "prediction", "fallback"])
        fold_indices, stars, predictions, is_fallback = (column.to_numpy() for column in table.columns)
        fold_masks = [fold_indices == index for index in np.unique(fold_indices)]
        rmse_and_mae = [
            np.mean([metric(stars[mask], predictions[mask]) for mask in fold_masks])
            for metric in (compute_rmse, compute_mae)
        ]
        return (
            f"RMSE {rmse_and_mae[0]:.4f}, MAE {rmse_and_mae[1]:.4f}, fallbacks {is_fallback.mean():.1%} "
            f"({len(stars):,} test ratings; folds: {len(fold_masks)})"
        )

    print_scores(task, format_scores)
