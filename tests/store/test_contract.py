"""What every store promises."""

import asyncio
import random

import numpy as np
import pytest

from driftrec.engine.snapshot import Snapshot
from driftrec.errors import UnavailableError
from driftrec.store.base import ORIGIN, Bucket, Index, Position, StaleError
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


async def test_an_entry_that_was_prepared_before_a_barrier_is_refused(store):
    first = await append(store, b"a")
    await store.append(b"b", first)
    barrier = await store.append(b"c", first, is_barrier=True)
    with pytest.raises(StaleError):
        await store.append(b"d", first)
    await store.append(b"e", barrier)
    assert [entry.payload for entry in await read_all(store)] == [b"a", b"b", b"c", b"e"]


async def test_parked_users_are_written_read_and_deleted_and_outlast_a_restart(place):
    store = await place.open()
    assert await store.read_users({1: ["ann"], 2: None}) == {1: (0, {}), 2: (0, {})}
    many = {number: Bucket(0, {f"é {number}": b"\0%d" % number}) for number in range(500)}
    assert await store.write_users(10, many)
    assert await store.write_users(20, {1: Bucket(10, {"é 1": b"", "ann": b"a", "bob": b"b"})})
    await store.close()
    store = await place.open()
    assert await store.read_users({1: ["bob", "é 1", "cy"]}) == {1: (20, {"bob": b"b"})}
    found = await store.read_users(dict.fromkeys(many))
    assert found.pop(1) == (20, {"ann": b"a", "bob": b"b"})
    assert all(values == many[number].values for number, (_, values) in found.items())
    await store.close()


async def test_a_slow_writer_undoes_no_later_round_and_a_lost_round_is_noticed(store):
    await store.write_users(20, {1: Bucket(0, {"ann": b"new", "bob": b""})})
    assert await store.write_users(10, {1: Bucket(0, {"ann": b"old", "bob": b"old"})})
    assert not await store.write_users(40, {1: Bucket(30, {"cy": b"c"})})
    assert await store.read_users({1: None}) == {1: (20, {"ann": b"new"})}


async def test_no_byte_of_an_erased_parked_user_is_left(store, place):
    users = {
        f"{word}-{n}": word.encode() * n for word in ("secret", "public") for n in range(1, 300)
    }
    await store.write_users(1, {0: Bucket(0, users)})
    await save(store, await append(store, b"a", erases=True))
    await store.write_users(2, {0: Bucket(1, {name: b"" for name in users if "secret" in name})})
    await save(store, await append(store, b"b"))
    assert b"public" in place.stored_bytes()
    assert b"secret" not in place.stored_bytes()
