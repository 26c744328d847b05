"""Computes entries of W^j D, where W = P Q is Sawant's recommendation power, without storing any W^j.

P and Q are the user-to-business and business-to-user transition matrices, and D holds the residuals.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tastegraph.data.ratings import Ratings, radix_argsort
from tastegraph.models.neighborhood.coarsening import coarsen_ratings
from tastegraph.models.neighborhood.query_chunks import map_query_chunks
from tastegraph.models.walks.extrapolation import MIN_DEGREE, WalkSpectrum, is_extrapolation_faster
from tastegraph.models.walks.reordering import reorder_for_locality
from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.jit import jit_inline, jit_nonallocating
from tastegraph.numerics.parallel import map_parallel
from tastegraph.numerics.products import get_lane_count
from tastegraph.numerics.sparse_dense import (
    allocate_block,
    multiply_block_rows,
    multiply_block_twice,
    prefetch,
)
from tastegraph.numerics.transpose import transpose_matrix

# With more ratings, steps after the second use float32: half the time, and 7 significant digits.
MAX_FLOAT64_RATINGS = 100_000
# With fewer ratings for each intermediate node, storing its values costs more than scattering them at once.
MIN_STORED_NODE_DEGREE = 8


class WalkPlan(NamedTuple):
    """The direction in which entries (u, b) are evaluated: from u to b, or from b to u.

    `first` maps a source to intermediate nodes, and `second` maps those to the nodes of the state vector. The
    dot product of the state with a target's row of `last` gives the entry.
    """

    first: Csr
    second: Csr
    last: Csr
    state_size: int  # the length of the state vector


def compute_power_terms(
    table: Ratings,
    residuals: Csr,
    rows: IndexArray,
    columns: IndexArray,
    term_count: int,
    may_extrapolate: bool = False,
) -> FloatArray:
    """Computes (W^j D)[row, column] for j from 1 to `term_count`.

    The direction depends only on `table`, so the result of a pair is independent of the other pairs.

    Args:
        table: The ratings that define W.
        residuals: The transpose of D (columns of D, table.n_users).
        rows: The row of each pair (n,).
        columns: The column of each pair (n,).
        term_count: The highest power of W.
        may_extrapolate: Whether the high powers may have an absolute error like that of float32, where they
            otherwise have such a relative error; see `should_extrapolate`.

    Returns:
        An array (term_count, n).
    """
    terms = np.empty((term_count, len(rows)))
    forward = bool((table.business_counts**2).sum() <= table.user_counts.take(residuals.indices).sum())
    terms[0] = map_query_chunks(
        partial(_compute_first_term, _build_walk_plan(table, residuals, forward)),
        *_orient_pairs(rows, columns, forward),
    )
    if term_count == 1:
        return terms

    reordering = table.get_or_compute("locality order", lambda: reorder_for_locality(table))
    reordered = table.get_or_compute("reordered", lambda: coarsen_ratings(table, reordering))
    new_user_indices = np.asarray(reordering.users)
    queries = residuals._replace(indices=new_user_indices[residuals.indices]), new_user_indices[rows], columns
    degree = term_count
    if may_extrapolate and term_count > MIN_DEGREE:
        spectrum = table.get_or_compute("walk spectrum", lambda: WalkSpectrum.from_ratings(reordered))
        degree = spectrum.select_degree(term_count)
    _compute_higher_terms(reordered, *queries, terms[1:degree])
    if degree < term_count:
        spectrum.extrapolate_terms(terms, degree, *queries)
    return terms


def should_extrapolate(table: Ratings) -> bool:
    """Returns whether the walks on `table` are in float32, and faster with `may_extrapolate`."""
    return len(table) > MAX_FLOAT64_RATINGS and is_extrapolation_faster(table)


def compute_transition_probabilities(table: Ratings) -> tuple[FloatArray, FloatArray]:
    """Returns the entries (n_ratings,) of P and of Q for the ratings of `table`."""
    return table.get_or_compute(
        "transition probabilities",
        lambda: (
            table.weights / np.bincount(table.users, table.weights).take(table.users),
            table.weights / np.bincount(table.businesses, table.weights).take(table.businesses),
        ),
    )


def _build_walk_plan(table: Ratings, residuals: Csr, forward: bool) -> WalkPlan:
    user_to_business, business_to_user = map(table.to_user_csr, compute_transition_probabilities(table))
    if forward:
        by_business = table.get_or_compute(
            "business to user", lambda: transpose_matrix(business_to_user, table.n_businesses)
        )
        return WalkPlan(user_to_business, by_business, residuals, table.n_users)
    return WalkPlan(residuals, business_to_user, user_to_business, table.n_businesses)


def _orient_pairs(
    rows: IndexArray, columns: IndexArray, forward: bool
) -> tuple[IndexArray, IndexArray, np.ndarray]:
    """Returns the source and the target of each pair, and the permutation that sorts the sources."""
    sources, targets = (rows, columns) if forward else (columns, rows)
    return sources, targets, radix_argsort(sources, int(sources.max(initial=0)) + 1)


def _compute_higher_terms(
    table: Ratings, residuals: Csr, rows: IndexArray, columns: IndexArray, terms: FloatArray
) -> None:
    """Writes the terms for j >= 2 to `terms` (term_count - 1, n); see `compute_power_terms`.

    Walks of this length have dense states, so a block of sources is propagated at once.
    """
    forward = bool(np.count_nonzero(table.user_counts) <= np.count_nonzero(np.diff(residuals.indptr)))
    plan = _build_walk_plan(table, residuals, forward)
    dtype: Any = np.float32 if len(table) > MAX_FLOAT64_RATINGS else np.float64
    steps = _StepPair(table, forward, dtype)
    last = csr_array(plan.last[::-1], (len(plan.last.indptr) - 1, plan.state_size))

    def propagate_block(pairs: np.ndarray) -> None:
        state, block_term = allocate_block(plan.state_size, dtype), np.empty(len(pairs))
        block_sources, lanes = np.unique(sources[pairs], return_inverse=True)
        _scatter_sources(plan, block_sources, state)
        # The last step needs only the nodes that the targets read, which lie mostly in one community.
        final_nodes = np.flatnonzero(np.bincount(last[np.unique(targets[pairs])].indices))
        for term, next_state in zip(terms, steps.iter_states(state, len(terms), final_nodes), strict=True):
            _gather_targets(plan.last, targets[pairs], next_state, lanes, block_term)
            term[pairs] = block_term

    sources, targets, order = _orient_pairs(rows, columns, forward)
    if not forward:  # a block gets columns of one community, as it otherwise gets rows
        order = order[np.argsort(_compute_mean_indices(residuals)[sources[order]], kind="stable")]
    source_starts, lane_count = np.flatnonzero(np.diff(sources[order], prepend=-1)), get_lane_count(dtype)
    map_parallel(propagate_block, np.split(order, source_starts[lane_count::lane_count]))


def _compute_mean_indices(matrix: Csr) -> FloatArray:
    """Returns the mean column index of the entries in each row of `matrix`, or 0 for an empty row."""
    cumulative_sums = np.append(0, np.cumsum(matrix.indices, dtype=np.int64))
    return np.diff(cumulative_sums[matrix.indptr]) / np.maximum(np.diff(matrix.indptr), 1)


class _StepPair:
    """Two steps on the graph of `table` in `dtype`: between users if `forward`, else between businesses."""

    def __init__(self, table: Ratings, forward: bool, dtype: Any) -> None:
        user_to_business, business_to_user = (
            side.astype(dtype, copy=False) for side in compute_transition_probabilities(table)
        )
        by_intermediate_node, by_state_node = (
            (table.to_business_csr, table.to_user_csr)
            if forward
            else (table.to_user_csr, table.to_business_csr)
        )
        self.first = by_intermediate_node(user_to_business)
        self.intermediate_nodes = np.arange(len(self.first.indptr) - 1)
        self.is_fused = len(table) < MIN_STORED_NODE_DEGREE * len(self.intermediate_nodes)
        self.second = (by_intermediate_node if self.is_fused else by_state_node)(business_to_user)

    def iter_states(self, state: FloatArray, count: int, final_nodes: np.ndarray) -> Iterator[FloatArray]:
        """Yields the `count` blocks that follow `state`, in reused memory.

        Of the last one, only the rows `final_nodes` are valid.
        """
        buffer = allocate_block(len(state if self.is_fused else self.intermediate_nodes), state.dtype)
        for nodes in [np.arange(len(state))] * (count - 1) + [final_nodes]:
            if self.is_fused:
                multiply_block_twice(self.first, self.second.data, state, buffer)
                state, buffer = buffer, state
            else:
                multiply_block_rows(self.first, self.intermediate_nodes, state, buffer)
                multiply_block_rows(self.second, nodes, buffer, state)
            yield state


def _compute_first_term(plan: WalkPlan, sources: IndexArray, targets: IndexArray) -> FloatArray:
    """Returns the term (n,) for j = 1, of pairs sorted by source."""
    term = np.empty(len(sources))
    _fill_first_term(plan, sources, targets, np.zeros(plan.state_size), term)
    return term


@jit_nonallocating
def _fill_first_term(
    plan: WalkPlan, sources: IndexArray, targets: IndexArray, state: FloatArray, term: FloatArray
) -> None:
    """Writes `term`. Two steps reach few nodes, so each walk is sparse in the workspace of zeros `state`."""
    first, second, last, state_size = plan
    update_count = 0
    for pair in range(len(sources)):
        source = sources[pair]
        if pair == 0 or sources[pair - 1] != source:
            update_count = _scatter_source(first, second, source, state)
        term[pair] = _gather_target(last, targets[pair], state)
        if pair + 1 == len(sources) or sources[pair + 1] == source:
            continue
        if 4 * update_count > state_size:
            for node in range(state_size):
                state[node] = 0.0
            continue
        for first_entry in range(first.indptr[source], first.indptr[source + 1]):
            row = first.indices[first_entry]
            for entry in range(np.uint64(second.indptr[row]), np.uint64(second.indptr[row + 1])):
                state[np.uint32(second.indices[entry])] = 0.0


@jit_nonallocating
def _scatter_sources(plan: WalkPlan, sources: IndexArray, state: FloatArray) -> None:
    """Adds the first two steps from each of `sources` to its lane of `state` (state_size, lanes)."""
    for lane in range(len(sources)):
        _scatter_source(plan.first, plan.second, sources[lane], state[:, lane])


@jit_nonallocating
def _gather_targets(
    last: Csr, targets: IndexArray, state: FloatArray, lanes: np.ndarray, term: FloatArray
) -> None:
    """Writes the entry of each of `targets` (n,) to `term` (n,), from its lane in `lanes` (n,) of `state`."""
    for pair in range(len(targets)):
        term[pair] = _gather_target(last, targets[pair], state[:, lanes[pair]])


@jit_inline
def _scatter_source(first: Csr, second: Csr, source: int, state: FloatArray) -> int:
    """Adds row `source` of `first` @ `second` to `state` (state_size,), and returns the number of updates."""
    update_count, source_end = 0, first.indptr[source + 1]
    for first_entry in range(first.indptr[source], source_end):
        upcoming_start = second.indptr[first.indices[min(first_entry + 2, source_end - 1)]]
        for cache_line in range(3):
            prefetch(second.indices, upcoming_start + 16 * cache_line)
            prefetch(second.data, upcoming_start + 8 * cache_line)
        intermediate_node, weight = first.indices[first_entry], first.data[first_entry]
        start, end = second.indptr[intermediate_node], second.indptr[intermediate_node + 1]
        update_count += end - start
        for entry in range(np.uint64(start), np.uint64(end)):
            state[np.uint32(second.indices[entry])] += weight * second.data[entry]
    return update_count


@jit_inline
def _gather_target(last: Csr, target: int, state: FloatArray) -> float:
    """Returns the dot product of row `target` of `last` with `state` (state_size,)."""
    total = 0.0
    for entry in range(np.uint64(last.indptr[target]), np.uint64(last.indptr[target + 1])):
        total += last.data[entry] * state[np.uint32(last.indices[entry])]
    return total
