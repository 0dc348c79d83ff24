"""The shared store: the log in a Redis Stream, and each snapshot in a hash of chunks."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import msgspec
from redis import exceptions

from driftrec.errors import InputError, StoredDataError, UnavailableError
from driftrec.store import redis_scripts as scripts
from driftrec.store.base import (
    ORIGIN,
    READ_ENTRIES,
    Bucket,
    Index,
    LeaseError,
    LogEntry,
    Position,
    StaleError,
    Status,
    StoreFullError,
    check_format,
    check_room,
)
from driftrec.store.redis_calls import WAIT, Command, call, calling, connection_of
from driftrec.store.redis_client import Cluster, connect
from driftrec.store.redis_server import (
    check_commands,
    check_settings,
    choose_prefix,
    keys_of,
    server_from,
)
from driftrec.store.redis_users import RedisUsers

# An append waits behind at most one chunk. Just under 1 MiB, so Redis allocates no more than that.
CHUNK_BYTES = 1_000_000
_CHUNKS_A_READ = 4
_BYTES_A_READ = _CHUNKS_A_READ * CHUNK_BYTES
_READ_SECONDS, _LONGEST_READ_SECONDS = 2, 32
_ROLL_LOOKS = 40


class RedisStore:
    def __init__(self, url: str, prefix: str) -> None:
        self._servers = connect(url)
        self._users = RedisUsers(self._servers, prefix)
        self._is_cluster = isinstance(self._servers, Cluster)
        self._prefix = f"{{{prefix}}}" if self._is_cluster else prefix
        self._keys = keys_of(self._prefix)
        self._has_replica = False
        self._has_joined = False
        self._node_bytes = 4_096
        self._read_count, self._read_seconds = 1, _READ_SECONDS
        self._claim = ""
        self._chunks_written = 0
        self._following: asyncio.Task[None] | None = None

    @property
    def _redis(self) -> Any:
        """The client of the server that has the log."""
        return self._servers.client_for(self._keys[0])

    async def open(self) -> None:
        async with calling(self._servers):
            try:
                check_settings(await self._redis.info(), self._is_cluster)
            except (exceptions.AuthenticationError, exceptions.ResponseError) as error:
                raise InputError(f"Redis refused the login in the URL: {error}") from None
            if not self._is_cluster:
                self._prefix = await choose_prefix(self._redis, self._prefix)
                self._keys = keys_of(self._prefix)
            await check_commands(self._redis, self._prefix)
            with suppress(exceptions.ResponseError):  # hosted services often hide CONFIG
                for size in (await self._redis.config_get("stream-node-max-bytes")).values():
                    self._node_bytes = int(size)
        self._following = asyncio.create_task(self._servers.follow())

    async def close(self) -> None:
        if self._following:
            self._following.cancel()
        await self._servers.close()

    async def status(self) -> Status:
        reply, _ = await self._run_informed(scripts.STATUS, int(self._has_joined))
        version, sequence, stamp, index, paused = reply
        check_format(version, "the store")
        try:
            stored = msgspec.json.decode(index, type=Index)
        except msgspec.DecodeError as error:
            raise StoredDataError(f"the list of snapshots is damaged: {error}") from None
        return Status(Position(sequence, stamp), stored, bool(paused))

    async def join(self) -> None:
        self._has_joined = True

    async def call_roll(self) -> bool:
        key = f"{self._prefix}:roll"
        async with calling(self._servers):
            await self._redis.set(key, "called", px=2 * scripts.ROLL_MS)
            for _ in range(_ROLL_LOOKS):
                await asyncio.sleep(scripts.ROLL_MS / 1000 / _ROLL_LOOKS)
                if await self._redis.get(key) == b"answered":
                    return True
        return False

    async def append(
        self,
        payload: bytes,
        after: Position,
        *,
        reserve: int = 0,
        draft: int = 0,
        erases: bool = False,
        is_barrier: bool = False,
    ) -> Position:
        # A trimmed entry stays in memory until its whole stream node goes. Padding ends the node.
        padding = bytes(self._node_bytes if erases else 0)
        values = payload, padding, *after, reserve, draft, int(is_barrier)
        (verdict, *numbers), replicated = await self._run_informed(scripts.APPEND, *values)
        if verdict == b"full":
            check_room(numbers[0], reserve, "Redis")
        if verdict == b"stale":
            raise StaleError("users have been parked since the entry was prepared")
        if verdict != b"stored":
            raise UnavailableError("writes are paused while the replicas check Redis's log")
        if not replicated:
            raise UnavailableError("no replica of Redis confirmed the write in time")
        return Position(*numbers)

    async def read(self, after: Position, wait: float = 0) -> list[LogEntry]:
        """A reply must arrive whole within its time, so a slow link is asked for less at once."""
        count, self._read_count = self._read_count, 1
        block = ("BLOCK", round(wait * 1000)) if wait else ()
        streams = await self._fetch(
            "XREAD", "COUNT", count, *block, "STREAMS", self._keys[1], after.sequence
        )
        entries = [_entry(*entry) for _, found in streams or () for entry in found]
        largest = max((len(entry.payload) for entry in entries), default=0)
        self._read_count = max(1, min(2 * count, READ_ENTRIES, _BYTES_A_READ // (1 + largest)))
        return entries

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
                async with self._connection() as connection:
                    await call(connection, ("MULTI",), put, expire, ("EXEC",), *self._wait())
                self._chunks_written = number + 1
        except StoreFullError:
            async with calling(self._servers):
                await self._redis.unlink(key)
            raise

    async def read_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        chunks = list(_chunks(buffers))
        for first in range(0, len(chunks), _CHUNKS_A_READ):
            numbers = range(len(chunks))[first : first + _CHUNKS_A_READ]
            found = await self._fetch("HMGET", self._snapshot_key(name), *numbers)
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

    async def read_users(self, wanted: Mapping[int, Sequence[str] | None]) -> dict[int, Bucket]:
        return await self._users.read(wanted)

    async def write_users(self, round_: int, changes: Mapping[int, Bucket]) -> bool:
        return await self._users.write(round_, changes)

    async def _renew(self, claim: str) -> None:
        while True:
            await asyncio.sleep(scripts.LEASE_MS / 4000)
            with suppress(UnavailableError):  # `publish` finds out if the lease has lapsed
                await self._run(scripts.CLAIM, claim, 1)

    def _snapshot_key(self, name: str) -> str:
        return f"{self._prefix}:snapshot:{name}"

    def _script(self, script: str, *values: Any, snapshots: Sequence[str] = ()) -> Command:
        keys = [*self._keys, *map(self._snapshot_key, snapshots)]
        return "EVAL", script, len(keys), *keys, *values

    async def _run(self, script: str, *values: Any, snapshots: Sequence[str] = ()) -> Any:
        async with calling(self._servers):
            return await self._redis.execute_command(
                *self._script(script, *values, snapshots=snapshots)
            )

    async def _run_informed(self, script: str, *values: Any) -> tuple[Any, bool]:
        """Run a script with what its server has just said of itself, on the same connection.

        Also returns whether a replica has what it appended, if Redis has one.
        """
        async with self._connection() as connection:
            [info] = await call(connection, ("INFO",))
            run_id, free, self._has_replica = server_from(info)
            if not connection.is_connected:
                raise exceptions.ConnectionError("the master has changed")
            wait = self._wait() if script is scripts.APPEND else []
            command = self._script(script, run_id, free, *values)
            reply, *replicas = await call(connection, command, *wait)
        return reply, all(replicas)

    def _wait(self) -> list[Command]:
        return [WAIT] * self._has_replica

    async def _fetch(self, *command: Any) -> Any:
        """A reply that may be large. Each one that runs out of time doubles that of the next."""
        async with self._connection() as connection:
            try:
                async with asyncio.timeout(self._read_seconds):
                    [reply] = await call(connection, command, timeout=2 * _LONGEST_READ_SECONDS)
            except TimeoutError:
                self._read_seconds = min(2 * self._read_seconds, _LONGEST_READ_SECONDS)
                raise exceptions.TimeoutError("a read took too long") from None
        self._read_seconds = _READ_SECONDS
        return reply

    @asynccontextmanager
    async def _connection(self) -> AsyncIterator[Any]:
        async with calling(self._servers), connection_of(self._redis) as connection:
            yield connection


def _chunks(buffers: Sequence[memoryview]) -> Iterator[memoryview]:
    for buffer in buffers:
        for start in range(0, len(buffer), CHUNK_BYTES):
            yield buffer[start : start + CHUNK_BYTES]


def _entry(name: bytes, pairs: list[bytes]) -> LogEntry:
    sequence, fields = int(name.partition(b"-")[0]), dict(zip(pairs[::2], pairs[1::2], strict=True))
    return LogEntry(
        Position(sequence, int(fields.get(b"stamp", 0))),
        Position(sequence - 1, int(fields.get(b"previous", 0))),
        fields.get(b"payload", b""),
    )
