"""Sets of items, with a bit for each slot in 64-bit words."""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, kernel, unsigned, wide
from driftrec.kernels.lanes import bytes_between, lowest_bit, prefetch

WORD = 64
ALL = np.zeros(0, np.int64)  # stands for every item
_BLOCK = 64  # words whose doubtful values are fetched together


def words_for(items: int) -> int:
    """There is always a spare bit, which stands for an item that nothing is known of."""
    return items // WORD + 1


def slots_of(bitmap: Array) -> Array:
    return np.flatnonzero(np.unpackbits(bitmap.view(np.uint8), bitorder="little").view(np.bool_))


def bitmap_of(flags: Array, words: int) -> Array:
    bitmap = np.zeros(words, np.int64)
    packed = np.packbits(flags[: words * WORD], bitorder="little")
    bitmap.view(np.uint8)[: len(packed)] = packed
    return bitmap


def are_in(bitmap: Array, slots: Array) -> Array:
    return np.asarray(bitmap[slots >> 6] >> (slots & 63) & 1 == 1)


def count_bits(bitmap: Array) -> int:
    return int(np.bitwise_count(bitmap.view(np.uint64)).sum())


@inlined
def has_bit(bitmap: Array, slot: int) -> bool:
    return bool(bitmap[unsigned(slot >> 6)] >> (slot & 63) & 1)


@kernel
def set_bits(bitmap: Array, slots: Array, value: bool) -> None:
    for index in range(len(slots)):
        word, bit = unsigned(slots[index] >> 6), 1 << (slots[index] & 63)
        bitmap[word] = bitmap[word] | bit if value else bitmap[word] & ~bit


@kernel
def keep_between(
    bitmap: Array,
    bins: Array,
    touched: tuple[int, int],
    inside: tuple[int, int],
    values: Array,
    bounds: tuple[float, float],
    doubts: Array,
) -> None:
    """Keep the items whose value is at least the first bound and below the second.

    `bins` has a byte for each value. The range has `touched` some bins and has others `inside`
    it, so only the values in the one or two bins at its ends are read.
    """
    for first in range(0, len(bitmap), _BLOCK):
        count = 0
        for word in range(first, min(first + _BLOCK, len(bitmap))):
            bitmap[word] &= bytes_between(bins, word * WORD, touched[0], touched[1])
            bits = wide(bitmap[word]) & ~bytes_between(bins, word * WORD, inside[0], inside[1])
            while bits:
                doubts[count] = word * WORD + lowest_bit(bits)
                prefetch(values, doubts[count])
                bits, count = bits & bits - 1, count + 1
        for index in range(count):
            slot = unsigned(doubts[index])
            is_outside = not (bounds[0] <= values[slot]) & (values[slot] < bounds[1])
            bitmap[slot >> 6] &= ~(np.int64(is_outside) << np.int64(slot & 63))


def new_doubts() -> Array:
    return np.zeros(_BLOCK * WORD, np.int32)
