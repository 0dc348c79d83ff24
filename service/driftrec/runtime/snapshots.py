"""When snapshots are taken, which are kept, and which one is loaded."""

import asyncio
import logging
import time
from contextlib import suppress

from driftrec import host_clock
from driftrec.engine.saving import estimate_snapshot
from driftrec.errors import DriftrecError, UnavailableError
from driftrec.runtime.replica import Replica
from driftrec.store.base import ORIGIN, Index, LeaseError, Manifest, Position, Status, Store
from driftrec.store.codec import DamagedError, read_snapshot, write_snapshot

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5  # after a failure, since each try copies the whole state
_LONGEST_INTERVAL = 8 * 3600  # three of these at most purge an erased id
_LOG_BYTES = 32 << 20  # a restart has at most about this much to learn, or an eighth of the state
_SLOW_BYTES_A_SECOND = 10 << 20
_SIZING_BYTES = 32 << 10  # of log, between two estimates of the state's size
_BUFFER_BYTES = 4 << 20  # that Redis takes to receive the chunks
_CATCH_UP_SECONDS = 30


class Snapshots:
    def __init__(self, store: Store, replica: Replica, interval: float) -> None:
        self.status = Status()  # as of the last poll
        self.urgent = False  # take one now, if it would let the log be trimmed
        self.failures = 0
        self._store = store
        self._replica = replica
        self._interval = min(interval, _LONGEST_INTERVAL)
        self._size, self._sized_at = 0, -_SIZING_BYTES
        self._damaged: set[Manifest] = set()
        self._bytes_covered = 0  # of the replica's `bytes_followed`, by the newest snapshot
        self._saving = asyncio.Lock()

    @property
    def newest(self) -> Manifest | None:
        return next(iter(self._intact(self.status)), None)

    def reserve(self) -> int:
        """The room for both kept snapshots to grow to today's size, and to write a third."""
        size, kept = self._size_now(), self.status.stored.snapshots
        growth = 2 * size - sum(min(size, manifest.size) for manifest in kept)
        return growth + (growth + size) // 4 + self.draft_bytes() + (1 << 20)

    def draft_bytes(self) -> int:
        """The room that a snapshot takes while it is written."""
        return (size := self._size_now()) + min(size, _BUFFER_BYTES)

    def purge_seconds(self) -> float:
        """How long until the log and both kept snapshots are newer than this moment."""
        # A parked user is deleted a moment after their erasure, and a snapshot may come between.
        count = 3 if self._replica.engine.facts.parking.round else 2
        return count * (self._interval + _RETRY_SECONDS + self._size_now() / _SLOW_BYTES_A_SECOND)

    def has_one_past(self, position: Position, status: Status) -> bool:
        return any(kept.position.sequence > position.sequence for kept in self._intact(status))

    async def run(self) -> None:
        while True:
            try:
                await self.poll()
            except DriftrecError:
                pass  # the follower reports it
            else:
                await self._save_if_due()
            await asyncio.sleep(_POLL_SECONDS)

    async def poll(self) -> None:
        status = await self._store.status()
        if status.stored != self.status.stored:
            self._bytes_covered = self._replica.bytes_followed
        self.status = status

    async def save(self, patience: float) -> Manifest:
        """Take a snapshot now, waiting up to `patience` seconds for another replica's to end."""
        deadline = time.monotonic() + patience
        while True:
            try:
                async with self._saving, self._store.lease():
                    return await self._save()
            except LeaseError:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_POLL_SECONDS / 5)

    async def put_back(self) -> None:
        """Replace the contents of a store that has lost entries with this replica's state."""
        with suppress(LeaseError):  # another replica has as much, or more
            async with self._store.lease(restoring=self._replica.position), self._saving:
                head = (await self._store.status()).head
                if self._replica.extends(head):
                    log.error("the store has lost entries: it is back at offset %s", head)
                    manifest = await write_snapshot(self._store, *await self._replica.capture())
                    await self._store.publish(Index((manifest,), manifest.position), restart=True)
                    log.warning("put the state at offset %s back in the store", manifest.position)
                return
        raise UnavailableError("another replica is putting its state back in the store")

    async def load(self) -> None:
        """Restore the replica from the newest intact snapshot, or else reset it to the origin."""
        while True:
            await self.poll()
            manifest, self._sized_at = self.newest, -_SIZING_BYTES
            if manifest is None:
                return await self._replica.restore(None, ORIGIN)
            try:
                snapshot = await read_snapshot(self._store, manifest)
            except DamagedError as error:
                await self.poll()
                if manifest in self.status.stored.snapshots:  # not just replaced as we read it
                    log.error("snapshot %s is damaged, and passed over: %s", manifest.name, error)
                    self._damaged.add(manifest)
            else:
                return await self._replica.restore(snapshot, manifest.position)

    def _size_now(self) -> int:
        if self._replica.bytes_followed - self._sized_at >= _SIZING_BYTES:
            self._size = estimate_snapshot(self._replica.engine)
            self._sized_at = self._replica.bytes_followed
        return self._size

    def _intact(self, status: Status) -> list[Manifest]:
        return [kept for kept in status.stored.snapshots if kept not in self._damaged]

    def _is_due(self) -> bool:
        """Snapshots go on until both kept ones hold every entry, which is what purges an id."""
        head, kept = self.status.head, self._intact(self.status)
        if self._replica.trouble or self.status.paused or head.sequence <= 1:
            return False
        if not kept or len(kept) < len(self.status.stored.snapshots):
            return True
        if len(kept) > 1 and self.status.stored.floor == head:
            self.urgent = False
            return False
        unsaved = self._replica.bytes_followed - self._bytes_covered
        return (
            self.urgent
            or unsaved > max(_LOG_BYTES, kept[0].size // 8)
            or abs(host_clock.now() - kept[0].created) >= self._interval  # its clock may be ahead
        )

    async def _save_if_due(self) -> None:
        if not self._is_due():
            return
        try:
            async with self._saving, self._store.lease():
                await self.poll()  # another replica may have just taken it
                if self._is_due():
                    await self._save()
        except LeaseError:
            pass
        except (DriftrecError, MemoryError) as error:
            self.failures += 1
            log.error("the snapshot failed: %r", error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _save(self) -> Manifest:
        started = time.monotonic()
        await self.poll()
        before = self._intact(self.status)[:1]
        await self._replica.wait_for(self.status.head, _CATCH_UP_SECONDS)  # or it could be older
        manifest = await write_snapshot(self._store, *await self._replica.capture())
        floor = before[0].position if before else self.status.stored.floor
        await self._store.publish(Index((manifest, *before), floor))
        self.urgent = False
        await self.poll()
        log.info(
            "saved a snapshot of %d bytes at offset %s in %.2f s",
            manifest.size,
            manifest.position,
            time.monotonic() - started,
        )
        return manifest
