"""A Redis that is down, slow, full, empty, behind or forked."""

import signal

import pytest

from driftrec.schema.events import Events
from driftrec.store.codec import encode_entry
from loadtest.processes import wait_until
from loadtest.workload import check_agreement
from tests.runtime.helpers import assert_only_reads_work, events, on, post_surely, state


@pytest.fixture
def redis(needs_redis, bench):
    """It comes back with what it held at the last SAVE, or else empty."""
    return bench.redis("--appendonly", "no")


@pytest.fixture
def service(bench, redis):
    service = bench.service(*on(redis)).start()
    service.post("/events", events(0, 50))
    return service


def test_reads_carry_on_and_writes_recover_when_redis_is_slow_or_full(service, redis):
    before = state(service)
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + 300_000)
    assert_only_reads_work(service, before)
    redis.client.config_set("maxmemory", 0)

    redis.signal(signal.SIGSTOP)
    assert_only_reads_work(service, before)
    redis.signal(signal.SIGCONT)
    post_surely(service, events(900, 1))
    assert state(service)[0] == 51


def test_events_are_refused_while_there_is_still_room_to_snapshot_and_trim(service, redis):
    redis.client.config_set("maxmemory", redis.client.info()["used_memory"] + 30_000_000)

    for start in range(0, 1_000_000, 2_000):
        batch = [{"user": n, "item": n % 50} for n in range(start, start + 2_000)]
        if (response := service.http.post("/events", json=batch)).status_code != 200:
            break
    assert "Redis is full" in response.text
    service.call("DELETE", "/users/u1")
    for _ in range(3):
        service.post("/snapshot")
    assert redis.client.xlen("driftrec:log") == 0


def test_an_empty_redis_gets_the_state_back_though_a_fresh_process_got_in_first(
    bench, service, redis
):
    before = state(service)
    redis.kill()
    assert_only_reads_work(service, before)
    assert "Redis is unavailable" in wait_until(lambda: service.get("/stats")["store_error"])

    service.signal(signal.SIGSTOP)
    fresh = bench.service(*on(redis.start())).start()
    service.signal(signal.SIGCONT)
    wait_until(lambda: state(fresh) == before)
    post_surely(fresh, events(50, 5))
    check_agreement([service, fresh], users=7)


def test_a_redis_that_is_behind_gets_the_most_that_any_replica_holds(bench, service, redis):
    lagging = bench.service(*on(redis)).start()
    redis.client.save()
    offset = service.post("/events", events(50, 10))["offset"]
    lagging.get("/trending", after=offset)
    lagging.signal(signal.SIGSTOP)
    for batch in range(70):  # more than the one read that is under way
        service.post("/events", events(60 + batch, 1))
    redis.restart()
    lagging.signal(signal.SIGCONT)
    post_surely(lagging, events(200, 1))
    check_agreement([service, lagging], users=7)
    assert state(lagging)[0] == 131


def test_the_store_wins_a_fork_and_the_losing_facts_are_kept(bench, service, redis):
    redis.client.save()
    service.post("/events", {"user": "lost", "item": "i1"})
    service.signal(signal.SIGSTOP)
    other = bench.service(*on(redis.restart())).start()
    other.post("/events", {"user": "winner", "item": "i1"})
    service.signal(signal.SIGCONT)
    check_agreement([service, other], users=7)
    assert service.get("/users/winner")["events"]
    assert service.http.get("/users/lost").status_code == 404
    assert "the log has forked" in service.output()
    [rescued] = service.data_dir.glob("fork-*.jsonl")
    assert '"user":"lost"' in rescued.read_text()


def test_a_replica_behind_the_trim_reloads(bench, service, redis):
    sleeper = bench.service(*on(redis)).start()
    sleeper.signal(signal.SIGSTOP)
    for batch in range(4):
        service.post("/events", events(50 + batch, 1))
        service.post("/snapshot")
    sleeper.signal(signal.SIGCONT)
    check_agreement([service, sleeper], users=7)
    assert sleeper.get("/stats")["reloads"] == 1


def test_a_record_that_the_fold_cannot_apply_is_repaired_from_one_replica(bench, service, redis):
    service.post("/snapshot")
    before = state(service)
    stamp = int(redis.client.hget("driftrec:state", "stamp"))
    poison = encode_entry([Events(["u1", "u2", "u3"], ["i1", "i2"], [1.0, 2.0])])
    with redis.client.pipeline() as both:
        both.xadd("driftrec:log", {"stamp": stamp + 1, "previous": stamp, "payload": poison}, "3-0")
        both.hset("driftrec:state", mapping={"sequence": 3, "stamp": stamp + 1}).execute()

    wait_until(lambda: not service.is_ready())
    assert "DRIFTREC_SKIP_ENTRIES=3" in service.http.post("/events", json=events(60, 1)).text
    assert service.http.post("/snapshot").status_code == 503
    assert service.items("/recommend/u1")

    bench.service(*on(redis), env={"DRIFTREC_SKIP_ENTRIES": 3}).start()
    assert state(service.wait_ready()) == before
    service.post("/events", events(60, 1))


def test_while_redis_is_down_parked_users_get_trending_and_lose_nothing(bench, redis_server):
    service = bench.service(*on(redis_server), env={"DRIFTREC_USERS_IN_MEMORY": 2}).start()
    post_surely(service, events(0, 70))
    wait_until(lambda: service.get("/stats")["users_in_memory"] == 2)
    before = service.get("/recommend/u0")
    for user in "u5", "u6":
        post_surely(service, {"user": user, "item": "i1", "type": "impression"})
    wait_until(lambda: service.get("/stats")["users_in_memory"] == 2)
    wait_until(lambda: len(redis_server.client.keys("driftrec:users:*")) >= 5)
    service.post("/snapshot")

    redis_server.kill()
    sources = [service.get(f"/recommend/{user}")["source"] for user in ("u0", "u6")]
    assert sources == ["trending", "model"]
    assert service.http.get("/users/u0").status_code == 503
    redis_server.start()
    wait_until(lambda: service.get("/recommend/u0") == before)
    assert len(service.get("/users/u0")["events"]) == 10
