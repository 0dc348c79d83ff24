import signal

import pytest

from driftrec.errors import InputError, StoredDataError, UnavailableError
from driftrec.store.base import ORIGIN, Index, LeaseError, Position, StoreFullError
from driftrec.store.codec import write_snapshot
from driftrec.store.redis import RedisStore
from loadtest.processes import wait_until
from tests.store.conftest import InRedis
from tests.store.test_contract import SMALL, append, read_all, save

pytestmark = pytest.mark.anyio


@pytest.fixture
def place(in_redis):
    return in_redis


@pytest.fixture
async def rival(place):
    store = await place.open()
    yield store
    await store.close()


async def test_one_process_at_a_time_holds_the_lease(store, rival):
    async with store.lease():
        with pytest.raises(LeaseError):
            await save(rival, ORIGIN)
    await save(rival, await append(rival, b"a"))


async def test_restoring_pauses_appends_and_yields_to_a_later_state(store, rival):
    async with store.lease(restoring=Position(5, 5)):
        with pytest.raises(UnavailableError, match="paused"):
            await append(rival, b"too early")
        with pytest.raises(LeaseError):
            await rival.lease(restoring=Position(5, 5)).__aenter__()
        async with rival.lease(restoring=Position(6, 6)):
            manifest = await write_snapshot(store, SMALL, Position(5, 5))
            with pytest.raises(UnavailableError, match="lease was lost"):
                await store.publish(Index((manifest,), manifest.position), restart=True)


async def test_a_snapshot_of_another_history_is_not_published(store):
    head = await append(store, b"a", b"b")
    for forked in Position(1, head.stamp + 1), Position(2, head.stamp + 1), Position(3, 3):
        with pytest.raises(UnavailableError, match="log has moved"):
            await save(store, forked)


async def test_only_an_unpublished_snapshot_expires(store, place):
    head = await append(store, b"a")
    kept, draft = await save(store, head), await write_snapshot(store, SMALL, head)
    assert place.client.pttl(f"{place.prefix}:snapshot:{kept.name}") == -1
    assert place.client.pttl(f"{place.prefix}:snapshot:{draft.name}") > 0


async def test_an_emptied_redis_pauses_even_a_fresh_writer(store, place):
    place.client.flushall()
    with pytest.raises(UnavailableError, match="paused"):
        await store.append(b"first in", ORIGIN)


async def test_an_append_across_a_stall_is_not_written_twice(store, place):
    head = await append(store, b"a")
    place.server.signal(signal.SIGSTOP)
    try:
        with pytest.raises(UnavailableError):
            await store.append(b"stalled", head)
    finally:
        place.server.signal(signal.SIGCONT)
    await append(store, b"b")
    assert [entry.payload for entry in await read_all(store)].count(b"stalled") <= 1


async def test_the_reserve_is_kept_and_a_full_redis_can_be_read(store, place):
    head = await append(store, b"a")
    place.client.config_set("maxmemory", place.client.info()["used_memory"] + 4_000_000)
    try:
        with pytest.raises(StoreFullError, match="kept for snapshots"):
            await store.append(b"b", head, reserve=5_000_000)
        async with store.lease():
            with pytest.raises(StoreFullError):
                await store.append(b"b", head, reserve=9_000_000, draft=3_000_000)
            head = await store.append(b"b", head, reserve=5_000_000, draft=3_000_000)
        await save(store, head)
        place.client.config_set("maxmemory", 1)
        with pytest.raises(StoreFullError):
            await store.append(b"private", head)
        assert (await store.status()).head == head
    finally:
        place.client.config_set("maxmemory", 0)


async def test_a_write_waits_for_a_replica_of_redis(bench, needs_redis):
    master = bench.redis("--repl-diskless-sync-delay", 0)
    replica = bench.redis("--replicaof", "127.0.0.1", master.port)
    wait_until(lambda: master.client.info().get("slave0", {}).get("state") == "online")
    wait_until(lambda: master.client.set("probe", 1) and master.client.wait(1, 100))
    store = await InRedis(master).open()
    await append(store, b"a")
    replica.signal(signal.SIGSTOP)
    with pytest.raises(UnavailableError, match="no replica"):
        await append(store, b"b")
    await store.close()


async def test_a_policy_that_evicts_our_keys_is_refused(place):
    place.client.config_set("maxmemory-policy", "allkeys-lru")
    store = RedisStore(place.server.url, "any")
    try:
        with pytest.raises(InputError, match="noeviction"):
            await store.open()
    finally:
        place.client.config_set("maxmemory-policy", "noeviction")
        await store.close()


async def test_prefixes_keep_services_apart(store, place):
    await append(store, b"ours")
    other = await InRedis(place.server).open()
    assert await read_all(other) == []
    await other.close()


async def test_a_newer_format_is_refused(store, place):
    place.client.hset(f"{place.prefix}:state", "format", 99)
    with pytest.raises(StoredDataError, match=r"format 99.*upgrade"):
        await store.status()


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "redis://:hunter2/x@localhost",
        "redis://:hunter2@localhost/prod",
        "redis://:hunter2@localhost?colour=red",
        "redis+sentinel://:hunter2@localhost:26379",
    ],
)
def test_a_bad_url_is_explained_without_its_password(url):
    with pytest.raises(InputError, match="must look like") as caught:
        RedisStore(url, "any")
    assert "hunter2" not in str(caught.value)
