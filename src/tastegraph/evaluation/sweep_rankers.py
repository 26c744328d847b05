"""Scores a ranker at the points of a sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.errors import NotApplicableError
from tastegraph.estimators.base import clone, fit_estimator
from tastegraph.estimators.search import ParameterUpdate
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.sweep_grids import METRICS_BY_SECTION
from tastegraph.evaluation.sweep_scoring import SweepScorer
from tastegraph.metrics.ranking import RankedLists, find_hits
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.lists import compute_top_k_lists
from tastegraph.rankers.tuning import TunedRanker


@dataclass(frozen=True)
class RankerScorer(SweepScorer[Ranker]):
    """Computes nDCG and recall for the folds and users of `evaluator`, at its list length."""

    evaluator: RankingEvaluator

    def get_fold_indices(self) -> Sequence[int]:
        """Returns the ranked folds that have a relevant test rating; see `SweepScorer.get_fold_indices`."""
        evaluator = self.evaluator
        if indices := [index for index in range(len(evaluator)) if len(evaluator.select_users(index))]:
            return indices
        raise NotApplicableError(f"no test rating has {evaluator.relevant_stars:g} stars or more")

    def score_variants(
        self, model: Ranker, updates: Sequence[ParameterUpdate], fold: Fold, index: int
    ) -> Iterator[dict[str, Any]]:
        """Yields `ndcg`, `recall` and any `validation_ndcg`; see `SweepScorer.score_variants`."""
        train, users = fold.train, self.evaluator.select_users(index)
        top, relevant_stars = self.evaluator.length, self.evaluator.relevant_stars

        def score_variant(update: ParameterUpdate) -> dict[str, Any]:
            lists = compute_top_k_lists(fit_estimator(clone(model, **update), train), train, users, top)
            hits = find_hits(RankedLists(users, lists), fold.test, relevant_stars)
            scores = {
                metric: float(hits.compute_gains(metric, top).sum()) / len(users)
                for metric in METRICS_BY_SECTION["rankers"]
            }
            if self.validation is not None:
                tuner = TunedRanker(model, {}, top=top, relevant_stars=relevant_stars, **self.validation)
                scores["validation_ndcg"] = 1 - tuner.compute_validation_losses(model, [update], train)[0]
            return scores

        yield from map_parallel(score_variant, updates)
