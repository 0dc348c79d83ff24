"""What every store promises."""

import asyncio
import random

import numpy as np
import pytest

from driftrec.engine.snapshot import Snapshot
from driftrec.errors import UnavailableError
from driftrec.store.base import ORIGIN, Index, Position
from driftrec.store.codec import DamagedError, read_snapshot, write_snapshot

pytestmark = pytest.mark.anyio

SMALL = Snapshot({"note": "small"}, {"numbers": np.arange(5)})


async def append(store, *payloads, **options):
    position = (await store.status()).head
    for payload in payloads:
        position = await store.append(payload, position, **options)
    return position


async def read_all(store, after=ORIGIN):
    entries = []
    while more := await store.read(entries[-1].position if entries else after):
        entries += more
    return entries


async def save(store, position, snapshot=SMALL, keep=(), floor=ORIGIN, restart=False):
    async with store.lease():
        manifest = await write_snapshot(store, snapshot, position)
        await store.publish(Index((manifest, *keep), floor), restart=restart)
    return manifest


async def test_entries_come_back_in_order_and_each_names_the_one_before(store):
    payloads = [b"\x00\xff%d" % number for number in range(150)]
    head = await append(store, *payloads)
    entries = await read_all(store)
    assert [entry.payload for entry in entries] == payloads
    assert [entry.position.sequence for entry in entries] == list(range(1, 151))
    assert [entry.previous for entry in entries] == [ORIGIN, *(e.position for e in entries[:-1])]
    assert (await store.status()).head == head == entries[-1].position
    assert await read_all(store, entries[99].position) == entries[100:]


async def test_a_waiting_read_wakes_for_an_append(store):
    assert await store.read(ORIGIN, wait=0.01) == []
    reading = asyncio.create_task(store.read(ORIGIN, wait=1.5))
    await asyncio.sleep(0.02)
    await append(store, b"news")
    assert [entry.payload for entry in await reading] == [b"news"]


async def test_a_follower_can_be_cancelled_at_any_moment(store):
    async def follow():
        while True:
            await store.status()
            await store.read(ORIGIN)
            await asyncio.sleep(0)

    for turns in range(60):
        following = asyncio.create_task(follow())
        for _ in range(turns):
            await asyncio.sleep(0)
        following.cancel()
        await asyncio.wait([following], timeout=5)
        assert following.cancelled()


async def test_an_append_is_refused_if_the_writer_has_seen_more_or_founds_twice(store):
    head = await append(store, b"first")
    for after in ORIGIN, Position(2, head.stamp), Position(1, head.stamp + 1):
        with pytest.raises(UnavailableError):
            await store.append(b"second", after)
    assert (await store.status()).head == head


async def test_everything_is_there_after_reopening(place):
    store = await place.open()
    manifest = await save(store, await append(store, b"a", b"b"))
    head = await append(store, b"c")
    await store.close()
    store = await place.open()
    assert (await store.status())[:2] == (head, Index((manifest,)))
    assert len(await read_all(store)) == 3
    assert (await read_snapshot(store, manifest)).meta == SMALL.meta
    await store.close()


async def test_a_snapshot_of_many_chunks_comes_back_whole(store):
    arrays = {"big": np.random.default_rng(0).random((1_100, 1_001)), "none": np.zeros((0, 3))}
    manifest = await save(store, await append(store, b"a"), Snapshot({}, arrays))
    loaded = (await read_snapshot(store, manifest)).arrays
    assert all(np.array_equal(loaded[name], array) for name, array in arrays.items())
    assert loaded["big"].flags.writeable


async def test_publishing_trims_to_the_floor_and_drops_unlisted_snapshots(store):
    first = await save(store, await append(store, b"a"))
    second = await save(store, await append(store, b"b"), keep=[first], floor=first.position)
    await save(store, await append(store, b"c"), keep=[second], floor=second.position)
    assert [entry.payload for entry in await read_all(store)] == [b"c"]
    await read_snapshot(store, second)
    with pytest.raises(DamagedError):
        await read_snapshot(store, first)


async def test_numbers_are_not_reused_after_a_full_trim(place):
    store = await place.open()
    head = await append(store, b"a", b"b")
    await save(store, head, floor=head)
    await store.close()
    store = await place.open()
    assert await read_all(store) == []
    await append(store, b"c")
    [entry] = await read_all(store)
    assert (entry.previous, entry.position.sequence) == (head, 3)
    await store.close()


async def test_a_restart_replaces_the_log(store):
    later = Position(9, (await append(store, b"a", b"b")).stamp + 5)
    await save(store, later, floor=later, restart=True)
    await append(store, b"c")
    assert [(entry.previous, entry.payload) for entry in await read_all(store)] == [(later, b"c")]


@pytest.mark.parametrize("seed", range(4))
async def test_no_byte_of_a_trimmed_erasure_or_what_came_before_is_left(store, place, seed):
    draw = random.Random(seed)

    def entries(word, most):
        return [word * draw.choice([1, 3, 30, 2000]) for _ in range(draw.randrange(1, most))]

    await append(store, *entries(b"secret", 150))
    erasure = await append(store, b"secret", erases=True)
    # Trimming in two steps, with the log going on, leaves SQLite's pages and Redis's nodes mixed.
    head = await append(store, *entries(b"public", 60))
    middle = draw.choice(await read_all(store)).previous
    await save(store, head, floor=min(middle, erasure))
    await save(store, await append(store, b"public"), floor=erasure)
    assert b"public" in place.stored_bytes()
    assert b"secret" not in place.stored_bytes()
