"""Array types and layouts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

type IndexArray = NDArray[np.int32]
type FloatArray = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]
type DateArray = NDArray[np.datetime64]

# Of the dense operand of a sparse product. Wider blocks exceed the CPU cache, and narrower ones are dominated
# by index loads.
BLOCK_ROW_BYTES = 128


class Csr(NamedTuple):
    """A compressed sparse row matrix as plain arrays, which numba kernels accept."""

    indptr: NDArray[np.int64]
    indices: IndexArray
    data: FloatArray
