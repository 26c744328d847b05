"""Top-N selection with one branch per chain, group aggregation and non-personalized scores."""

import numpy as np
from scipy.sparse import csr_array

from tastegraph.numerics.arrays import BoolArray, FloatArray, IndexArray
from tastegraph.numerics.top_k import PADDING_INDEX, select_top_k
from tastegraph.rankers.thresholds import RatingScale
from tastegraph.recommend.catalog import Catalog


def get_rated_chain_mask(rated_businesses: IndexArray, chain_ids: IndexArray) -> BoolArray:
    """Returns a mask, shaped like `chain_ids`, of all branches of the chains of `rated_businesses`."""
    return np.isin(chain_ids, chain_ids[rated_businesses])


def select_lists(
    scores: FloatArray, top: int, catalog: Catalog, rated: csr_array, candidate_count: int = 0
) -> IndexArray:
    """Selects the `top` businesses of each row, with only the highest-scoring branch of each chain.

    Args:
        scores: Shape (user_count, n_businesses); -inf excludes a business.
        top: The list length.
        catalog: The source of chain ids, and of the rating counts that break ties.
        rated: Shape (user_count, n_businesses). The chains of a row's stored entries are excluded.
        candidate_count: How many of a row's highest scores to examine; 0 means `3 * top`. Rows whose list is
            incomplete are retried with four times as many.

    Returns:
        Business codes of shape (user_count, top), padded with `PADDING_INDEX`.
    """
    chain_ids, business_count = catalog.chain_ids, scores.shape[1]
    candidate_count = min(candidate_count or 3 * top, business_count)
    candidates = select_top_k(scores, candidate_count, catalog.rating_counts)
    row_offsets = business_count * np.arange(len(scores))
    keys = row_offsets[:, None] + chain_ids[candidates]
    is_kept = np.zeros(candidates.shape, bool)
    is_kept.flat[np.unique(keys, return_index=True)[1]] = True
    is_kept &= (candidates != PADDING_INDEX) & ~np.isin(
        keys, np.repeat(row_offsets, np.diff(rated.indptr)) + chain_ids[rated.indices]
    )
    list_indices = np.cumsum(is_kept, axis=1) - 1
    rows, columns = np.nonzero(is_kept & (list_indices < top))
    lists = np.full((len(scores), top), PADDING_INDEX, np.int32)
    lists[rows, list_indices[rows, columns]] = candidates[rows, columns]
    incomplete_rows = np.flatnonzero((lists[:, -1] == PADDING_INDEX) & (candidates[:, -1] != PADDING_INDEX))
    if len(incomplete_rows) and candidate_count < business_count:
        lists[incomplete_rows] = select_lists(
            scores[incomplete_rows], top, catalog, rated[incomplete_rows], 4 * candidate_count
        )
    return lists


def aggregate_least_misery(
    scores: FloatArray, candidate_mask: BoolArray, rating_counts: np.ndarray
) -> FloatArray:
    """Aggregates a group's scores by least misery: by worst rank among the users, then by mean rank.

    Ranks, unlike scores, are comparable across users and rankers.

    Args:
        scores: Shape (user_count, n_businesses).
        candidate_mask: The businesses to rank, shape (n_businesses,).
        rating_counts: Shape (n_businesses,). The higher count wins a tie in a user's scores.

    Returns:
        Scores of shape (n_businesses,); -inf for a business that is excluded for any user.
    """
    scores = np.where(candidate_mask, scores, -np.inf)
    ranks = np.array([np.argsort(np.lexsort((-rating_counts, -row))) for row in scores])
    misery = ranks.max(axis=0) + ranks.mean(axis=0) / len(rating_counts)
    return np.where(np.isneginf(scores).any(axis=0), -np.inf, -misery)


def score_lower_confidence_bound(
    stars: FloatArray | None, rating_counts: np.ndarray, scale: RatingScale
) -> FloatArray:
    """Computes non-personalized scores: `stars` minus two standard errors.

    Args:
        stars: Each business's estimated stars, shape (n_businesses,); None for implicit feedback.
        rating_counts: Shape (n_businesses,).
        scale: The rating scale. A quarter of its range is the assumed standard deviation of one rating.

    Returns:
        Scores of shape (n_businesses,). If `stars` is None, they are `rating_counts`.
    """
    if stars is None:
        return rating_counts.astype(float)
    return stars - 2 * (scale[1] - scale[0]) / 4 / np.sqrt(np.maximum(rating_counts, 1))
