"""State as nested named tuples of arrays, whose annotations say how each array grows.

That is all that growth, snapshots and erasure need to know about a model. New rows are zero.
"""

import math
import mmap
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_type_hints

import numpy as np
from numpy.typing import DTypeLike, NDArray

Axis = Literal["user", "item", "cell", "described", "term"]
State = TypeVar("State", bound=tuple[Any, ...])
Result = TypeVar("Result")
Steps = Generator[None, None, Result]  # long work, with a pause at each yield for others to read

WIDTH = 16  # 32-bit numbers in a cache line, and in one vector operation
_MAPPED_BYTES = 1 << 18
_COPY_BYTES = 1 << 20  # between two pauses
_SCAN = 1 << 17  # rows between two pauses


class Role(NamedTuple):
    axis: Axis | None = None
    saved: bool = True


Array = NDArray[Any]
Allocator = Callable[[tuple[int, ...], DTypeLike], Array]  # of zeros
Fixed = Annotated[Array, Role()]
PerUser = Annotated[Array, Role("user")]
PerItem = Annotated[Array, Role("item")]
PerCell = Annotated[Array, Role("cell")]
Scratch = Annotated[Array, Role(saved=False)]
# These have no rows until a model is first told of an item's content.
PerDescribed = Annotated[Array, Role("described")]  # by item
DescribedScratch = Annotated[Array, Role("described", saved=False)]
PerTerm = Annotated[Array, Role("term")]
ItemScratch = Annotated[Array, Role("item", saved=False)]


def padded(count: int) -> int:
    """The next multiple of the vector width."""
    return -(-count // WIDTH) * WIDTH


def spans(count: int, stride: int = _SCAN) -> Iterator[slice]:
    return (slice(start, min(start + stride, count)) for start in range(0, count, stride))


def zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
    """Zeros that start on a cache line. Pages take no memory until they are written."""
    shape = (shape,) if isinstance(shape, int) else tuple(shape)
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size >= _MAPPED_BYTES:  # malloc would keep the pages of an outgrown array
        try:
            pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        except OSError as error:
            raise MemoryError(f"there is no memory for {size:,} more bytes") from error
        with suppress(AttributeError, OSError):  # a hint that only some Linux kernels take
            pages.madvise(mmap.MADV_HUGEPAGE)
        return np.frombuffer(pages, dtype).reshape(shape)
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


@cache
def _roles(state_class: Any) -> dict[str, Role]:
    hints = get_type_hints(state_class, include_extras=True)
    return {name: hint.__metadata__[0] for name, hint in hints.items() if _is_array(hint)}


def _is_array(hint: Any) -> bool:
    return hasattr(hint, "__metadata__")


def arrays_of(state: Any, prefix: str = "") -> Iterator[tuple[str, Array, Role]]:
    """Every array of a state, with its dotted path."""
    for name, value in state._asdict().items():
        if isinstance(value, np.ndarray):
            yield prefix + name, value, _roles(state.__class__)[name]
        elif hasattr(value, "_asdict"):
            yield from arrays_of(value, f"{prefix}{name}.")


def with_arrays(state: State, arrays: Mapping[str, Array], prefix: str = "") -> State:
    """The same state with the arrays at these paths replaced."""
    fields = (
        with_arrays(value, arrays, f"{prefix}{name}.")
        if hasattr(value, "_asdict")
        else arrays.get(prefix + name, value)
        for name, value in state._asdict().items()  # type: ignore[attr-defined]
    )
    return type(state)(*fields)


def copied(array: Array, rows: int) -> Steps[Array]:
    """A copy of an array with room for this many rows."""
    copy = zeros((rows, *array.shape[1:]), array.dtype)
    stride = max(1, _COPY_BYTES // max(1, array[:1].nbytes))
    for start in range(0, len(array), stride):
        if start:
            yield
        part = array[start : start + stride]
        copy[start : start + len(part)] = part
    return copy


def copy_of(array: Array) -> Array:
    return finish(copied(array, len(array)))


def grown(state: State, axis: Axis, rows: int) -> Steps[State]:
    """The state with room for `rows` along an axis, and to spare. The old one stays readable."""
    larger = {}
    for path, array, role in arrays_of(state):
        if role.axis == axis and len(array) < rows:
            kept = array if role.saved else array[:0]
            larger[path] = yield from copied(kept, padded(max(rows, 2 * len(array))))
    return with_arrays(state, larger)


def finish(steps: Steps[Result]) -> Result:
    """Run paused work through to its result."""
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            return stop.value  # type: ignore[no-any-return]
