"""Candidate selection and feature construction for the reranking stage of `HybridRanker`."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.reciprocal import compute_reciprocal
from tastegraph.numerics.top_k import PADDING_INDEX, select_top_k
from tastegraph.rankers.history import Histories
from tastegraph.rankers.hybrid.sequence_features import SequenceFeatures
from tastegraph.rankers.standardization import select_columns

VARIANCE_EPSILON = 1e-4  # a signal with less variance among the candidates gets z-scores near 0
SIMILARITY_FEATURE_COUNT = 5
MAX_COSINE_COUNT = 1 << 21  # held at once; a batch of long histories is split
SMOOTH_MAX_SCALE = 10  # inverse temperature of the log-mean-exp of cosines
# The number of top candidates that each candidate is compared with, and the upper bound on those cosines.
TOP_CANDIDATE_COUNT, MAX_COSINE = 20, 0.9


class Candidates(NamedTuple):
    """The top candidates of each history, best first."""

    businesses: IndexArray  # (n_histories, n_candidates), padded with PADDING_INDEX
    scores: FloatArray  # (n_histories, n_candidates), -inf where padded
    features: FloatArray  # (n_histories, n_candidates, n_features)


def select_candidates(
    histories: Histories,
    scores: FloatArray,
    compute_signals: Callable[[IndexArray], Sequence[FloatArray]],
    item_features: FloatArray,
    priorities: np.ndarray,
    candidate_count: int,
    factors: FloatArray | None = None,
    sequence_features: SequenceFeatures | None = None,
) -> Candidates:
    """Selects the highest-scoring unrated businesses of each history, and builds their features.

    The features are, in order: `scores` and each signal; their z-scores among the candidates; the item
    features; their means over the history; log(1 + history length); the similarity features, if `factors`
    is not None; the sequence features, if `sequence_features` is not None; and a constant 1.

    Args:
        histories: The n histories.
        scores: The first-stage scores, of shape (n, n_businesses).
        compute_signals: Maps candidates (n, k) to each component's standardized scores for them.
        item_features: Features of shape (n_item_features, n_businesses).
        priorities: Tie-breaking rating counts (n_businesses,). A business with 0 is never a candidate.
        candidate_count: The maximum number of candidates per history.
        factors: Business factors (n_businesses, n_factors) of unit norm, for the similarity features.
        sequence_features: The source of the features that compare a candidate with the end of the history.

    Returns:
        The candidates, with their first-stage scores and features.
    """
    rated_entries, excluded_columns = (
        (histories.row_indices, histories.stars.indices),
        np.flatnonzero(priorities == 0),
    )
    rated_scores, excluded_scores = scores[rated_entries], scores[:, excluded_columns]
    scores[rated_entries] = scores[:, excluded_columns] = -np.inf
    businesses = select_top_k(scores, min(candidate_count, len(priorities)), priorities)
    scores[rated_entries], scores[:, excluded_columns] = rated_scores, excluded_scores
    is_candidate: BoolArray = businesses != PADDING_INDEX
    columns = np.where(is_candidate, businesses, np.maximum(businesses[:, :1], 0))
    values = np.stack([select_columns(scores, columns), *compute_signals(columns)])
    z_scores = values - values.mean(axis=-1, keepdims=True)
    z_scores /= np.sqrt(np.vecdot(z_scores, z_scores) / columns.shape[1] + VARIANCE_EPSILON)[..., None]
    history_lengths = histories.compute_weighted_sums()
    history_means = [
        histories.compute_weighted_sums(feature[histories.stars.indices])
        * compute_reciprocal(history_lengths)
        for feature in item_features
    ]
    user_features = [feature[:, None] for feature in (*history_means, np.log1p(history_lengths))]
    feature_list = [*values, *z_scores, *item_features.take(columns, axis=1), *user_features]
    if factors is not None:
        feature_list += _compute_similarity_features(factors, histories.stars, columns)
    if sequence_features is not None:
        feature_list += sequence_features.compute_features(histories, columns, factors)
    features = np.ones((len(feature_list) + 1, *columns.shape), scores.dtype)
    for output, feature in zip(features, feature_list, strict=False):
        output[:] = feature
    return Candidates(businesses, np.where(is_candidate, values[0], -np.inf), np.moveaxis(features, 0, -1))


def _compute_similarity_features(
    factors: FloatArray, stars: csr_array, candidates: IndexArray
) -> list[FloatArray]:
    """Computes `SIMILARITY_FEATURE_COUNT` features of the shape of `candidates` from cosines of `factors`.

    They are the smooth maximum over the top candidates, then the maximum, smooth maximum, mean and standard
    deviation over the history in `stars`. A user vector is an average, so it hides a high similarity to one
    business.
    """
    row_count, candidate_count = candidates.shape
    if row_count > 1 and stars.nnz * candidate_count > MAX_COSINE_COUNT:
        halves = [
            _compute_similarity_features(factors, stars[rows], candidates[rows])
            for rows in (slice(row_count // 2), slice(row_count // 2, None))
        ]
        return list(np.concatenate(halves, axis=1))
    top_cosines = np.empty(
        (row_count, min(TOP_CANDIDATE_COUNT, candidate_count), candidate_count), factors.dtype
    )
    cosines, maxima = (
        np.empty((stars.nnz, candidate_count), factors.dtype),
        np.zeros(candidates.shape, factors.dtype),
    )
    for row, (start, end) in enumerate(pairwise(stars.indptr.tolist())):
        vectors = factors.take(candidates[row], axis=0)
        np.dot(vectors[:TOP_CANDIDATE_COUNT], vectors.T, out=top_cosines[row])
        if end > start:
            np.dot(factors.take(stars.indices[start:end], axis=0), vectors.T, out=cosines[start:end])
            np.maximum.reduce(cosines[start:end], out=maxima[row])
    lengths = np.diff(stars.indptr)
    averaging_matrix = csr_array(
        (
            np.repeat(compute_reciprocal(lengths).astype(factors.dtype), lengths),
            np.arange(stars.nnz),
            stars.indptr,
        ),
        (row_count, stars.nnz),
    )
    means = averaging_matrix @ cosines
    deviations = np.sqrt(np.maximum(averaging_matrix @ np.square(cosines) - np.square(means), 0))
    np.minimum(top_cosines, MAX_COSINE, out=top_cosines)
    for array in (top_cosines, cosines):
        array *= SMOOTH_MAX_SCALE
        np.exp(array, out=array)
    top_smooth_maxima, smooth_maxima = (
        np.log(mean_exponentials) / SMOOTH_MAX_SCALE
        for mean_exponentials in (
            top_cosines.mean(axis=1),
            averaging_matrix @ cosines + (lengths == 0)[:, None],
        )
    )
    return [top_smooth_maxima, maxima, smooth_maxima, means, deviations]
