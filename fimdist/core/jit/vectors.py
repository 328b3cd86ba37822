"""A 512-bit vector type for kernels, in portable LLVM IR that is lowered for the CPU at hand.

`load` and `store` move a whole vector, so an array needs `SLACK` spare elements after its data.
Vectors support `&`, `^`, `+`, `*`, `<<` and an unsigned `>>`, lane by lane; a shift must be less
than the lane's width. Numbers that meet a vector are cut to that width, and so is `total`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

BITS = 512
CELL_LANES = BITS // 32
WORD_LANES = BITS // 64
SLACK = BITS // 16  # the lanes of the narrowest elements that are loaded
ALL_CELLS = (1 << CELL_LANES) - 1  # what `below` gives if every lane is
AHEAD = 3 * CELL_LANES  # how far to prefetch, among more streams than the CPU can follow

_I32 = ir.IntType(32)
_I64 = ir.IntType(64)


class Vector(types.Type):
    def __init__(self, element: Any) -> None:
        super().__init__(f"Vector({element})")
        self.element = element
        self.lanes = BITS // element.bitwidth
        self.ir_type = ir.VectorType(ir.IntType(element.bitwidth), self.lanes)
        self.suffix = f"v{self.lanes}i{element.bitwidth}"


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.ir_type)


def _define_operator(function: Callable, instruction: str) -> None:
    @type_callable(function)
    def typer(context: Any) -> Callable:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(function, Vector, Vector)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define_operator(operator.and_, "and_")
_define_operator(operator.xor, "xor")
_define_operator(operator.add, "add")
_define_operator(operator.mul, "mul")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")


def _instruction(result: Callable[..., types.Type]) -> Callable[[Callable], Any]:
    """Make an intrinsic of `emit(context, builder, types, *values)`, typed by `result(*types)`."""

    def define(emit: Callable) -> Any:
        def typer(typing: Any, *given: Any) -> Any:
            kinds = tuple(types.unliteral(kind) for kind in given)
            packed = types.StarArgTuple.from_types(kinds)
            return result(*kinds)(packed), lambda context, builder, _, args: emit(
                context, builder, kinds, *cgutils.unpack_tuple(builder, args[0])
            )

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return define


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _address(context: Any, builder: Any, kinds: Any, array: Any, at: Any, lanes: int) -> Any:
    """A pointer to array[at], checked for `lanes` elements when bounds checks are on."""
    fields = context.make_array(kinds[0])(context, builder, array)
    at = context.cast(builder, at, kinds[1], types.intp)
    if context.enable_boundscheck and lanes:
        for index in (at, builder.add(at, _I64(lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    return builder.gep(fields.data, [at])


def _splat(context: Any, builder: Any, vector: Vector, value: Any, kind: types.Type) -> Any:
    value = context.cast(builder, value, kind, vector.element)
    single = builder.insert_element(vector.ir_type(None), value, _I32(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_I32, vector.lanes)(None))


@_instruction(lambda array, at: Vector(array.dtype))
def load(context: Any, builder: Any, kinds: Any, array: Any, at: Any) -> Any:
    """load(array, at): the vector that starts at array[at]."""
    vector = Vector(kinds[0].dtype)
    address = _address(context, builder, kinds, array, at, vector.lanes)
    return builder.load(builder.bitcast(address, vector.ir_type.as_pointer()), align=1)


@_instruction(lambda array, at, wider: Vector(wider.dtype))
def load_for(context: Any, builder: Any, kinds: Any, array: Any, at: Any, wider: Any) -> Any:
    """load_for(array, at, wider): as `load`, widened to the elements of another array."""
    vector = Vector(kinds[2].dtype)
    stored = ir.VectorType(ir.IntType(kinds[0].dtype.bitwidth), vector.lanes)
    address = _address(context, builder, kinds, array, at, vector.lanes)
    loaded = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
    return builder.zext(loaded, vector.ir_type)


@_instruction(lambda array, at, vector: types.none)
def store(context: Any, builder: Any, kinds: Any, array: Any, at: Any, vector: Any) -> Any:
    """store(array, at, vector): write all lanes, from array[at] on."""
    address = _address(context, builder, kinds, array, at, kinds[2].lanes)
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)
    return context.get_dummy_value()


@_instruction(lambda array, at: types.none)
def prefetch(context: Any, builder: Any, kinds: Any, array: Any, at: Any) -> Any:
    """prefetch(array, at): start to bring array[at] into the cache. Safe out of bounds."""
    address = builder.bitcast(_address(context, builder, kinds, array, at, 0), cgutils.voidptr_t)
    read, keep, data = _I32(0), _I32(3), _I32(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)
    return context.get_dummy_value()


@_instruction(lambda value: Vector(value))
def splat(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """splat(value): a vector with `value` in every lane."""
    return _splat(context, builder, Vector(kinds[0]), value, kinds[0])


@_instruction(lambda vector, n: vector)
def first(context: Any, builder: Any, kinds: Any, vector: Any, n: Any) -> Any:
    """first(vector, n): the vector with zeros from lane n on."""
    numbers = vector.type(list(range(kinds[0].lanes)))
    kept = builder.icmp_unsigned("<", numbers, _splat(context, builder, kinds[0], n, kinds[1]))
    return builder.select(kept, vector, vector.type(None))


@_instruction(lambda vector, bound: types.int64)
def below(context: Any, builder: Any, kinds: Any, vector: Any, bound: Any) -> Any:
    """below(vector, bound): a bit for each lane, set where it is less, compared unsigned."""
    less = builder.icmp_unsigned("<", vector, _splat(context, builder, kinds[0], bound, kinds[1]))
    return builder.zext(builder.bitcast(less, ir.IntType(kinds[0].lanes)), _I64)


@_instruction(lambda vector, kept: vector)
def compress(context: Any, builder: Any, kinds: Any, vector: Any, kept: Any) -> Any:
    """compress(vector, kept): the lanes that have a bit in `kept`, in order, and then anything."""
    n, name = kinds[0].lanes, f"llvm.experimental.vector.compress.{kinds[0].suffix}"
    mask = builder.bitcast(builder.trunc(kept, ir.IntType(n)), ir.VectorType(ir.IntType(1), n))
    return _call(builder, name, vector.type, vector, mask, vector.type(ir.Undefined))


@_instruction(lambda vector: vector.element)
def total(context: Any, builder: Any, kinds: Any, vector: Any) -> Any:
    """total(vector): the sum of the lanes."""
    return _call(builder, f"llvm.vector.reduce.add.{kinds[0].suffix}", vector.type.element, vector)


@_instruction(lambda value: value)
def popcount(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """popcount(value): the number of set bits in an integer, or in each lane of a vector."""
    if isinstance(kinds[0], Vector):
        return _call(builder, f"llvm.ctpop.{kinds[0].suffix}", value.type, value)
    return builder.ctpop(value)


@_instruction(lambda value: value)
def trailing_zeros(context: Any, builder: Any, kinds: Any, value: Any) -> Any:
    """trailing_zeros(value): the position of an integer's lowest set bit."""
    return builder.cttz(value, ir.IntType(1)(0))


@_instruction(lambda array: types.int64)
def lanes(context: Any, builder: Any, kinds: Any, array: Any) -> Any:
    """lanes(array): how many of its elements a vector holds."""
    return _I64(Vector(kinds[0].dtype).lanes)
