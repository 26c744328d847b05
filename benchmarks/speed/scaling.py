"""Times every method and ranker on one fold of synthetic data: small, ten times larger, and skewed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import yaml
from harness import BenchmarkContext, get_first_fold, load_synthetic_data, measure_cpu_time, time_model

from tastegraph import api
from tastegraph.pipeline.bundle import BUNDLE
from tastegraph.rankers.lists import compute_top_k_lists

# In a study these methods read the sweeps' validation errors; run alone, they compute the sweeps.
SWEEP_LABELS = {
    "clustered_selected": "both cluster sweeps",
    "multistep_selected": "walk sweep",
    "hybrid_selected": None,
}
USER_COUNT = 2000


def iter_rows(context: BenchmarkContext) -> Iterator[list[str]]:
    """Yields the table's header, then a row for each method and ranker of the default config."""
    datasets = [
        load_synthetic_data(1, context.scratch_directory).filter(),
        load_synthetic_data(10, context.scratch_directory, region_count=10).filter(),
        load_synthetic_data(1, context.scratch_directory, skew=1.6).filter(),
    ]
    warmup_data = load_synthetic_data(0.05, context.scratch_directory).filter(
        min_user_reviews=3, min_business_reviews=3
    )
    labels = ("one city", "ten cities", "one skewed city")
    yield [
        "CPU seconds",
        *(f"{label}, {len(data):,} ratings" for label, data in zip(labels, datasets, strict=True)),
        "growth",
    ]

    def build_row(name: str, timer: Callable[[api.Dataset], float]) -> list[str]:
        timer(warmup_data)  # JIT warm-up
        times = [timer(data) for data in datasets]
        return [
            name,
            *(f"{time:.2g}" if time < 10 else f"{time:.0f}" for time in times),
            f"{times[1] / times[0]:.0f}",
        ]

    config = yaml.safe_load((BUNDLE / "config.yaml").read_bytes())
    for name in config["methods"]:
        if label := SWEEP_LABELS.get(name, f"`{name}`"):
            yield build_row(label, partial(_time_method, name))
    for name in config["rankers"]:
        yield build_row(f"ranker `{name}`", partial(_time_ranker, name))


def _time_method(name: str, data: api.Dataset) -> float:
    return time_model(api.method(name), data, timeout=0.3).seconds


def _time_ranker(name: str, data: api.Dataset) -> float:
    train, test, _ = get_first_fold(data)
    users = np.unique(test.users)[:USER_COUNT]

    def fit_and_rank() -> None:
        compute_top_k_lists(api.ranker(name).fit(uncached_train := replace(train)), uncached_train, users, 10)

    return measure_cpu_time(fit_and_rank, timeout=0.3)[0]
