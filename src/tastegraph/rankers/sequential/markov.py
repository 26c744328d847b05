"""A Markov model of transitions between businesses, with a decay over the gap between two ratings."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from tastegraph.data.ratings import Ratings, counts_to_indptr
from tastegraph.estimators.parameter_types import NonNegative, PositiveCount, UnitInterval
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.row_blocks import iter_row_slices
from tastegraph.rankers.diffusion import DiffusionRanker
from tastegraph.rankers.history import require_rating_lags
from tastegraph.rankers.products import SparseOperator, select_dtype

BLOCK_TERM_COUNT = 1 << 18  # transitions per task of `map_parallel`, on average


@dataclass(kw_only=True)
class MarkovChain(DiffusionRanker):
    """Lists the businesses that other users rated soon after this user's latest ones.

    The score of business b is sum_i w(i) T(i, b) / (n(i)^alpha n(b)^beta), where i ranges over the user's
    ratings, w is their weight, and n counts ratings. Each user who rated b exactly g ratings after i adds
    gap_decay^(g - 1) to T(i, b), and `backward` times as much to T(b, i).

    Attributes:
        decay: The factor on a rating's weight for each later rating of the user. 0 keeps only the latest.
        gap_decay: The factor on a transition for each rating that it skips. 0 counts only adjacent ratings.
        max_gap: The maximum distance between the two ratings of a transition.
        backward: The weight of a transition in the reverse direction.
        alpha: The exponent of the source's rating count.
        beta: The exponent of the destination's rating count.
        graded: Whether to weight each rating of the user by `compute_preference`.
    """

    decay: UnitInterval = 0.7
    gap_decay: UnitInterval = 0.8
    max_gap: PositiveCount = 10
    backward: NonNegative = 0.5
    alpha: NonNegative = 0.5
    beta: NonNegative = 0.0
    graded: bool = False

    required_tables = ()
    estimated_seconds = 1.0
    disabled_at_zero = ("decay", "gap_decay", "backward", "alpha", "beta")
    model_key = "markov"

    def _fit(self, train: Ratings) -> None:
        transitions = train.get_or_compute(
            ("transitions", self.gap_decay, self.max_gap, self.backward),
            lambda: _count_transitions(train, self.gap_decay, self.max_gap, self.backward),
        ).copy()
        counts = train.business_counts.astype(transitions.dtype)
        transitions.data *= np.repeat(counts**-self.alpha, np.diff(transitions.indptr))
        if self.beta:
            transitions.data *= (counts**-self.beta)[transitions.indices]
        self.set_operators(train, transitions)


def _count_transitions(train: Ratings, gap_decay: float, max_gap: int, backward: float) -> csr_array:
    """Returns the matrix T of `MarkovChain`, of shape (n_businesses, n_businesses), with unsorted rows."""
    lags, business_count = require_rating_lags(train), train.n_businesses
    max_gap = min(max_gap if gap_decay else 1, int(lags.max()))
    forward_weights = float(gap_decay) ** np.arange(max_gap)
    weights = np.r_[backward * forward_weights[::-1], 0, forward_weights].astype(select_dtype(train))
    # Each rating has a window in `sequence`, which holds each user's businesses in order of time.
    positions = (np.cumsum(train.user_counts) - 1)[train.users] - lags
    sequence = np.empty(len(train), np.int32)
    sequence[positions] = train.businesses
    earlier_counts = np.minimum(train.user_counts[train.users] - 1 - lags, max_gap if backward else 0)
    windows = np.array(
        [
            positions - earlier_counts,
            max_gap - earlier_counts,
            earlier_counts + 1 + np.minimum(lags, max_gap),
        ],
        np.int32,
    ).take(train.business_order, axis=1)
    indptr = counts_to_indptr(train.business_counts).astype(np.int32)

    def count_block(businesses: slice) -> csr_array:
        """Sums the transitions from each rating of `businesses` by business, with a sparse product."""
        offsets = indptr[businesses.start : businesses.stop + 1]
        sequence_starts, weight_starts, lengths = windows[:, offsets[0] : offsets[-1]]
        window_indptr = counts_to_indptr(lengths).astype(np.int32)
        entries = np.arange(window_indptr[-1])
        values, targets = (
            array.take(entries + np.repeat(starts - window_indptr[:-1], lengths))
            for array, starts in ((weights, weight_starts), (sequence, sequence_starts))
        )
        by_rating = csr_array((values, targets, window_indptr), (len(lengths), business_count))
        ratings = np.arange(len(lengths), dtype=np.int32)
        indicators = csr_array((np.ones(len(ratings), weights.dtype), ratings, offsets - offsets[0]))
        return SparseOperator(by_rating).multiply_sparse(indicators)

    block_size = max(BLOCK_TERM_COUNT * business_count // int(windows[-1].sum()), 1)
    return vstack(map_parallel(count_block, iter_row_slices(business_count, block_size)), format="csr")
