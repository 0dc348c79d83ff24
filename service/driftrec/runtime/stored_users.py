"""Parked users between this replica and the store, with the checks that none goes missing."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence

import numpy as np

from driftrec.engine.engine import Engine
from driftrec.engine.facts.parked import Crowd, decode_user, is_intact
from driftrec.engine.facts.parking import BUCKETS, Census, Values, bucket_of, by_bucket
from driftrec.errors import UnavailableError
from driftrec.kernels.arrays import spans
from driftrec.runtime.replica import Replica
from driftrec.store.base import Bucket, Store

_CATCH_UP_SECONDS = 10
_USERS_A_READ, _MOST_BUCKETS_A_READ, _USERS_A_CROWD = 2000, 64, 250
_LOST = (
    "the store has lost or damaged parked users: restore it from a backup, or start with "
    "DRIFTREC_SKIP_LOST_USERS=true to export the rest"
)


class StoredUsers:
    def __init__(self, store: Store, replica: Replica, skips_lost: bool = False) -> None:
        self._store = store
        self._replica = replica
        self._skips_lost = skips_lost
        # A user who is asked for is read twice: to see if they exist, and for the log's entry.
        self._last: tuple[int, Values] = 0, {}

    async def fetch(self, names: Iterable[str]) -> Values:
        """The values of those of these ids that are parked, and of their accounts."""
        values = await self._look_up(names)
        accounts = {decode_user(value).account for value in values.values()}
        return values | await self._look_up(accounts.difference(values, [""]))

    async def everybody(self, engine: Engine, census: Census) -> AsyncIterator[Crowd]:
        parking = engine.facts.parking
        numbers = np.union1d(np.flatnonzero(parking.rounds), [*census.overrides]).astype(int)
        stride = min(_MOST_BUCKETS_A_READ, 1 + _USERS_A_READ * BUCKETS // (1 + parking.users))
        for span in spans(len(numbers), stride):
            buckets, is_ahead = await self._read(dict.fromkeys(numbers[span].tolist()))
            if is_ahead:
                await self.catch_up()
            if engine is not self._replica.engine:
                raise UnavailableError("this replica reloaded while it read the parked users")
            for crowd in census.crowds_in(buckets, _USERS_A_CROWD):
                yield crowd
                await asyncio.sleep(0)

    async def write_round(self) -> int:
        """Store the latest round, and return its number."""
        async with self._replica.between_entries:
            parking = self._replica.engine.facts.parking
            round_, leaving, rounds = parking.round, parking.leaving, self._rounds()
        buckets = await asyncio.to_thread(by_bucket, leaving.items())
        changes = {number: Bucket(int(rounds[number]), own) for number, own in buckets.items()}
        if not await self._store.write_users(round_, changes):
            raise UnavailableError(_LOST)
        return round_

    async def catch_up(self) -> None:
        await self._replica.wait_for((await self._store.status()).head, _CATCH_UP_SECONDS)

    async def _look_up(self, names: Iterable[str]) -> Values:
        while names := (facts := self._replica.engine.facts).perhaps_parked(names):
            leaving, round_ = facts.parking.leaving, facts.parking.round
            last = self._last[1] if self._last[0] == round_ else {}
            values, wanted = {}, defaultdict(list)
            for name in names:
                if value := leaving.get(name) or last.get(name):
                    values[name] = value
                else:
                    wanted[bucket_of(name)].append(name)
            buckets, is_ahead = await self._read(wanted) if wanted else ({}, False)
            if is_ahead:
                await self.catch_up()
                if self._replica.engine.facts.parking.round != round_:  # else the log has forked
                    continue
            values |= {name: x for own in buckets.values() for name, x in own.items()}
            self._last = round_, values
            return values
        return {}

    async def _read(
        self, wanted: Mapping[int, Sequence[str] | None]
    ) -> tuple[dict[int, Values], bool]:
        """Also returns whether the store has a round that this replica did not know."""
        known, rounds = self._replica.engine.facts.parking.round, self._rounds()
        buckets, intact = await self._store.read_users(wanted), {}
        for number, (round_, values) in buckets.items():
            intact[number] = {name: value for name, value in values.items() if is_intact(value)}
            is_lost = round_ < rounds[number] or len(intact[number]) < len(values)
            if is_lost and not self._skips_lost:
                raise UnavailableError(_LOST)
        return intact, any(bucket.round > known for bucket in buckets.values())

    def _rounds(self) -> np.ndarray:
        """That each bucket must have by now."""
        return self._replica.engine.facts.parking.rounds * (not self._skips_lost)
