"""Which items are taken together: for each item, a fixed number of its strongest links."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, PerItem, zeros
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import at_least, least, load, lowest_bit, matches, minimum, store
from driftrec.kernels.vectors import flushed
from driftrec.models.base import Asker, Event
from driftrec.models.blend.activity import Activity, rarity

SESSION = 7200.0  # seconds
NEAR_SIZE, NEXT_SIZE = 64, 16
_NEAR_SPAN, _NEAR_DECAY = 32, 0.92  # an event is linked with so many before it, ever more weakly
_NEXT_SPAN, _NEXT_DECAY = 3, 0.4
_APART = 0.3  # the strength of a link between two sessions
_WEAR = 0.25
_MOST_MASS = 1024.0  # here an item's links are halved, so that they follow a change of habits


class Table(NamedTuple):
    targets: PerItem  # 1 + the item, or 0
    strengths: PerItem


class Links(NamedTuple):
    near: Table  # items taken shortly before or after
    next: Table  # items taken right after
    masses: PerItem  # the events that the strengths were gathered from


def new_links() -> Links:
    near, following = (
        Table(zeros((0, size), np.int32), zeros((0, size))) for size in (NEAR_SIZE, NEXT_SIZE)
    )
    return Links(near, following, zeros(0))


@inlined
def _column(table: Table, size: int, source: int, target: int) -> int:
    found = 0
    for start in range(0, size, WIDTH):
        found |= matches(table.targets, (source, start), target + 1) << start
    return wide(lowest_bit(found)) if found else -1


@inlined
def strength(table: Table, size: int, source: int, target: int) -> float:
    column = _column(table, size, source, target)
    return float(table.strengths[source, unsigned(column)]) if column >= 0 else 0.0


@inlined
def _weakest(table: Table, size: int, source: int) -> int:
    lows = load(table.strengths, (source, 0))
    for start in range(WIDTH, size, WIDTH):
        lows = minimum(lows, load(table.strengths, (source, start)))
    lowest, found = least(lows), 0
    for start in range(0, size, WIDTH):
        found |= at_least(lowest, load(table.strengths, (source, start))) << start
    return wide(lowest_bit(found))


@inlined
def _strengthen(table: Table, size: int, source: int, target: int, amount: float) -> None:
    """A newcomer wears the weakest link down, and takes its place once it is the stronger."""
    column = _column(table, size, source, target)
    if column >= 0:
        table.strengths[source, unsigned(column)] += amount
        return
    column = unsigned(_weakest(table, size, source))
    worn = table.strengths[source, column] - _WEAR * amount
    if worn < amount:
        table.targets[source, column] = target + 1
    table.strengths[source, column] = max(worn, amount)


@inlined
def _halve(table: Table, item: int) -> None:
    for start in range(0, table.strengths.shape[1], WIDTH):
        store(table.strengths, (item, start), flushed(load(table.strengths, (item, start)) * 0.5))


@inlined
def link(links: Links, activity: Activity, asker: Asker, event: Event) -> None:
    """Link an event's item with the user's latest. Links to rare items say more, so weigh more."""
    item, past = unsigned(event.item), asker.past
    links.masses[item] += event.credit
    if links.masses[item] > _MOST_MASS:
        links.masses[item] *= 0.5
        _halve(links.near, item)
        _halve(links.next, item)
    near_amount, next_amount, own_rarity = event.credit, event.credit, rarity(activity, item)
    for back in range(min(asker.length, _NEAR_SPAN)):
        other = unsigned(past.items[back])
        if other != item:
            closeness = _APART if abs(event.time - past.times[back]) > SESSION else 1.0
            if back < _NEXT_SPAN:
                _strengthen(links.next, NEXT_SIZE, other, item, next_amount * closeness)
            amount = near_amount * closeness
            _strengthen(links.near, NEAR_SIZE, other, item, amount * own_rarity)
            _strengthen(links.near, NEAR_SIZE, item, other, amount * rarity(activity, other))
        near_amount *= _NEAR_DECAY
        next_amount *= _NEXT_DECAY
