"""Drops old events, the users who have been idle too long, and the idlest of those above a cap."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from driftrec.engine.facts.changes import EventsExpired, Listener
from driftrec.engine.facts.events import GONE
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.removal import drop_users
from driftrec.kernels.arrays import Array, Steps, spans
from driftrec.kernels.clock import STEP
from driftrec.schema.event_types import meanings

_CAP_SLACK = 0.05  # of the cap is freed at once, so that finding the idlest users is rare
_SWEEPS = 10  # in one idle time, or in the greatest age
_LONGEST_DOUBT = 3600.0
_EVENTS_A_STEP = 1 << 15


class Limits(NamedTuple):
    """Each is infinite when it is off."""

    users: float
    idle: float  # no more than `age`, since a user goes with their last event
    age: float

    @property
    def users_kept(self) -> int:
        """Once there are too many."""
        return math.ceil(self.users * (1 - _CAP_SLACK))

    @property
    def clock_step(self) -> float:
        """How far one event or one reading of a host's clock may move the present."""
        return min(STEP, self.idle / _SWEEPS)


class Retention(Struct):
    """Nothing brings a user back, so a jump of the hosts' clocks counts only once it has lasted."""

    believed: float | None = None  # the hosts' time
    doubted: float | None = None  # where that has jumped to
    swept: float | None = None  # the present at the last look for idle users
    aged: float | None = None  # and for old events

    def note_host_time(self, received: float | None, step: float) -> None:
        if received is None:
            return
        if self.doubted is not None and received >= self.doubted + min(step, _LONGEST_DOUBT):
            self.believed, self.doubted = self.doubted, None
        if self.believed is None or received <= self.believed + max(step, 1.0):
            self.believed, self.doubted = received, None
        elif self.doubted is None or received < self.doubted:
            self.doubted = received

    def sweep_soon(self) -> None:
        self.swept = self.aged = None

    def apply(
        self, facts: Facts, limits: Limits, weights: Mapping[str, float], tell: Listener
    ) -> Steps[int]:
        """Returns how many events it has dropped."""
        now = facts.present if self.believed is None else min(facts.present, self.believed)
        held, parking = facts.events.count, facts.parking

        def is_due(last: float | None, limit: float) -> bool:
            return limit < math.inf and (last is None or abs(now - last) >= limit / _SWEEPS)

        if is_due(self.swept, limits.idle):
            self.swept, users = now, present_users(facts)
            parking.sieve.idle = now - limits.idle, parking.round
            parking.call_sweep()
            yield from drop_users(facts, users[facts.last_active[users] < now - limits.idle], tell)
        if is_due(self.aged, limits.age):
            self.aged, parking.sieve.expired = now, (now - limits.age, parking.round)
            parking.call_sweep()
            yield from _drop_events(facts, now - limits.age, tell)
        if facts.users.used > limits.users:  # else it is the parked who go, in a sweep
            surplus = facts.users.used - limits.users_kept
            users, is_engaged = present_users(facts), (yield from _engaged(facts, weights))
            idlest = _idlest(facts, users[~is_engaged[users]], surplus)
            more = _idlest(facts, users[is_engaged[users]], surplus - len(idlest))
            yield from drop_users(facts, np.concatenate([idlest, more]), tell)
        return held - facts.events.count


def present_users(facts: Facts) -> Array:
    present = np.ones(len(facts.users.names), np.bool_)
    present[facts.users.free] = False
    return np.flatnonzero(present)


def _drop_events(facts: Facts, before: float, tell: Listener) -> Steps[None]:
    yield from tell(EventsExpired(before))
    users, times = facts.events.columns["users"], facts.events.columns["times"]
    for span in spans(facts.events.length, _EVENTS_A_STEP):
        facts.drop_events(
            span.start + np.flatnonzero((times[span] < before) & (users[span] != GONE))
        )
        yield


def counting_types(facts: Facts, weights: Mapping[str, float]) -> Array:
    return np.array([meaning.weight != 0 for meaning in meanings(facts.types.names, weights)])


def _engaged(facts: Facts, weights: Mapping[str, float]) -> Steps[Array]:
    """By user: whether any event of theirs has a weight. The others are dropped first."""
    counts = counting_types(facts, weights)
    is_engaged = np.zeros(len(facts.users.names) + 1, np.bool_)  # the last is for gone events
    users, types = facts.events.columns["users"], facts.events.columns["types"]
    for span in spans(facts.events.length):
        is_engaged[users[span][counts[types[span]]]] = True
        yield
    return is_engaged


def _idlest(facts: Facts, users: Array, count: int) -> Array:
    if not 0 < count < len(users):
        return users[:count]
    times = facts.last_active[users]
    threshold = np.partition(times, count - 1)[count - 1]
    return np.concatenate([users[times < threshold], users[times == threshold]])[:count]
