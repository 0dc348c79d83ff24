"""Parks the idlest users when there are too many, and brings back those who are asked for."""

import asyncio
import logging
import math
import time
from collections.abc import Collection

import numpy as np

from driftrec import host_clock
from driftrec.engine.facts.facts import Facts
from driftrec.errors import DriftrecError, UnavailableError
from driftrec.kernels.arrays import Array
from driftrec.runtime.replica import Replica
from driftrec.runtime.stored_users import StoredUsers
from driftrec.runtime.writer import Writer
from driftrec.schema.records import EndPark, Park, Restore

log = logging.getLogger(__name__)

_POLL_SECONDS, _RETRY_SECONDS = 0.05, 1
_PATIENCE_SECONDS = 2  # for the replica that began a round to write it
_DELETIONS_SECONDS = 1  # between two rounds that only delete
_SLACK, _MOST_SLACK = 0.05, 64  # below the cap; small rounds hold up no parked user's request
_MOST_A_ROUND, _IDLE_ONE_IN = 50_000, 20  # users
# With no setting, these keep a process near 2 GiB.
_BYTES_A_USER, _BYTES_AN_EVENT, _BYTES_A_SHOWN_USER, _MOST_BYTES = 330, 57, 580, 1.5e9


class Mover:
    def __init__(
        self, replica: Replica, writer: Writer, users: StoredUsers, cap: int | None
    ) -> None:
        self.failure: str | None = None
        self._replica = replica
        self._writer = writer
        self._users = users
        self._cap = cap
        self._round, self._round_began = 0, 0.0
        self._own_round = 0
        # The next to go, since finding them reads all users.
        self._idle, self._idle_of, self._idle_until = np.zeros(0, int), np.zeros(0), 0.0

    async def bring_back(self, names: Collection[str]) -> None:
        """When it returns, each of these is in memory or is a stranger."""
        strangers: set[str] = set()
        while missing := set(self._replica.engine.facts.perhaps_parked(names)) - strangers:
            if self._replica.trouble:
                raise UnavailableError(self._replica.trouble)
            parked = await self._users.fetch(missing)
            strangers |= missing.difference(parked)
            if parked:
                await self._writer.submit(Restore(), users=parked.keys())

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                if not self._replica.trouble:
                    await self._move()
                self.failure = None
            except DriftrecError as error:
                if error.message != self.failure:
                    log.error("users cannot be parked: %s", error.message)
                self.failure = error.message
                await asyncio.sleep(_RETRY_SECONDS)

    async def _move(self) -> None:
        engine = self._replica.engine
        parking = engine.facts.parking
        if parking.round != self._round:
            self._round, self._round_began = parking.round, time.monotonic()
        age = time.monotonic() - self._round_began
        if not parking.is_writing:
            # A build keeps the room of parked events from being used again.
            names = [] if any(engine.models.builds()) else await self._idlest(engine.facts)
            if names or (parking.returned and age > _DELETIONS_SECONDS):
                # By the clock, so that no round of a log that has forked is used again.
                self._own_round = max(self._round + 1, int(1000 * host_clock.now()))
                await self._writer.submit(Park(self._own_round, self._round, names))
        is_overdue = parking.round == self._round and age > _PATIENCE_SECONDS
        if parking.is_writing and (parking.round == self._own_round or is_overdue):
            await self._writer.submit(EndPark(await self._users.write_round()))

    async def _idlest(self, facts: Facts) -> list[str]:
        held, cap = facts.users.used, self._cap or _users_that_fit(facts)
        if held <= cap:
            return []
        count = min(_MOST_A_ROUND, held - cap + min(_MOST_SLACK, int(_SLACK * cap)))
        if len(self._idle) < count or self._idle_of is not facts.touched:
            self._idle_of, touched = facts.touched, facts.touched[: len(facts.users.names)].copy()
            touched[facts.users.free] = np.inf
            wanted = min(held, count + held // _IDLE_ONE_IN)
            self._idle = await asyncio.to_thread(_least, touched, wanted)
            self._idle_until = touched[self._idle[-1]]
        slots, self._idle = self._idle[:count], self._idle[count:]
        still_idle = slots[facts.touched[slots] <= self._idle_until].tolist()
        return list(filter(None, map(facts.users.names.__getitem__, still_idle)))


def _least(values: Array, count: int) -> Array:
    places = np.argpartition(values, count - 1)[:count]
    return places[np.argsort(values[places])]


def _users_that_fit(facts: Facts) -> int:
    shown = facts.impressions.used - len(facts.impressions.free)
    taken = _BYTES_A_USER * facts.users.used + _BYTES_AN_EVENT * facts.events.count
    return math.ceil(facts.users.used * _MOST_BYTES / (taken + _BYTES_A_SHOWN_USER * shown))
