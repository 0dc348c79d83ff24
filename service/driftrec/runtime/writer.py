"""Turns concurrent writes into one append, one sync and one call of the engine."""

import asyncio
from bisect import bisect_left
from collections import deque
from collections.abc import Collection, Sequence
from itertools import chain
from typing import NamedTuple

from driftrec.engine.admission import Admission
from driftrec.engine.engine import Outcome
from driftrec.engine.facts.parking import Values
from driftrec.errors import DriftrecError, InputError, OverloadedError, UnavailableError
from driftrec.runtime.replica import Replica
from driftrec.runtime.snapshots import Snapshots
from driftrec.runtime.stored_users import StoredUsers
from driftrec.schema.events import Events, join_events
from driftrec.schema.fields import MAX_BATCH
from driftrec.schema.records import (
    EndPark,
    EraseItem,
    EraseUser,
    ItemChanges,
    Park,
    Record,
    Restore,
    Unpark,
    users_in,
)
from driftrec.store.base import Position, StaleError, Store, StoreFullError
from driftrec.store.codec import encode_entry

MAX_BACKLOG = 200_000  # rows that may wait for their turn
_LEARN_SECONDS = 10


class Acknowledgement(NamedTuple):
    position: Position
    duplicates: int
    conflict: str | None
    retired: int


class _Write(NamedTuple):
    record: Record
    rows: int
    users: Collection[str]  # to bring back from the store, beside those that the record names
    receipt: asyncio.Future[Acknowledgement]


class Writer:
    """Commits one group at a time. The writes that arrive meanwhile make the next group."""

    def __init__(
        self, store: Store, replica: Replica, snapshots: Snapshots, users: StoredUsers
    ) -> None:
        self.backlog = 0
        self.failure: str | None = None  # of the latest commit
        self._store = store
        self._replica = replica
        self._snapshots = snapshots
        self._users = users
        self._queue: deque[_Write] = deque()
        self._arrived = asyncio.Event()

    def submit(
        self, record: Record, users: Collection[str] = ()
    ) -> asyncio.Future[Acknowledgement]:
        """The receipt comes once the record is stored and learned."""
        if self._replica.trouble:
            raise UnavailableError(self._replica.trouble)
        rows = _rows(record)
        if self.backlog + rows > MAX_BACKLOG:
            raise OverloadedError(f"{self.backlog:,} events are waiting to be stored; slow down")
        if isinstance(record, Events) and rows > self._replica.engine.room():
            raise UnavailableError("the service can hold no more events: set DRIFTREC_MAX_USERS")
        write = _Write(record, rows, users, asyncio.Future())
        self.backlog += rows
        if users or isinstance(record, Park | EndPark):  # a read, or the memory, waits for these
            self._queue.appendleft(write)
        else:
            self._queue.append(write)
        self._arrived.set()
        return write.receipt

    async def run(self) -> None:
        while True:
            await self._arrived.wait()
            self._arrived.clear()
            while self._queue:
                group = self._take(MAX_BATCH)
                try:
                    await self._commit(group)
                except (DriftrecError, MemoryError) as error:
                    self.failure = str(error) or "this process is out of memory"
                    self._snapshots.urgent |= isinstance(error, StoreFullError)
                    # Those behind would only wait out the same failure, one group after another.
                    for write in group + self._take(MAX_BACKLOG):
                        if not write.receipt.done():
                            write.receipt.set_exception(UnavailableError(self.failure))

    def _take(self, limit: int) -> list[_Write]:
        group, rows = [], 0
        while self._queue and rows + self._queue[0].rows <= limit:
            group.append(self._queue.popleft())
            rows += group[-1].rows
        self.backlog -= rows
        return group

    def _admitted(self, group: list[_Write], parked: Values) -> list[_Write]:
        admission, admitted = Admission(self._replica.engine.facts, parked), []
        for write in group:
            try:
                record = admission.admit(write.record)
                admitted.append(write if record is write.record else write._replace(record=record))
            except InputError as error:
                if not write.receipt.done():
                    write.receipt.set_exception(error)
        return admitted

    async def _commit(self, group: list[_Write]) -> None:
        """Users leave memory only at a barrier, so an entry brings back all the users it needs."""
        group = sorted(group, key=lambda write: isinstance(write.record, Park))
        after, parked = self._replica.position, await self._parked_among(group)
        group = self._admitted(group, parked)
        while group:
            try:
                await self._append(group, parked, after)
                self.failure = None
                return
            except StaleError:
                await self._users.catch_up()
                after, parked = self._replica.position, await self._parked_among(group)

    async def _parked_among(self, group: list[_Write]) -> Values:
        if not self._replica.engine.facts.parking.round:
            return {}
        names = (chain(users_in(write.record), write.users) for write in group)
        return await self._users.fetch(dict.fromkeys(chain.from_iterable(names)))

    async def _append(self, group: list[_Write], parked: Values, after: Position) -> None:
        runs = _runs(group)
        records = [_join([write.record for write in run]) for run in runs]
        payload = encode_entry([Unpark(parked), *records] if parked else records)
        reserve = 0 if all(map(_frees_room, records)) else self._snapshots.reserve() + len(payload)
        with self._replica.collecting_outcomes() as outcomes:
            position = await self._store.append(
                payload,
                after,
                reserve=reserve,
                draft=self._snapshots.draft_bytes(),
                erases=any(isinstance(record, EraseUser | EraseItem) for record in records),
                is_barrier=isinstance(records[-1], Park),
            )
            await self._replica.wait_for(position, _LEARN_SECONDS)
        if position not in outcomes:
            raise UnavailableError("this replica reloaded before it learned the write")
        for run, outcome in zip(runs, outcomes[position][-len(runs) :], strict=True):
            _answer(run, position, outcome)


def _frees_room(record: Record) -> bool:
    """Such a record may use the room that is kept for snapshots."""
    only_deletes = isinstance(record, Park) and not record.users
    return only_deletes or isinstance(record, EraseUser | EraseItem | EndPark)


def _rows(record: Record) -> int:
    if isinstance(record, Events):
        return len(record)
    if isinstance(record, ItemChanges):
        return len(record.changes)
    if isinstance(record, Restore):
        return len([*record.items, *record.merges, *record.ignored, *record.exposures])
    return 1


def _runs(group: list[_Write]) -> list[list[_Write]]:
    """Split a group so that each run is one record, or neighbouring events that can be joined."""
    runs: list[list[_Write]] = []
    open_run = False
    for write in group:
        record = write.record
        joinable = (
            isinstance(record, Events)
            and record.thins_impressions
            and not (record.upload or record.skips_held)
        )
        if joinable and open_run:
            runs[-1].append(write)
        else:
            runs.append([write])
        open_run = joinable
    return runs


def _join(records: Sequence[Record]) -> Record:
    if len(records) == 1:
        return records[0]
    return join_events([record for record in records if isinstance(record, Events)])


def _answer(run: list[_Write], position: Position, outcome: Outcome) -> None:
    dropped = sorted(outcome.dropped)
    start, retired = 0, outcome.retired
    for write in run:
        duplicates = bisect_left(dropped, start + write.rows) - bisect_left(dropped, start)
        if not write.receipt.done():
            write.receipt.set_result(
                Acknowledgement(position, duplicates, outcome.conflict, retired)
            )
        start, retired = start + write.rows, 0
