"""A user as the store holds them. This is a format: fields and columns are only ever added last."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh32_digest

from driftrec.engine.facts.events import DTYPES, Columns, blank_of
from driftrec.kernels.arrays import Array
from driftrec.kernels.packing import MOST_BYTES_A_CELL, pack_rows, unpack_rows

DELETED = b""
_PACKED = ("items", "times", "serials", "types", "roles", "ratings", "ids")
_PACKED += ("amounts", "recommendations", "values")  # type: ignore[assignment]
_TYPES = {name: np.dtype(DTYPES.get(name, np.int8)) for name in _PACKED}
_BLANKS = np.array([blank_of(name) for name in _PACKED]).view(np.int64)
_CHECK_BYTES = 4


class ParkedUser(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """Items, types and origins are slots, which stay taken for as long as any event has them."""

    round: int
    last_active: float = 0
    count: int = 0
    events: bytes = b""  # in time order, each with its role in the reports at that time
    account: str = ""  # of a merged guest, who has nothing else
    guests: tuple[str, ...] = ()
    ignored: bytes = b""
    learned: dict[int, bytes] | None = None  # by the number of each model's build


_ENCODER, _DECODER = msgspec.msgpack.Encoder(), msgspec.msgpack.Decoder(ParkedUser)


def encode_user(user: ParkedUser) -> bytes:
    body = _ENCODER.encode(user)
    return xxh32_digest(body) + body


def is_intact(value: bytes) -> bool:
    return xxh32_digest(value[_CHECK_BYTES:]) == value[:_CHECK_BYTES]


def decode_user(value: bytes) -> ParkedUser:
    return _DECODER.decode(value[_CHECK_BYTES:])


def pack_events(columns: Columns, counts: Array) -> list[bytes]:
    """A text for each user, whose events stand together."""
    rows = np.empty((len(columns["items"]), len(_PACKED)), np.int64)
    for place, name in enumerate(_PACKED):
        column = columns[name]
        rows[:, place] = column.view(np.int64) if column.dtype == np.float64 else column
    text, ends = np.empty(MOST_BYTES_A_CELL * rows.size, np.uint8), np.empty_like(counts)
    pack_rows(rows ^ _BLANKS, counts, text, ends)
    whole, stops = text[: ends[-1]].tobytes(), ends.tolist()
    return [whole[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


class Crowd(NamedTuple):
    """Some parked users, and their events. The column `users` holds places in these lists."""

    names: list[str]
    users: list[ParkedUser]
    columns: Columns

    def by_event(self, cells: list[int] | Array) -> Array:
        return np.asarray(cells)[self.columns["users"]]


def crowd_of(users: Mapping[str, ParkedUser]) -> Crowd:
    counts = np.array([user.count for user in users.values()], np.int64)
    text = np.frombuffer(bytearray().join(user.events for user in users.values()), np.uint8)
    rows = np.empty((counts.sum(), len(_PACKED)), np.int64)
    unpack_rows(text, counts, rows)
    cells = np.ascontiguousarray((rows ^ _BLANKS).T)
    columns = {
        name: column.view(kind) if kind == np.float64 else column.astype(kind)
        for (name, kind), column in zip(_TYPES.items(), cells, strict=True)
    }
    columns["users"] = np.repeat(np.arange(len(users), dtype=np.int32), counts)
    return Crowd(list(users), list(users.values()), columns)
