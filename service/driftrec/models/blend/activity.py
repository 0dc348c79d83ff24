"""How much is going on with each item: counts that fade at different speeds.

Some fade with time and some with the number of events, so that a busy site and a quiet one each
find a few that suit them.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Fixed, PerItem, Scratch, zeros
from driftrec.kernels.draws import uniform
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import Lanes, load, maximum, spread, store
from driftrec.kernels.vectors import exp2, flushed, log2
from driftrec.models.base import DAY, HOUR, Event

NEVER = np.inf
_DRAWN_HALF_LIVES = (200.0, 2000.0, 20_000.0)
# Half-life in events and in seconds, what an event adds, what an item starts with, first weight.
_COUNTS = (
    *((half_life, NEVER, 1, 0, 0.7) for half_life in _DRAWN_HALF_LIVES),
    (20, NEVER, 1, 0, 1.5),
    (NEVER, 365 * DAY, 1, 0, 0.7),
    *((NEVER, half_life, 1, 0, 0.2) for half_life in (HOUR / 4, 3 * HOUR, DAY, 4 * DAY, 20 * DAY)),
    (NEVER, DAY / 2, 0, 1000, 0),  # these three tell an item's age
    (NEVER, 10 * DAY, 0, 1000, 0),
    (3000, NEVER, 0, 1000, 0),
    *[(NEVER, NEVER, 0, 0, 0)] * 3,  # lanes that stay zero, for other features
)
RECENT, LASTING = 1, 4  # counts that other parts read
INITIAL_WEIGHTS = [weight for *_, weight in _COUNTS]
_PER_EVENT, _PER_SECOND, _ADDED, _FIRST, _DRAWN = range(5)
_RING = 1 << 17

_LATE = DAY  # an event this far behind the clock is history, not news
_TRIAL_EVENTS = 16  # so few events after a leap of the clock may be tests, sent amid a backfill
_TIME, _TICKS, _BEFORE_LEAP, _SINCE_LEAP, _TYPICAL = range(5)


class Activity(NamedTuple):
    counts: PerItem
    stamps: PerItem  # the time and the ticks at which the counts were current
    totals: Fixed  # the counts of all items together
    clock: Fixed  # the latest time, the events counted ("ticks"), and what goes with them
    ring: Fixed  # the items of the latest ticks
    rules: Scratch


def new_activity() -> Activity:
    events, seconds, added, first, _ = np.array(_COUNTS).T
    drawn = np.arange(WIDTH) < len(_DRAWN_HALF_LIVES)
    return Activity(
        counts=zeros((0, WIDTH)),
        stamps=zeros((0, 2), np.float64),
        totals=zeros((1, WIDTH)),
        clock=np.array([-1e18, 0, -1e18, 0, 0]),
        ring=zeros(_RING, np.int32),
        rules=np.array([1 / events, 1 / seconds, added, first, drawn / drawn.sum()], np.float32),
    )


@inlined
def now(activity: Activity) -> float:
    return float(activity.clock[_TIME])


@inlined
def _fading(activity: Activity, seconds: float, ticks: float) -> Lanes:
    rules = activity.rules
    by_time = load(rules, (_PER_SECOND, 0)) * -max(seconds, 0.0)
    return exp2(by_time - load(rules, (_PER_EVENT, 0)) * ticks)


@inlined
def counts_of(activity: Activity, item: int) -> Lanes:
    seconds = activity.clock[_TIME] - activity.stamps[item, _TIME]
    ticks = activity.clock[_TICKS] - activity.stamps[item, _TICKS]
    return load(activity.counts, (item, 0)) * _fading(activity, seconds, ticks)


@inlined
def as_features(counts: Lanes) -> Lanes:
    return log2(counts + 1.0) * 0.25


@inlined
def is_late(activity: Activity, time: float) -> bool:
    clock = activity.clock
    resumes = clock[_SINCE_LEAP] <= _TRIAL_EVENTS and time >= clock[_BEFORE_LEAP] - _LATE
    return bool(time < clock[_TIME] - _LATE and not resumes)


@inlined
def _set_clock(activity: Activity, time: float) -> None:
    clock = activity.clock
    if time > clock[_TIME] + _LATE:
        clock[_BEFORE_LEAP], clock[_SINCE_LEAP] = clock[_TIME], 0
    if time > clock[_TIME] or time < clock[_TIME] - _LATE:
        clock[_TIME] = time
    clock[_SINCE_LEAP] += 1


@inlined
def count(activity: Activity, event: Event, known: int) -> None:
    """Count an event. A late one adds only what would be left of it by now."""
    clock, rules, item = activity.clock, activity.rules, event.item
    before, ticks, age = clock[_TIME], 0.0, 1e9
    if not is_late(activity, event.time):
        _set_clock(activity, event.time)
        activity.ring[int(clock[_TICKS]) % _RING] = item
        ticks, age = 1.0 if event.credit > 0 else 0.0, 0.0
        clock[_TICKS] += ticks
    left = _fading(activity, clock[_TIME] - event.time, age)
    added = load(rules, (_ADDED, 0)) * left * event.credit
    first = load(rules, (_FIRST, 0)) * left if event.is_new_item else spread(0.0)
    store(activity.counts, (item, 0), flushed(counts_of(activity, item) + added + first))
    activity.stamps[item, _TIME], activity.stamps[item, _TICKS] = clock[_TIME], clock[_TICKS]
    totals = load(activity.totals, (0, 0)) * _fading(activity, clock[_TIME] - before, ticks)
    store(activity.totals, (0, 0), flushed(totals + added))
    clock[_TYPICAL] = activity.totals[0, LASTING] / known + 1


@inlined
def rarity(activity: Activity, item: int) -> float:
    """1 for an item with few events, and less for a hit, whatever the size of the site."""
    typical = np.float32(activity.clock[_TYPICAL])
    return float(np.sqrt(typical / (typical + activity.counts[item, LASTING])))


@inlined
def draw_recent(activity: Activity, stream: np.uint64, index: int) -> int:
    """The item of a recent event, where older events are less likely."""
    ticks = int(activity.clock[_TICKS])
    half_life = _DRAWN_HALF_LIVES[index % len(_DRAWN_HALF_LIVES)]
    back = int(-half_life * np.log2(np.float32(1 - uniform(stream, index))))
    if back >= ticks:
        back %= ticks
    return int(activity.ring[unsigned((ticks - 1 - back) & (_RING - 1))])


@inlined
def draw_chances(activity: Activity) -> Lanes:
    """Times an item's counts, this totals to its chance in one `draw_recent`."""
    return load(activity.rules, (_DRAWN, 0)) / maximum(load(activity.totals, (0, 0)), 1.0)
