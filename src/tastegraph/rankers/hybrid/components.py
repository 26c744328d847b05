"""Selects and fits the component rankers of `HybridRanker`."""

from collections.abc import Sequence
from itertools import compress

from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError, NotApplicableError
from tastegraph.estimators.base import fit_cached, unwrap_search, unwrap_tuned
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.history import HistoryRanker


def select_components(parts: Sequence[Ranker], train: Ratings, is_forward: bool) -> list[Ranker]:
    """Returns the `parts` that apply to `train` and that no other supersedes.

    Sequential parts apply only if `is_forward`: a rating that is held out at random follows no known rating.
    """
    parts = [part for part in parts if is_forward or not getattr(unwrap_search(part), "is_sequential", False)]
    superseded_keys = {getattr(unwrap_search(part), "superseded_model_key", None) for part in parts}
    parts = [part for part in parts if getattr(unwrap_search(part), "model_key", "") not in superseded_keys]
    return list(compress(parts, map_parallel(lambda part: is_applicable(part.get_surrogate(), train), parts)))


def is_applicable(component: Ranker, train: Ratings) -> bool:
    """Returns whether `component` can be fitted on `train`. The fit is cached."""
    try:
        fit_component(component, train)
    except NotApplicableError:
        return False
    return True


def fit_component(component: Ranker, train: Ratings) -> HistoryRanker:
    """Returns the cached fit of `component` on `train`, or the ranker that its search selected."""
    ranker = unwrap_tuned(fit_cached(component, train))
    if not isinstance(ranker, HistoryRanker):
        raise InputError(
            f"{type(ranker).__name__} cannot be part of a blend, because it is not a HistoryRanker."
        )
    return ranker
