"""Side information of users and businesses, as sparse feature matrices with one row for each."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from tastegraph.data.business.chains import normalize_business_name
from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.numerics.multi_hot import encode_multi_hot

type FeatureMatrix = sparse.csr_array
CELL_DEGREES = {"block": 0.01, "district": 0.05}  # about 1 km and 5 km


def build_business_labels(train: Ratings) -> dict[str, FeatureMatrix]:
    """Returns a multi-hot matrix (n_businesses, labels) for each label type of `train.records`.

    Rows have a Euclidean norm of 1 or 0. Uninformative labels and empty types are dropped. The result is
    empty if `train` has no records.
    """
    if train.records is None:
        return {}
    is_rated = train.business_counts > 0

    def compute_labels() -> dict[str, FeatureMatrix]:
        labels = {
            label_type: _drop_uninformative_labels(matrix, is_rated)
            for label_type, matrix in _encode_labels(_RecordsKey(train)).items()
        }
        return {label_type: matrix for label_type, matrix in labels.items() if matrix.shape[1]}

    return train.get_or_compute("business labels", compute_labels)


def get_coordinates(train: Ratings) -> FloatArray:
    """Returns the latitude and longitude (n_businesses, 2) of `train` in degrees, NaN where unknown."""
    return np.array(
        [train.get_business_attribute("latitude"), train.get_business_attribute("longitude")], float
    ).T


def build_implicit_features(
    rows: IndexArray, columns: IndexArray, row_counts: np.ndarray, column_counts: np.ndarray
) -> FeatureMatrix:
    """Returns the implicit feedback matrix: which nodes of the opposite side each node has ratings with.

    Args:
        rows: The user, or the business, of each rating (n_ratings,).
        columns: The node of the opposite side of each rating (n_ratings,).
        row_counts: The rating count of each row node.
        column_counts: The rating count of each column node.

    Returns:
        A matrix (len(row_counts), column nodes with ratings) whose nonempty rows have a Euclidean norm of 1.
    """
    column_indices = compact_indices(column_counts > 0).astype(np.int64)
    shape = (len(row_counts), column_indices[-1] + 1)
    return sparse.csr_array((row_counts[rows] ** -0.5, (rows, column_indices[columns])), shape=shape)


def build_count_features(counts: np.ndarray) -> FeatureMatrix:
    """Returns a piecewise linear basis (n, knots) of the base-2 logarithm of the rating `counts` (n,).

    A cold node has a count of 1, for the rating that is being predicted.
    """
    return build_spline_basis(np.log2(np.maximum(counts, 1)))


def build_spline_basis(positions: FloatArray) -> FeatureMatrix:
    """Returns the linear interpolation weights (n, knots) of `positions` (n,), for knots at 0, 1, 2, ..."""
    lower_knots = np.floor(positions)
    weights = np.column_stack([1 - (positions - lower_knots), positions - lower_knots])
    knots = np.column_stack([lower_knots, lower_knots + 1]).astype(np.int32)
    matrix = sparse.csr_array(
        (weights.ravel(), knots.ravel(), np.arange(0, weights.size + 1, 2, dtype=np.int32))
    )
    matrix.eliminate_zeros()
    return matrix


class _RecordsKey:
    """Cache key that is equal for ratings with the same `records` object, such as the folds of a study."""

    def __init__(self, ratings: Ratings) -> None:
        self.ratings = ratings.take(np.arange(0))  # empty, so that the cache retains no fold or fitted model

    def __hash__(self) -> int:
        return id(self.ratings.records)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _RecordsKey) and other.ratings.records is self.ratings.records


@lru_cache(maxsize=1)
def _encode_labels(key: _RecordsKey) -> dict[str, FeatureMatrix]:
    get_column = key.ratings.get_business_attribute

    def make_singleton_sets(values: Sequence[Any]) -> list[Sequence[Hashable]]:
        return [() if value in (None, "") else (value,) for value in values]

    coordinates = get_coordinates(key.ratings)
    has_coordinates = np.isfinite(coordinates.sum(axis=1))
    labels = {
        "category": [cell or () for cell in get_column("categories")],
        "style": [cell or () for cell in get_column("ambience")],
        "price": make_singleton_sets(get_column("price")),
        "chain": make_singleton_sets(
            [normalize_business_name(name) if name else None for name in get_column("name")]
        ),
        "city": make_singleton_sets(
            [city.strip().casefold() if city else None for city in get_column("city")]
        ),
    }
    for label_type, cell_degrees in CELL_DEGREES.items():
        cells = map(tuple, np.floor(coordinates / cell_degrees).tolist())
        labels[label_type] = make_singleton_sets(
            [cell if is_located else None for cell, is_located in zip(cells, has_coordinates, strict=True)]
        )
    return {label_type: encode_multi_hot(cells) for label_type, cells in labels.items()}


def _drop_uninformative_labels(labels: FeatureMatrix, is_rated: BoolArray) -> FeatureMatrix:
    """Drops the `labels` that at most one rated business has, or all have, and L2-normalizes the rows."""
    business_counts = labels.T @ is_rated
    informative = labels[:, (business_counts > 1) & (business_counts < np.count_nonzero(is_rated))]
    label_counts = np.diff(informative.indptr)
    informative.data = np.repeat(np.maximum(label_counts, 1) ** -0.5, label_counts)
    return informative
