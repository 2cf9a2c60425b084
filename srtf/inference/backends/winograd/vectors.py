"""A Numba type for 16 floats in registers, and a matrix product that stays in them.

These emit LLVM's own vector instructions, which it splits to fit any processor: one AVX-512
register, two of AVX2's or four of NEON's. With NUMBA_BOUNDSCHECK=1, every access is checked.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from srtf.inference.backends.winograd.plan import LANES, PLANE_STEP, TILE_STEP

intrinsic: Any = numba.extending.intrinsic  # Its own annotations keep the typing context.

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_FUSE = ["contract"]  # A product and a sum may become one instruction. Nothing is reordered.
_MANTISSA_BITS = 23
_EXPONENT_OF_ONE = 127


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


vector = _VectorType()
Vector = Any  # A value of that type, in annotations.


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, _FLOATS)


def _broadcast(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """A number stands for a vector that is full of it."""
    return [
        value
        if kind == vector
        else _broadcast(builder, context.cast(builder, value, kind, types.float32))
        for value, kind in zip(values, signature.args, strict=True)
    ]


def _define_operator(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_context: Any) -> Any:
        return lambda left, right: vector if vector in (left, right) else None

    @lower_builtin(operation, _VectorType, _VectorType)
    @lower_builtin(operation, _VectorType, types.Number)
    @lower_builtin(operation, types.Number, _VectorType)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _as_vectors(context, builder, signature, values)
        return getattr(builder, instruction)(*operands, flags=_FUSE)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def zeros(_typing: Any) -> Any:
    return vector(), lambda *_: _FLOATS(None)


@intrinsic
def where_less(_typing: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, if_less, otherwise = _as_vectors(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered("<", left, right), if_less, otherwise)

    return vector(left, right, if_less, otherwise), emit


@intrinsic
def power_of_two(_typing: Any, shifted: Any) -> Any:
    """2**n, where n is the whole number in the lowest bits of each float."""

    def emit(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        exponent = builder.add(builder.bitcast(values[0], _INTEGERS), _INTEGERS(_EXPONENT_OF_ONE))
        return builder.bitcast(builder.shl(exponent, _INTEGERS(_MANTISSA_BITS)), _FLOATS)

    return vector(shifted), emit


@intrinsic
def as_array(_typing: Any, pointer: Any) -> Any:
    """Of any length. Unlike `numba.carray`, it needs none of Numba's memory management."""
    kind = types.Array(pointer.dtype, 1, "C")

    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        item = context.get_constant(types.intp, context.get_abi_sizeof(array.data.type.pointee))
        length = context.get_constant(types.intp, 2**40)
        context.populate_array(
            array, data=values[0], shape=[length], strides=[item], itemsize=item, meminfo=None
        )
        return array._getvalue()

    return kind(pointer), emit


class _Floats:
    """Emits the accesses to a float32 array."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self._context = context
        self._builder = builder
        self._array = context.make_array(kind)(context, builder, array)

    def load(self, index: Any) -> Any:
        return self._builder.load(self._pointer(index, LANES), align=4, typ=_FLOATS)

    def load_one(self, index: Any) -> Any:
        return self._builder.load(self._pointer(index, 1), typ=ir.FloatType())

    def store(self, index: Any, value: Any) -> None:
        pointer = self._builder.bitcast(self._pointer(index, LANES), _FLOATS.as_pointer())
        self._builder.store(value, pointer, align=4)

    def prefetch(self, index: Any) -> None:
        """Any index will do, since nothing is read."""
        pointer = self._builder.gep(self._array.data, [index])
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        function = cgutils.get_or_insert_function(self._builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_all_levels, as_data = word(0), word(3), word(1)
        self._builder.call(function, [pointer, for_reading, into_all_levels, as_data])

    def _pointer(self, index: Any, count: int) -> Any:
        if numba.config.BOUNDSCHECK:  # type: ignore[attr-defined]
            for end in (index, self._builder.add(index, index.type(count - 1))):
                cgutils.do_boundscheck(self._context, self._builder, end, self._array.nitems)
        return self._builder.gep(self._array.data, [index], inbounds=True)


@intrinsic
def load(_typing: Any, array: Any, _index: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _Floats(context, builder, array, values[0]).load(values[1])

    return vector(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, _index: Any, _value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        _Floats(context, builder, array, values[0]).store(values[1], values[2])

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(_typing: Any, array: Any, _index: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> None:
        _Floats(context, builder, array, values[0]).prefetch(values[1])

    return types.void(array, types.intp), emit


def block_product(tiles: int, planes: int) -> Any:
    """A function that multiplies [tiles, inputs] by [inputs, 16 * planes], all in registers.

    It takes an array, the starts in it of the left matrix, the right one and the product, and the
    number of inputs. The right matrix is [planes, inputs, 16]. In the other two, vectors lie
    TILE_STEP and PLANE_STEP apart. Python's loops here run while compiling, and so are unrolled.
    """
    cells = [(tile, plane) for tile in range(tiles) for plane in range(planes)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        floats = _Floats(context, builder, signature.args[0], values[0])
        left, right, product, inputs = values[1:]
        number = inputs.type

        def offset(start: Any, count: Any, step: int) -> Any:
            count = number(count) if isinstance(count, int) else count
            return builder.add(start, builder.mul(count, number(step)))

        sums = {cell: cgutils.alloca_once_value(builder, _FLOATS(None)) for cell in cells}
        columns = [offset(right, inputs, plane * LANES) for plane in range(planes)]
        with cgutils.for_range_slice(builder, number(0), inputs, number(LANES)) as (first, _):
            remaining = builder.sub(inputs, first)
            is_short = builder.icmp_signed("<", remaining, number(LANES))
            lanes = builder.select(is_short, remaining, number(LANES))
            with cgutils.for_range(builder, lanes) as lane:
                channel = builder.add(first, lane.index)
                weights = [floats.load(offset(column, channel, LANES)) for column in columns]
                of_first_tile = builder.add(offset(left, first, PLANE_STEP // LANES), lane.index)
                for tile in range(tiles):
                    value = floats.load_one(offset(of_first_tile, tile, TILE_STEP))
                    value = _broadcast(builder, value)
                    for plane in range(planes):
                        term = builder.fmul(value, weights[plane], flags=_FUSE)
                        total = sums[tile, plane]
                        builder.store(builder.fadd(builder.load(total), term, flags=_FUSE), total)
        for (tile, plane), total in sums.items():
            place = offset(offset(product, plane, PLANE_STEP), tile, TILE_STEP)
            floats.store(place, builder.load(total))

    @intrinsic
    def multiply(
        _typing: Any, array: Any, _left: Any, _right: Any, _product: Any, _inputs: Any
    ) -> Any:
        return types.void(array, *[types.intp] * 4), emit

    return multiply
