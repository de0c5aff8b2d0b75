"""Sixteen float32s as one value in a kernel, which LLVM maps onto the vector registers of any processor.

numba vectorises only long loops. A small matrix product needs its sums to stay in registers, which these allow.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x16")


VECTOR = VectorType()
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _broadcast(builder: Any, value: Any) -> Any:
    one = builder.insert_element(_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))


def _pick(builder: Any, one: Any, other: Any, lanes: range) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(ir.IntType(32), len(lanes))(list(lanes)))


def _load(typing: Any, array: Any, offset: Any) -> tuple:
    """The vector that starts `offset` items into a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(builder.bitcast(_pointer(context, builder, array, *values), _VECTOR.as_pointer()), align=4)

    return VECTOR(array, types.intp), build


def _store(typing: Any, array: Any, offset: Any, vector: Any) -> tuple:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.bitcast(_pointer(context, builder, array, *values[:2]), _VECTOR.as_pointer())
        builder.store(values[2], pointer, align=4)
        return context.get_dummy_value()

    return types.none(array, types.intp, VECTOR), build


def _add_product(typing: Any, total: Any, vector: Any, array: Any, offset: Any) -> tuple:
    """`total` plus `vector` times the one number that is `offset` items into a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = _broadcast(builder, builder.load(_pointer(context, builder, array, *values[2:])))
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [values[1], factor, values[0]])

    return VECTOR(VECTOR, VECTOR, array, types.intp), build


def _add(typing: Any, one: Any, other: Any) -> tuple:
    return VECTOR(VECTOR, VECTOR), lambda context, builder, signature, values: builder.fadd(*values)


def _multiply(typing: Any, one: Any, other: Any) -> tuple:
    return VECTOR(VECTOR, VECTOR), lambda context, builder, signature, values: builder.fmul(*values)


def _repeat(typing: Any, value: Any) -> tuple:
    return VECTOR(types.float32), lambda context, builder, signature, values: _broadcast(builder, values[0])


def _total(typing: Any, vector: Any) -> tuple:
    """The sum of the lanes, by halves."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        for half in (8, 4, 2, 1):
            sums = builder.fadd(*(_pick(builder, sums, sums, range(first, first + half)) for first in (0, half)))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(VECTOR), build


def _load_fours(typing: Any, array: Any, offsets: Any) -> tuple:
    """The vector of the four runs of four items that start at these offsets in a contiguous array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        starts = (_pointer(context, builder, array, values[0], at) for at in cgutils.unpack_tuple(builder, values[1]))
        kind = ir.VectorType(ir.FloatType(), 4).as_pointer()
        a, b, c, d = (builder.load(builder.bitcast(start, kind), align=4) for start in starts)
        return _pick(builder, _pick(builder, a, b, range(8)), _pick(builder, c, d, range(8)), range(LANES))

    return VECTOR(array, types.UniTuple(types.intp, 4)), build


def _scale_negatives(typing: Any, vector: Any, factor: Any) -> tuple:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        scaled = builder.fmul(values[0], _broadcast(builder, values[1]))
        return builder.select(builder.fcmp_ordered("<", values[0], _VECTOR(None)), scaled, values[0])

    return VECTOR(VECTOR, types.float32), build


load: Callable[..., Any] = intrinsic(_load)
store: Callable[..., Any] = intrinsic(_store)
add_product: Callable[..., Any] = intrinsic(_add_product)
add: Callable[..., Any] = intrinsic(_add)
multiply: Callable[..., Any] = intrinsic(_multiply)
repeat: Callable[..., Any] = intrinsic(_repeat)
total: Callable[..., Any] = intrinsic(_total)
load_fours: Callable[..., Any] = intrinsic(_load_fours)
scale_negatives: Callable[..., Any] = intrinsic(_scale_negatives)
