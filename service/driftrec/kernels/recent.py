"""A set that remembers at least the last million 64-bit hashes, in two generations."""

import numpy as np

from driftrec.kernels.arrays import Array, zeros
from driftrec.kernels.jit import inlined, kernel

GENERATION = 1_000_000
_CELLS = 1 << 21


def new_generation() -> Array:
    return zeros(_CELLS, np.uint64)


@inlined
def _cell(table: Array, digest: np.uint64) -> int:
    cell = np.int64(digest >> np.uint64(43))
    while table[cell] != 0 and table[cell] != digest:
        cell = (cell + 1) & (_CELLS - 1)
    return int(cell)


@kernel
def add_new(current: Array, previous: Array, digests: Array, repeated: Array) -> int:
    """Add the digests that neither generation holds, and flag the others. 0 stands for none."""
    added = 0
    for index in range(len(digests)):
        digest = digests[index]
        if digest != 0:
            cell = _cell(current, digest)
            repeated[index] = current[cell] != 0 or previous[_cell(previous, digest)] != 0
            if not repeated[index]:
                current[cell] = digest
                added += 1
    return added


@kernel
def look_up(current: Array, previous: Array, digests: Array, found: Array) -> None:
    for index in range(len(digests)):
        digest = digests[index]
        found[index] = (
            current[_cell(current, digest)] != 0 or previous[_cell(previous, digest)] != 0
        )
