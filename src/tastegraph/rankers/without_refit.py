"""Fits a ranker without the protocol's validation set, as most next-item papers do (`ranking.refit`)."""

from tastegraph.data.ratings import Ratings
from tastegraph.errors import InputError
from tastegraph.estimators.base import fit_estimator, unwrap_tuned
from tastegraph.rankers.base import Ranker
from tastegraph.rankers.history import HistoryRanker


def fit_without_validation_set(ranker: Ranker, train: Ratings) -> None:
    """Fits `ranker` in place on the rows of `train` outside its `validation_mask`.

    Tuning and stacking hold out their own validation set from those rows, so the masked ratings shape no
    parameter. A `HistoryRanker` then receives them as input, in the histories that it scores.
    """
    if (validation_mask := train.validation_mask) is None or not validation_mask.any():
        raise InputError(
            "ranking.refit: false needs a validation set, and this split has none. Use `split.kind: last`, "
            "or a given split with a validation file.",
            overrides=[{"ranking.refit": "true"}],
        )
    fit_estimator(
        ranker, train.get_or_compute("without validation set", lambda: train.take(~validation_mask))
    )
    if isinstance(fitted := unwrap_tuned(ranker), HistoryRanker):
        fitted.update_histories(train)
