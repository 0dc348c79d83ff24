"""The embedded store's parked users, in a database of their own that is made when first needed.

One process writes it, a whole round at a time, so all buckets share one round.
"""

import sqlite3
from collections.abc import Mapping, Sequence
from pathlib import Path

from driftrec.store.base import Bucket

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA cache_size = -32768;
    BEGIN;
    CREATE TABLE IF NOT EXISTS users (bucket INTEGER, name TEXT, value BLOB, UNIQUE (bucket, name));
    CREATE TABLE IF NOT EXISTS state AS SELECT 0 AS round, 0 AS erasing_rounds, 0 AS is_purge_due;
    COMMIT;
"""
_NOTE_ROUND = """
    UPDATE state SET round = ?1, is_purge_due = is_purge_due OR erasing_rounds,
        erasing_rounds = max(0, erasing_rounds - (round < ?1))
"""
_ERASING_ROUNDS = 2  # one may be under way at an erasure, and the next then deletes the user


class UserFile:
    """`read` is for one thread and the rest for another, so that no read waits for a write."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer, self._reader = (
            sqlite3.connect(path, isolation_level=None, check_same_thread=False) for _ in range(2)
        )
        self._writer.executescript(_SCHEMA)

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def read(self, wanted: Mapping[int, Sequence[str] | None]) -> dict[int, Bucket]:
        query = "SELECT name, value FROM users WHERE bucket = ?"
        with self._reader as database:
            database.execute("BEGIN")
            [(round_,)] = database.execute("SELECT round FROM state")
            found = {number: Bucket(round_, {}) for number in wanted}
            for number, names in wanted.items():
                if names is None:
                    found[number].values.update(database.execute(query, [number]))
                for name in names or ():
                    found[number].values.update(
                        database.execute(f"{query} AND name = ?", [number, name])
                    )
        return found

    def write(self, round_: int, changes: Mapping[int, Bucket]) -> bool:
        rows = [
            (n, *pair) for n, bucket in sorted(changes.items()) for pair in bucket.values.items()
        ]
        with self._writer as database:
            database.execute("BEGIN")
            [(held,)] = database.execute("SELECT round FROM state")
            if any(held < bucket.round for bucket in changes.values()):
                return False
            if held <= round_:
                gone = (row[:2] for row in rows if not row[2])
                database.executemany("DELETE FROM users WHERE bucket = ? AND name = ?", gone)
                database.executemany(
                    "REPLACE INTO users VALUES (?, ?, ?)", (x for x in rows if x[2])
                )
                database.execute(_NOTE_ROUND, [round_])
        return True

    def note_erasure(self) -> None:
        self._writer.execute(
            "UPDATE state SET erasing_rounds = ?, is_purge_due = 1", [_ERASING_ROUNDS]
        )

    def purge_if_due(self) -> None:
        if self._writer.execute("SELECT is_purge_due FROM state").fetchone()[0]:
            self._writer.execute("VACUUM")
            self._writer.execute("UPDATE state SET is_purge_due = 0")
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
