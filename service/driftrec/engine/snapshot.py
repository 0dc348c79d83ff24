"""State as plain arrays and JSON values.

Every later release reads a snapshot's facts, settings and list of models. A model's learned
arrays are read only by a release with the same layout; any other builds that model again.
"""

from collections.abc import Iterable
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from driftrec.kernels.arrays import Array

FORMAT = 2
_VALUES_A_LINE = 2000  # encoding holds the interpreter lock, so readers wait for one line at most
Value = TypeVar("Value")


class Snapshot(NamedTuple):
    meta: dict[str, Any]
    arrays: dict[str, Array]


def prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{path}": array for path, array in arrays.items()}


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The reverse of `prefixed`."""
    start = f"{prefix}."
    return {path[len(start) :]: array for path, array in arrays.items() if path.startswith(start)}


def as_lines(values: Iterable[Any]) -> Array:
    """Values as JSON Lines, with an array of them on each line."""
    text, values = bytearray(), iter(values)
    while part := list(islice(values, _VALUES_A_LINE)):
        text += msgspec.json.encode(part) + b"\n"
    return np.frombuffer(text, np.uint8)


def from_lines(text: Array, kind: type[Value]) -> list[Value]:
    decoder = msgspec.json.Decoder(list[kind])  # type: ignore[valid-type]
    return [value for line in text.tobytes().splitlines() for value in decoder.decode(line)]
