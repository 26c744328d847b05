"""Times the walk sweep of one fold against the same computation as blocked SciPy products."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from harness import BenchmarkContext, get_first_fold, load_synthetic_data, measure_cpu_time
from scipy.sparse import csr_array

from tastegraph import api
from tastegraph.data.ratings import Ratings

DECAY = 0.5


def iter_rows(context: BenchmarkContext) -> Iterator[list[str]]:
    """Yields the table's header, then a row for each dataset."""
    yield [
        "walk sweep",
        "tastegraph, to 10 steps",
        "tastegraph, to 20",
        "scipy, to 20",
        "times faster",
        "largest difference",
    ]
    multi_region_data = load_synthetic_data(10, context.scratch_directory, region_count=10).filter()
    for label, data in (
        ("unfiltered", context.unfiltered),
        ("10 generated cities, filtered", multi_region_data),
    ):
        yield [f"{label}: {len(data):,} ratings", *_compare_implementations(*get_first_fold(data)[:2])]


def _compare_implementations(train: Ratings, test: Ratings) -> list[str]:
    _predict_with_model(train, test.take(np.arange(10)), 4)  # JIT warm-up
    short_seconds, _ = measure_cpu_time(lambda: _predict_with_model(train, test, 10))
    long_seconds, model_values = measure_cpu_time(lambda: _predict_with_model(train, test, 20))
    sample = test.take(np.isin(test.businesses, np.unique(test.businesses)[:256]))
    block_size = min(
        (16, 64, 256),
        key=lambda width: measure_cpu_time(lambda: _predict_with_scipy(train, sample, 20, width), 0)[0],
    )
    scipy_seconds, scipy_values = measure_cpu_time(lambda: _predict_with_scipy(train, test, 20, block_size))
    times = [
        f"{short_seconds:.3g} s",
        f"{long_seconds:.3g} s",
        f"{scipy_seconds:.3g} s, in blocks of {block_size}",
    ]
    return [*times, f"{scipy_seconds / long_seconds:.1f}", f"{np.abs(model_values - scipy_values).max():.0e}"]


def _predict_with_model(train: Ratings, test: Ratings, max_steps: int) -> np.ndarray:
    variants = [{"steps": steps} for steps in range(2, max_steps + 1, 2)]
    model = api.method("multistep", decay=DECAY)
    return np.array(
        [
            prediction.values
            for prediction in model.predict_variants(variants, replace(train), test.users, test.businesses)
        ]
    )


def _predict_with_scipy(train: Ratings, test: Ratings, max_steps: int, block_size: int) -> np.ndarray:
    coordinates, shape = (train.users, train.businesses), (train.n_users, train.n_businesses)
    user_transitions = csr_array((train.stars / train.user_sums[train.users], coordinates), shape)
    business_transitions = csr_array(
        (train.stars / train.business_sums[train.businesses], coordinates), shape
    ).T.tocsr()
    deviations = csr_array((train.stars - train.user_means[train.users], coordinates), shape).tocsc()
    columns, column_indices = np.unique(test.businesses, return_inverse=True)
    terms = np.zeros((max_steps // 2, len(test)))
    for start in range(0, len(columns), block_size):
        pairs = np.flatnonzero(column_indices // block_size == start // block_size)
        state = deviations[:, columns[start : start + block_size]].toarray("C")
        for term in terms:
            state = user_transitions @ (business_transitions @ state)
            term[pairs] = state[test.users[pairs], column_indices[pairs] - start]
    step_weights = DECAY ** np.arange(len(terms))[:, None]
    return train.user_means[test.users] + np.cumsum(step_weights * terms, axis=0) / np.cumsum(
        step_weights, axis=0
    )
