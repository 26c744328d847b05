"""Cross-validates methods and rankers with the workflow's folds and evaluation code."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

import pandas as pd
import pyarrow as pa

from tastegraph.api.dataset import Dataset
from tastegraph.api.labels import EstimatorCollection, label_estimators, select_reference_label
from tastegraph.api.protocol import build_config
from tastegraph.api.results import (
    RankingResults,
    Results,
    build_ranking_frames,
    build_shared_frames,
    concat_by_method,
)
from tastegraph.api.threads import limit_threads, select_thread_count
from tastegraph.api.variants import resolve_items
from tastegraph.api.windows import build_ranking_windows, build_rating_windows
from tastegraph.config.metrics import MetricCollection, resolve_metrics
from tastegraph.data.splitting.validation_sets import Fold
from tastegraph.errors import InputError, NotApplicableError, locate_command_errors
from tastegraph.estimators.base import Estimator
from tastegraph.evaluation import ablations
from tastegraph.evaluation.fit_records import FitRecord
from tastegraph.evaluation.folds import Folds
from tastegraph.evaluation.lists import RankingEvaluator
from tastegraph.evaluation.ranking import DEFAULT_RANKING_REFERENCES
from tastegraph.evaluation.rating import (
    DEFAULT_RATING_REFERENCES,
    RatingEvaluator,
    extract_prediction,
    get_rating_columns,
)
from tastegraph.models.base import Model
from tastegraph.numerics.parallel import map_parallel
from tastegraph.rankers.base import Ranker


def cross_validate(
    methods: EstimatorCollection[Model],
    data: Dataset,
    *,
    kind: str | None = None,
    folds: int = 10,
    test_share: float | None = None,
    window_days: int | None = None,
    dates: Sequence[str | date] = (),
    seed: int = 0,
    reference: str | None = None,
    trials: int | None = None,
    metrics: MetricCollection = None,
    threads: int | None = None,
) -> Results:
    """Cross-validates rating prediction methods.

    Args:
        methods: One or more names from config.yaml or model instances, or a mapping from labels to these.
            A value of the mapping may also be an entry as in config.yaml, which may extend another label.
        data: The data set to split.
        kind: As `split.kind`. The default is "given" for data with a predefined split, otherwise "kfold".
        folds: The number of folds.
        test_share: The test fraction. The default is 0.1, or for a temporal split the value that was passed
            to `Dataset.filter`.
        window_days: The length of each test window of a rolling split.
        dates: The cutoff dates of a rolling split, in place of `folds`.
        seed: The random seed.
        reference: The label of the method that the others are compared with. The default is the first of the
            study's default references that is among `methods`.
        trials: The budget of every search, as `tuning.trials`.
        metrics: Additional metrics: names, functions, or a mapping from column names to functions.
        threads: The number of threads, on which no result depends. The default is every usable core. If a
            method is or contains a user's class or a command, one thread is used.

    Returns:
        The metrics of each method, its test predictions, trials and times, and the ablation table.
    """
    added_metrics = resolve_metrics("rating", metrics)
    config = build_config(
        data,
        kind=kind,
        folds=folds,
        test_share=test_share,
        window_days=window_days,
        dates=dates,
        seed=seed,
        tuning={"trials": trials},
    )
    items = label_estimators(methods)
    all_models, variants = resolve_items(items, Model, config)
    models, fold_set = (
        {label: all_models[label] for label in items},
        data.build_folds(config.split, seed, all_models),
    )
    reference = select_reference_label(reference, models, DEFAULT_RATING_REFERENCES, Model, config)
    all_tables, records = _run_folds(
        all_models,
        fold_set,
        len(fold_set),
        lambda model, _, index, fold: fold_set.predict(model, index, fold),
        threads,
    )
    tables = {label: all_tables[label] for label in models}
    ablation_rows = ablations.compare_method_variants(
        variants, fold_set, all_tables.__getitem__, added_metrics
    )
    shared = build_shared_frames("rating", {label: records[label] for label in models}, ablation_rows)
    evaluator = RatingEvaluator.from_folds(
        fold_set, list(models), lambda label: extract_prediction(tables[label])
    )
    rows = evaluator.compute_rows(reference, added_metrics)
    windows = build_rating_windows(tables, fold_set, data, config, reference, added_metrics)
    return Results(
        pd.DataFrame(rows, columns=get_rating_columns(added_metrics)).set_index("method"),
        concat_by_method(tables),
        windows,
        **shared,
    )


def cross_validate_rankers(
    rankers: EstimatorCollection[Ranker],
    data: Dataset,
    *,
    kind: str | None = None,
    folds: int = 10,
    test_share: float | None = None,
    window_days: int | None = None,
    dates: Sequence[str | date] = (),
    seed: int = 0,
    reference: str | None = None,
    trials: int | None = None,
    metrics: MetricCollection = None,
    threads: int | None = None,
    **ranking: Any,
) -> RankingResults:
    """Cross-validates `rankers`, and returns their metrics and lists.

    `ranking` takes the config keys under `ranking`, such as `cutoffs`. The other parameters are those of
    `cross_validate`.
    """
    added_metrics = resolve_metrics("ranking", metrics)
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
    items = label_estimators(rankers)
    all_models, variants = resolve_items(items, Ranker, config)
    models = {label: all_models[label] for label in items}
    reference = select_reference_label(reference, models, DEFAULT_RANKING_REFERENCES, Ranker, config)
    evaluator = RankingEvaluator(data.build_folds(config.split, seed, all_models), **config.ranking_options)
    all_tables, records = _run_folds(
        all_models, evaluator.folds, len(evaluator), evaluator.rank_fold, threads
    )
    tables = {label: all_tables[label] for label in models}
    ablation_rows = ablations.compare_ranker_variants(
        variants, evaluator, config.get_metric_options(None), all_tables.__getitem__, added_metrics
    )
    shared = build_shared_frames("ranking", {label: records[label] for label in models}, ablation_rows)
    windows = build_ranking_windows(tables, evaluator, data, config, reference, added_metrics)
    frames = build_ranking_frames(tables, evaluator, config, reference, added_metrics)
    return RankingResults(lists=concat_by_method(tables), windows=windows, **frames, **shared)


def _run_folds[E: Estimator](
    models: Mapping[str, E],
    folds: Folds,
    fold_count: int,
    run_fold: Callable[[E, str, int, Fold], tuple[pa.Table, FitRecord]],
    threads: int | None,
) -> tuple[dict[str, pa.Table], dict[str, list[FitRecord]]]:
    def run_models(index: int) -> dict[str, tuple[pa.Table, FitRecord]]:
        fold, results = folds[index], {}
        for label, model in models.items():  # in sequence, since they share the fits that `fold` caches
            try:
                with locate_command_errors(f"{label}, fold {index}"):
                    results[label] = run_fold(model, label, index, fold)
            except NotApplicableError as reason:
                raise InputError(f"{label} cannot run: {reason}.") from None
        return results

    with limit_threads(select_thread_count(threads, models)):
        fold_results = map_parallel(run_models, range(fold_count))
    tables = {label: pa.concat_tables([results[label][0] for results in fold_results]) for label in models}
    return tables, {label: [results[label][1] for results in fold_results] for label in models}
