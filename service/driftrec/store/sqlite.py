"""The embedded store, for one process: the log in SQLite, and each snapshot in a file beside it."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from driftrec import host_clock
from driftrec.errors import InputError, StoredDataError, UnavailableError
from driftrec.store.base import (
    FORMAT,
    ORIGIN,
    READ_ENTRIES,
    Bucket,
    Index,
    LogEntry,
    Position,
    StaleError,
    Status,
    check_format,
    check_room,
)
from driftrec.store.sqlite_files import Files, read_file, write_file
from driftrec.store.sqlite_users import UserFile

Result = TypeVar("Result")

_USERS = "users.sqlite3"
_PRAGMAS = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA secure_delete = OFF;
    PRAGMA temp_store = MEMORY;
"""
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE log (
        sequence INTEGER PRIMARY KEY,
        stamp INTEGER NOT NULL,
        previous_stamp INTEGER NOT NULL,
        payload BLOB NOT NULL
    );
    CREATE TABLE snapshots (index_json BLOB NOT NULL);
    INSERT INTO snapshots VALUES ('{{}}');
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class SqliteStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._thread = ThreadPoolExecutor(1, "sqlite")  # the connection's only user
        self._database: sqlite3.Connection
        self._files: Files
        self._users: UserFile | None = None
        self._user_reads, self._user_writes = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._barrier = 0
        self._has_joined = False
        self._head = ORIGIN
        self._index = Index()
        self._newest: LogEntry | None = None  # saves the follower a trip to the thread
        self._appended = asyncio.Event()
        self._last_erasure: int | None = None  # the last entry that may erase, until it is purged

    async def open(self) -> None:
        await self._run(self._connect)
        if (self._folder / _USERS).exists():
            await self._in_thread(self._open_users, self._user_writes)
        self._last_erasure = self._head.sequence
        with suppress(UnavailableError):  # a full disk must not keep reads from starting
            await self._tidy()

    async def close(self) -> None:
        await self._run(self._database.close)
        self._files.close()
        for thread in self._thread, self._user_reads, self._user_writes:
            thread.shutdown()
        if self._users:
            self._users.close()

    async def status(self) -> Status:
        if self._has_joined:  # a snapshot that was deleted no longer counts, so another is taken
            kept = (x for x in self._index.snapshots if self._snapshot_path(x.name).exists())
            return Status(self._head, Index(tuple(kept), self._index.floor))
        return Status(self._head, self._index)

    async def join(self) -> None:
        self._has_joined = True

    async def call_roll(self) -> bool:
        return False  # SQLite's lock keeps all others out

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
        head = self._head
        if not head.covers(after) or after == ORIGIN != head:
            raise UnavailableError("the log is not where this process left it")
        if after.sequence < self._barrier:
            raise StaleError("users have been parked since the entry was prepared")
        self._files.check_in_place()
        check_room(self._files.free_bytes(), reserve, "the disk")
        position = Position(head.sequence + 1, max(int(host_clock.now() * 1e6), head.stamp + 1))
        if erases:
            self._last_erasure = position.sequence
            if self._users:  # it may have to wait for a long write, and the entry need not
                self._user_writes.submit(self._users.note_erasure)

        def insert() -> None:
            row = *position, head.stamp, payload
            self._database.execute("INSERT INTO log VALUES (?, ?, ?, ?)", row)
            self._files.note_head(position.sequence)

        await self._run(insert)
        self._head, self._newest = position, LogEntry(position, head, payload)
        self._barrier = position.sequence if is_barrier else self._barrier
        self._appended.set()
        return position

    async def read(self, after: Position, wait: float = 0) -> list[LogEntry]:
        if after == self._head:
            self._appended.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._appended.wait()
        if after == self._head:
            return []
        if self._newest and self._newest.previous == after:
            return [self._newest]
        rows = await self._sql(
            "SELECT * FROM log WHERE sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?",
            after.sequence,
            self._head.sequence,
            READ_ENTRIES,
        )
        return [
            LogEntry(Position(sequence, stamp), Position(sequence - 1, previous_stamp), payload)
            for sequence, stamp, previous_stamp, payload in rows
        ]

    @asynccontextmanager
    async def lease(self, *, restoring: Position | None = None) -> AsyncIterator[None]:
        """SQLite's lock keeps all other processes out, so only a failed draft needs care."""
        try:
            yield
        finally:
            await self._in_thread(self._delete_unlisted_snapshots)

    async def write_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        await self._in_thread(lambda: write_file(self._snapshot_path(name), buffers))

    async def read_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        await self._in_thread(lambda: read_file(self._snapshot_path(name), buffers))

    async def publish(self, index: Index, *, restart: bool = False) -> None:
        def switch() -> None:
            with self._database as database:
                database.execute("BEGIN")
                database.execute(
                    "UPDATE snapshots SET index_json = ?", [msgspec.json.encode(index)]
                )
                if restart:
                    database.execute("DELETE FROM log")
            self._index = index

        await self._run(switch)
        self._newest = None
        if restart:
            self._head = index.floor
        await self._tidy()
        if self._users:
            await self._in_thread(self._users.purge_if_due, self._user_writes)

    async def read_users(self, wanted: Mapping[int, Sequence[str] | None]) -> dict[int, Bucket]:
        if not (users := self._users):
            return {number: Bucket(0, {}) for number in wanted}
        return await self._in_thread(lambda: users.read(wanted), self._user_reads)

    async def write_users(self, round_: int, changes: Mapping[int, Bucket]) -> bool:
        self._files.check_in_place()
        return await self._in_thread(
            lambda: (self._users or self._open_users()).write(round_, changes), self._user_writes
        )

    def _open_users(self) -> UserFile:
        self._users = users = UserFile(self._folder / _USERS)
        self._files.watch(users.path)
        return users

    def _connect(self) -> None:
        path = self._folder / "log.sqlite3"
        try:
            self._folder.mkdir(0o700, parents=True, exist_ok=True)
            self._database = sqlite3.connect(path, timeout=1, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"cannot keep data in {self._folder}: {error}") from None
        try:
            self._load()
            self._files = Files(path, self._head.sequence)
        except (OSError, sqlite3.Error, msgspec.DecodeError, StoredDataError) as error:
            self._database.close()
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"another process is using {self._folder}: give each its own --data-dir, "
                    "or let them share a --redis-url"
                ) from None
            raise StoredDataError(f"cannot open {path}: {error}") from None

    def _load(self) -> None:
        database = self._database
        database.executescript(_PRAGMAS)
        (version,) = database.execute("PRAGMA user_version").fetchone()
        check_format(version, "the store")
        if version == 0:
            if any(self._folder.glob(self._snapshot_path("*").name)):
                raise StoredDataError("it is empty, yet snapshots lie beside it; restore a backup")
            database.executescript(_SCHEMA)
        (text,) = database.execute("SELECT index_json FROM snapshots").fetchone()
        self._index = msgspec.json.decode(text, type=Index)
        last = database.execute("SELECT sequence, stamp FROM log ORDER BY 1 DESC LIMIT 1")
        snapshots = (manifest.position for manifest in self._index.snapshots)
        self._head = max([self._index.floor, *snapshots, *(Position(*row) for row in last)])

    async def _tidy(self) -> None:
        """Delete all that the index leaves behind. `open` repeats it, in case of a crash."""
        await self._in_thread(self._delete_unlisted_snapshots)
        floor = self._index.floor.sequence
        await self._sql("DELETE FROM log WHERE sequence <= ?", floor)
        if self._last_erasure is not None:
            await self._sql("VACUUM")  # even secure_delete leaves copies of rows that changed page
            if self._last_erasure <= floor:
                self._last_erasure = None
        await self._sql("PRAGMA wal_checkpoint(TRUNCATE)")  # or deleted rows live on in the WAL

    def _delete_unlisted_snapshots(self) -> None:
        listed = {self._snapshot_path(manifest.name) for manifest in self._index.snapshots}
        present = set(self._folder.glob(self._snapshot_path("*").name))
        if listed <= present:  # else the folder was put together by hand, and any file may matter
            for path in present - listed:
                path.unlink()

    def _snapshot_path(self, name: str) -> Path:
        return self._folder / f"{name}.snapshot"

    async def _sql(self, statement: str, *values: Any) -> list[Any]:
        return await self._run(lambda: self._database.execute(statement, values).fetchall())

    async def _run(self, work: Callable[[], Result]) -> Result:
        return await self._in_thread(work, self._thread)

    async def _in_thread(
        self, work: Callable[[], Result], thread: ThreadPoolExecutor | None = None
    ) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, work)
        except (sqlite3.OperationalError, OSError) as error:
            raise UnavailableError(f"the embedded store failed: {error}") from error
        except sqlite3.DatabaseError as error:
            raise StoredDataError(
                f"the store in {self._folder} is damaged ({error}); restore a backup"
            ) from error
