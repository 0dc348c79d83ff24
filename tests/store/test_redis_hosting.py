"""Redis as it is hosted: shared, fenced in, sharded behind one address, or far away."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path

import pytest

from driftrec.errors import InputError, UnavailableError
from driftrec.store import redis_scripts
from driftrec.store.base import ORIGIN, Bucket
from driftrec.store.redis import RedisStore
from driftrec.store.redis_calls import calling
from driftrec.store.redis_client import connect
from loadtest.processes import free_port, wait_until
from tests.runtime.helpers import events, on, post_surely, refusal_to_start, state
from tests.store.conftest import InRedis
from tests.store.test_contract import append, read_all, save

OPERATIONS = (Path(__file__).parents[2] / "docs/operations.md").read_text()
[DOCUMENTED_USER] = re.findall(r"ACL SETUSER driftrec on >PASSWORD ([^`]*)", OPERATIONS)


def service_as(bench, redis, rules):
    redis.client.execute_command("ACL", "SETUSER", "app", "on", ">secret", *rules)
    return bench.service("--model", "mf", "--redis-url", redis.url.replace("//", "//app:secret@"))


def test_the_documented_permissions_are_enough(bench, redis_server):
    service = service_as(bench, redis_server, DOCUMENTED_USER.split()).start()
    service.post("/events", events(0, 50))
    service.call("DELETE", "/users/u2")
    for _ in range(3):
        service.post("/snapshot")
    before = state(service)
    assert state(service.restart()) == before
    assert {denial["object"] for denial in redis_server.client.acl_log()} <= {
        *("config|get", "client|setinfo", "config", "client", "{driftrec}:state")
    }


@pytest.mark.parametrize("command", ["time", "multi", "eval", "xread", "xtrim"])
def test_a_denied_command_stops_the_start_with_its_name(bench, redis_server, command):
    service = service_as(bench, redis_server, ["~*", "+@all", f"-{command}"])
    assert re.search(f"use [A-Z, ]*{command.upper()}", refusal_to_start(service))


def test_every_command_of_the_scripts_is_probed_and_none_is_info():
    scripts = [text for text in vars(redis_scripts).values() if isinstance(text, str)]
    called = set(re.findall(r"redis\.p?call\('(\w+)'", "".join(scripts)))
    assert "XADD" in called
    assert called <= {command.split()[0] for command in redis_scripts.COMMANDS} - {"INFO"}


def test_a_shared_cache_at_its_limit_makes_room(bench, needs_redis):
    redis = bench.redis(
        "--maxmemory", "30mb", "--maxmemory-policy", "volatile-lru", "--appendonly", "no"
    )
    for number in range(4000):
        redis.client.set(f"cache:{number}", bytes(10_000), ex=3600)
    assert redis.client.info()["evicted_keys"]
    service = bench.service(*on(redis)).start()
    post_surely(service, events(0, 5000))
    wait_until(lambda: service.http.post("/snapshot").status_code == 200)
    assert state(service.restart())[0] == 5000


@pytest.mark.anyio
async def test_options_of_the_url_cannot_change_the_replies(in_redis):
    store = await in_redis.open()
    await append(store, b"a")
    other = RedisStore(f"{in_redis.server.url}?protocol=3&decode_responses=true", in_redis.prefix)
    await other.open()
    assert await read_all(other) == await read_all(store)
    await asyncio.gather(store.close(), other.close())


@pytest.mark.anyio
async def test_a_sharded_redis_gets_keys_with_one_hash_tag(bench, needs_redis, monkeypatch):
    """One node with all the slots has the same rule, though it owns up to being a cluster."""
    monkeypatch.setattr("driftrec.store.redis.check_settings", lambda *_: None)
    redis = bench.redis("--cluster-enabled", "yes", "--cluster-port", free_port())
    redis.client.execute_command("CLUSTER ADDSLOTS", *range(16384))
    wait_until(lambda: redis.client.cluster("info")["cluster_state"] == "ok")
    store = RedisStore(redis.url, "shop")
    await store.open()
    await store.status()
    redis.client.delete("{shop}:pause")
    await save(store, await append(store, b"a"))
    assert {key.partition(b":")[0] for key in redis.client.scan_iter()} == {b"{shop}"}
    await store.close()

    redis.client.hset("old:state", "sequence", 1)
    store = RedisStore(redis.url, "old")
    with pytest.raises(InputError, match="has been sharded"):
        await store.open()
    await store.close()


@pytest.mark.anyio
async def test_a_long_log_is_read_over_a_slow_link(redis_server, monkeypatch):
    monkeypatch.setattr("driftrec.store.redis._READ_SECONDS", 0.2)
    place, relays = InRedis(redis_server), []
    near = await place.open()
    head = await append(near, *[b"small"] * 70, *[bytes(500_000)] * 20, bytes(8_000_000))

    async def relay(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await asyncio.sleep(len(data) / 20e6)
        writer.close()

    def link(reader, writer):
        async def both():
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", redis_server.port)
            await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

        relays.append(asyncio.create_task(both()))

    async with await asyncio.start_server(link, "127.0.0.1", port := free_port()):
        far, position = RedisStore(f"redis://127.0.0.1:{port}", place.prefix), ORIGIN
        for _ in range(100):
            with suppress(UnavailableError):
                position = [position, *(entry.position for entry in await far.read(position))][-1]
        await asyncio.gather(near.close(), far.close())
        await asyncio.gather(*relays)
    assert position == head


@pytest.mark.anyio
async def test_a_cluster_out_of_reach_gives_one_message_whichever_node_was_tried():
    url = f"redis+cluster://127.0.0.1:{free_port()},127.0.0.1:{free_port()}"
    store, messages = RedisStore(url, "shop"), set()
    for _ in range(20):
        with pytest.raises(UnavailableError, match=r"Connection refused|Connect call") as error:
            await store.status()
        messages.add(error.value.message)
    await store.close()
    assert len(messages) == 1


@pytest.mark.anyio
async def test_a_redirection_is_put_in_words(shared_cluster):
    servers = connect(shared_cluster.url)
    await servers.find()
    owner = servers.client_for("a")
    with pytest.raises(UnavailableError, match=r"slot 3300 has moved to 127\.0\.0\.1:\d+$"):
        async with calling(servers):
            await owner.get("b")
    await servers.close()


@pytest.mark.anyio
async def test_parked_users_are_read_and_written_where_their_slot_has_moved(in_cluster):
    store, cluster = await in_cluster.open(), in_cluster.server
    await store.write_users(1, {7: Bucket(0, {"ann": b"a"})})
    key = f"{in_cluster.prefix}:users:7"
    first = [node.port for node in cluster.nodes].index(cluster.client.get_node_from_key(key).port)
    nodes, slot = (cluster.nodes * 2)[first:], cluster.client.keyslot(key)
    cluster.move_slot(slot, nodes[0], nodes[1])
    assert await store.read_users({7: None}) == {7: (1, {"ann": b"a"})}
    wait_until(lambda: nodes[2].client.cluster("slots") == nodes[1].client.cluster("slots"))
    cluster.move_slot(slot, nodes[1], nodes[2])
    assert await store.write_users(2, {7: Bucket(1, {"bob": b"b"})})
    assert nodes[2].client.hget(key, "bob") == b"b"
    await store.close()
