"""Validates and clips the output of a model's `predict`."""

from typing import Any

import numpy as np

from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError
from tastegraph.models.base import Model, Prediction
from tastegraph.models.query_times import get_query_times


def unpack_prediction(result: Any, pair_count: int) -> Prediction:
    """Converts the `result` of `predict` for `pair_count` pairs, which is values or (values, fallback)."""
    values, fallback = result if isinstance(result, tuple) else (result, np.zeros(pair_count, bool))
    return Prediction(np.asarray(values, float), np.asarray(fallback, bool))


def validate_and_clip_prediction(
    result: Any, pair_count: int, scale: tuple[float, float], model_name: str
) -> Prediction:
    """Validates the `result` of `predict` and clips its values.

    Args:
        result: Values, or (values, fallback flags). Values alone mean that none is a fallback.
        pair_count: The required length of both arrays.
        scale: The lowest and the highest rating, in stars.
        model_name: The name of the model in error messages.

    Raises:
        InputError: If an array has the wrong shape, or a value is not finite.
    """
    values, fallback = unpack_prediction(result, pair_count)
    for array_name, array in (("values", values), ("fallback flags", fallback)):
        if array.shape != (pair_count,):
            raise InputError(
                f"{model_name} returned {array_name} of shape {array.shape} for {pair_count} pairs."
            )
    if nonfinite_count := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"{model_name} returned NaN or infinity for {nonfinite_count} of {pair_count} pairs. "
            "Every pair needs a prediction, even if its user or business has no training rating."
        )
    return Prediction(np.clip(values, *scale), fallback)


def predict_ratings(model: Model, test: Ratings) -> Prediction:
    """Returns the validated, clipped predictions of a fitted `model` for the pairs of `test`.

    The model does not receive `test.stars`.
    """
    result = model.predict(test.users, test.businesses, get_query_times(model, test))
    return validate_and_clip_prediction(result, len(test), test.scale, type(model).__name__)
