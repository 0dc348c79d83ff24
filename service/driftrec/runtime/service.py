"""One live process: a store, a replica of its log, and the tasks that keep the two together."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from typing import Any

from msgspec import UNSET, structs

from driftrec import host_clock
from driftrec.engine.earnings.reports import earnings
from driftrec.engine.engine import Engine
from driftrec.errors import ConflictError, DriftrecError, InputError, UnavailableError
from driftrec.kernels.arrays import Result, Steps
from driftrec.kernels.self_check import check_vector_operations
from driftrec.models import DEFAULT_MODEL
from driftrec.runtime.builder import Builder
from driftrec.runtime.counters import SharedCounters
from driftrec.runtime.follower import RETRY_SECONDS, Follower
from driftrec.runtime.monitor import Monitor
from driftrec.runtime.mover import Mover
from driftrec.runtime.replays import Replays
from driftrec.runtime.replica import Replica
from driftrec.runtime.served import ServedLists
from driftrec.runtime.settings import Settings
from driftrec.runtime.snapshots import Snapshots
from driftrec.runtime.stored_users import StoredUsers
from driftrec.runtime.sweeper import Sweeper
from driftrec.runtime.writer import Acknowledgement, Writer
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.records import Configure, EraseItem, EraseUser, Record
from driftrec.store.base import ORIGIN, LeaseError, Position, Store
from driftrec.store.codec import encode_entry
from driftrec.store.sqlite import SqliteStore

log = logging.getLogger(__name__)

AFTER_SECONDS = 2  # that a read waits for an offset
_RECALL_SECONDS = 1
_CONNECT_SECONDS = 15


class Service:
    def __init__(self, settings: Settings, counters: SharedCounters) -> None:
        self.settings = settings
        self.counters = counters
        self.started = asyncio.Event()
        self._store = _store_for(settings)
        self.replica = Replica()
        self.snapshots = Snapshots(self._store, self.replica, settings.snapshot_interval)
        self.follower = Follower(self._store, self.replica, self.snapshots, counters, settings)
        self.users = StoredUsers(self._store, self.replica, settings.skip_lost_users)
        self.writer = Writer(self._store, self.replica, self.snapshots, self.users)
        self.mover = Mover(self.replica, self.writer, self.users, settings.users_in_memory)
        self.sweeper = Sweeper(self.replica, self.writer, self.users)
        self.served = ServedLists(self.writer)
        self.builder = Builder(
            self.replica, self.writer, self.snapshots, self.users, settings.data_dir
        )
        self.replays = Replays(settings.max_replays, settings.max_upload_bytes)
        self.monitor = Monitor(counters, self.replica)

    async def run(self) -> None:
        """Start, and then work until cancelled."""
        await asyncio.to_thread(check_vector_operations)
        await self._open()
        try:
            is_change = await self._start()
            async with asyncio.TaskGroup() as tasks:
                for part in self.follower, self.writer, self.snapshots, self.monitor, self.served:
                    tasks.create_task(part.run())
                await self._build_first(is_change)
                for later in self.builder, self.mover, self.sweeper:
                    tasks.create_task(later.run())
                self.started.set()
        finally:
            await self._store.close()

    async def save_before_exit(self) -> None:
        """This only makes the next start quick: the log already holds everything."""
        try:
            await self.served.settle()
            await self.snapshots.poll()
            newest = self.snapshots.newest
            if not newest or newest.position != self.replica.position:
                await self.snapshots.save(patience=0)
        except LeaseError:
            pass
        except (DriftrecError, MemoryError) as error:
            log.warning("stopping without a snapshot: %s", error)

    def token_secret(self) -> str | None:
        self.check_started()  # or a good token would be called invalid
        return self.replica.engine.facts.token_secret

    def check_started(self) -> None:
        if not self.started.is_set():
            raise UnavailableError(self.replica.trouble or "the service is starting")

    def check_ready(self) -> None:
        """A store that is down leaves a replica ready, since its reads carry on."""
        self.check_started()
        default = self.replica.engine.models.named.get(DEFAULT_NAME)
        if not (self.follower.in_step and default and (default.learner or not default.builds)):
            raise UnavailableError(self.replica.trouble or "this replica is reloading")

    async def read(self, after: Position = ORIGIN) -> Engine:
        """The engine, once it has learned `after` and all that this port has acknowledged."""
        self.check_started()
        replica = self.replica
        acknowledged = self.counters.acknowledged()
        if acknowledged > replica.position.sequence:
            try:
                await replica.wait_for(Position(acknowledged, 0), AFTER_SECONDS)
            except UnavailableError:
                if not replica.trouble:  # while the store is down, a stale answer beats none
                    raise
        if not replica.position.covers(after):
            await replica.wait_for(after, AFTER_SECONDS)
        return replica.engine

    def can_answer(self, user: str | None) -> bool:
        """Whether neither `read` nor `recall` would have to wait."""
        facts = self.replica.engine.facts
        return (
            self.started.is_set()
            and self.counters.acknowledged() <= self.replica.position.sequence
            and not (facts.parking.round and user is not None and facts.perhaps_parked([user]))
        )

    async def recall(self, users: Collection[str]) -> None:
        """Have these users in memory, if they are known."""
        if self.replica.engine.facts.perhaps_parked(users):
            try:
                async with asyncio.timeout(_RECALL_SECONDS):
                    await self.mover.bring_back(users)
            except TimeoutError:
                raise UnavailableError("the store is too slow to give back a parked user") from None

    async def write(self, record: Record) -> Acknowledgement:
        """Return once the record is stored and learned."""
        self.check_ready()
        if not isinstance(record, EraseUser | EraseItem):  # those must fit into a full store
            self.served.send_if_due()
        receipt = await self.writer.submit(record)
        self.counters.acknowledge(receipt.position.sequence)
        if receipt.conflict:
            raise ConflictError(receipt.conflict)
        return receipt

    async def report(self, make: Callable[[Engine], Steps[Result]], settles: bool = True) -> Result:
        """A report, made once the attribution has caught up with the facts."""
        if settles and self.served.has_exposures:
            await self.served.settle()
        engine = await self.read()

        def refresh() -> Steps[None]:
            return engine.attribution.refresh(engine.facts, engine.settings.weights)

        await self.replica.finish(refresh())
        if not engine.facts.parking.round:
            return await self.replica.finish(make(engine))
        async with self.replica.between_entries:  # or a user on the move is missed or counts twice
            await self.replica.finish(refresh())
            return await self.replica.finish(make(engine))

    async def stats(self) -> dict[str, Any]:
        report = await self.report(
            lambda x: earnings(x.facts, x.attribution, self.served.lists, host_clock.now()), False
        )
        engine = self.replica.engine
        position, head = self.replica.position, self.snapshots.status.head
        newest = self.snapshots.newest
        return {
            **engine.stats(),
            **self.monitor.recent(),
            "earnings": report,
            "offset": str(position),
            "store": "redis" if self.settings.redis_url else "sqlite",
            "store_error": self.replica.trouble or self.writer.failure or self.mover.failure,
            "workers": self.settings.workers,
            **engine.settings.described(),
            "backlog": self.writer.backlog,
            "lag_entries": max(0, head.sequence - position.sequence),
            "lag_seconds": max(0, head.stamp - position.stamp) / 1e6,
            "reloads": self.follower.reloads,
            "log_entries": head.sequence - self.snapshots.status.stored.floor.sequence,
            "snapshot_offset": newest and str(newest.position),
            "snapshot_age_seconds": newest and max(0, host_clock.now() - newest.created),
            "snapshot_bytes": newest and newest.size,
            "snapshot_failures": self.snapshots.failures,
        }

    async def _open(self) -> None:
        """Wait a while for a Redis that is starting too, and then call the address wrong."""
        deadline = time.monotonic() + _CONNECT_SECONDS
        while True:
            try:
                return await self._store.open()
            except UnavailableError as error:
                if time.monotonic() > deadline:
                    raise
                self.follower.report(error.message)
                await asyncio.sleep(RETRY_SECONDS)

    async def _start(self) -> bool:
        """Catch up with the log, and see that it holds the settings that were asked for.

        Returns whether they differed from the stored ones.
        """
        has_changed, is_followed = False, None
        while True:
            try:
                status = await self.follower.catch_up()
                position, wanted = self.replica.position, self.settings.configure()
                changes = self.replica.engine.differences(wanted)
                if status.paused:
                    await asyncio.sleep(RETRY_SECONDS)
                elif position == ORIGIN:
                    spec, weights = wanted.spec or DEFAULT_MODEL, wanted.weights or DEFAULT_WEIGHTS
                    first = structs.replace(wanted, spec=spec, weights=weights)
                    await self._store.append(encode_entry([first]), position)
                elif changes == Configure() or has_changed:
                    await self._store.join()
                    await self.snapshots.poll()
                    self.replica.report(None)
                    return is_followed is not None
                elif is_followed is None:  # then it looks again: a sibling may have made the change
                    is_followed = await self._store.call_roll()
                elif is_followed:
                    raise InputError(_refusal(changes))
                else:
                    await self._store.append(encode_entry([changes]), position)
                    has_changed = True
            except UnavailableError as error:
                self.follower.report(error.message)
                await asyncio.sleep(RETRY_SECONDS)

    async def _build_first(self, is_change: bool) -> None:
        """Wait for a default model to answer with, and for all that this start has asked for."""
        while is_change or not self.replica.engine.models.named[DEFAULT_NAME].learner:
            if not await self.builder.work():
                return


def _refusal(changes: Configure) -> str:
    names = {
        "spec": "--model",
        "weights": "DRIFTREC_EVENT_WEIGHTS",
        "rating_scale": "DRIFTREC_RATING_SCALE",
        "max_users": "DRIFTREC_MAX_USERS",
        "idle_seconds": "DRIFTREC_IDLE_SECONDS",
        "max_age_seconds": "DRIFTREC_MAX_AGE_SECONDS",
    }
    differing = [field for field in names if getattr(changes, field) is not UNSET]
    routes = {"PUT /models/default" if field == "spec" else "PUT /settings" for field in differing}
    return (
        f"other processes run on this store, and {' and '.join(map(names.__getitem__, differing))} "
        f"would change it for all of them: leave that out to join them, and use "
        f"{' and '.join(sorted(routes))} to make the change"
    )


def _store_for(settings: Settings) -> Store:
    if settings.redis_url is None:
        return SqliteStore(settings.data_dir)
    from driftrec.store.redis import RedisStore  # the embedded default starts faster without it

    return RedisStore(settings.redis_url.get_secret_value(), settings.redis_prefix)
