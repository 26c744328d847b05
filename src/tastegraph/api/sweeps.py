"""Scores a method or a ranker over a grid of hyperparameters, with the workflow's code."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, NamedTuple

import pandas as pd

from tastegraph.api.dataset import Dataset
from tastegraph.api.entries import create_resolver, get_default_sections
from tastegraph.api.protocol import build_config
from tastegraph.api.threads import limit_threads, select_thread_count
from tastegraph.api.variants import Item, resolve_items
from tastegraph.config.building import instantiate_spec
from tastegraph.config.sweep_resolver import resolve_grid
from tastegraph.config.sweep_schema import parse_grid
from tastegraph.config.sweeps import get_ranking_options, get_validation_options
from tastegraph.errors import InputError, NotApplicableError, locate_command_errors
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.sweep_grids import METRICS_BY_SECTION, expand_grid, get_score_columns
from tastegraph.evaluation.sweep_methods import MethodScorer
from tastegraph.evaluation.sweep_rankers import RankerScorer
from tastegraph.evaluation.sweep_scoring import SweepScorer
from tastegraph.evaluation.sweeps import build_sweep_rows
from tastegraph.models.base import Model
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.base import Ranker


class SweepResults(NamedTuple):
    """The result of `sweep`."""

    metrics: pd.DataFrame  # the rows and columns of sweeps/<name>.csv
    fold_scores: pd.DataFrame  # the hyperparameters, `fold`, and the scores on that fold


def sweep(
    data: Dataset,
    *,
    grid: Mapping[str, Any],
    method: Item[Model] | None = None,
    ranker: Item[Ranker] | None = None,
    validation: bool = False,
    kind: str | None = None,
    folds: int = 10,
    test_share: float | None = None,
    window_days: int | None = None,
    dates: Sequence[str | date] = (),
    seed: int = 0,
    trials: int | None = None,
    threads: int | None = None,
    **ranking: Any,
) -> SweepResults:
    """Scores `method` or `ranker` on the test sets at each point of `grid`.

    The scores describe sensitivity, and must not select hyperparameters: `tune` does that.

    Args:
        data: The data set to split.
        grid: The values of one or two hyperparameters, by name. Any others that are tuned stay tuned.
        method: The name of a method in config.yaml, an entry as in that file, or an instance.
        ranker: The same for a ranker. Pass exactly one of the two.
        validation: Whether to score each point on the validation sets too.
        kind, folds, test_share, window_days, dates, seed, trials, threads: As in `cross_validate`.
        **ranking: The config keys under `ranking`, such as `top`.
    """
    if (method is None) == (ranker is None):
        raise InputError("Pass exactly one of `method` and `ranker`.")
    if unused_keys := sorted(ranking.keys() & {"metrics", "cutoffs", "reference", "run"}):
        raise InputError(
            f"{', '.join(unused_keys)}: not an argument of `sweep`, which scores RMSE and MAE, or nDCG and "
            "recall at `top`. For other scores, pass a variant for each value to a cross-validation."
        )
    section, base_class = ("methods", Model) if ranker is None else ("rankers", Ranker)
    config = build_config(
        data,
        kind=kind,
        folds=folds,
        test_share=test_share,
        window_days=window_days,
        dates=dates,
        seed=seed,
        ranking=ranking,
        tuning={"trials": trials},
    )
    items: dict[str, Any] = {"sweep": method if ranker is None else ranker}
    estimator = resolve_items(items, base_class, config)[0]["sweep"]
    resolver = create_resolver(get_default_sections(), config.estimator_context)
    resolved = resolve_grid(resolver, estimator, parse_grid(grid, section, "grid"), "grid")
    values, labels = instantiate_spec(resolved["values"]), resolved["labels"]

    fold_set = data.build_folds(config.split, seed, [estimator, values])
    arguments = (fold_set, get_validation_options(config) if validation else None)
    scorer: SweepScorer[Any] = (
        MethodScorer(*arguments)
        if ranker is None
        else RankerScorer(*arguments, RankingEvaluator(arguments[0], **get_ranking_options(config)))
    )

    def score_fold(index: int) -> list[dict[str, Any]]:
        with locate_command_errors(f"fold {index}"):
            return scorer.score_fold(estimator, values, labels, index)

    try:
        with limit_threads(select_thread_count(threads, [estimator, values])):
            points_by_fold = map_parallel(score_fold, scorer.get_fold_indices())
    except NotApplicableError as reason:
        raise InputError(f"The sweep cannot run: {reason}.") from None

    rows = build_sweep_rows((point for points in points_by_fold for point in points), labels, section)
    metrics = METRICS_BY_SECTION[section]
    fold_columns = ["fold", *metrics, *[f"validation_{metrics[0]}"] * validation]
    fold_rows = [
        [*point_labels.values(), *(point[column] for column in fold_columns)]
        for points in points_by_fold
        for point_labels, point in zip(expand_grid(labels), points, strict=True)
    ]
    return SweepResults(
        pd.DataFrame(rows, columns=[*labels, *get_score_columns(section, validation, has_selection=False)]),
        pd.DataFrame(fold_rows, columns=[*labels, *fold_columns]),
    )
