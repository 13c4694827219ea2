"""Vectors of 64 floats for kernels, which stay in the processor's registers whatever their width.

Left to itself, the compiler keeps a running sum in memory. These functions work only inside a `kernel`. They address a
C-contiguous array by flat index, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 64
SQUARE = 16  # the side of what `transpose` moves


class Lanes(Protocol):
    def __add__(self, other: "Lanes") -> "Lanes": ...
    def __sub__(self, other: "Lanes") -> "Lanes": ...
    def __mul__(self, other: "Lanes") -> "Lanes": ...
    def __truediv__(self, other: "Lanes") -> "Lanes": ...


_FLOAT, _INDEX = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, width: int = LANES) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), ir.VectorType(data.type.pointee, width).as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments, **flags)


def _load(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = builder.load(_address(context, builder, array, *arguments), align=1)
        return builder.sitofp(values, _VECTOR) if array.dtype == types.int8 else values

    known = array.layout == "C" and array.dtype in (types.int8, types.float32)
    return (_LANES(array, types.intp), build) if known else None


def _store(_: Any, array: Any, index: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, _LANES), build


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        for_reading, into_second_level, as_data = _INDEX(0), _INDEX(2), _INDEX(1)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, for_reading, into_second_level, as_data])

    return types.void(array, types.intp), build


def _transpose(_: Any, source: Any, start: Any, stride: Any, target: Any, target_start: Any, target_stride: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def places(kind: Any, array: Any, start: Any, stride: Any) -> list[Any]:
            starts = (builder.add(start, builder.mul(stride, stride.type(row))) for row in range(SQUARE))
            return [_address(context, builder, kind, array, each, SQUARE) for each in starts]

        rows, half = [builder.load(place, align=1) for place in places(source, *arguments[:3])], SQUARE // 2
        mixes = [[first + n // 2 + n % 2 * SQUARE for n in range(SQUARE)] for first in (0, half)]
        for _ in range(half.bit_length()):  # interleaving the two halves that often transposes them
            rows = [
                builder.shuffle_vector(upper, lower, ir.VectorType(_INDEX, SQUARE)(mix))
                for upper, lower in zip(rows[:half], rows[half:], strict=True)
                for mix in mixes
            ]
        for row, place in zip(rows, places(target, *arguments[3:]), strict=True):
            builder.store(row, place, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), build


def _every(_: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[0], _INDEX(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return _LANES(types.float32), build


def _define(symbol: Any, instruction: str) -> None:
    def typed(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=["contract"])

        return _LANES(_LANES, _LANES), build

    operation = intrinsic(typed)
    overload(symbol)(
        lambda left, right: (lambda left, right: operation(left, right)) if left == right == _LANES else None
    )


def _larger(_: Any, left: Any, right: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), build


def _total(_: Any, values: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, [_FLOAT(0), *arguments], fastmath=["fast"])

    return types.float32(_LANES), build


load: Callable[[Any, Any], Lanes] = intrinsic(_load)  # from float32 or int8
store: Callable[[Any, Any, Lanes], None] = intrinsic(_store)
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)  # may point past the array's end
transpose: Callable[..., None] = intrinsic(_transpose)  # a square of float32: array, start and stride; twice
every: Callable[[Any], Lanes] = intrinsic(_every)  # one value in every lane
larger: Callable[[Lanes, Lanes], Lanes] = intrinsic(_larger)
total: Callable[[Lanes], float] = intrinsic(_total)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def tiles_for(columns: int) -> int:
    return -(-columns // LANES)
