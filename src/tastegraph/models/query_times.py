"""The resolution of the times that a model's `predict` receives: days, or timestamps on request."""

from tastegraph.data.ratings import Ratings
from tastegraph.estimators.base import Estimator, iter_nested_values
from tastegraph.numerics.arrays import DateArray


def requires_timestamps(model: Estimator) -> bool:
    """Returns whether `model`, or an estimator among its hyperparameters, sets `uses_timestamps`."""
    return getattr(model, "uses_timestamps", False) or any(
        isinstance(value, Estimator) and requires_timestamps(value)
        for value in iter_nested_values(model.get_params())
    )


def get_query_times(model: Estimator, ratings: Ratings) -> DateArray | None:
    """Returns the `dates` argument of `model.predict` for the pairs of `ratings`."""
    return (
        ratings.timestamps if ratings.timestamps is not None and requires_timestamps(model) else ratings.dates
    )


def convert_query_times(model: Estimator, times: DateArray | None) -> DateArray | None:
    """Returns `times` unchanged if `model` requires timestamps, and otherwise truncated to days."""
    return times if requires_timestamps(model) else truncate_to_days(times)


def truncate_to_days(times: DateArray | None) -> DateArray | None:
    """Returns `times` as datetime64[D]."""
    return None if times is None else times.astype("datetime64[D]", copy=False)
