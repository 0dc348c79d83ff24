"""For each user, how often they were lately shown each of a few items without taking it.

A count fades, and is held as a level that needs no time beside it:

    level = STEPS x (log2(count) + (its time - EPOCH) / HALF_LIFE)
"""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, kernel, unsigned

KEPT = 96  # items; the faintest count gives way
HALF_LIFE, STEPS, EPOCH = 7 * 86_400.0, 16, 946_684_800.0  # levels last until the year 2078
SHOWN, TAKEN = 1, -1
_HIGHEST = 65_535


def level_at(time: Array | float) -> Array:
    """Of one impression."""
    return np.asarray(np.clip(STEPS * (time - EPOCH) / HALF_LIFE, 1, _HIGHEST))


@inlined
def _column_for(items: Array, levels: Array, row: int, item: int) -> int:
    faintest = 0
    for column in range(KEPT):
        if items[row, column] == item:
            return column
        faintest = column if levels[row, column] < levels[row, faintest] else faintest
    return faintest


@kernel
def count_impressions(
    items: Array, levels: Array, rows: Array, their_items: Array, signs: Array, added: Array
) -> None:
    """Each event adds a level to its item's count in its user's row, or clears that count."""
    for event in range(len(rows)):
        row, item = unsigned(rows[event]), their_items[event] + 1
        column = _column_for(items, levels, row, item)
        is_held = items[row, column] == item
        if signs[event] == SHOWN:
            level, before = added[event], float(levels[row, column])
            if is_held:
                level = max(level, before) + STEPS * np.log2(
                    1 + 2 ** (-abs(level - before) / STEPS)
                )
            if is_held or level >= before - 1:
                items[row, column], levels[row, column] = item, min(_HIGHEST, int(level + 0.5))
        elif is_held:
            items[row, column] = levels[row, column] = 0
