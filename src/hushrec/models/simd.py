"""Sixteen float32 values as one Numba value, with + - * / between them and with scalars.

Left to itself, the compiler guards each short factor loop with overlap checks and a scalar tail that cost more than
the arithmetic. LLVM maps these vectors to AVX-512, AVX2 or NEON. Nothing here checks bounds: rows come from `padded`.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from hushrec.arrays import Array, Floats

if TYPE_CHECKING:

    def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]: ...


LANES = 16
AHEAD = 32
"""How many entries ahead a loop over a sparse matrix prefetches."""
_CACHE_LINE = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_SHUFFLE = ir.VectorType(ir.IntType(32), LANES)


def round_up(size: int, multiple: int = LANES) -> int:
    return -(-size // multiple) * multiple


def aligned_zeros(rows: int, columns: int) -> Floats:
    """Zeros whose rows are whole vectors and start on a cache line."""
    size = rows * round_up(columns)
    memory = np.zeros(size + LANES, np.float32)
    skip = -memory.ctypes.data % _CACHE_LINE // memory.itemsize
    return memory[skip : skip + size].reshape(rows, round_up(columns))


def padded(matrix: Array) -> Floats:
    result = aligned_zeros(*matrix.shape)
    result[:, : matrix.shape[1]] = matrix
    return result


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _SHUFFLE(None))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, arguments[0])
    place = [context.cast(builder, arguments[axis], signature.args[axis], types.intp) for axis in (1, 2)]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, matrix, place), _VECTOR.as_pointer())


def _is_matrix(kind: Any) -> bool:
    return bool(kind.dtype == types.float32 and kind.ndim == 2 and kind.layout == "C")


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_lanes(matrix, row, column), emit) if _is_matrix(matrix) else None


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching what `load` will need."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, number = (
            builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t),
            ir.IntType(32),
        )
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(3), number(1)])

    return (types.void(matrix, row, column), emit) if _is_matrix(matrix) else None


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """matrix[row, column : column + LANES] = vector"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return (types.void(matrix, row, column, _lanes), emit) if _is_matrix(matrix) else None


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _as_vector(context, builder, arguments[0], value)

    return _lanes(value), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, added in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], LANES // 2
        while half:
            mask = ir.VectorType(ir.IntType(32), half)
            lower = builder.shuffle_vector(value, value, mask(list(range(half))))
            upper = builder.shuffle_vector(value, value, mask(list(range(half, 2 * half))))
            value, half = builder.fadd(lower, upper), half // 2
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(_lanes), emit


@intrinsic
def any_above(typing: Any, vector: Any, threshold: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], _as_vector(context, builder, arguments[1], threshold))
        return builder.icmp_unsigned("!=", builder.bitcast(above, ir.IntType(LANES)), ir.IntType(LANES)(0))

    return types.boolean(_lanes, threshold), emit


def _define(operations: tuple[Any, ...], instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (_as_vector(context, builder, *pair) for pair in zip(arguments, signature.args, strict=True))
        return getattr(builder, instruction)(left, right, flags=["contract"])

    for operation in operations:
        type_callable(operation)(lambda context: result_type)
        for operands in ((_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes)):
            lower_builtin(operation, *operands)(emit)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")
