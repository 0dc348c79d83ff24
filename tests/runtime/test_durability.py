"""Kills, damage and restarts, with real processes."""

import re
import resource
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from loadtest import crash
from loadtest.processes import wait_until
from tests.runtime.helpers import (
    MODEL,
    assert_only_reads_work,
    events,
    on,
    post_surely,
    refusal_to_start,
    state,
)


def test_kills_under_load_lose_nothing(bench, redis):
    assert "lists equal" in crash.run(bench, 2, redis, "mf", bulk=10_000, seed=1)


def test_kills_lose_nothing_while_users_move(bench, redis):
    assert "lists equal" in crash.run(bench, 1, redis, "mf", bulk=1000, in_memory=20)


def test_sigterm_saves_and_the_store_remembers_the_settings(bench):
    settings = {"DRIFTREC_EVENT_WEIGHTS": "Share=4", "DRIFTREC_MAX_USERS": 50}
    first = bench.service(*MODEL, env=settings).start()
    first.post("/events", events(0, 20))
    first.post("/snapshot")
    first.post("/events", events(20, 80))
    before = state(first)
    assert first.stop() == 0

    second = bench.service("--data-dir", first.data_dir).start()
    stats = second.get("/stats")
    assert (stats["snapshot_offset"], stats["model"], stats["max_users"]) == (
        stats["offset"],
        "mf",
        50,
    )
    assert stats["event_weights"]["share"] == 4
    assert state(second) == before
    assert second.post("/events", events(95, 10))["duplicates"] == 5
    second.kill()

    third = bench.service("--data-dir", first.data_dir, "--model", "popular").start()
    assert third.get("/stats")["model"] == "popular"
    counts = [event["item"] for event in events(0, 105)]
    assert counts.count(third.items("/recommend/u1", include_seen=True)[0]) == max(
        map(counts.count, counts)
    )


@pytest.fixture(scope="module")
def stopped(module_bench):
    """Snapshots at entries 3 and 4, and a log from 4 to 6."""
    service = module_bench.service(*MODEL).start()
    for batch in range(5):
        service.post("/events", events(batch * 20, 20))
        if batch < 3:
            service.post("/snapshot")
    before = state(service)
    service.kill()
    return service.data_dir, before


@pytest.fixture
def copy(bench, stopped):
    service = bench.service()
    shutil.copytree(stopped[0], service.data_dir)
    return service


def spoil_snapshots(service, pattern):
    for path in service.data_dir.glob(f"{pattern}.snapshot"):
        path.write_bytes(path.read_bytes()[:-9] + b"corrupted")


def edit_log(service, statement):
    with closing(sqlite3.connect(service.data_dir / "log.sqlite3")) as database, database:
        database.execute(statement)


def test_a_damaged_snapshot_falls_back_to_the_one_before_and_is_replaced(copy, stopped):
    spoil_snapshots(copy, "4-*")
    assert state(copy.start()) == stopped[1]
    assert "is damaged" in copy.output()
    wait_until(lambda: {path.name[0] for path in copy.data_dir.glob("*.snapshot")} == {"3", "6"})


def test_with_no_good_snapshot_it_stops_and_overwrites_nothing(copy):
    spoil_snapshots(copy, "*")
    assert "no snapshot is intact" in refusal_to_start(copy)
    assert len(list(copy.data_dir.glob("*.snapshot"))) == 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [("DELETE FROM log", "is missing"), ("UPDATE log SET payload = x'00'", "cannot be applied")],
)
def test_a_bad_entry_stops_the_start_and_the_message_is_the_repair(copy, damage, cause):
    edit_log(copy, f"{damage} WHERE sequence = 5")
    message = refusal_to_start(copy)
    assert f"log entry 5 {cause}" in message
    copy.env |= dict(re.findall(r"(DRIFTREC_\w+)=(\d+)", message))
    assert copy.start().get("/stats")["events"] == 80


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more_refuses_writes_until_it_does(copy, stopped):
    limits = resource.prlimit(copy.start().process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(copy.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    assert_only_reads_work(copy, stopped[1])
    assert copy.http.post("/snapshot").status_code == 503
    resource.prlimit(copy.process.pid, resource.RLIMIT_FSIZE, limits)
    post_surely(copy, events(900, 1))
    assert copy.restart().get("/stats")["events"] == 101


def stored_bytes(service, redis):
    if not redis:
        return b"".join(path.read_bytes() for path in service.data_dir.iterdir())
    redis.client.config_set("rdbcompression", "no")
    redis.client.save()
    return (redis.folder / "dump.rdb").read_bytes()


@pytest.mark.parametrize("in_memory", [1, 9])
def test_an_erased_id_leaves_the_stored_bytes_by_purged_by(bench, redis, in_memory):
    env = {"DRIFTREC_SNAPSHOT_INTERVAL": 0.3, "DRIFTREC_USERS_IN_MEMORY": in_memory}
    service = bench.service(*on(redis), env=env).start()
    secrets = [b"erased-user", b"erased-guest", b"erased-item", b"Erased title"]
    old = [
        {"user": user, "item": "kept-item", "time": 5} for user in ("erased-user", "erased-guest")
    ]
    service.post("/events", [*old, {"user": "kept-user", "item": "erased-item"}])
    service.post("/merge", {"from": "erased-guest", "into": "erased-user"})
    service.call("PUT", "/items", json=[{"item": "erased-item", "title": "Erased title"}])
    service.post("/events", {"user": "kept-user", "item": "other-item"})
    wait_until(lambda: service.get("/stats")["users_in_memory"] <= in_memory)
    service.post("/snapshot")
    service.call("DELETE", "/items/erased-item")
    purged_by = service.call("DELETE", "/users/erased-user")["purged_by"]
    service.post("/events", {"user": "kept-user", "item": "kept-item"})
    service.kill()
    assert all(secret in stored_bytes(service, redis) for secret in secrets)

    assert service.start().http.get("/users/erased-guest").status_code == 404
    wait_until(
        lambda: not any(secret in stored_bytes(service, redis) for secret in secrets),
        purged_by - time.time(),
        errors=FileNotFoundError,
    )
    assert b"kept-user" in stored_bytes(service, redis)
    assert service.post("/events", old)["accepted"] == 0


def test_a_cap_on_users_keeps_the_store_flat(start_service):
    service = start_service(*MODEL, env={"DRIFTREC_MAX_USERS": 500})
    sizes = []
    for start in range(0, 5000, 250):
        visits = [{"user": n, "item": n % 50, "time": n} for n in range(start, start + 250)]
        service.post("/events", visits)
        sizes.append(service.post("/snapshot")["bytes"])
    assert service.get("/stats")["users"] <= 500
    assert max(sizes[10:]) <= 1.1 * max(sizes[:10])
    assert len(service.get("/users/4999")["events"]) == 1
