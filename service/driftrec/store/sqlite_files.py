"""The embedded store's files: snapshots, and a watch for any that go missing."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from driftrec.errors import StoredDataError, UnavailableError

_SYNC_BYTES = 8 << 20  # of a snapshot; the log's own sync may have to wait for this many


class Files:
    """SQLite passes over a damaged write-ahead log in silence, and writes on into a deleted file.

    So the number of the last entry is also kept in the file `head`. That is not synced, and is
    written after the entry, so it may be behind the log but is never ahead of it.
    """

    def __init__(self, database: Path, head: int) -> None:
        self._inodes: dict[str, int] = {}
        self.watch(database)
        marker = database.with_name("head")
        with suppress(FileNotFoundError, ValueError):
            if (stored := int(marker.read_bytes())) > head:
                raise StoredDataError(
                    f"acknowledged writes are lost: the log ends at entry {head}, and once reached "
                    f"{stored}. {database.name}-wal may have been deleted or damaged. Restore the "
                    f"folder from a backup, or delete {marker} to go on without them"
                )
        self._marker = os.open(marker, os.O_WRONLY | os.O_CREAT, 0o600)
        self.note_head(head)

    def watch(self, database: Path) -> None:
        paths = str(database), f"{database}-wal"
        self._inodes = self._inodes | {x: os.stat(x).st_ino for x in paths}  # noqa: PTH116

    def note_head(self, sequence: int) -> None:
        with suppress(OSError):  # the entry is stored all the same
            os.pwrite(self._marker, b"%20d\n" % sequence, 0)

    def free_bytes(self) -> int:
        disk = os.fstatvfs(self._marker)
        return disk.f_bavail * disk.f_frsize

    def check_in_place(self) -> None:
        for path, inode in self._inodes.items():
            with suppress(OSError):
                if os.stat(path).st_ino == inode:  # noqa: PTH116
                    continue
            raise UnavailableError(
                f"{path} was deleted or replaced, so nothing can be stored. Export the data before "
                "you stop this process, and send it to a new service"
            )

    def close(self) -> None:
        os.close(self._marker)


def write_file(path: Path, buffers: Sequence[memoryview]) -> None:
    with path.open("xb") as file:
        for buffer in buffers:
            for start in range(0, len(buffer), _SYNC_BYTES):
                if file.write(buffer[start : start + _SYNC_BYTES]) == _SYNC_BYTES:
                    os.fsync(file.fileno())
        file.flush()
        os.fsync(file.fileno())
    folder = os.open(path.parent, os.O_RDONLY)  # the file's name must survive a power loss too
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def read_file(path: Path, buffers: Sequence[memoryview]) -> None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        for buffer in buffers:
            file.readinto(buffer)
