"""Which items are taken together: for each item, a fixed number of its strongest neighbours."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, PerItem, zeros
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import at_least, least, load, lowest_bit, matches, minimum, store
from driftrec.kernels.vectors import flushed
from driftrec.models.base import Event, Query
from driftrec.models.blend.activity import Activity, rarity

SESSION = 7200.0  # seconds
NEAR_SIZE, NEXT_SIZE = 64, 16
_NEAR_SPAN, _NEAR_DECAY = 32, 0.92  # an event is paired with so many before it, ever more weakly
_NEXT_SPAN, _NEXT_DECAY = 3, 0.4
_APART = 0.3  # the strength of a pair across two sessions
_WEAR = 0.25
_MOST_MASS = 1024.0  # here an item's strengths are halved, so that they follow a change of habits


class Neighbours(NamedTuple):
    targets: PerItem  # 1 + the item, or 0
    strengths: PerItem


class Cooccurrence(NamedTuple):
    near: Neighbours  # items taken shortly before or after
    next: Neighbours  # items taken right after
    masses: PerItem  # the events that the strengths were gathered from


def new_cooccurrence() -> Cooccurrence:
    near, following = (
        Neighbours(zeros((0, size), np.int32), zeros((0, size))) for size in (NEAR_SIZE, NEXT_SIZE)
    )
    return Cooccurrence(near, following, zeros(0))


@inlined
def column_of(neighbours: Neighbours, size: int, source: int, target: int) -> int:
    found = 0
    for start in range(0, size, WIDTH):
        found |= matches(neighbours.targets, (source, start), target + 1) << start
    return wide(lowest_bit(found)) if found else -1


@inlined
def strength(neighbours: Neighbours, size: int, source: int, target: int) -> float:
    column = column_of(neighbours, size, source, target)
    return float(neighbours.strengths[source, unsigned(column)]) if column >= 0 else 0.0


@inlined
def weakest(neighbours: Neighbours, size: int, source: int) -> int:
    lows = load(neighbours.strengths, (source, 0))
    for start in range(WIDTH, size, WIDTH):
        lows = minimum(lows, load(neighbours.strengths, (source, start)))
    lowest, found = least(lows), 0
    for start in range(0, size, WIDTH):
        found |= at_least(lowest, load(neighbours.strengths, (source, start))) << start
    return wide(lowest_bit(found))


@inlined
def _strengthen(neighbours: Neighbours, size: int, source: int, target: int, amount: float) -> None:
    """A newcomer wears the weakest neighbour down, and takes its place once it is the stronger."""
    column = column_of(neighbours, size, source, target)
    if column >= 0:
        neighbours.strengths[source, unsigned(column)] += amount
        return
    column = unsigned(weakest(neighbours, size, source))
    worn = neighbours.strengths[source, column] - _WEAR * amount
    if worn < amount:
        neighbours.targets[source, column] = target + 1
    neighbours.strengths[source, column] = max(worn, amount)


@inlined
def _halve(neighbours: Neighbours, item: int) -> None:
    for start in range(0, neighbours.strengths.shape[1], WIDTH):
        store(
            neighbours.strengths,
            (item, start),
            flushed(load(neighbours.strengths, (item, start)) * 0.5),
        )


@inlined
def count_pairs(
    pairs: Cooccurrence, activity: Activity, query: Query, event: Event, weight: float
) -> None:
    """Pair an event's item with the user's latest. A rare neighbour says more, so weighs more."""
    item, past = unsigned(event.item), query.past
    pairs.masses[item] += weight
    if pairs.masses[item] > _MOST_MASS:
        pairs.masses[item] *= 0.5
        _halve(pairs.near, item)
        _halve(pairs.next, item)
    near_amount, next_amount, own_rarity = weight, weight, rarity(activity, item)
    for back in range(min(query.length, _NEAR_SPAN)):
        other = unsigned(past.items[back])
        if other != item:
            closeness = _APART if abs(event.time - past.times[back]) > SESSION else 1.0
            if back < _NEXT_SPAN:
                _strengthen(pairs.next, NEXT_SIZE, other, item, next_amount * closeness)
            amount = near_amount * closeness
            _strengthen(pairs.near, NEAR_SIZE, other, item, amount * own_rarity)
            _strengthen(pairs.near, NEAR_SIZE, item, other, amount * rarity(activity, other))
        near_amount *= _NEAR_DECAY
        next_amount *= _NEXT_DECAY
