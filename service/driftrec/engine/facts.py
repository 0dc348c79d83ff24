"""What has been stored: ids, events, merges and the catalogue. Models are learned from it."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from driftrec.engine.catalogue import Catalogue
from driftrec.engine.ids import Ids
from driftrec.engine.kernels.world import GONE, Source, Stream, new_stream, tally
from driftrec.engine.repeats import Repeats
from driftrec.kernels.arrays import Array, Steps, copied, grown, zeros
from driftrec.records import Events

_SCAN = 1 << 17  # events between two pauses


def spans(count: int, stride: int = _SCAN) -> Iterator[slice]:
    return (slice(start, min(start + stride, count)) for start in range(0, count, stride))


def weights_by_type(type_names: list[str], weights: Mapping[str, float]) -> Array:
    return np.array([weights.get(name, 1.0) for name in type_names], np.float64)


class Facts:
    """Only the user of a stored event ever changes, so snapshots need not copy the rest."""

    def __init__(self) -> None:
        self.users, self.items, self.types = Ids(), Ids(), Ids()
        self.types.add("")
        self.guests: dict[int, list[str]] = {}  # the ids that were merged into each user
        self.catalogue = Catalogue()
        self.repeats = Repeats()
        self.stream = new_stream()
        self.length = 0  # of the stream, gone events included
        self.gone = 0
        self.type_counts = zeros(1, np.int64)
        self.item_counts = zeros(0, np.int64)
        self.last_active = zeros(0, np.float64)  # by user
        self.clock = -math.inf  # the latest event time

    @property
    def user_count(self) -> int:
        return len(self.users.names) - len(self.users.free)

    def source(self, weights: Mapping[str, float]) -> Source:
        by_type = weights_by_type(self.types.names, weights)
        return Source(self.stream, by_type, self.catalogue.expiry)

    def reserve(self, users: int, items: int, events: int, values: bool) -> Steps[None]:
        """Make room for these totals."""
        yield from self.catalogue.reserve(items)
        if items > len(self.item_counts):
            self.item_counts = yield from copied(self.item_counts, 2 * items)
        if users > len(self.last_active):
            self.last_active = yield from copied(self.last_active, 2 * users)
        if events > len(self.stream.users):
            self.stream = yield from grown(self.stream, "event", events)
        if values and events > len(self.stream.values):
            longer = yield from copied(self.stream.values, events + events // 2)
            for span in spans(len(longer) - len(self.stream.values)):
                longer[len(self.stream.values) :][span] = np.nan
                yield
            self.stream = self.stream._replace(values=longer)

    def append(self, events: Events) -> None:
        """Store a batch for which there is room."""
        stream, span = self.stream, slice(self.length, self.length + len(events.users))
        stream.users[span] = self.users.add_all(events.users)
        stream.items[span] = self.items.add_all(events.items)
        stream.times[span] = events.times
        if events.types:
            stream.types[span] = self.types.add_all(events.types)
            if new_types := len(self.types.names) - len(self.type_counts):
                self.type_counts = np.pad(self.type_counts, (0, new_types))
        if events.values:
            stream.values[span] = np.array(events.values, np.float64)
        tally(stream, span.start, span.stop, self.type_counts, self.item_counts, self.last_active)
        self.clock = max(self.clock, max(events.times))
        self.length = span.stop

    def drop_events(self, positions: Array) -> None:
        self.stream.users[positions] = GONE
        np.subtract.at(self.type_counts, self.stream.types[positions], 1)
        np.subtract.at(self.item_counts, self.stream.items[positions], 1)
        self.gone += len(positions)

    def release_user(self, user: int) -> list[str]:
        """Free a user's slot, and return every id that led to it."""
        names = [self.users.names[user], *self.guests.pop(user, ())]
        for name in names:
            self.users.drop(name)
        self.users.names[user], self.last_active[user] = "", 0
        self.users.free.append(user)
        return names

    def add_guests(self, user: int, names: list[str]) -> None:
        self.guests.setdefault(user, []).extend(names)
        for name in names:
            self.users.point(name, user)

    def positions_of_item(self, item: int) -> Steps[Array]:
        found = [np.zeros(0, np.int64)]
        for span in spans(self.length):
            matches = span.start + np.flatnonzero(self.stream.items[span] == item)
            found.append(matches[self.stream.users[matches] != GONE])
            yield
        return np.concatenate(found)

    def compacted(self) -> Steps[Stream]:
        """A new stream without the events that are gone."""
        columns = []
        for column in self.stream:
            length = min(self.length, len(column))
            packed, filled = zeros(length, column.dtype), 0
            for span in spans(length):
                kept = column[span][self.stream.users[span] != GONE]
                packed[filled : filled + len(kept)] = kept
                filled += len(kept)
                yield
            columns.append(packed[:filled])
        return Stream(*columns)

    def rows(self, stream: Stream, item_ids: list[str], positions: Array) -> list[dict[str, Any]]:
        """These events as users send them, less the user."""
        rows: list[dict[str, Any]] = []
        columns = (
            column[positions].tolist() for column in (stream.items, stream.times, stream.types)
        )
        for position, item, time, kind in zip(positions.tolist(), *columns, strict=True):
            row = {"item": item_ids[item], "time": time}
            if kind:
                row["type"] = self.types.names[kind]
            if position < len(stream.values) and not math.isnan(value := stream.values[position]):
                row["value"] = float(value)
            rows.append(row)
        return rows
