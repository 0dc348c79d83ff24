"""Goes through the parked users after an erasure of items, and for retention or new weights.

Coming back from the store is what cleans a user, so a sweep only finds those who need it.
"""

import asyncio
import heapq
import random
import time

import numpy as np

from driftrec.engine.earnings.ledgers import roles_of
from driftrec.engine.engine import Engine
from driftrec.engine.facts.parked import Crowd
from driftrec.engine.facts.parking import Census
from driftrec.engine.facts.retention import counting_types
from driftrec.errors import DriftrecError
from driftrec.kernels.arrays import spans
from driftrec.runtime.replica import Replica
from driftrec.runtime.stored_users import StoredUsers
from driftrec.runtime.writer import Writer
from driftrec.schema.records import EndSweep, Restore, Retire

_POLL_SECONDS, _RETRY_SECONDS = 0.1, 1
_REST = 4  # times as long as a sweep took
_USERS_A_WRITE, _MOST_RETIRED = 1000, 200_000


class Sweeper:
    def __init__(self, replica: Replica, writer: Writer, users: StoredUsers) -> None:
        self._replica = replica
        self._writer = writer
        self._users = users

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS * random.uniform(0.5, 1.5))
            engine, began = self._replica.engine, time.monotonic()
            facts = engine.facts
            try:
                if facts.parking.sweeps_due > facts.parking.sweeps_done:
                    await self._clean(engine)
                elif facts.parking.users and facts.user_count > engine.settings.limits.users:
                    await self._retire(engine)
            except DriftrecError:  # the follower and the mover report what is wrong
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                await asyncio.sleep(_REST * (time.monotonic() - began))

    async def _census(self, engine: Engine) -> tuple[Census, int]:
        async with self._replica.between_entries:
            census = engine.facts.parking.take_census()
            assert census
            return census, engine.facts.parking.sweeps_due

    async def _clean(self, engine: Engine) -> None:
        (census, number), names = await self._census(engine), list[str]()
        async for crowd in self._users.everybody(engine, census):
            if engine.facts.parking.sweeps_done >= number:  # by another replica
                return
            names += _outdated(engine, census, crowd)
            if len(names) >= _USERS_A_WRITE:
                await self._writer.submit(Restore(), users=names)
                names = []
        await self._writer.submit(EndSweep(number), users=names)

    async def _retire(self, engine: Engine) -> None:
        (census, _), idlest = await self._census(engine), list[tuple[bool, float, str]]()
        count = min(_MOST_RETIRED, engine.facts.user_count - engine.settings.limits.users_kept)
        async for crowd in self._users.everybody(engine, census):
            counts = counting_types(engine.facts, engine.settings.weights)[crowd.columns["types"]]
            engaged = np.bincount(crowd.columns["users"], counts, len(crowd.names)).tolist()
            for weighs, user, name in zip(engaged, crowd.users, crowd.names, strict=True):
                push = heapq.heappush if len(idlest) < count else heapq.heappushpop
                push(idlest, (not weighs, -user.last_active, name))  # the root is the first to stay
        idlest.sort(reverse=True)
        for span in spans(len(idlest), _USERS_A_WRITE):
            await self._writer.submit(Retire({name: -time for _, time, name in idlest[span]}))


def _outdated(engine: Engine, census: Census, crowd: Crowd) -> list[str]:
    columns, sieve = crowd.columns, census.sieve
    is_changed = sieve.items_left(crowd) != columns["items"]
    is_changed |= roles_of(engine.facts, engine.settings.weights, columns) != columns["roles"]
    changed = set(columns["users"][is_changed].tolist())
    return [x for n, x in enumerate(crowd.names) if n in changed or sieve.drops(crowd.users[n])]
