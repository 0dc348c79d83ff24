"""Checks the vector operations against NumPy, since compilers have got them wrong for some CPUs."""

import numba
import numpy as np

from driftrec.errors import DriftrecError
from driftrec.kernels import lanes, vectors
from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.jit import kernel

_TRIALS = 64
_PATTERN, _MASK = 0x1234567, 0xFF0FF0F


@kernel
def _operate(matrix: Array, cells: Array, raw: Array, found: Array, places: Array) -> None:
    """Fill in a row of `found` for each of the twins."""
    first, second = lanes.load(matrix, (0, 0)), lanes.load(matrix, (1, 0))
    bits = lanes.at_least(first, second)
    lanes.pack(found, (0, 0), first, bits)
    found[1, 0], found[1, 1] = lanes.pack(places, 0, 100, bits), bits
    found[1, 2], found[1, 3] = lanes.matches(cells, 0, cells[5]), lanes.lowest_bit(bits | 1 << 16)
    found[1, 4], found[1, 5] = lanes.total(first), lanes.least(first)
    between = lanes.bytes_between(raw, 0, 60, 190)
    for part in range(4):
        found[1, 6 + part] = between >> WIDTH * part & 0xFFFF
    lanes.store(found, (2, 0), vectors.dots(matrix, 0, matrix, cells, 0))
    lanes.store(found, (3, 0), lanes.multiply_add(first, second, first / 4.0 - second))
    lanes.store(found, (4, 0), lanes.maximum(first, second) + lanes.minimum(first, 1.0))
    lanes.store(found, (5, 0), lanes.where_positive(first, lanes.root(second * second)))
    lanes.store(found, (6, 0), vectors.exp2(first))
    lanes.store(found, (7, 0), vectors.log2(first * first + 1.0))
    lanes.store(found, (8, 0), lanes.agreements(cells, 0, _PATTERN, _MASK))


def _twins(matrix: Array, cells: Array) -> dict[str, Array]:
    first, second = matrix[:2]
    flags, powers = first >= second, 1 << np.arange(WIDTH)
    raw = first.view(np.uint8)
    between = ((raw >= 60) & (raw <= 190)).reshape(4, WIDTH) @ powers
    counts = [
        flags.sum(),
        flags @ powers,
        (cells == cells[5]) @ powers,
        np.append(flags, 1).argmax(),
    ]
    return {
        "pack": first[flags],
        "a comparison or a total": np.array([*counts, first.sum(), first.min(), *between]),
        "dots": matrix[cells] @ first,
        "arithmetic": first * second + first / 4 - second,
        "maximum or minimum": np.maximum(first, second) + np.minimum(first, 1),
        "where_positive or root": np.abs(second) * (first > 0),
        "exp2": np.exp2(first),
        "log2": np.log2(first * first + 1),
        "agreements": np.bitwise_count(~(cells ^ _PATTERN) & _MASK),
        "pack, of places": 100 + np.flatnonzero(flags),
    }


def check_vector_operations() -> None:
    random = np.random.default_rng(0)
    for _ in range(_TRIALS):
        matrix = random.uniform(-4, 4, (WIDTH, WIDTH)).astype(np.float32)
        cells = random.integers(WIDTH, size=WIDTH, dtype=np.int32)
        twins = _twins(matrix, cells)
        found, places = np.zeros((len(twins) - 1, WIDTH), np.float32), np.zeros(WIDTH, np.int32)
        _operate(matrix, cells, matrix[0].view(np.uint8), found, places)
        for (name, twin), row in zip(twins.items(), [*found, places], strict=True):
            if not np.allclose(row[: len(twin)], twin, rtol=0, atol=0.02):
                raise DriftrecError(
                    f"numba {numba.__version__} compiles the vector operation {name!r} wrongly for "
                    "this CPU, so lists would be wrong: set NUMBA_CPU_NAME=generic, and report it"
                )
