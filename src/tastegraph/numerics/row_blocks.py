"""Applies a chain of row-wise array operations one block at a time, in the CPU cache and in parallel."""

from collections.abc import Callable, Iterator

import numpy as np

from tastegraph.numerics.parallel import map_parallel

BLOCK_ELEMENT_COUNT = 1 << 16


def iter_row_slices(row_count: int, block_size: int) -> Iterator[slice]:
    """Returns consecutive slices of at most `block_size` rows that cover `row_count` rows."""
    return (slice(start, start + block_size) for start in range(0, row_count, block_size))


def map_row_blocks[R](
    function: Callable[..., R], *arrays: np.ndarray, block_size: int | None = None
) -> list[R]:
    """Returns the results of `function` for consecutive blocks of rows, as views of each of `arrays`.

    The arrays have equal lengths. By default, `block_size`, in rows, depends on the shape of the first.
    """
    row_count = len(arrays[0])
    block_size = block_size or max(BLOCK_ELEMENT_COUNT * row_count // max(arrays[0].size, 1), 1)
    if row_count <= block_size:
        return [function(*arrays)]
    return map_parallel(
        lambda rows: function(*(array[rows] for array in arrays)), iter_row_slices(row_count, block_size)
    )
