"""Solves one weighted ridge regression per row of a sparse matrix, by conjugate gradient."""

import numpy as np

from tastegraph.numerics.arrays import Csr, FloatArray, IndexArray
from tastegraph.numerics.jit import jit_inline, jit_nonallocating
from tastegraph.numerics.padded_rows import LANES, allocate_padded, prefetch_vector
from tastegraph.numerics.simd import load_vector, make_zero_vector, store_vector, sum_lanes


def refine_solutions(
    weights: Csr, targets: FloatArray, vectors: FloatArray, solutions: FloatArray, max_steps: int
) -> None:
    """Improves, for each row, the solution x of (I + sum(weight * v v')) x = sum(target * v).

    The sums are over the row's stored entries, where v is the row of `vectors` for the entry's column.

    Args:
        weights: The weights, of shape (n, m). Its `indptr` may be a slice of that of a larger matrix.
        targets: The target of each entry of `weights.data`.
        vectors: The features of each column, of shape (m, k), from `padded_rows.pad_columns`.
        solutions: The initial solutions (n, k), which are updated in place.
        max_steps: The maximum number of steps per row. A row stops once it is solved to machine precision.
    """
    direction, residual = allocate_padded(2, solutions.shape[1], solutions.dtype)
    projections = np.empty(np.diff(weights.indptr[: len(solutions) + 1]).max(initial=0), solutions.dtype)
    tolerance = float(np.finfo(solutions.dtype).eps)
    _refine_rows(weights, targets, vectors, solutions, max_steps, tolerance, direction, residual, projections)


@jit_nonallocating
def _refine_rows(
    weights: Csr,
    targets: FloatArray,
    vectors: FloatArray,
    solutions: FloatArray,
    max_steps: int,
    tolerance: float,
    direction: FloatArray,
    residual: FloatArray,
    projections: FloatArray,
) -> None:
    """Implements `refine_solutions`. A row stops when its residual norm falls by the factor `tolerance`."""
    size, to_float = solutions.shape[1], solutions.dtype.type
    for row in range(len(solutions)):
        entries = slice(weights.indptr[row], weights.indptr[row + 1])
        columns, row_weights, row_targets = weights.indices[entries], weights.data[entries], targets[entries]
        next_columns = weights.indices[min(entries.stop, len(weights.indices) - len(columns)) :]
        for index in range(0, size, LANES):
            store_vector(direction, (index,), load_vector(solutions, (row, index), LANES))
            store_vector(residual, (index,), make_zero_vector(residual, LANES))
        step_size, squared_norm, min_squared_norm = to_float(1), to_float(0), 0.0
        for step in range(max_steps + 1):  # step 0 computes the initial residual
            _project_entries(columns, vectors, direction, projections)
            target_scale, curvature = to_float(step == 0), _compute_dot(direction, direction)
            for entry in range(len(columns)):
                weighted = row_weights[entry] * projections[entry]
                curvature += weighted * projections[entry]
                projections[entry] = weighted - target_scale * row_targets[entry]
            if step:
                if curvature <= 0:  # by underflow
                    break
                step_size = squared_norm / curvature
                for index in range(0, size, LANES):
                    change = load_vector(direction, (index,), LANES) * step_size
                    store_vector(
                        solutions, (row, index), load_vector(solutions, (row, index), LANES) + change
                    )
                if step == max_steps:
                    break
            for index in range(0, size, LANES):
                product = load_vector(direction, (index,), LANES)  # of the system matrix and `direction`
                for entry in range(len(columns)):
                    prefetch_vector(vectors, next_columns[entry], index)
                    product += load_vector(vectors, (columns[entry], index), LANES) * projections[entry]
                store_vector(residual, (index,), load_vector(residual, (index,), LANES) - product * step_size)
            previous_squared_norm, squared_norm = squared_norm, _compute_dot(residual, residual)
            if step == 0:
                min_squared_norm = tolerance * tolerance * squared_norm
            if squared_norm <= min_squared_norm:
                break
            momentum = squared_norm / previous_squared_norm if step else to_float(0)
            for index in range(0, size, LANES):
                part = load_vector(direction, (index,), LANES) * momentum
                store_vector(direction, (index,), load_vector(residual, (index,), LANES) + part)


@jit_inline
def _compute_dot(first: FloatArray, second: FloatArray) -> np.float64:
    sums = make_zero_vector(first, LANES)
    for index in range(0, len(first), LANES):
        sums += load_vector(first, (index,), LANES) * load_vector(second, (index,), LANES)
    return sum_lanes(sums)


@jit_inline
def _project_entries(
    columns: IndexArray, vectors: FloatArray, operand: FloatArray, projections: FloatArray
) -> None:
    """Writes the dot product of `operand` (k,) with each of `vectors[columns]` to `projections`."""
    for index in range(0, len(operand), LANES):
        part = load_vector(operand, (index,), LANES)
        for entry in range(len(columns)):
            total = sum_lanes(load_vector(vectors, (columns[entry], index), LANES) * part)
            projections[entry] = projections[entry] + total if index else total
