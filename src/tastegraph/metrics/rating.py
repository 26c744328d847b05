"""Errors of predicted ratings."""

import numpy as np

from tastegraph.numerics.arrays import FloatArray


def compute_rmse(stars: FloatArray, predictions: FloatArray) -> float:
    """Returns the root mean squared error of `predictions` against `stars`, both of shape (ratings,)."""
    return float(np.sqrt(np.mean((stars - predictions) ** 2)))


def compute_mae(stars: FloatArray, predictions: FloatArray) -> float:
    """Returns the mean absolute error of `predictions` against `stars`, both of shape (ratings,)."""
    return float(np.mean(np.abs(stars - predictions)))
