"""Calls a user's metric function, and validates its result."""

import traceback
from typing import Any

import numpy as np

from tastegraph.errors import InputError
from tastegraph.metrics.definitions import Metric
from tastegraph.numerics.arrays import FloatArray


def call_metric_function(
    metric: Metric, arguments: tuple[Any, ...], row_count: int, row_noun: str, context: str
) -> FloatArray:
    """Returns `metric.function(*arguments)` as finite floats of shape (`row_count`,), or raises `InputError`.

    Args:
        metric: A user-defined metric.
        arguments: The positional arguments of its function.
        row_count: The expected number of values.
        row_noun: What one value scores, such as "list", for error messages.
        context: The start of an error message, which names the config key and the scored estimator.
    """
    assert metric.function is not None
    prefix = f"{context}, {metric.name}"
    try:
        result = metric.function(*arguments)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        user_frames = [frame for frame in frames if frame.filename == frames[0].filename]
        location = f" ({user_frames[-1].filename}, line {user_frames[-1].lineno})" if user_frames else ""
        raise InputError(f"{prefix} raised {type(error).__name__}: {error}{location}.") from error
    expectation = f"It must return one number per {row_noun}, of shape ({row_count},)."
    try:
        values = np.asarray(result)
    except ValueError:  # ragged nested sequences
        values = np.asarray(None)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{prefix} returned a non-numeric {type(result).__name__}. {expectation}")
    if values.shape != (row_count,):
        actual = f"shape {values.shape}" if values.ndim else "a single number"
        raise InputError(f"{prefix} returned {actual}. {expectation} The mean is computed from these.")
    if invalid_count := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"{prefix} returned NaN or infinity for {invalid_count:,} of {row_count:,} {row_noun}s. "
            "Every value must be finite."
        )
    return values.astype(float)
