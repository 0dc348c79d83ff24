"""A log of events as columns, which is what every reader and the generator produce."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from driftrec.schema.events import COLUMNS, milliseconds
from driftrec.schema.ratings import FIVE_STARS, Scale


class Described(NamedTuple):
    """What a catalogue adds to a log."""

    terms: NDArray[np.uint32]  # a row for each item
    releases: NDArray[np.int64]  # the items that have a time of publication, in its order
    release_times: NDArray[np.float64]


@dataclass(frozen=True)
class Log:
    """Events in time order. Users, items and types are numbered in order of first appearance."""

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    types: NDArray[np.int32]
    times: NDArray[np.float64] | None  # Unix seconds; None where the file has no time
    numbers: dict[str, NDArray[np.float64]]  # optional columns, such as values; NaN for a blank
    user_ids: list[str]
    item_ids: list[str]
    type_names: list[str]  # lower case; "" for an event with no type
    rating_scale: Scale = FIVE_STARS
    event_ids: NDArray[np.object_] | None = None  # text, or None for a blank
    recommendations: NDArray[np.object_] | None = None  # the same
    described: Described | None = None

    def __len__(self) -> int:
        return len(self.users)

    def head(self, count: int) -> "Log":
        """The first events, with only their own ids."""
        users, user_ids = renumber(self.users[:count], self.user_ids)
        items, item_ids = renumber(self.items[:count], self.item_ids)
        types, type_names = renumber(self.types[:count], self.type_names)
        times = None if self.times is None else self.times[:count]
        numbers = {name: column[:count] for name, column in self.numbers.items()}
        ids = None if self.event_ids is None else self.event_ids[:count]
        names = user_ids, item_ids, type_names
        return Log(users, items, types, times, numbers, *names, self.rating_scale, ids)

    def occurrences(self) -> NDArray[np.int64]:
        """For each event, how many before it have its user, item, type and time."""
        counts = np.zeros(len(self), np.int64)
        if self.times is not None:
            moments = milliseconds(self.times)
            by_time = np.argsort(moments, kind="stable")
            gaps = np.diff(moments[by_time], prepend=np.nan, append=np.nan)
            tied = by_time[(gaps[:-1] == 0) | (gaps[1:] == 0)]  # the others need no slow sort
            keys = np.stack([x[tied] for x in (self.users, self.items, self.types, moments)])
            order, rows = np.lexsort(keys), np.arange(len(tied))
            is_first = np.diff(keys[:, order], prepend=np.nan).any(axis=0)
            counts[tied[order]] = rows - np.maximum.accumulate(rows * is_first)
        return counts

    def events(self, start: int = 0, stop: int | None = None) -> list[dict[str, Any]]:
        """A run of events as `POST /events` takes them."""
        run = slice(start, stop)
        events: list[dict[str, Any]] = [
            {"user": self.user_ids[user], "item": self.item_ids[item]}
            for user, item in zip(self.users[run].tolist(), self.items[run].tolist(), strict=True)
        ]
        for event, code in zip(events, self.types[run].tolist(), strict=True):
            if name := self.type_names[code]:
                event["type"] = name
        for name, column in {"times": self.times, **self.numbers}.items():
            if column is not None:
                field = COLUMNS[name].field
                for event, number in zip(events, column[run].tolist(), strict=True):
                    if not math.isnan(number):
                        event[field] = number
        for field, texts in ("recommendation", self.recommendations), ("id", self.event_ids):
            if texts is not None:
                for event, text in zip(events, texts[run], strict=True):
                    if text:
                        event[field] = text
        return events

    def digest(self) -> str:
        """A name for these events, which is the same however their file was saved."""
        state = xxhash.xxh3_128(
            msgspec.msgpack.encode([self.user_ids, self.item_ids, self.type_names])
        )
        for column in self.users, self.items, self.types, self.times, *self.numbers.values():
            if column is not None:
                state.update(np.ascontiguousarray(column).data)
        if self.event_ids is not None:
            state.update(msgspec.msgpack.encode(self.event_ids.tolist()))
        return state.hexdigest()


def renumber(codes: NDArray[Any], names: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
    """Number the names in order of first appearance in `codes`, leaving out the unused."""
    first_seen = np.full(len(names), len(codes))
    np.minimum.at(first_seen, codes, np.arange(len(codes)))
    used = np.argsort(first_seen)[: np.count_nonzero(first_seen < len(codes))]
    new_codes = np.zeros(len(names), np.int32)
    new_codes[used] = np.arange(len(used))
    return new_codes[codes], [names[code] for code in used.tolist()]
