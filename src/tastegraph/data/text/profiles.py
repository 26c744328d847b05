"""Dense text profiles of users or businesses, by latent semantic analysis (LSA) of their reviews."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.data.text.tokens import ReviewTokens
from tastegraph.data.text.vocabulary import (
    Vocabulary,
    apply_tf_idf,
    build_vocabulary,
    count_terms,
    require_tokens,
)
from tastegraph.numerics.arrays import BoolArray, IndexArray
from tastegraph.numerics.indices import compact_indices
from tastegraph.numerics.products import multiply_sparse_dense
from tastegraph.numerics.reciprocal import compute_reciprocal

type Profiles = NDArray[Any]  # float32; `multiply_sparse_dense` keeps the type, but is annotated as float64

MAX_TERM_COUNT = 4096
MAX_BASIS_GROUPS = 2000  # the basis is fitted on a sample of this many users or businesses
BLOCK_TOKEN_COUNT = 1 << 24  # bounds the size of a term matrix
POWER_ITERATIONS, OVERSAMPLING = 2, 8  # of the randomized SVD
RELATIVE_TOLERANCE = 1e-5  # of the total variance; a component with less is rounding error


def iter_term_weights(
    tokens: ReviewTokens, vocabulary: Vocabulary, groups: IndexArray
) -> Iterator[csr_array]:
    """Yields the TF-IDF matrix (n_groups, n_terms) in consecutive blocks of rows.

    `groups` has the group of each review, shape (n_ratings,). The last group has a review.
    """
    blocks = np.cumsum(np.bincount(groups, tokens.lengths)) // BLOCK_TOKEN_COUNT
    starts = np.flatnonzero(np.diff(blocks, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(blocks)], strict=True):
        rows = np.flatnonzero((groups >= start) & (groups < stop))
        counts = count_terms(tokens[rows], vocabulary, groups[rows] - start, stop - start)
        yield apply_tf_idf(counts, vocabulary.inverse_frequencies)


def compute_lsa_profiles(train: Ratings, groups: IndexArray, dimension_count: int, seed: int) -> Profiles:
    """Returns the principal components of each group's TF-IDF vector.

    Args:
        train: The training set, with tokens.
        groups: The user or business of each rating, shape (n_ratings,), numbered without gaps.
        dimension_count: The maximum number of components.
        seed: The seed of the sample and of the randomized SVD.

    Returns:
        Profiles (n_groups, n_dimensions), by descending variance. A group without terms has zeros.
    """
    tokens, vocabulary = require_tokens(train), build_vocabulary(train).truncate_terms(MAX_TERM_COUNT)
    rng = np.random.default_rng(seed)
    # Groups are sampled in proportion to their text, since short profiles are mostly noise.
    token_counts = np.bincount(groups, tokens.lengths)
    priorities = token_counts / rng.exponential(size=len(token_counts))
    sampled = np.argsort(-priorities, kind="stable")[: min(MAX_BASIS_GROUPS, np.count_nonzero(token_counts))]
    is_sampled = np.zeros(len(token_counts), bool)
    is_sampled[sampled] = True

    def iter_blocks(group_mask: BoolArray) -> Iterator[csr_array]:
        rows = np.flatnonzero(group_mask[groups])
        return iter_term_weights(tokens[rows], vocabulary, compact_indices(group_mask)[groups[rows]])

    sample = np.vstack([block.toarray() for block in iter_blocks(is_sampled)])
    mean, has_terms = sample.mean(axis=0), sample.any(axis=1)
    sample -= mean
    basis, sample_profiles = _compute_principal_components(sample, dimension_count, rng)
    profiles = np.zeros((len(token_counts), basis.shape[1]), np.float32)
    profiles[is_sampled] = sample_profiles * has_terms[:, None]
    is_remaining = ~is_sampled & (token_counts > 0)
    if len(remaining := np.flatnonzero(is_remaining)):
        for block in iter_blocks(is_remaining):
            block_groups, remaining = np.split(remaining, [block.shape[0]])
            projected = multiply_sparse_dense(block, basis) - mean @ basis
            profiles[block_groups] = projected * (np.diff(block.indptr) > 0)[:, None]
    return profiles


def normalize_profiles(profiles: Profiles, whitening: float = 0.5) -> Profiles:
    """Returns `profiles` with each column divided by its RMS to the power `whitening`, then unit rows."""
    scaled = profiles * compute_reciprocal(np.mean(profiles**2, axis=0, dtype=float) ** (whitening / 2))
    scaled *= compute_reciprocal(np.linalg.norm(scaled, axis=1))[:, None]
    return scaled.astype(np.float32)


def _compute_principal_components(
    centered: Profiles, max_count: int, rng: np.random.Generator
) -> tuple[Profiles, Profiles]:
    """Returns 1 to `max_count` leading right singular vectors as columns, and `centered` times them."""
    axes = rng.standard_normal((centered.shape[1], max_count + OVERSAMPLING), np.float32)
    for _ in range(POWER_ITERATIONS):
        axes = np.linalg.qr(centered.T @ (centered @ axes))[0]
    projected = centered @ axes
    variances, rotation = np.linalg.eigh(projected.T @ projected)
    count = np.clip(np.count_nonzero(variances > RELATIVE_TOLERANCE * variances.sum()), 1, max_count)
    rotation = np.ascontiguousarray(rotation[:, ::-1][:, :count])
    return axes @ rotation, projected @ rotation
