"""Puts rankers' scores on a scale that is common to all users.

Each function takes optional `candidates` (n, k), and then returns only those columns of each of its n rows.
The statistics of a row are always those of the whole catalog.
"""

from collections.abc import Sequence

import numpy as np

from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.numerics.row_blocks import iter_row_slices

NOISE_FLOOR = 0.2  # fraction of a row's mean score; scores far below it have a log lift near 0
GATHER_COST_RATIO = 10  # the time of a gathered dot product, relative to one in a matrix product
GATHER_ROW_COUNT = 4  # the factors of this many rows' candidates fit in the CPU cache


def select_columns(scores: FloatArray, candidates: IndexArray | None) -> FloatArray:
    """Returns the columns `candidates` of each row of `scores`, or `scores` itself if they are None."""
    if candidates is None:
        return scores
    return scores.take(candidates + scores.shape[1] * np.arange(len(scores))[:, None])


def repeat_scores(scores: FloatArray, row_count: int, candidates: IndexArray | None = None) -> FloatArray:
    """Returns the user-independent `scores` (n_businesses,) in each of `row_count` rows of a new array."""
    return np.tile(scores, (row_count, 1)) if candidates is None else scores[candidates]


def standardize_rows(scores: FloatArray, candidates: IndexArray | None = None) -> FloatArray:
    """Returns the z-scores within each row of `scores`, which it overwrites."""
    scores -= scores.mean(axis=1, keepdims=True)
    scales = compute_reciprocal(np.sqrt(np.vecdot(scores, scores) / scores.shape[1]))
    scores = select_columns(scores, candidates)
    scores *= scales[:, None]
    return scores


def compute_log_lifts(scores: FloatArray, candidates: IndexArray | None = None) -> FloatArray:
    """Returns log(1 + score / (NOISE_FLOOR * row mean)) for nonnegative `scores`, which it overwrites."""
    means = np.einsum("ij->i", scores) / scores.shape[1]  # several times faster than a pairwise sum
    return convert_to_log_lifts(select_columns(scores, candidates), means)


def convert_to_log_lifts(scores: FloatArray, means: FloatArray) -> FloatArray:
    """Overwrites `scores` (n, k) with their log lifts. `means` (n,) are the row means over the catalog."""
    scores *= compute_reciprocal(NOISE_FLOOR * means)[:, None]
    scores += 1
    return np.log(scores, out=scores)


def multiply_factors(
    user_factors: FloatArray, business_factors: FloatArray, candidates: IndexArray | None = None
) -> FloatArray:
    """Returns `user_factors @ business_factors.T`, and computes only the columns that it returns."""
    if candidates is None or GATHER_COST_RATIO * candidates.shape[1] > len(business_factors):
        return select_columns(user_factors @ business_factors.T, candidates)
    scores = np.empty(candidates.shape, user_factors.dtype)
    for rows in iter_row_slices(len(scores), GATHER_ROW_COUNT):
        np.matvec(business_factors.take(candidates[rows], axis=0), user_factors[rows], out=scores[rows])
    return scores


def standardize_products(
    user_factors: FloatArray,
    business_factors: FloatArray,
    moments: Sequence[FloatArray],
    candidates: IndexArray | None = None,
) -> FloatArray:
    """Returns `standardize_rows(user_factors @ business_factors.T)`, and computes only what it returns.

    `moments` are the result of `compute_moments(business_factors)`.
    """
    mean, covariance = moments
    variances = np.maximum(np.vecdot(user_factors @ covariance, user_factors), 0)
    user_factors = user_factors * compute_reciprocal(np.sqrt(variances))[:, None]
    scores = multiply_factors(user_factors, business_factors, candidates)
    scores -= (user_factors @ mean)[:, None]
    return scores


def compute_moments(factors: FloatArray) -> list[FloatArray]:
    """Returns the mean (k,) and the covariance (k, k) of the rows of `factors` (n, k)."""
    mean = factors.mean(axis=0)
    centered = factors - mean
    return [mean, centered.T @ centered / len(factors)]
