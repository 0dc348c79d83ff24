"""Sorts all events, parked or not, on disk for a build, so that it needs little memory."""

import asyncio
import math
import mmap
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from driftrec.engine.engine import Engine
from driftrec.engine.facts.events import DTYPES, GONE, Columns, is_filled
from driftrec.engine.learners.build import Archive, Journal
from driftrec.engine.loops.weights import Inputs
from driftrec.kernels.arrays import Array, spans
from driftrec.runtime.stored_users import StoredUsers

_READ = ["users", *(name for name in Inputs._fields if name in DTYPES)]  # by a model
_OPTIONAL = "values", "ratings"
_ROWS_A_PART = 1 << 18
_SETTINGS: dict[str, Any] = {"memory_limit": "256MB", "threads": 1}


async def archive_of(engine: Engine, journal: Journal, users: StoredUsers, folder: Path) -> Archive:
    import duckdb  # which few services ever need

    assert journal.census
    folder.mkdir(0o700, parents=True, exist_ok=True)
    events, count = engine.facts.events, len(engine.facts.users.names)
    with (
        tempfile.TemporaryDirectory(prefix="build-", dir=folder) as scratch,
        duckdb.connect(Path(scratch, "events"), config=_SETTINGS) as database,
    ):
        table, in_memory = _Table(database, events.take(np.arange(0))), count
        for span in spans(journal.start, _ROWS_A_PART // 16):
            positions = span.start + np.flatnonzero(journal.users[span] != GONE)
            await table.add(events.take(positions) | {"users": journal.users[positions]})
            await asyncio.sleep(0)
        async for crowd in users.everybody(engine, journal.census):
            left = journal.census.sieve.sift(crowd)
            await table.add(left | {"users": left["users"] + count})
            count += len(crowd.names)
        columns = await asyncio.to_thread(table.sorted, folder)
    return Archive(columns, in_memory, count, partial(_on_disk, folder))


class _Table:
    def __init__(self, database: Any, empty: Columns) -> None:
        self._database = database
        self._parts, self._waiting = [empty], 0
        self._rows, self._filled = 0, set[str]()
        self._flush("CREATE TABLE events AS FROM part")

    async def add(self, columns: Columns) -> None:
        self._parts.append(columns)
        self._waiting += len(columns["users"])
        if self._waiting >= _ROWS_A_PART:
            await asyncio.to_thread(self._flush, "INSERT INTO events FROM part")

    def sorted(self, folder: Path) -> Columns:
        self._flush("INSERT INTO events FROM part")
        self._database.execute("CREATE TABLE sorted AS FROM events ORDER BY times, serials")
        names = [name for name in _READ if name not in _OPTIONAL or name in self._filled]
        columns = {x: _on_disk(folder, (self._rows * (x in names),), DTYPES[x]) for x in _READ}
        for span in spans(self._rows, _ROWS_A_PART):
            query = "FROM sorted WHERE rowid >= ? AND rowid < ?"
            part = self._database.execute(query, [span.start, span.stop]).fetchnumpy()
            for name in names:
                columns[name][span] = (
                    np.ma.filled(part[name], np.nan) if name in _OPTIONAL else part[name]
                )
        return columns

    def _flush(self, statement: str) -> None:
        part = {x: np.concatenate([each[x] for each in self._parts]) for x in [*_READ, "serials"]}
        self._filled |= {name for name in _OPTIONAL if is_filled(part, name)}
        self._database.register("part", part)
        self._database.execute(statement)
        self._rows += self._waiting
        self._parts, self._waiting = self._parts[:1], 0


def _on_disk(folder: Path, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that the system may page out. The file has no name, so a crash leaves nothing."""
    if not (size := math.prod(shape) * np.dtype(dtype).itemsize):
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile(dir=folder) as file:
        file.truncate(size)
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype).reshape(shape)
