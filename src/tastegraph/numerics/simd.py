"""Short vectors that a numba kernel keeps in SIMD registers.

numba vectorizes only long innermost loops, so a kernel that sums short rows would store each sum to memory
after every term. A vector supports `+`, `-` and `*` with another vector or a scalar. The functions work only
in kernels, on C-contiguous arrays, and check no bounds. An `index` is a tuple with one integer per axis, and
a `lane_count` is a compile-time constant.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from math import isqrt
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INSTRUCTIONS = {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.isub: "fsub",
    operator.mul: "fmul",
}


class VectorType(types.Type):
    """The numba type of `lane_count` floating-point numbers of type `dtype`."""

    def __init__(self, dtype: Any, lane_count: int) -> None:
        self.dtype, self.lane_count = dtype, lane_count
        super().__init__(f"Vector({dtype}, {lane_count})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: VectorType) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, vector_type.lane_count))


@intrinsic(prefer_literal=True)
def make_zero_vector(_: Any, array: Any, lane_count: Any) -> Any:
    """Returns `lane_count` zeros with the dtype of `array`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return VectorType(array.dtype, lane_count.literal_value)(array, lane_count), generate_code


@intrinsic(prefer_literal=True)
def load_vector(_: Any, array: Any, index: Any, lane_count: Any) -> Any:
    """Returns the `lane_count` consecutive elements of `array` from `index`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer_type = context.get_value_type(signature.return_type).as_pointer()
        pointer = _get_pointer(context, builder, signature, arguments)
        return builder.load(builder.bitcast(pointer, pointer_type), align=1)

    return VectorType(array.dtype, lane_count.literal_value)(array, index, lane_count), generate_code


@intrinsic
def store_vector(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Writes `vector` to consecutive elements of `array` from `index`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _get_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], builder.bitcast(pointer, arguments[2].type.as_pointer()), align=1)

    return types.void(array, index, vector), generate_code


@intrinsic
def multiply_outer(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Returns the row-major outer product of the n elements of `array` from `index`, and `vector` (n,)."""
    lanes = range(vector.lane_count)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _get_pointer(context, builder, signature, arguments)
        # A broadcast from memory is faster than a shuffle of a loaded vector.
        parts = [
            _broadcast_scalar(builder, builder.load(builder.gep(pointer, [cgutils.intp_t(lane)])), len(lanes))
            for lane in lanes
        ]
        while len(parts) > 1:
            parts = [
                _shuffle_lanes(builder, first, second, range(2 * first.type.count))
                for first, second in zip(parts[::2], parts[1::2], strict=True)
            ]
        tiled = _shuffle_lanes(builder, arguments[2], arguments[2], [*lanes] * len(lanes))
        return builder.fmul(parts[0], tiled, flags=["contract"])

    return VectorType(vector.dtype, len(lanes) ** 2)(array, index, vector), generate_code


@intrinsic
def transpose_square(_: Any, vector: Any) -> Any:
    """Returns the transpose of the row-major square matrix in `vector`."""
    size = isqrt(vector.lane_count)

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = [row * size + column for column in range(size) for row in range(size)]
        return _shuffle_lanes(builder, arguments[0], arguments[0], lanes)

    return vector(vector), generate_code


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    """Returns the sum of the lanes of `vector`, in a fixed order."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = arguments[0]
        while (count := total.type.count) > 1:
            width = min(count & -count, count // 2)  # a power of 2 that divides `count`
            parts = [
                _shuffle_lanes(builder, total, total, range(start, start + width))
                for start in range(0, count, width)
            ]
            total = reduce(builder.fadd, parts)
        return builder.extract_element(total, cgutils.int32_t(0))

    return vector.dtype(vector), generate_code


@intrinsic
def keep_where_positive(_: Any, vector: Any, condition: Any) -> Any:
    """Returns `vector` with 0 in the lanes where the vector `condition` is not positive."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zeros = arguments[0].type(None)
        return builder.select(builder.fcmp_ordered(">", arguments[1], zeros), arguments[0], zeros)

    return vector(vector, condition), generate_code


@intrinsic
def compute_reciprocal_sqrt(_: Any, vector: Any) -> Any:
    """Returns 1 / sqrt(`vector`), lane by lane."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type, name = arguments[0].type, f"llvm.sqrt.v{vector.lane_count}f{vector.dtype.bitwidth}"
        sqrt = cgutils.get_or_insert_function(builder.module, ir.FunctionType(llvm_type, [llvm_type]), name)
        return builder.fdiv(llvm_type([1.0] * vector.lane_count), builder.call(sqrt, arguments))

    return vector(vector), generate_code


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Returns the address of an element. The first two `arguments` are the array and the index tuple."""
    array_type, index_types = signature.args[:2]
    indices = [
        context.cast(builder, index, index_type, types.intp)
        for index, index_type in zip(cgutils.unpack_tuple(builder, arguments[1]), index_types, strict=True)
    ]
    array = context.make_array(array_type)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, array_type, array, indices)


def _shuffle_lanes(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Returns the `lanes` of the concatenation of the LLVM vectors `first` and `second`."""
    return builder.shuffle_vector(first, second, ir.VectorType(cgutils.int32_t, len(lanes))(list(lanes)))


def _broadcast_scalar(builder: Any, scalar: Any, lane_count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, lane_count)(None), scalar, cgutils.int32_t(0))
    return _shuffle_lanes(builder, vector, vector, [0] * lane_count)


def _register_operator(function: Callable[..., Any], instruction: str) -> None:
    """Implements `function` by the LLVM `instruction`, for a vector and a vector or a scalar of its dtype."""

    def infer_type(vector: Any, operand: Any) -> Any:
        return vector if isinstance(vector, VectorType) and operand in (vector, vector.dtype) else None

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, operand = arguments
        if operand.type != vector.type:
            operand = _broadcast_scalar(builder, operand, vector.type.count)
        return getattr(builder, instruction)(vector, operand, flags=["contract"])

    type_callable(function)(lambda _: infer_type)
    for operand_type in (VectorType, types.Float):
        lower_builtin(function, VectorType, operand_type)(generate_code)


for _function, _instruction in _INSTRUCTIONS.items():
    _register_operator(_function, _instruction)
