"""States that reach a kernel as one address.

numba passes a named tuple as all of its arrays' fields, into a kernel and from helper to helper.
For the hundred arrays of a model, that slows both the compiler and every call.
"""

import struct
from collections.abc import Iterator
from typing import Any, Self

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)
from xxhash import xxh64_hexdigest

_CELL = ir.IntType(64)


class Reference(int):
    """The address of a table with a state's numbers, and its arrays' addresses and shapes.

    Compiled code reads its fields as it would read the state's.
    """

    state: Any
    _cells: Any

    def __new__(cls, state: Any) -> Self:
        cells = np.frombuffer(b"".join(_cells_of(state)), np.int64)
        reference = super().__new__(cls, cells.ctypes.data)
        reference.state, reference._cells = state, cells
        return reference

    def __reduce__(self) -> tuple[Any, ...]:
        return Reference, (self.state,)


def _cells_of(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray):
        assert value.flags.c_contiguous
        yield struct.pack(f"{1 + value.ndim}Q", value.ctypes.data, *value.shape)
    elif isinstance(value, tuple):
        for field in value:
            yield from _cells_of(field)
    else:
        yield struct.pack("d" if isinstance(value, float | np.floating) else "q", value)


def _cell_count(kind: Any) -> int:
    if isinstance(kind, types.BaseTuple):
        return sum(map(_cell_count, kind))
    return 1 + int(getattr(kind, "ndim", 0))


class _ReferenceType(types.Type):  # type: ignore[misc]
    def __init__(self, held: Any) -> None:
        self.held, self.instance_class = held, held.instance_class
        super().__init__(self.instance_class.__name__ + xxh64_hexdigest(str(held).encode()))


def _as_field(kind: Any) -> Any:
    """The parts of a state are references too, unless they are only numbers."""
    is_part = isinstance(kind, types.BaseNamedTuple) and not all(
        isinstance(field, types.Number | types.Boolean) for field in kind
    )
    return _ReferenceType(kind) if is_part else kind


typeof_impl.register(Reference)(lambda value, _: _ReferenceType(numba.typeof(value.state)))
register_model(_ReferenceType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _CELL.as_pointer())
)


@unbox(_ReferenceType)  # type: ignore[untyped-decorator]
def _unbox(kind: Any, reference: Any, unboxing: Any) -> Any:
    address = unboxing.pyapi.long_as_voidptr(reference)
    return NativeValue(unboxing.builder.bitcast(address, _CELL.as_pointer()))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = _ReferenceType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        fields = kind.held.fields
        return _as_field(kind.held[fields.index(name)]) if name in fields else None


@lower_getattr_generic(_ReferenceType)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, kind: Any, table: Any, name: str) -> Any:
    return _part(context, builder, kind.held, table, kind.held.fields.index(name))


def _part(context: Any, builder: Any, whole: Any, table: Any, index: int) -> Any:
    kind, start = whole[index], sum(map(_cell_count, whole.types[:index]))
    table = builder.gep(table, [_CELL(start)], inbounds=True)
    if _as_field(kind) != kind:
        return table
    if isinstance(kind, types.BaseTuple):
        parts = [_part(context, builder, kind, table, each) for each in range(len(kind))]
        return context.make_tuple(builder, kind, parts)
    first, *shape = (_load(builder, table, cell) for cell in range(_cell_count(kind)))
    if isinstance(kind, types.Float):
        return context.cast(builder, builder.bitcast(first, ir.DoubleType()), types.float64, kind)
    if not isinstance(kind, types.Array):
        return context.cast(builder, first, types.int64, kind)
    array = context.make_array(kind)(context, builder)
    strides: list[Any] = []
    size = stride = _CELL(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    for length in reversed(shape):
        strides.insert(0, stride)
        stride = builder.mul(stride, length)
    data = builder.inttoptr(first, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None
    )
    return array._getvalue()


def _load(builder: Any, table: Any, cell: int) -> Any:
    """LLVM is told that a table never changes, so that it reads a cell once for a whole loop."""
    value = builder.load(builder.gep(table, [_CELL(cell)], inbounds=True))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value
