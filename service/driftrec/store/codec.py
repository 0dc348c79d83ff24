"""The bytes of a log entry and of a snapshot: versioned, checksummed, and only ever data."""

import asyncio
import secrets
import struct
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from driftrec import host_clock
from driftrec.engine.snapshot import Snapshot
from driftrec.errors import StoredDataError
from driftrec.kernels.arrays import zeros
from driftrec.schema.records import Record
from driftrec.store.base import FORMAT, Manifest, Position, Store, check_format

_FRAME = struct.Struct("<BQ")  # an entry's format, and the checksum of its records
_RECORDS = msgspec.msgpack.Decoder(list[Record])


class DamagedError(StoredDataError):
    """Bytes that do not match their checksum."""


class _Header(msgspec.Struct):
    """A snapshot is this, as JSON, and then the bytes of each array."""

    format: int
    meta: dict[str, Any]
    arrays: list[tuple[str, str, tuple[int, ...]]]  # name, dtype, shape


def encode_entry(records: Sequence[Record]) -> bytes:
    body = msgspec.msgpack.encode(records)
    return _FRAME.pack(FORMAT, xxhash.xxh3_64_intdigest(body)) + body


def decode_entry(payload: bytes) -> list[Record]:
    version, checksum = _FRAME.unpack_from(payload.ljust(_FRAME.size))
    body = memoryview(payload)[_FRAME.size :]
    if xxhash.xxh3_64_intdigest(body) != checksum:
        raise DamagedError("it does not match its checksum")
    check_format(version, "the log")
    return _RECORDS.decode(body)


async def write_snapshot(store: Store, snapshot: Snapshot, position: Position) -> Manifest:
    """Write a snapshot, which counts only once an index that holds its manifest is published."""
    shapes = [(name, array.dtype.str, array.shape) for name, array in snapshot.arrays.items()]
    header = msgspec.json.encode(_Header(FORMAT, snapshot.meta, shapes))
    buffers = _bytes_of(snapshot.arrays.values())
    manifest = Manifest(
        name=f"{position.sequence}-{secrets.token_hex(4)}",
        position=position,
        created=host_clock.now(),
        size=len(header) + sum(map(len, buffers)),
        header_size=len(header),
        header_checksum=xxhash.xxh3_64_intdigest(header),
        arrays_checksum=await asyncio.to_thread(_checksum, buffers),
    )
    await store.write_snapshot(manifest.name, [memoryview(header), *buffers])
    return manifest


async def read_snapshot(store: Store, manifest: Manifest) -> Snapshot:
    """Read a snapshot straight into the arrays that the engine adopts."""
    text = memoryview(bytearray(manifest.header_size))
    await store.read_snapshot(manifest.name, [text])
    if xxhash.xxh3_64_intdigest(text) != manifest.header_checksum:
        raise DamagedError("its header does not match its checksum")
    header = msgspec.json.decode(text, type=_Header)
    check_format(header.format, "the snapshot")

    arrays = {name: zeros(shape, dtype) for name, dtype, shape in header.arrays}
    buffers = _bytes_of(arrays.values())
    await store.read_snapshot(manifest.name, [text, *buffers])
    if await asyncio.to_thread(_checksum, buffers) != manifest.arrays_checksum:
        raise DamagedError("its arrays do not match their checksum")
    return Snapshot(header.meta, arrays)


def _bytes_of(arrays: Iterable[NDArray[Any]]) -> list[memoryview]:
    return [array.reshape(-1).view(np.uint8).data for array in arrays]


def _checksum(buffers: Iterable[memoryview]) -> int:
    digest = xxhash.xxh3_64()
    for buffer in buffers:
        digest.update(buffer)
    return digest.intdigest()
