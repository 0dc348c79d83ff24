"""The shared store: the log in a Redis Stream, and each snapshot in a hash of chunks."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from redis import exceptions

from driftrec.errors import InputError, StoredDataError, UnavailableError
from driftrec.store import redis_scripts as scripts
from driftrec.store.base import (
    ORIGIN,
    READ_ENTRIES,
    Index,
    LeaseError,
    LogEntry,
    Position,
    Status,
    StoreFullError,
    check_format,
    check_room,
)
from driftrec.store.redis_client import cancellable, connect, follow_master

log = logging.getLogger(__name__)

# An append waits behind at most one chunk. Just under 1 MiB, so Redis allocates no more than that.
CHUNK_BYTES = 1_000_000
_CHUNKS_A_READ = 4
_REPLICA_WAIT_MS = 1_000
_ROLL_LOOKS = 40


class RedisStore:
    def __init__(self, url: str, prefix: str) -> None:
        self._clients = connect(url)
        self._redis: Any = self._clients[0]
        self._prefix = prefix
        self._keys = [f"{prefix}:{name}" for name in scripts.KEY_NAMES]
        self._has_replica = False
        self._has_joined = False
        self._node_bytes = 4_096
        self._claim = ""
        self._chunks_written = 0
        self._following: asyncio.Task[None] | None = None

    async def open(self) -> None:
        async with self._errors():
            try:
                info = await self._redis.info()
            except (exceptions.AuthenticationError, exceptions.NoPermissionError) as error:
                raise InputError(f"Redis refused the login in the URL: {error}") from None
            with suppress(exceptions.ResponseError):  # hosted services often hide CONFIG
                for size in (await self._redis.config_get("stream-node-max-bytes")).values():
                    self._node_bytes = int(size)
        if info.get("cluster_enabled") or _version(info["redis_version"]) < (6, 2):
            raise InputError("driftrec needs Redis 6.2 or later, or Valkey, with cluster mode off")
        if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
            raise InputError(
                f"Redis's maxmemory-policy is {policy}, which may evict the log and the "
                "snapshots: set it to noeviction"
            )
        if not info.get("aof_enabled"):
            log.warning("Redis has appendonly off: if it and all replicas stop, events are lost")
        self._following = asyncio.create_task(follow_master(self._redis))

    async def close(self) -> None:
        if self._following:
            self._following.cancel()
        for client in self._clients:
            await client.aclose()

    async def status(self) -> Status:
        reply = await self._run(scripts.STATUS, int(self._has_joined))
        version, sequence, stamp, index, paused, replicas = reply
        check_format(version, "the store")
        self._has_replica = replicas > 0
        try:
            stored = msgspec.json.decode(index, type=Index)
        except msgspec.DecodeError as error:
            raise StoredDataError(f"the list of snapshots is damaged: {error}") from None
        return Status(Position(sequence, stamp), stored, bool(paused))

    async def join(self) -> None:
        self._has_joined = True

    async def call_roll(self) -> bool:
        key = f"{self._prefix}:roll"
        async with self._errors():
            await self._redis.set(key, "called", px=2 * scripts.ROLL_MS)
            for _ in range(_ROLL_LOOKS):
                await asyncio.sleep(scripts.ROLL_MS / 1000 / _ROLL_LOOKS)
                if await self._redis.get(key) == b"answered":
                    return True
        return False

    async def append(
        self, payload: bytes, after: Position, *, reserve: int = 0, erases: bool = False
    ) -> Position:
        # A trimmed entry stays in memory until its whole stream node goes. Padding ends the node.
        padding = bytes(self._node_bytes if erases else 0)
        command = self._script(scripts.APPEND, payload, padding, *after, reserve)
        (verdict, *numbers), replicated = await self._replicated(command)
        if verdict == b"full":
            check_room(numbers[0], reserve, "Redis")
        if verdict != b"stored":
            raise UnavailableError("writes are paused while the replicas check Redis's log")
        if not replicated:
            raise UnavailableError("no replica of Redis confirmed the write in time")
        return Position(*numbers)

    async def read(self, after: Position, wait: float = 0) -> list[LogEntry]:
        async with self._errors():
            streams = await self._redis.xread(
                {self._keys[1]: after.sequence}, READ_ENTRIES, round(wait * 1000) or None
            )
        return [_entry(name, fields) for _, entries in streams for name, fields in entries]

    @asynccontextmanager
    async def lease(self, *, restoring: Position | None = None) -> AsyncIterator[None]:
        claim = f"{(restoring or ORIGIN).sequence}:{secrets.token_hex(8)}"
        if not await self._run(scripts.CLAIM, claim, 0):
            raise LeaseError("another replica is writing a snapshot")
        self._claim = claim
        renewal = asyncio.create_task(self._renew(claim))
        try:
            yield
        finally:
            renewal.cancel()
            with suppress(UnavailableError):  # then it expires
                await self._run(scripts.RELEASE, claim)

    async def write_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        """A draft expires unless it is published, so a crash leaves no orphan chunks."""
        key = self._snapshot_key(name)
        try:
            for number, chunk in enumerate(_chunks(buffers)):
                put, expire = ("HSET", key, number, chunk), ("PEXPIRE", key, scripts.LEASE_MS)
                await self._replicated(("MULTI",), put, expire, ("EXEC",))
                self._chunks_written = number + 1
        except StoreFullError:
            async with self._errors():
                await self._redis.unlink(key)
            raise

    async def read_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        chunks = list(_chunks(buffers))
        for first in range(0, len(chunks), _CHUNKS_A_READ):
            numbers = range(len(chunks))[first : first + _CHUNKS_A_READ]
            async with self._errors():
                found = await self._redis.hmget(self._snapshot_key(name), list(numbers))
            for number, data in zip(numbers, found, strict=True):
                if data and len(data) == len(chunks[number]):
                    chunks[number][:] = data

    async def publish(self, index: Index, *, restart: bool = False) -> None:
        newest = index.snapshots[0]
        dropped = [
            old for old in (await self.status()).stored.snapshots if old not in index.snapshots
        ]
        refusal = await self._run(
            scripts.PUBLISH,
            self._claim,
            msgspec.json.encode(index),
            self._chunks_written,
            index.floor.sequence,
            int(restart),
            *newest.position,
            snapshots=[manifest.name for manifest in (newest, *dropped)],
        )
        if refusal:
            raise UnavailableError(f"the snapshot was not kept: {refusal.decode()}")

    async def _renew(self, claim: str) -> None:
        while True:
            await asyncio.sleep(scripts.LEASE_MS / 4000)
            with suppress(UnavailableError):  # `publish` finds out if the lease has lapsed
                await self._run(scripts.CLAIM, claim, 1)

    def _snapshot_key(self, name: str) -> str:
        return f"{self._prefix}:snapshot:{name}"

    def _script(self, script: str, *values: Any, snapshots: Sequence[str] = ()) -> tuple[Any, ...]:
        keys = [*self._keys, *map(self._snapshot_key, snapshots)]
        return "EVAL", script, len(keys), *keys, *values

    async def _run(self, script: str, *values: Any, snapshots: Sequence[str] = ()) -> Any:
        async with self._errors():
            return await self._redis.execute_command(
                *self._script(script, *values, snapshots=snapshots)
            )

    async def _replicated(self, *commands: tuple[Any, ...]) -> tuple[Any, bool]:
        """The first command's reply, and whether a replica has them all, if Redis has one."""
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        if waits := self._has_replica:
            pipeline.wait(1, _REPLICA_WAIT_MS)
        async with self._errors():
            # The library's own error would quote the command, and with it users' ids.
            replies = await pipeline.execute(raise_on_error=False)
            for reply in replies:
                if isinstance(reply, Exception):
                    raise reply
        return replies[0], not waits or replies[-1] > 0

    @asynccontextmanager
    async def _errors(self) -> AsyncIterator[None]:
        try:
            with cancellable():
                yield
        except exceptions.OutOfMemoryError as error:
            raise StoreFullError("Redis is full: raise its maxmemory") from error
        except (exceptions.RedisError, OSError) as error:
            # Idle connections may lead to a master that Sentinel has since replaced.
            with suppress(exceptions.RedisError, OSError):
                await self._redis.connection_pool.disconnect(inuse_connections=False)
            raise UnavailableError(f"Redis is unavailable: {error}") from error


def _chunks(buffers: Sequence[memoryview]) -> Iterator[memoryview]:
    for buffer in buffers:
        for start in range(0, len(buffer), CHUNK_BYTES):
            yield buffer[start : start + CHUNK_BYTES]


def _entry(name: bytes, fields: dict[bytes, bytes]) -> LogEntry:
    sequence = int(name.partition(b"-")[0])
    return LogEntry(
        Position(sequence, int(fields.get(b"stamp", 0))),
        Position(sequence - 1, int(fields.get(b"previous", 0))),
        fields.get(b"payload", b""),
    )


def _version(text: object) -> tuple[int, ...]:
    return tuple(map(int, str(text).split(".")[:2]))
