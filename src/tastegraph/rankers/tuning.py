"""Selects a ranker's hyperparameters on a validation set held out from the training ratings."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import Any

from tastegraph.data.ratings import Ratings
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.estimators.base import clone, fit_estimator, is_built_in, make_cache_key
from tastegraph.estimators.search import GridSearch, ParameterUpdate
from tastegraph.metrics.ranking import RankedLists, compute_mean_ndcg, sample_test_users
from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.lists import compute_top_k_lists
from tastegraph.rankers.thresholds import resolve_relevant_stars
from tastegraph.rankers.variants import VariantRanker, compute_variant_lists

MAX_VALIDATION_USERS = 2000
MAX_GROUP_SIZE = 8  # the fitted rankers of a group are in memory together


@dataclass
class TunedRanker(GridSearch[Ranker], Ranker):
    """A ranker with the hyperparameters that maximize validation nDCG at `top`. The loss is 1 - nDCG."""

    top: int = 10
    relevant_stars: float | None = None

    model_key = "tuned_ranker"

    def compute_fold_losses(
        self, model: Ranker, updates: Sequence[ParameterUpdate], fold: Fold
    ) -> Iterator[float]:
        """Yields 1 - nDCG on a sample of the test users of `fold`, for each hyperparameter update."""
        relevant_stars = resolve_relevant_stars(self.relevant_stars, fold.train.scale)
        users = sample_test_users(fold.test, relevant_stars, MAX_VALIDATION_USERS, self.seed)
        losses = [0.0] * len(updates)

        def write_losses(group: Sequence[int]) -> None:
            rankers: list[Any] = map_parallel(
                lambda index: fit_estimator(clone(model, **updates[index]), fold.train), group
            )
            group_lists = (
                compute_variant_lists(rankers, fold.train, users, self.top)
                if len(rankers) > 1
                else [compute_top_k_lists(rankers[0], fold.train, users, self.top)]
            )
            for index, lists in zip(group, group_lists, strict=True):
                losses[index] = 1 - compute_mean_ndcg(RankedLists(users, lists), fold.test, relevant_stars)

        map_parallel(write_losses, _group_variants(model, updates, fold.train))
        yield from losses

    def scores(self, users: IndexArray) -> FloatArray:
        """Returns the selected ranker's scores for `users`."""
        return self.best_model_.scores(users)


def _group_variants(model: Ranker, updates: Sequence[ParameterUpdate], train: Ratings) -> list[Sequence[int]]:
    """Returns the indices of `updates`, in groups that can be scored together; see `VariantRanker`."""
    if not (isinstance(model, VariantRanker) and is_built_in(model)):  # a subclass may override the scores
        return [[index] for index in range(len(updates))]
    groups: dict[Hashable, list[int]] = {}
    for index, update in enumerate(updates):
        variant_params = clone(model, **update).get_variant_params(train)
        common_update = {name: value for name, value in update.items() if name not in variant_params}
        groups.setdefault(make_cache_key(common_update) if variant_params else index, []).append(index)
    return [part for group in groups.values() for part in batched(group, MAX_GROUP_SIZE, strict=False)]
