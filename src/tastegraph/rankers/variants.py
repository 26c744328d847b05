"""Scores several hyperparameter settings of a ranker together, so that they share their sparse products."""

from collections.abc import Iterator, Sequence
from typing import Self

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.rankers.history import Histories, HistoryRanker
from tastegraph.rankers.lists import compute_lists_by_ranker


class VariantRanker(HistoryRanker):
    """A ranker whose variants, which differ only in `get_variant_params`, can be scored together."""

    def get_variant_params(self, train: Ratings) -> tuple[str, ...]:
        """Returns the hyperparameters in which variants that are fitted on `train` may differ."""
        raise NotImplementedError

    def iter_variant_scores(self, variants: Sequence[Self], histories: Histories) -> Iterator[FloatArray]:
        """Yields `score_histories(histories)`, up to rounding, of each of the fitted `variants` of `self`."""
        raise NotImplementedError


def compute_variant_lists[R: VariantRanker](
    variants: Sequence[R], train: Ratings, users: IndexArray, top: int
) -> IndexArray:
    """Returns `compute_top_k_lists` of each of `variants`, of shape (len(variants), len(users), top)."""
    first = variants[0]

    def score_users(batch: IndexArray) -> Iterator[FloatArray]:
        histories = first.get_user_histories(batch).select_columns(first.warm_mask_)
        return first.iter_variant_scores(variants, histories)

    return compute_lists_by_ranker(score_users, len(variants), first.warm_mask_, train, users, top)
