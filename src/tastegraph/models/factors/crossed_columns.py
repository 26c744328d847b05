"""The design matrix of a term that crosses nodes with the features of a sparse basis.

Each pair has a node and a row of the basis. The matrix has a column for each (node, feature) that occurs.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from tastegraph.data.ratings import counts_to_indptr
from tastegraph.numerics.arrays import Csr, FloatArray
from tastegraph.numerics.jit import jit_nonallocating


class NodeGroups(NamedTuple):
    """n pairs, grouped by node."""

    indptr: np.ndarray  # the offset in `order` of each node's first pair (n_nodes + 1,)
    order: np.ndarray  # uint32 (n,)


class ColumnIndex(NamedTuple):
    """The columns of a term, grouped by node."""

    indptr: np.ndarray  # the index of each node's first column (n_nodes + 1,)
    features: np.ndarray  # the basis feature of each column


class DesignMatrix(NamedTuple):
    """The matrix (n, columns) of a term. The columns with several entries are in CSC format."""

    is_repeated: np.ndarray  # whether each column has several entries
    indptr: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    single_rows: np.ndarray  # the entry of each of the other columns
    single_values: np.ndarray


class CrossedColumns:
    """Builds the columns of a term from the training pairs, and evaluates their weights for other pairs."""

    def __init__(self, basis: sparse.csr_array) -> None:
        self.feature_count = basis.shape[1]
        # With unsigned indices, numba omits the check for negative ones.
        self.basis = Csr(
            basis.indptr.astype(np.uint64), basis.indices.astype(np.uint32), basis.data.astype(np.float32)
        )

    def fit_transform(self, groups: NodeGroups, basis_rows: np.ndarray) -> DesignMatrix:
        """Sets the columns from the pairs with these `groups` and uint32 `basis_rows` (n,)."""
        entry_count = int(np.diff(self.basis.indptr).take(basis_rows).sum())
        # The pages of the unused capacity are never touched.
        features, lengths, rows = (np.empty(entry_count + 1, np.uint32) for _ in range(3))
        index, values = ColumnIndex(np.zeros_like(groups.indptr), features), np.empty(entry_count, np.float32)
        _fill_columns(
            groups,
            self.basis,
            basis_rows,
            np.zeros(self.feature_count, np.uint64),
            index,
            lengths,
            rows,
            values,
        )
        self.index = ColumnIndex(index.indptr, features[: index.indptr[-1]].copy())
        is_repeated = lengths[: index.indptr[-1]] > 1
        indptr = counts_to_indptr(lengths[: len(is_repeated)][is_repeated].astype(np.int64)).astype(np.uint64)
        repeated, single = slice(indptr[-1]), slice(indptr[-1], entry_count)
        return DesignMatrix(
            is_repeated, indptr, rows[repeated], values[repeated], rows[single][::-1], values[single][::-1]
        )

    def compute_effects(self, weights: np.ndarray, groups: NodeGroups, basis_rows: np.ndarray) -> FloatArray:
        """Returns the term (n,) with the column `weights`. A column absent from training contributes 0."""
        effects, node_weights = np.empty(len(basis_rows)), np.zeros(self.feature_count)
        _evaluate_columns(groups, self.basis, basis_rows, self.index, weights, node_weights, effects)
        return effects


@jit_nonallocating
def _fill_columns(
    groups: NodeGroups,
    basis: Csr,
    basis_rows: np.ndarray,
    cursors: np.ndarray,
    index: ColumnIndex,
    lengths: np.ndarray,
    rows: np.ndarray,
    values: np.ndarray,
) -> None:
    """Sorts each node's entries into its columns, by counting.

    Args:
        groups: The pairs of each node.
        basis: The features of each basis row.
        basis_rows: The basis row of each pair.
        cursors: Workspace of zeros (features,): a column's length, and then the offset of its next entry.
        index: Output, the columns.
        lengths: Output, the entry count of each column.
        rows: Output, the pair of each entry. Columns with several entries fill it from the start, and the
            others backward from the end.
        values: Output, the value of each entry, in the same order.
    """
    one, column_count, front, back = np.uint64(1), np.uint64(0), np.uint64(0), np.uint64(len(values))
    for node in range(len(groups.indptr) - 1):
        first_column, pairs = column_count, groups.order[groups.indptr[node] : groups.indptr[node + 1]]
        for pair in pairs:
            for entry in range(basis.indptr[basis_rows[pair]], basis.indptr[basis_rows[pair] + one]):
                # Without a branch, which would be mispredicted: a repeated feature is overwritten.
                feature = index.features[column_count] = basis.indices[entry]
                column_count += np.uint64(cursors[feature] == 0)
                cursors[feature] += one
        for column in range(first_column, column_count):
            length = lengths[column] = cursors[index.features[column]]
            is_single = np.uint64(length == one)
            back -= is_single
            cursors[index.features[column]] = back if is_single else front
            front += length - is_single
        for pair in pairs:
            for entry in range(basis.indptr[basis_rows[pair]], basis.indptr[basis_rows[pair] + one]):
                offset = cursors[basis.indices[entry]]
                rows[offset], values[offset] = pair, basis.data[entry]
                cursors[basis.indices[entry]] = offset + one
        for column in range(first_column, column_count):
            cursors[index.features[column]] = 0
        index.indptr[node + 1] = column_count


@jit_nonallocating
def _evaluate_columns(
    groups: NodeGroups,
    basis: Csr,
    basis_rows: np.ndarray,
    index: ColumnIndex,
    weights: np.ndarray,
    node_weights: FloatArray,
    effects: FloatArray,
) -> None:
    """Writes each pair's weighted sum to `effects`. `node_weights` (features,) is a workspace of zeros."""
    for node in range(len(groups.indptr) - 1):
        pairs = groups.order[groups.indptr[node] : groups.indptr[node + 1]]
        if len(pairs):
            for column in range(index.indptr[node], index.indptr[node + 1]):
                node_weights[index.features[column]] = weights[column]
            for pair in pairs:
                effects[pair] = 0
                for entry in range(
                    basis.indptr[basis_rows[pair]], basis.indptr[basis_rows[pair] + np.uint64(1)]
                ):
                    effects[pair] += basis.data[entry] * node_weights[basis.indices[entry]]
            for column in range(index.indptr[node], index.indptr[node + 1]):
                node_weights[index.features[column]] = 0
