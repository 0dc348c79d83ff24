import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from driftrec.engine.snapshot import Snapshot
from driftrec.errors import StoredDataError
from driftrec.schema.events import Events
from driftrec.schema.records import (
    BuildModel,
    Configure,
    DropModel,
    EndBuild,
    EraseItem,
    EraseUser,
    ItemChanges,
    Merge,
)
from driftrec.store.base import ORIGIN
from driftrec.store.codec import (
    DamagedError,
    decode_entry,
    encode_entry,
    read_snapshot,
    write_snapshot,
)

text, number = st.text(max_size=5), st.floats(allow_nan=False)
change = st.fixed_dictionaries({"item": text}, optional={"title": st.none() | text})
records = st.lists(
    st.builds(Events, st.lists(text), st.lists(text), st.lists(number))
    | st.builds(ItemChanges, st.lists(change))
    | st.builds(Merge, text, text)
    | st.builds(EraseUser, text, number)
    | st.builds(EraseItem, text, number)
    | st.builds(Configure, text, st.dictionaries(text, number))
    | st.builds(Configure, max_users=st.none())
    | st.builds(BuildModel, text, text)
    | st.builds(EndBuild, text, st.just(1), text)
    | st.builds(DropModel, text),
    max_size=3,
)
dtypes = st.sampled_from(["bool", "int8", "int32", "uint64", "float32", ">f8"])
snapshots = st.builds(
    Snapshot,
    st.dictionaries(text, text | st.none()),
    st.dictionaries(text, arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, min_side=0))),
)


class Tape:
    """Holds one snapshot's bytes where a test can spoil them."""

    async def write_snapshot(self, name, buffers):
        self.data = bytearray(b"".join(buffers))

    async def read_snapshot(self, name, buffers):
        start = 0
        for buffer in buffers:
            buffer[:] = self.data[start : start + len(buffer)]
            start += len(buffer)


@given(records, st.data())
def test_an_entry_comes_back_and_any_damage_is_noticed(records, data):
    payload = bytearray(encode_entry(records))
    assert decode_entry(bytes(payload)) == records
    place = data.draw(st.integers(1, len(payload) - 1))
    payload[place] ^= data.draw(st.integers(1, 255))
    for damaged in payload, payload[:place]:
        with pytest.raises(DamagedError):
            decode_entry(bytes(damaged))


def test_an_entry_of_a_newer_format_is_refused():
    with pytest.raises(StoredDataError, match="upgrade"):
        decode_entry(b"\x63" + encode_entry([])[1:])


@given(snapshots, st.data())
def test_a_snapshot_comes_back_and_any_damage_is_noticed(snapshot, data):
    def contents(of):
        return of.meta, {name: (a.dtype, a.shape, a.tobytes()) for name, a in of.arrays.items()}

    tape = Tape()
    manifest = asyncio.run(write_snapshot(tape, snapshot, ORIGIN))
    assert contents(asyncio.run(read_snapshot(tape, manifest))) == contents(snapshot)
    tape.data[data.draw(st.integers(0, manifest.size - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(DamagedError):
        asyncio.run(read_snapshot(tape, manifest))
