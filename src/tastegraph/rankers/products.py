"""Sparse matrix products for rankers. Small products use SciPy: loading the JIT kernels takes a second."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings
from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.products import (
    convert_to_block,
    get_csr_arrays,
    get_lane_count,
    multiply_sparse_dense,
    should_use_jit,
)
from tastegraph.numerics.row_blocks import iter_row_slices
from tastegraph.rankers.standardization import compute_log_lifts, convert_to_log_lifts

type ScoreMatrix = csr_array | FloatArray  # one row per history

MAX_FLOAT64_PAIRS = 500_000  # n_users * n_businesses
# The cost of one sparse multiply-add relative to a dense one: with SciPy, and with the JIT kernels for a
# sparse result and for a dense one.
SPARSE_COST_RATIO, JIT_SPARSE_COST_RATIO, JIT_SCATTER_COST_RATIO = 25, 40, 8
MIN_GATHER_COLUMN_COUNT = 3000  # with fewer, whole rows take less time than compiling another kernel
MAX_BUFFERED_TERMS = 1 << 24  # beyond it, SciPy sizes a sparse product in a first pass


def select_dtype(train: Ratings) -> np.dtype[Any]:
    """Returns float32, which is twice as fast, if `train` exceeds `MAX_FLOAT64_PAIRS`; otherwise float64."""
    return np.dtype(np.float32 if train.n_users * train.n_businesses > MAX_FLOAT64_PAIRS else np.float64)


def build_interaction_matrix(train: Ratings, user_power: float = 0, business_power: float = 0) -> csr_array:
    """Builds the degree-normalized interaction matrix of `train`, of shape (n_users, n_businesses).

    The entry of a rated pair (u, b) is n(u)^-user_power * n(b)^-business_power, where n counts ratings.
    The default powers give a binary matrix.
    """
    values = (train.user_counts ** -float(user_power))[train.users]
    values *= (train.business_counts ** -float(business_power))[train.businesses]
    indptr, indices, _ = train.to_user_csr()
    return csr_array(
        (values.astype(select_dtype(train)), indices, indptr.astype(np.int32)),
        (train.n_users, train.n_businesses),
    )


@dataclass
class SparseOperator:
    """Right-multiplies score matrices by `matrix` (m, p), keeping them sparse while that is faster."""

    matrix: csr_array

    def multiply(self, scores: ScoreMatrix) -> ScoreMatrix:
        """Returns `scores @ matrix` for `scores` of shape (n, m), in sparse or dense format."""
        if isinstance(scores, csr_array) and self._is_sparse_faster(scores, JIT_SPARSE_COST_RATIO):
            return self.multiply_sparse(scores)
        if should_use_jit(self.matrix, scores.shape[0]):
            return multiply_sparse_dense(self._transposed, _convert_to_columns(scores)).T
        return (scores.toarray(order="F") if isinstance(scores, csr_array) else scores) @ self.matrix

    def multiply_sparse(self, scores: csr_array) -> csr_array:
        """Returns `scores @ matrix` for `scores` of shape (n, m), with unsorted indices."""
        shape, capacity = (scores.shape[0], self.matrix.shape[1]), self._count_terms(scores)
        if not should_use_jit(self.matrix, shape[0]) or capacity > MAX_BUFFERED_TERMS:
            return scores @ self.matrix
        from tastegraph.numerics.sparse_sparse import multiply_to_sparse

        sums = np.zeros(shape[1], np.result_type(scores.dtype, self.matrix.dtype))
        indptr, indices, values = product = Csr(
            np.empty(shape[0] + 1, np.int32), np.empty(capacity, np.int32), np.empty(capacity, sums.dtype)
        )
        multiply_to_sparse(get_csr_arrays(scores), get_csr_arrays(self.matrix), sums, product)
        return csr_array((values[: indptr[-1]], indices[: indptr[-1]], indptr), shape)

    def multiply_dense(self, scores: ScoreMatrix, out: FloatArray | None = None) -> FloatArray:
        """Returns `scores @ matrix` for `scores` of shape (n, m), in `out` or a new C-contiguous array."""
        row_count = scores.shape[0]
        if out is None:
            out = np.empty((row_count, self.matrix.shape[1]), self.matrix.dtype)
        # A dense product must be transposed, which alone costs one multiply-add per output element.
        if isinstance(scores, csr_array) and self._is_sparse_faster(scores, JIT_SCATTER_COST_RATIO, out.size):
            self._multiply_sparse_to_dense(scores, out)
        elif should_use_jit(self.matrix, row_count):
            from tastegraph.numerics.sparse_dense import multiply_block_transposed

            for rows in iter_block_slices(row_count, out.dtype):
                block = convert_to_block(_convert_to_columns(scores[rows]), out.dtype)
                multiply_block_transposed(get_csr_arrays(self._transposed), block, out[rows])
        else:
            out[:] = self.multiply(scores)
        return out

    def compute_log_lifts(self, scores: ScoreMatrix, candidates: IndexArray | None) -> FloatArray:
        """Returns `compute_log_lifts(scores @ matrix, candidates)`. It may skip the other columns."""
        if (
            candidates is None
            or not isinstance(scores, csr_array)
            or not self._is_gather_faster(scores, candidates)
        ):
            return compute_log_lifts(self.multiply_dense(scores), candidates)
        from tastegraph.numerics.sparse_sparse import multiply_selected

        values, buffer = (np.zeros(shape, self.matrix.dtype) for shape in (candidates.shape, scores.shape[1]))
        multiply_selected(
            get_csr_arrays(scores), get_csr_arrays(self._transposed), candidates, buffer, values
        )
        return convert_to_log_lifts(values, scores @ self._row_means)

    def _multiply_sparse_to_dense(self, scores: csr_array, out: FloatArray) -> None:
        if should_use_jit(self.matrix, scores.shape[0]):
            from tastegraph.numerics.sparse_sparse import multiply_to_dense

            multiply_to_dense(get_csr_arrays(scores), get_csr_arrays(self.matrix), out)
            return
        # `toarray` sums duplicate entries, in a third of the time of SciPy's sparse-sparse product.
        terms = self.matrix[scores.indices]
        values = (terms.data * np.repeat(scores.data, np.diff(terms.indptr))).astype(out.dtype, copy=False)
        csr_array((values, terms.indices, terms.indptr[scores.indptr]), out.shape).toarray(out=out)

    def _is_sparse_faster(self, scores: csr_array, jit_cost_ratio: int, dense_overhead: int = 0) -> bool:
        """Compares the cost of both products of `scores`. `dense_overhead` is in sparse multiply-adds."""
        cost_ratio = jit_cost_ratio if should_use_jit(self.matrix, scores.shape[0]) else SPARSE_COST_RATIO
        return (self._count_terms(scores) - dense_overhead) * cost_ratio < self.matrix.nnz * scores.shape[0]

    def _is_gather_faster(self, scores: csr_array, candidates: IndexArray) -> bool:
        """Returns whether a dot product for each of `candidates` takes less time than whole rows."""
        if self.matrix.shape[1] < MIN_GATHER_COLUMN_COUNT or not should_use_jit(self.matrix, len(candidates)):
            return False
        gather_count = int(np.diff(self._transposed.indptr).take(candidates).sum())
        return gather_count < self._count_terms(scores) + len(candidates) * self.matrix.shape[1]

    def _count_terms(self, scores: csr_array) -> int:
        return int(self._row_lengths.take(scores.indices).sum())

    @cached_property
    def _row_lengths(self) -> np.ndarray:
        return np.diff(self.matrix.indptr)

    @cached_property
    def _row_means(self) -> FloatArray:
        return self.matrix.sum(axis=1) / self.matrix.shape[1]

    @cached_property
    def _transposed(self) -> csr_array:
        return self.matrix.T.tocsr()


def iter_block_slices(row_count: int, dtype: DTypeLike) -> Iterator[slice]:
    """Returns slices of `row_count` rows of a `dtype` score matrix, each multiplied without a copy."""
    return iter_row_slices(row_count, get_lane_count(dtype))


def add_sparse(target: FloatArray, scores: csr_array) -> None:
    """Adds `scores` (n, m) in place to the dense `target`, which is fastest in column-major order."""
    if should_use_jit(scores, len(target)):
        from tastegraph.numerics.sparse_sparse import add_transposed

        add_transposed(get_csr_arrays(scores), target.T)
    else:
        np.add.at(target, scores.tocoo().coords, scores.data)


def _convert_to_columns(scores: ScoreMatrix) -> FloatArray:
    """Returns the dense transpose of `scores`. That of a sparse block is aligned for the kernels."""
    if not isinstance(scores, csr_array):
        return scores.T
    from tastegraph.numerics.sparse_dense import allocate_block

    is_block = scores.shape[0] == get_lane_count(scores.dtype)
    columns = (
        allocate_block(scores.shape[1], scores.dtype)
        if is_block
        else np.zeros(scores.shape[::-1], scores.dtype)
    )
    add_sparse(columns.T, scores)
    return columns
