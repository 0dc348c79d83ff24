"""What a store keeps: one log of entries, snapshots of the fold over it, and parked users."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from msgspec import Struct

from driftrec.errors import StoredDataError, UnavailableError

FORMAT = 2  # of a store's layout, its entries and the framing of its snapshots
READ_ENTRIES = 64  # at most, from one read


class Position(NamedTuple):
    """A place in the log. Its text is the `offset` that clients see."""

    sequence: int  # counts entries, with no gaps
    stamp: int  # microseconds on the store's clock; tells apart logs that have forked

    def covers(self, other: "Position") -> bool:
        return self.sequence >= other.sequence and self.stamp >= other.stamp

    def __str__(self) -> str:
        return f"{self.sequence}-{self.stamp}"


ORIGIN = Position(0, 0)


class LogEntry(NamedTuple):
    """One append. It names the one before, so a follower can tell that it missed nothing."""

    position: Position
    previous: Position
    payload: bytes


class Manifest(Struct, frozen=True):
    """Describes one complete snapshot."""

    name: str
    position: Position
    created: float
    size: int
    header_size: int
    header_checksum: int
    arrays_checksum: int


class Index(Struct, frozen=True):
    """The snapshots that count, newest first. Replacing the index is the atomic switch."""

    snapshots: tuple[Manifest, ...] = ()
    floor: Position = ORIGIN  # the log holds the entries after this one


class Status(NamedTuple):
    head: Position = ORIGIN
    stored: Index = Index()
    paused: bool = False  # appends are refused while a replica may have more to put back


class Bucket(NamedTuple):
    """Some of the parked users whose ids have one hash."""

    round: int  # the latest that has been written to it
    values: dict[str, bytes]  # by id


class StaleError(UnavailableError):
    """An entry was prepared before a barrier in the log, and is not stored."""


class StoreFullError(UnavailableError):
    """The store has no room, or only the room that snapshots need."""


class LeaseError(UnavailableError):
    """Another process is writing a snapshot."""


class Store(Protocol):
    """Any method raises UnavailableError if the store is down, slow or full."""

    async def open(self) -> None:
        """Connect, and refuse a store that is unsafe to use."""

    async def close(self) -> None: ...

    async def status(self) -> Status: ...

    async def join(self) -> None:
        """From now on, let each `status` answer other processes' roll calls."""

    async def call_roll(self) -> bool:
        """Whether another process has joined and is still running. It may take seconds to tell."""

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
        """Store an entry durably, at most once. One task appends at a time.

        It is refused if the log has not reached `after`, or is not empty when `after` is the
        origin, or if fewer than `reserve` bytes are free, of which a snapshot that is under way
        may have taken `draft`. Once an entry that `erases` is trimmed,
        no byte of it or of any entry before it remains. If a barrier follows `after`, it raises
        StaleError.
        """

    async def read(self, after: Position, wait: float = 0) -> list[LogEntry]:
        """The next entries that the log still holds, waiting up to `wait` seconds for one."""

    def lease(self, *, restoring: Position | None = None) -> AbstractAsyncContextManager[None]:
        """The sole right to write snapshots, or LeaseError.

        A lease for `restoring` a state pauses appends, and yields only to a later state.
        """

    async def write_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        """Store these bytes. They are dropped again unless an index is published with them."""

    async def read_snapshot(self, name: str, buffers: Sequence[memoryview]) -> None:
        """Fill the first of the buffers that were written. Missing bytes are left as they are."""

    async def publish(self, index: Index, *, restart: bool = False) -> None:
        """Switch to this index, under the lease, and delete all that it leaves behind.

        With `restart` the whole log is dropped, and goes on from the index's floor.
        """

    async def read_users(self, wanted: Mapping[int, Sequence[str] | None]) -> dict[int, Bucket]:
        """From each of these buckets, the values of these ids, or for None of all."""

    async def write_users(self, round_: int, changes: Mapping[int, Bucket]) -> bool:
        """Store a round durably, unless a later one is there. An empty value deletes its id.

        Each bucket names the round that it must have by now. False says that one lacks it.
        """


def check_format(found: int, what: str) -> None:
    if found > FORMAT:
        raise StoredDataError(
            f"{what} has format {found}, and this release reads up to {FORMAT}: "
            "upgrade driftrec, or point it at another store"
        )


def check_room(free: int, reserve: int, where: str) -> None:
    if free < reserve:
        raise StoreFullError(
            f"{where} is full: {max(free, 0):,} bytes are free, "
            f"and {reserve:,} are kept for snapshots"
        )
