"""Sparse-dense product for a narrow dense block, with each row's sums kept in vector registers."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from tastegraph.numerics.arrays import BLOCK_ROW_BYTES, Csr, FloatArray
from tastegraph.numerics.jit import jit_kernel

LANES = BLOCK_ROW_BYTES // 8  # of float64
CACHE_LINE_BYTES = 64
PREFETCH_DISTANCE = 24  # entries of the sparse matrix
TILE_ROWS = 128  # of a product, which stay in the L1 cache while they are transposed


def allocate_block(row_count: int, dtype: DTypeLike = float) -> FloatArray:
    """Returns zeros aligned to a cache line: (row_count, LANES) float64 or (row_count, 2 * LANES) float32."""
    buffer = np.zeros(row_count * LANES + CACHE_LINE_BYTES // 8)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // 8
    return buffer[start : start + row_count * LANES].reshape(row_count, LANES).view(dtype)


@jit_kernel
def multiply_block(matrix: Csr, block: FloatArray, products: FloatArray, block_index: int) -> None:
    """Writes `matrix` (n, k) @ `block` (k, lanes) to `products[:, block_index]`; see `allocate_block`.

    `products` has the shape (n, n_blocks, lanes).
    """
    for row in range(len(products)):
        start, end = matrix.indptr[row], matrix.indptr[row + 1]
        _gather_row(
            products, row * products.shape[1] + block_index, block, matrix.indices, matrix.data, start, end
        )


@jit_kernel
def multiply_block_transposed(matrix: Csr, block: FloatArray, output: FloatArray) -> None:
    """Writes the first rows of (`matrix` (n, k) @ `block` (k, lanes)).T to `output` (at most lanes, n)."""
    tile = np.empty((TILE_ROWS, block.shape[1]), block.dtype)
    for start in range(0, output.shape[1], TILE_ROWS):
        row_count = min(TILE_ROWS, output.shape[1] - start)
        for index in range(row_count):
            first, end = matrix.indptr[start + index], matrix.indptr[start + index + 1]
            _gather_row(tile, index, block, matrix.indices, matrix.data, first, end)
        for lane in range(len(output)):
            for index in range(row_count):
                output[lane, np.uint64(start + index)] = tile[index, lane]


@jit_kernel
def multiply_block_rows(matrix: Csr, rows: np.ndarray, block: FloatArray, product: FloatArray) -> None:
    """Writes only the `rows` of `matrix` (n, k) @ `block` (k, lanes) to `product` (n, lanes)."""
    for index in range(len(rows)):
        row = rows[index]
        _gather_row(
            product, row, block, matrix.indices, matrix.data, matrix.indptr[row], matrix.indptr[row + 1]
        )


@jit_kernel
def multiply_block_twice(
    matrix: Csr, second_values: FloatArray, block: FloatArray, product: FloatArray
) -> None:
    """Computes B.T @ (`matrix` @ `block`), where B has the sparsity pattern of `matrix`.

    Each row of the intermediate product is consumed immediately, so that it stays in the CPU cache.

    Args:
        matrix: The sparse matrix (n, k).
        second_values: The stored values of B (nnz,).
        block: The dense input (k, lanes), from `allocate_block`.
        product: Output (k, lanes), from `allocate_block`.
    """
    product[:] = 0.0
    inner = product[:1].copy()
    for row in range(len(matrix.indptr) - 1):
        start, end = matrix.indptr[row], matrix.indptr[row + 1]
        _gather_row(inner, 0, block, matrix.indices, matrix.data, start, end)
        _scatter_row(inner, 0, product, matrix.indices, second_values, start, end)


@intrinsic
def _gather_row(
    _: Any, row_matrix: Any, row: Any, block: Any, columns: Any, values: Any, start: Any, end: Any
) -> Any:
    """Computes row_matrix[row] = sum(values[i] * block[columns[i]] for i in range(start, end)).

    For the equivalent loop, numba stores the sums to memory after every term, which takes twice as long.
    """
    return _build_row_loop(row_matrix, block, columns, values, scatter=False)


@intrinsic
def _scatter_row(
    _: Any, row_matrix: Any, row: Any, block: Any, columns: Any, values: Any, start: Any, end: Any
) -> Any:
    """Computes block[columns[i]] += values[i] * row_matrix[row] for i in range(start, end)."""
    return _build_row_loop(row_matrix, block, columns, values, scatter=True)


def _build_row_loop(row_matrix: Any, block: Any, columns: Any, values: Any, scatter: bool) -> Any:
    """Returns the signature and LLVM code generator of `_scatter_row` if `scatter`, else `_gather_row`."""
    lanes, index_type = BLOCK_ROW_BYTES * 8 // block.dtype.bitwidth, ir.IntType(32)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector_type = ir.VectorType(context.get_value_type(block.dtype), lanes)

        def get_element_pointer(argument: int, offset: Any, element_type: Any = None) -> Any:
            data = context.make_array(signature.args[argument])(context, builder, arguments[argument]).data
            return builder.gep(
                builder.bitcast(data, element_type.as_pointer()) if element_type else data, [offset]
            )

        row_pointer = get_element_pointer(0, arguments[1], vector_type)
        accumulator = cgutils.alloca_once_value(
            builder, builder.load(row_pointer, align=8) if scatter else vector_type(None)
        )
        entry_count = context.make_array(columns)(context, builder, arguments[3]).nitems
        with cgutils.for_range(builder, arguments[6], start=arguments[5]) as loop:
            later = builder.add(loop.index, cgutils.intp_t(PREFETCH_DISTANCE))
            later = builder.select(builder.icmp_signed("<", later, entry_count), later, loop.index)
            later_pointer = get_element_pointer(2, builder.load(get_element_pointer(3, later)), vector_type)
            for byte_offset in (0, CACHE_LINE_BYTES):
                _emit_prefetch(builder, later_pointer, byte_offset)
            block_pointer = get_element_pointer(
                2, builder.load(get_element_pointer(3, loop.index)), vector_type
            )
            source, target = (accumulator, block_pointer) if scatter else (block_pointer, accumulator)
            first_lane = builder.insert_element(
                vector_type(None), builder.load(get_element_pointer(4, loop.index)), index_type(0)
            )
            weight = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(index_type, lanes)(None))
            term = builder.fmul(weight, builder.load(source, align=8), flags=["contract"])
            total = builder.fadd(builder.load(target, align=8), term, flags=["contract"])
            builder.store(total, target, align=8)
        builder.store(builder.load(accumulator), row_pointer, align=8)

    return types.void(row_matrix, types.intp, block, columns, values, types.intp, types.intp), generate_code


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Prefetches the cache line of `array[offset]`. An `offset` out of bounds is safe."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        _emit_prefetch(builder, builder.gep(data, [arguments[1]]))

    return types.void(array, types.intp), generate_code


def _emit_prefetch(builder: Any, pointer: Any, byte_offset: int = 0) -> None:
    int32 = cgutils.int32_t
    address = builder.gep(builder.bitcast(pointer, cgutils.voidptr_t), [int32(byte_offset)])
    function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
    prefetch_function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    builder.call(prefetch_function, [address, int32(0), int32(3), int32(1)])
