"""Sixteen floats as one value, which LLVM maps to the machine's vector registers.

numba does not vectorise short loops well by itself. `Lanes` support + - * / with each other and
with numbers. A position is an index into a flat array, or a (row, column) pair.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from driftrec.kernels.arrays import WIDTH

Lanes = Any  # exists in compiled code only

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)

_lanes = type("LanesType", (types.Type,), {})("Lanes")
register_model(type(_lanes))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(order))(order))


def _repeat(builder: Any, number: Any, count: int = WIDTH) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INT(0))
    return _shuffle(builder, single, single, [0] * count)


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(values))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v16f32")
    return builder.call(function, values)


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


def _operation(result: Any, emit: Callable[..., Any]) -> Any:
    """An operation on lanes, where a number stands for sixteen copies of itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [
            value
            if kind == _lanes
            else _repeat(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(values, signature.args, strict=True)
        ]
        return emit(builder, *operands)

    by_arity = {
        1: lambda _, a: (result(a), generate),
        2: lambda _, a, b: (result(a, b), generate),
        3: lambda _, a, b, c: (result(a, b, c), generate),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def _fold(builder: Any, first: Any, second: Any, count: int, half: int) -> Any:
    """Join two vectors of `count` lanes in all, and add the halves of each run of 2 x `half`."""
    low = [lane for lane in range(count) if not lane & half]
    high = [lane + half for lane in low]
    return builder.fadd(
        _shuffle(builder, first, second, low), _shuffle(builder, first, second, high)
    )


def _total(builder: Any, values: Any) -> Any:
    for half in (8, 4, 2, 1):
        values = _fold(builder, values, values, 2 * half, half)
    return builder.extract_element(values, _INT(0))


def _least(builder: Any, values: Any) -> Any:
    for half in (8, 4, 2, 1):
        other = _shuffle(builder, values, values, [lane ^ half for lane in range(WIDTH)])
        values = _where(builder, "<", values, other, values, other)
    return builder.extract_element(values, _INT(0))


def _folding(half: int) -> Any:
    return _operation(_lanes, lambda builder, a, b: _fold(builder, a, b, 2 * WIDTH, half))


def _where(builder: Any, comparison: str, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), then, otherwise)


spread = _operation(_lanes, lambda builder, a: a)
total = _operation(types.float32, _total)
least = _operation(types.float32, _least)
# The four rounds that take the totals of sixteen values at once, to the same bits as `total`.
fold_2, fold_4, fold_8, fold_16 = map(_folding, (8, 4, 2, 1))
multiply_add = _operation(_lanes, lambda builder, a, b, c: _llvm(builder, "fmuladd", a, b, c))
root = _operation(_lanes, lambda builder, a: _llvm(builder, "sqrt", a))
floor = _operation(_lanes, lambda builder, a: _llvm(builder, "floor", a))
# Where the first operand is NaN, these two give the second.
maximum = _operation(_lanes, lambda builder, a, b: _where(builder, ">", a, b, a, b))
minimum = _operation(_lanes, lambda builder, a, b: _where(builder, "<", a, b, a, b))
where_positive = _operation(
    _lanes, lambda builder, test, a: _where(builder, ">", test, _FLOATS(None), a, _FLOATS(None))
)
# One bit a lane, lowest first.
at_least = _operation(
    types.int64, lambda builder, a, b: _bits(builder, builder.fcmp_ordered(">=", a, b))
)
# A float's bit pattern read as an integer, and back: the core of the fast exp and log.
pattern_of = _operation(
    _lanes, lambda builder, a: builder.sitofp(builder.bitcast(a, _INTS), _FLOATS)
)
from_pattern = _operation(
    _lanes, lambda builder, a: builder.bitcast(builder.fptosi(a, _INTS), _FLOATS)
)


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    apply = _operation(_lanes, lambda builder, a, b: getattr(builder, instruction)(a, b))
    for symbol in operators:
        overload(symbol, jit_options={"forceinline": True, "_nrt": False})(
            lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None
        )


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv,), "fdiv")


def _address(context: Any, builder: Any, signature: Any, values: Any, span: int = WIDTH) -> Any:
    """A pointer to `span` elements of the array in argument 0, at the position in argument 1."""
    kind, position = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(position, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, values[1]), position, strict=True)
    else:
        parts = zip([values[1]], [position], strict=True)
    indices = [context.cast(builder, index, source, types.intp) for index, source in parts]
    if context.enable_boundscheck:
        last = [*indices[:-1], builder.add(indices[-1], indices[-1].type(span - 1))]
        for checked in (indices, last):
            cgutils.get_item_pointer(context, builder, kind, array, checked, boundscheck=True)
    pointer = cgutils.get_item_pointer(context, builder, kind, array, indices)
    element = context.get_data_type(kind.dtype)
    return builder.bitcast(pointer, ir.VectorType(element, span).as_pointer())


def _load(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return (_lanes(array, position), generate) if array.dtype == types.float32 else None


def _store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    return (types.void(array, position, _lanes), generate) if array.dtype == types.float32 else None


def _compress(builder: Any, vector: Any, flags: Any, address: Any) -> None:
    kind = ir.FunctionType(_INTS, [_INTS, flags.type, _INTS])
    name = "llvm.experimental.vector.compress.v16i32"
    compress = cgutils.get_or_insert_function(builder.module, kind, name)
    builder.store(builder.call(compress, [vector, flags, _INTS(None)]), address, align=4)


def _permute_halves(builder: Any, vector: Any, flags: Any, address: Any) -> None:
    """AVX2 reorders eight lanes at once, and a table has the order for each eight flags."""
    byte, half = ir.IntType(8), ir.VectorType(_INT, 8)
    orders = [sorted(range(8), key=lambda lane: ~bits >> lane & 1) for bits in range(256)]
    table = builder.module.globals.get("lane_orders") or cgutils.global_constant(
        builder, "lane_orders", ir.ArrayType(ir.VectorType(byte, 8), 256)(orders)
    )
    kind = ir.FunctionType(half, [half, half])
    permute = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.permd")
    cell, bits = builder.bitcast(address, _INT.as_pointer()), _bits(builder, flags)
    for first in 0, 8:
        own = builder.and_(builder.lshr(bits, bits.type(first)), bits.type(255))
        order = builder.zext(builder.load(builder.gep(table, [_INT(0), own])), half)
        lanes = _shuffle(builder, vector, vector, list(range(first, first + 8)))
        target = builder.bitcast(cell, half.as_pointer())
        builder.store(builder.call(permute, [lanes, order]), target, align=4)
        cell = builder.gep(cell, [builder.ctpop(own)])


def _pack_one_by_one(builder: Any, vector: Any, flags: Any, address: Any) -> None:
    """A lane with no flag is written over by the next."""
    cell = builder.bitcast(address, _INT.as_pointer())
    for lane in map(_INT, range(WIDTH)):
        builder.store(builder.extract_element(vector, lane), cell)
        cell = builder.gep(cell, [builder.zext(builder.extract_element(flags, lane), _INT)])


def _pack(_: Any, array: Any, position: Any, source: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[2]
        if source != _lanes:
            first = context.cast(builder, vector, source, types.int32)
            vector = builder.add(_repeat(builder, first), _INTS(list(range(WIDTH))))
        flags = builder.trunc(values[3], ir.IntType(WIDTH))
        flags = builder.bitcast(flags, ir.VectorType(ir.IntType(1), WIDTH))
        address = builder.bitcast(_address(context, builder, signature, values), _INTS.as_pointer())
        # Only AVX-512 gains from LLVM's own operation, which it compiles wrongly for ARM's SVE.
        features = context.codegen().magic_tuple()[2]
        ways = {"+avx512f": _compress, "+avx2": _permute_halves}
        emit = next((way for need, way in ways.items() if need in features), _pack_one_by_one)
        emit(builder, builder.bitcast(vector, _INTS), flags, address)
        return builder.ctpop(values[3])

    return types.int64(array, position, source, types.int64), generate


def _matches(_: Any, array: Any, position: Any, wanted: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cells = builder.load(_address(context, builder, signature, values), align=4)
        return _bits(builder, builder.icmp_signed("==", cells, _repeat(builder, values[2])))

    signature = types.int64(array, position, types.int32)
    return (signature, generate) if array.dtype == types.int32 else None


def _bytes_between(_: Any, array: Any, position: Any, first: Any, last: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cells = builder.load(_address(context, builder, signature, values, span=64), align=1)
        single = (builder.trunc(end, ir.IntType(8)) for end in values[2:])
        low, high = (_repeat(builder, end, 64) for end in single)
        flags = builder.and_(
            builder.icmp_unsigned(">=", cells, low), builder.icmp_unsigned("<=", cells, high)
        )
        is_range = builder.icmp_signed("<=", *values[2:])
        return builder.select(is_range, builder.bitcast(flags, ir.IntType(64)), values[2].type(0))

    signature = types.int64(array, position, types.int64, types.int64)
    return (signature, generate) if array.dtype == types.uint8 else None


def _agreements(_: Any, array: Any, position: Any, pattern: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cells = builder.load(_address(context, builder, signature, values), align=4)
        same = builder.xor(cells, _repeat(builder, builder.not_(values[2])))
        kind = ir.FunctionType(_INTS, [_INTS])
        count = cgutils.get_or_insert_function(builder.module, kind, "llvm.ctpop.v16i32")
        masked = builder.and_(same, _repeat(builder, values[3]))
        return builder.sitofp(builder.call(count, [masked]), _FLOATS)

    signature = _lanes(array, position, types.int32, types.int32)
    return (signature, generate) if array.dtype == types.int32 else None


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values, span=1)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *map(_INT, (0, 3, 1))])

    return types.void(array, position), generate


def _lowest_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.false_bit)

    return types.int64(types.int64), generate


def _assume_width(_: Any, matrix: Any, blocks: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        shape = context.make_array(matrix)(context, builder, values[0]).shape
        width = builder.extract_value(shape, 1)
        builder.assume(builder.icmp_signed("==", width, width.type(WIDTH * len(blocks))))

    return types.void(matrix, blocks), generate


load = intrinsic(_load)
store = intrinsic(_store)
matches = intrinsic(_matches)  # one bit for each of sixteen int32 cells that equals a number
# One bit for each of 64 bytes that is from a first number to a last.
bytes_between = intrinsic(_bytes_between)
# For sixteen int32 cells: how many of the bits under a mask are the same as in a pattern.
agreements = intrinsic(_agreements)
# Stores the flagged lanes side by side, and counts them. The rest of sixteen cells may get zeros or
# other lanes. In place of lanes, a whole number stands for itself and the next fifteen.
pack = intrinsic(_pack)
# Tells the compiler that a matrix has sixteen columns for each entry of a tuple. A tuple's length
# is part of its type, so loops over the columns unroll. It holds only in a function that, with what
# it inlines, goes on to use the matrix.
assume_width = intrinsic(_assume_width)
prefetch = intrinsic(_prefetch)
lowest_bit = intrinsic(_lowest_bit)
