"""Compares the sparse-dense product, which uses numba intrinsics, with SciPy's."""

import numpy as np
import pytest
from scipy import sparse

from tastegraph.numerics.arrays import Csr
from tastegraph.numerics.sparse_dense import LANES, allocate_block, multiply_block


@pytest.mark.parametrize(
    ("rows", "columns", "density"), [(1, 1, 1), (7, 3, 0), (50, 80, 0.05), (9, 70_000, 0.3)]
)
def test_multiply_block_matches_scipy(rows, columns, density):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((rows, columns), density=density, format="csr", rng=rng)
    block, products = allocate_block(columns), allocate_block(2 * rows).reshape(rows, 2, LANES)
    block[:], products[:] = rng.normal(size=(columns, LANES)), 7
    arrays = Csr(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data)
    multiply_block(arrays, block, products, 1)
    np.testing.assert_allclose(products[:, 1], matrix @ block, atol=1e-10)
    assert (products[:, 0] == 7).all()
