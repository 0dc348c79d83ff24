"""How much is going on with each item: counts that fade at different speeds.

Some fade with time and some with the number of events, so that a busy site and a quiet one each
find a few that suit them.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Fixed, PerItem, Scratch, zeros
from driftrec.kernels.clock import UNSET
from driftrec.kernels.draws import uniform
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import Lanes, load, maximum, spread, store
from driftrec.kernels.vectors import exp2, flushed, log2
from driftrec.models.base import DAY, Event
from driftrec.models.blend.features import COLUMN, COUNT_LANES, COUNTS, in_lanes

_SAMPLED_HALF_LIVES = tuple(float(count.events) for count in COUNTS.values() if count.is_sampled)
_PER_EVENT, _PER_SECOND, _ADDED, _FIRST, _SAMPLED = range(5)  # rows of `Activity.rules`
_TIME, _TICKS, _TYPICAL, _ARRIVALS = range(4)  # in `Activity.clock`
_FEW_ARRIVALS, _KNOWN_FOR_AN_ARRIVAL, _EVENTS_FOR_AN_ARRIVAL = 20, 20, 10
_RING = 1 << 17
_PER_SECOND_IN_4_DAYS = np.log(2) / (4 * DAY)  # turns that count into a rate


class Activity(NamedTuple):
    counts: PerItem
    stamps: PerItem  # the time and the ticks at which the counts were current
    totals: Fixed  # the counts of all items together
    clock: Fixed  # the time, the events counted ("ticks"), a typical count, and recent arrivals
    ring: Fixed  # the items of the latest ticks
    rules: Scratch


def new_activity() -> Activity:
    events, seconds, added, first, _, is_sampled = np.array([*COUNTS.values()]).T
    return Activity(
        counts=zeros((0, COUNT_LANES)),
        stamps=zeros((0, 2), np.float64),
        totals=zeros((1, COUNT_LANES)),
        clock=np.array([UNSET, 0, 0, 0]),
        ring=zeros(_RING, np.int32),
        rules=in_lanes([1 / events, 1 / seconds, added, first, is_sampled / is_sampled.sum()]),
    )


@inlined
def now(activity: Activity) -> float:
    return float(activity.clock[_TIME])


@inlined
def _fading(activity: Activity, column: int, seconds: float, ticks: float) -> Lanes:
    rules = activity.rules
    by_time = load(rules, (_PER_SECOND, column)) * -abs(seconds)  # the clock may have been put back
    return exp2(by_time - load(rules, (_PER_EVENT, column)) * ticks)


@inlined
def counts_of(activity: Activity, item: int, column: int) -> Lanes:
    """An item's counts from this column on, as of now."""
    seconds = activity.clock[_TIME] - activity.stamps[item, _TIME]
    ticks = activity.clock[_TICKS] - activity.stamps[item, _TICKS]
    return load(activity.counts, (item, column)) * _fading(activity, column, seconds, ticks)


@inlined
def as_features(counts: Lanes) -> Lanes:
    return log2(counts + 1.0) * 0.25


@inlined
def count(activity: Activity, event: Event, influence: float, known: int) -> None:
    """Count an event. One that is history adds only what would be left of it by now."""
    clock, rules, item = activity.clock, activity.rules, event.item
    seconds, ticks = max(0.0, event.now - clock[_TIME]), 0.0
    clock[_TIME] = event.now
    if not event.age:
        activity.ring[int(clock[_TICKS]) % _RING] = item
        ticks = influence if event.popularity_weight > 0 else 0.0
        clock[_TICKS] += ticks
        clock[_ARRIVALS] = max(0.0, clock[_ARRIVALS] - ticks / _EVENTS_FOR_AN_ARRIVAL)
    for column in range(0, COUNT_LANES, WIDTH):
        left = _fading(activity, column, event.age, 1e9 if event.age else 0.0) * influence
        added = load(rules, (_ADDED, column)) * left * event.popularity_weight
        first = load(rules, (_FIRST, column)) * left if event.is_new_item else spread(0.0)
        counts = counts_of(activity, item, column) + added + first
        store(activity.counts, (item, column), flushed(counts))
        totals = load(activity.totals, (0, column)) * _fading(activity, column, seconds, ticks)
        store(activity.totals, (0, column), flushed(totals + added))
    activity.stamps[item, _TIME], activity.stamps[item, _TICKS] = clock[_TIME], clock[_TICKS]
    clock[_TYPICAL] = activity.totals[0, COLUMN.count_year] / known + 1


@inlined
def note_arrival(activity: Activity, item: int, known: int) -> bool:
    """An item that joins the catalogue is news, unless a whole catalogue is being loaded."""
    clock, has_counts = activity.clock, activity.stamps[item, _TIME] + activity.stamps[item, _TICKS]
    if has_counts or clock[_ARRIVALS] >= _FEW_ARRIVALS + known / _KNOWN_FOR_AN_ARRIVAL:
        return False
    clock[_ARRIVALS] += 1
    for column in range(0, COUNT_LANES, WIDTH):
        store(activity.counts, (item, column), load(activity.rules, (_FIRST, column)))
    activity.stamps[item, _TIME], activity.stamps[item, _TICKS] = clock[_TIME], clock[_TICKS]
    return True


@inlined
def discount(activity: Activity, event: Event, influence: float) -> None:
    """Take what is left of an event's weight from its item's counts, which stop at zero."""
    clock, item = activity.clock, event.item
    ticks = event.age * activity.totals[0, COLUMN.count_4_days] * _PER_SECOND_IN_4_DAYS
    for column in range(0, COUNT_LANES, WIDTH):
        left = _fading(activity, column, event.age, ticks) * (influence * event.popularity_weight)
        counts = counts_of(activity, item, column) - load(activity.rules, (_ADDED, column)) * left
        store(activity.counts, (item, column), maximum(counts, 0.0))
    activity.stamps[item, _TIME], activity.stamps[item, _TICKS] = clock[_TIME], clock[_TICKS]


@inlined
def rarity(activity: Activity, item: int) -> float:
    """1 for an item with few events, and less for a hit, whatever the size of the site."""
    typical = np.float32(activity.clock[_TYPICAL])
    return float(np.sqrt(typical / (typical + activity.counts[item, COLUMN.count_year])))


@inlined
def draw_recent(activity: Activity, stream: np.uint64, index: int) -> int:
    """The item of a recent event, where older events are less likely."""
    ticks = max(1, int(activity.clock[_TICKS]))
    half_life = _SAMPLED_HALF_LIVES[index % len(_SAMPLED_HALF_LIVES)]
    back = int(-half_life * np.log2(np.float32(1 - uniform(stream, index))))
    if back >= ticks:
        back %= ticks
    return int(activity.ring[unsigned((ticks - 1 - back) & (_RING - 1))])


@inlined
def draw_chances(activity: Activity) -> Lanes:
    """Times an item's first counts, this totals to its chance in one `draw_recent`."""
    return load(activity.rules, (_SAMPLED, 0)) / maximum(load(activity.totals, (0, 0)), 1.0)
