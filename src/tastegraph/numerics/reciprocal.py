"""Division that is defined at zero."""

import numpy as np

from tastegraph.numerics.arrays import FloatArray


def compute_reciprocal(values: FloatArray) -> FloatArray:
    """Returns 1 / `values` where they are positive and 0 elsewhere, in the same shape. float32 is kept."""
    result = np.zeros(values.shape, np.result_type(values, np.float32))
    return np.divide(1, values, out=result, where=values > 0)
