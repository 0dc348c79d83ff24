"""A score and an item packed into one integer that orders as a list does.

A larger key has a higher score or, at equal scores, the item that was stored first.
"""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, unsigned

_LOW = 0x7FFFFFFF


@inlined
def key_of(score: np.float32, item: int) -> int:
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))  # the sum turns -0 into 0
    return int((bits ^ (bits >> 31 & _LOW)) << 32 | (_LOW - item))


@inlined
def item_of(key: int) -> int:
    return _LOW - (key & _LOW)


@inlined
def score_of(key: int) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ (bits >> 31 & _LOW)).view(np.float32)


@inlined
def move_best_first(keys: Array, count: int, wanted: int) -> None:
    """Move the `wanted` largest of `count` distinct keys to the front, the least of them last."""
    low, high = 0, count - 1
    while low < high:
        middle = (low + high) >> 1
        pivot = keys[middle]
        keys[middle] = keys[high]
        split = low
        for index in range(low, high):  # free of branches, which would be taken at random
            key = keys[unsigned(index)]
            keys[unsigned(index)] = keys[unsigned(split)]
            keys[unsigned(split)] = key
            split += key > pivot
        keys[high] = keys[split]
        keys[split] = pivot
        if split >= wanted - 1:
            high = split - 1
        if split <= wanted - 1:
            low = split + 1


@inlined
def count_above(keys: Array, start: int, stop: int, key: int) -> int:
    above = 0
    for index in range(start, stop):
        above += keys[unsigned(index)] > key
    return above
