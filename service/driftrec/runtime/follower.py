"""Follows the log into the replica, and finds the way back when the two have parted."""

import asyncio
import logging

from driftrec.errors import StoredDataError, UnavailableError
from driftrec.runtime.counters import SharedCounters
from driftrec.runtime.exporting import export
from driftrec.runtime.replica import Replica
from driftrec.runtime.settings import Settings
from driftrec.runtime.snapshots import Snapshots
from driftrec.store.base import ORIGIN, Index, LogEntry, Position, Status, Store
from driftrec.store.codec import DamagedError

log = logging.getLogger(__name__)

_MEMORY_RETRY_SECONDS = 5
# The next two are well inside the pause that a changed Redis imposes on appends.
_WAIT_SECONDS = 0.25
RETRY_SECONDS = 0.1


class Follower:
    def __init__(
        self,
        store: Store,
        replica: Replica,
        snapshots: Snapshots,
        counters: SharedCounters,
        settings: Settings,
    ) -> None:
        self.in_step = False  # false while reloading, and when stuck at an entry
        self.reloads = 0
        self._store = store
        self._replica = replica
        self._snapshots = snapshots
        self._counters = counters
        self._skip_entries = settings.skip_entries
        self._rescue_folder = settings.data_dir
        self._tried = Index()  # the snapshots from which a repair was last tried

    async def run(self) -> None:
        """Follow for ever. Whatever goes wrong, reads carry on from the state in hand."""
        while True:
            try:
                await (self._step(_WAIT_SECONDS) if self.in_step else self.catch_up())
            except UnavailableError as error:
                self.report(error.message)
                await asyncio.sleep(RETRY_SECONDS)
            except MemoryError as error:  # while it read or loaded, so its state is whole
                self.report(f"this process is out of memory: {error}")
                await asyncio.sleep(_MEMORY_RETRY_SECONDS)
            except StoredDataError as error:
                self.in_step = False
                self.report(error.message)
                await self._await_repair()
            else:
                self.report(None)

    async def catch_up(self) -> Status:
        """Reach the head that the store has now."""
        while True:
            status = await self._store.status()
            if self._replica.position == ORIGIN and status.stored.snapshots:
                await self._snapshots.load()
            await self._step(0)
            if self._replica.position.covers(status.head):
                self._counters.forget_beyond(self._replica.position.sequence)
                self.in_step = True
                return status

    def report(self, trouble: str | None) -> None:
        if trouble == self._replica.trouble:
            return
        if trouble:
            log.error("writes are refused: %s", trouble)
        else:
            log.info("following the log again at offset %s", self._replica.position)
        self._replica.report(trouble)

    async def _step(self, wait: float) -> None:
        if await self._apply(await self._store.read(self._replica.position, wait)):
            return
        # A read is silent about a log that has lost entries, so an idle follower asks.
        status = await self._store.status()
        if status.head != self._replica.position:
            entries = await self._store.read(self._replica.position)
            if not await self._apply(entries):
                await self._rejoin(entries)

    async def _apply(self, entries: list[LogEntry]) -> bool:
        """Apply the entries that carry on from the replica, and say whether any did."""
        start = self._replica.position
        for entry in entries:
            if entry.previous != self._replica.position:
                break
            if entry.position.sequence in self._skip_entries:
                self._skip_to(entry.position)
                continue
            try:
                await self._replica.apply(entry)
            except MemoryError as error:
                raise StoredDataError(
                    f"this process ran out of memory at log entry {entry.position.sequence} "
                    f"({error}). The log is whole: start it again with more memory"
                ) from error
            except Exception as error:
                if isinstance(error, StoredDataError) and not isinstance(error, DamagedError):
                    raise
                log.debug("the entry at offset %s failed", entry.position, exc_info=True)
                raise _stuck(entry.position.sequence, f"cannot be applied ({error!r})") from error
        return self._replica.position != start

    async def _rejoin(self, entries: list[LogEntry]) -> None:
        """The log does not carry on from the replica. `entries` is what it has instead."""
        status, position = await self._store.status(), self._replica.position
        if status.head == position:
            return  # another replica has just put the same state back
        resumes_at = entries[0].previous if entries else status.head
        if self._replica.extends(status.head):
            await self._snapshots.put_back()
        elif resumes_at.sequence <= position.sequence:
            self.report(f"the log has forked: it lacks offset {position}, and has gone on")
            await self._rescue()
            await self._reload()
        elif self._snapshots.has_one_past(position, status):
            log.warning("the log is trimmed past offset %s; reloading", position)
            await self._reload()
        elif position == ORIGIN:
            raise StoredDataError(
                "no snapshot is intact and the start of the log is gone: restore the store "
                "from a backup, or send an export to an empty one"
            )
        elif position.sequence + 1 in self._skip_entries:
            self._skip_to(resumes_at)
        else:
            raise _stuck(position.sequence + 1, f"is missing, up to {resumes_at.sequence}")

    async def _reload(self) -> None:
        self.in_step = False
        self.reloads += 1
        await self._snapshots.load()

    async def _rescue(self) -> None:
        """The store wins a fork. What only this replica held is kept for the operator to judge."""
        if self._replica.position.sequence <= 1:
            return
        path = self._rescue_folder / f"fork-{self._replica.position}.jsonl"
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with path.open("wb") as file:
                async for lines in export(self._replica, None):
                    await asyncio.to_thread(file.write, lines)
        except OSError as error:
            log.error("the store wins, and this replica's facts could not be kept: %s", error)
        else:
            log.error("the store wins; this replica's facts are kept in %s", path)

    def _skip_to(self, position: Position) -> None:
        log.warning("skipping to offset %s, as DRIFTREC_SKIP_ENTRIES asks", position)
        self._replica.move_to(position)
        self._snapshots.urgent = True  # the other replicas are waiting for a snapshot past it

    async def _await_repair(self) -> None:
        """Stand still until some replica has got past the bad entry and saved a snapshot."""
        while True:
            await asyncio.sleep(_WAIT_SECONDS)
            status = self._snapshots.status
            is_new = status.stored != self._tried
            if is_new and self._snapshots.has_one_past(self._replica.position, status):
                self._tried = status.stored
                await self._replica.restore(None, ORIGIN)
                return


def _stuck(sequence: int, cause: str) -> StoredDataError:
    return StoredDataError(
        f"log entry {sequence} {cause}: restore the store from a backup, or start one replica "
        f"with DRIFTREC_SKIP_ENTRIES={sequence} to go on without it"
    )
