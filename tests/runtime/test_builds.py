"""Builds on real replicas: kills, lack of memory, and what a start may change."""

import asyncio
import resource
import sys

import pytest

from driftrec.runtime import memory
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.events import Events
from driftrec.schema.records import Configure
from driftrec.store.base import ORIGIN
from driftrec.store.codec import encode_entry
from driftrec.store.sqlite import SqliteStore
from loadtest import builds
from loadtest.workload import wait_for_builds
from tests.runtime.helpers import events, on, refusal_to_start, state


def test_replicas_agree_after_a_build_in_which_one_is_killed(bench, redis_server):
    assert "agree" in builds.with_a_kill(bench, redis_server, 150_000, "mf", "blend", users=30)


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_model_that_does_not_fit_fails_and_nothing_else_changes(bench, redis_server):
    small, large = bench.services(2, *on(redis_server))
    for start in range(0, 100_000, 10_000):
        small.call("PUT", "/items", json=[{"item": f"c{start + n}"} for n in range(10_000)])
    offset = small.post("/events", events(0, 100))["offset"]
    large.get("/trending", after=offset)
    before = state(small)
    room = int(memory._total(memory.Path(f"/proc/{small.process.pid}/status"), "VmSize")) * 1024
    resource.prlimit(small.process.pid, resource.RLIMIT_AS, (room + (600 << 20), -1))

    for name in "default", "big":
        offset = small.call("PUT", f"/models/{name}", json={"spec": "blend:factors=512"})["offset"]
    for service in small, large:
        service.get("/trending", after=offset)
    for service in small, large.restart():
        models = wait_for_builds(service)
        assert [(x["state"], x["serving"]) for x in models.values()] == [
            ("ready", "mf"),
            ("failed", None),
        ]
        assert all("GiB of memory" in model["error"] for model in models.values())
        assert state(service) == before
        assert service.http.get("/trending?model=big").status_code == 409
    assert small.post("/events", events(100, 1))["accepted"] == 1


def test_a_start_changes_the_settings_only_of_a_store_that_nobody_follows(bench, redis_server):
    running = bench.service(*on(redis_server)).start()
    running.post("/events", events(0, 100))
    shared = "--redis-url", redis_server.url
    other = bench.service(*shared, "--model", "trending", env={"DRIFTREC_MAX_USERS": 5})
    message = refusal_to_start(other)
    assert all(part in message for part in ("--model", "PUT /models/default", "PUT /settings"))
    assert (running.get("/stats")["model"], running.get("/stats")["users"]) == ("mf", 7)

    running.kill()
    stats = bench.service(*shared, "--model", "trending", "--workers", 2).start().get("/stats")
    assert (stats["model"], stats["events"]) == ("trending", 100)


@pytest.mark.parametrize("flags", [(), ("--model", "mf")])
def test_a_stored_spec_that_cannot_be_read_locks_nothing(bench, flags):
    async def write(folder):
        store = SqliteStore(folder)
        await store.open()
        position = await store.append(encode_entry([Configure("magic", DEFAULT_WEIGHTS)]), ORIGIN)
        await store.append(encode_entry([Events(["a", "b"], ["x", "y"], [1.0, 2.0])]), position)
        await store.close()

    service = bench.service(*flags)
    asyncio.run(write(service.data_dir))
    assert service.start().items("/recommend/a") == ["y"]
    if not flags:
        service.post("/snapshot")
        default = wait_for_builds(service.restart())["default"]
        assert (default["state"], default["serving"]) == ("failed", "trending")
        assert "unknown model 'magic'" in default["error"]
        service.call("PUT", "/models/default", json={"spec": "mf"})
    default = wait_for_builds(service)["default"]
    assert (default["state"], default["serving"], default["error"]) == ("ready", "mf", None)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_containers_limit_counts_less_its_page_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    (tmp_path / "memory").mkdir()
    for controller, (limit, usage, _) in memory._CGROUP_FILES.items():
        cache = "active_file 20\ninactive_file 30\ntotal_active_file 20\ntotal_inactive_file 30\n"
        for name, text in (limit, "1000\n"), (usage, "400\n"), ("memory.stat", cache):
            (tmp_path / controller / name).write_text(text)
    assert memory.free_bytes() == 650
