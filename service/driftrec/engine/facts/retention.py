"""Drops the users who have been idle too long, and the idlest of those above a cap."""

import numpy as np
from msgspec import Struct

from driftrec.engine.facts.changes import Listener
from driftrec.engine.facts.facts import Facts
from driftrec.engine.facts.removal import drop_users
from driftrec.kernels.arrays import Array, Steps
from driftrec.kernels.clock import STEP

_CAP_SLACK = 0.05  # of the cap is freed at once, so that finding the idlest users is rare
_IDLE_SWEEPS = 10  # in one idle time
_LONGEST_DOUBT = 3600.0


def clock_step(idle: float | None) -> float:
    """How far one event or one reading of a host's clock may move the present."""
    return min(STEP, idle / _IDLE_SWEEPS) if idle else STEP


class Retention(Struct):
    """Nothing brings a user back, so a jump of the hosts' clocks counts only once it has lasted."""

    believed: float | None = None  # the hosts' time
    doubted: float | None = None  # where that has jumped to
    swept: float | None = None  # the present at the last look for idle users

    def note_host_time(self, received: float | None, step: float) -> None:
        if received is None:
            return
        if self.doubted is not None and received >= self.doubted + min(step, _LONGEST_DOUBT):
            self.believed, self.doubted = self.doubted, None
        if self.believed is None or received <= self.believed + max(step, 1.0):
            self.believed, self.doubted = received, None
        elif self.doubted is None or received < self.doubted:
            self.doubted = received

    def apply(
        self, facts: Facts, cap: int | None, idle: float | None, tell: Listener
    ) -> Steps[None]:
        now = facts.present if self.believed is None else min(facts.present, self.believed)
        if idle and (self.swept is None or abs(now - self.swept) >= idle / _IDLE_SWEEPS):
            self.swept, users = now, _present_users(facts)
            yield from drop_users(facts, users[facts.last_active[users] < now - idle], tell)
        if cap and facts.user_count > cap:
            users = _present_users(facts)
            surplus = len(users) - cap + int(cap * _CAP_SLACK)
            times = facts.last_active[users]
            threshold = np.partition(times, surplus - 1)[surplus - 1]
            idlest = np.concatenate([users[times < threshold], users[times == threshold]])
            yield from drop_users(facts, idlest[:surplus], tell)


def _present_users(facts: Facts) -> Array:
    present = np.ones(len(facts.users.names), np.bool_)
    present[facts.users.free] = False
    return np.flatnonzero(present)
