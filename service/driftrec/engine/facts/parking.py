"""What the facts remember of the users who wait in the store.

Users move out in rounds. For an id that is not in memory, the truth is in `returned`, or else in
`leaving`, or else in the store.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from weakref import WeakSet

import numpy as np
from xxhash import xxh32_intdigest

from driftrec.engine.facts.events import Columns
from driftrec.engine.facts.impressions import unpacked
from driftrec.engine.facts.parked import DELETED, Crowd, ParkedUser, crowd_of, decode_user
from driftrec.kernels.arrays import Array, zeros

BUCKETS = 4096
NO_HEIR = -1

Values = dict[str, bytes]  # by id
Horizon = tuple[float, int]  # all before this time is gone, of users parked up to this round


def bucket_of(name: str) -> int:
    return xxh32_intdigest(name.encode()) % BUCKETS


def by_bucket(values: Iterable[tuple[str, bytes]]) -> defaultdict[int, Values]:
    buckets: defaultdict[int, Values] = defaultdict(dict)
    for name, value in values:
        buckets[bucket_of(name)][name] = value
    return buckets


@dataclass
class Sieve:
    """What has been erased or has expired since users were parked. It applies as they are read."""

    erased_in: Array = field(default_factory=lambda: zeros(1, np.int64))  # by item: the round
    heirs: Array = field(default_factory=lambda: zeros(1, np.int32))  # a variant's is its product
    expired: Horizon = (0, 0)
    idle: Horizon = (0, 0)

    def copy(self) -> "Sieve":
        return replace(self, erased_in=self.erased_in.copy(), heirs=self.heirs.copy())

    def erase(self, items: list[int], heirs: Mapping[int, int], round_: int) -> None:
        if (more := max(items, default=0) + 2 - len(self.heirs)) > 0:  # the last row stays blank
            self.erased_in, self.heirs = (
                np.pad(array, (0, more + len(array))) for array in (self.erased_in, self.heirs)
            )
        for variant in np.flatnonzero(np.isin(self.heirs, items) & (self.erased_in > 0)).tolist():
            self.heirs[variant] = heirs.get(int(self.heirs[variant]), NO_HEIR)
        self.erased_in[items], self.heirs[items] = round_, [heirs.get(x, NO_HEIR) for x in items]

    def drops(self, user: ParkedUser) -> bool:
        return user.round <= self.idle[1] and user.last_active < self.idle[0]

    def items_now(self, items: Array, rounds: Array | int) -> Array:
        rows = np.minimum(items, len(self.heirs) - 1)
        return np.where(rounds <= self.erased_in[rows], self.heirs[rows], items)

    def ignored_by(self, user: ParkedUser) -> tuple[Array, Array]:
        """The items that are left, and their levels."""
        items, levels = unpacked(user.ignored)
        is_left = self.items_now(items, user.round) == items
        return items[is_left], levels[is_left]

    def items_left(self, crowd: Crowd) -> Array:
        """The item that each event has now, or NO_HEIR if the event is gone."""
        rounds = crowd.by_event([user.round for user in crowd.users])
        is_gone = (rounds <= self.expired[1]) & (crowd.columns["times"] < self.expired[0])
        if self.idle[1]:
            is_gone |= crowd.by_event(np.array([*map(self.drops, crowd.users)], np.bool_))
        return np.where(is_gone, NO_HEIR, self.items_now(crowd.columns["items"], rounds))

    def sift(self, crowd: Crowd) -> Columns:
        """The events that are left."""
        columns = crowd.columns | {"items": self.items_left(crowd)}
        is_left = columns["items"] != NO_HEIR
        return columns if is_left.all() else {name: x[is_left] for name, x in columns.items()}


@dataclass(eq=False)
class Census:
    """The parked users as they were at one moment, however they move while the store is read."""

    round: int
    sieve: Sieve
    overrides: defaultdict[int, Values]  # by bucket: where the store may no longer be right

    def crowds_in(self, buckets: Mapping[int, Values], size: int) -> Iterator[Crowd]:
        """From what the store holds now. The facts must have followed the log up to that."""
        pairs = chain.from_iterable(
            (stored | self.overrides.get(number, {})).items() for number, stored in buckets.items()
        )
        while part := list(islice(pairs, size)):
            users = ((name, decode_user(value)) for name, value in part if value != DELETED)
            yield crowd_of(
                {name: x for name, x in users if x.round <= self.round and not x.account}
            )


class Parking:
    def __init__(self) -> None:
        self.round = 0  # the latest; 0 while no user has ever been parked
        self.is_writing = False  # whether the store may still lack that round
        self.leaving: Values = {}  # in that round
        self.returned: dict[str, None] = {}  # since that round, so the next deletes their values
        self.rounds = zeros(BUCKETS, np.int64)  # the latest that the store has taken into each
        self.users = self.events = 0
        self.earnings: dict[tuple[int, int], list[float]] = {}  # by origin and day
        self.sieve = Sieve()
        self.sweeps_due = self.sweeps_done = 0
        self.censuses: WeakSet[Census] = WeakSet()

    def may_hold(self, name: str) -> bool:
        """For an id that is not in memory."""
        if name in self.leaving:
            return name not in self.returned and self.leaving[name] != DELETED
        return name not in self.returned and bool(self.rounds[bucket_of(name)])

    def call_sweep(self) -> None:
        """Some parked users may hold what the sieve would take out."""
        self.sweeps_due += self.users > 0

    def take_census(self) -> Census | None:
        if not self.round:
            return None
        overrides = by_bucket((self.leaving | dict.fromkeys(self.returned, DELETED)).items())
        self.censuses.add(census := Census(self.round, self.sieve.copy(), overrides))
        return census

    def note_return(self, name: str, user: ParkedUser, value: bytes) -> None:
        self.returned[name] = None
        for guest in user.guests:
            self.returned[guest] = None
        for census in self.censuses if self.censuses else ():
            if user.round <= census.round:
                census.overrides[bucket_of(name)].setdefault(name, value)

    def add_earnings(self, keys: list[tuple[int, int]], figures: list[list[float]]) -> None:
        for key, more in zip(keys, figures, strict=True):
            sums = [a + b for a, b in zip(self.earnings.pop(key, (0, 0, 0)), more, strict=True)]
            if sums[0] or sums[1]:
                self.earnings[key] = sums
