"""Divides the queries of a neighborhood model among threads."""

from collections.abc import Callable

import numpy as np

from tastegraph.numerics.arrays import FloatArray, IndexArray
from tastegraph.numerics.parallel import map_parallel

CHUNK_SIZE = 4096  # queries


def map_query_chunks(
    compute: Callable[[IndexArray, IndexArray], FloatArray],
    rows: IndexArray,
    columns: IndexArray,
    order: np.ndarray,
) -> FloatArray:
    """Returns `compute(rows, columns)`, of shape (..., n), from parallel calls on chunks of the queries.

    `order` (n,) is the permutation in which `compute` receives them.
    """
    chunks = np.split(order, range(CHUNK_SIZE, len(order), CHUNK_SIZE))
    sorted_results = np.concatenate(
        map_parallel(lambda chunk: compute(rows[chunk], columns[chunk]), chunks), axis=-1
    )
    results = np.empty_like(sorted_results)
    results[..., order] = sorted_results
    return results
