"""A score and an item packed into one integer that orders as a list does.

A larger key has a higher score or, at equal scores, the item that was stored first.
"""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, unsigned, wide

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
def count_above(keys: Array, start: int, stop: int, key: int) -> int:
    above = 0
    for index in range(start, stop):
        above += keys[np.uint64(index)] > key
    return above


@inlined
def move_best_first(keys: Array, count: int, wanted: int) -> int:
    """Move the `wanted` largest of more distinct keys to the front. Returns a key between the two.

    It bisects on the value, because counting vectorises and a quickselect does not.
    """
    low = high = keys[0]
    for index in range(count):
        low, high = min(low, keys[np.uint64(index)]), max(high, keys[np.uint64(index)])
    while True:
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        above = count_above(keys, 0, count, middle)
        if above == wanted:
            break
        low, high = (middle + 1, high) if above > wanted else (low, middle - 1)
    split = 0
    for index in range(count):
        key = keys[unsigned(index)]
        keys[unsigned(index)], keys[unsigned(split)] = keys[unsigned(split)], key
        split += key > middle
    return wide(middle)
