"""A service that parks its users must not differ from an engine that holds them all."""

import asyncio
import copy
import json
from contextlib import AsyncExitStack, nullcontext, suppress
from random import Random

import msgspec
import pytest

from driftrec.engine.earnings.reports import earnings, outcomes_of, results
from driftrec.errors import ConflictError, UnavailableError
from driftrec.kernels.arrays import finish
from driftrec.runtime import mover
from driftrec.runtime.counters import SharedCounters, shared_memory
from driftrec.runtime.everybody import lists_of_all
from driftrec.runtime.exporting import export
from driftrec.runtime.service import Service
from driftrec.runtime.settings import Settings
from driftrec.schema.events import Events
from driftrec.schema.lists import ListRequest
from driftrec.schema.records import (
    BuildModel,
    Configure,
    EraseItem,
    EraseUser,
    Exposures,
    ItemChanges,
    Merge,
    Served,
    Split,
)
from tests.engines import NOW, apply, ask, engine_of, events, stored_of

pytestmark = pytest.mark.anyio

START, DAY, USERS = 1.7e9, 86_400, [f"u{n}" for n in range(40)]
TYPES = ["", "", "click", "purchase", "refund", "dislike", "impression"]
LISTS = [None, None, "00001~default~~home", "00002~default~x~"]


@pytest.fixture
async def start(tmp_path, monkeypatch):
    monkeypatch.setattr(mover, "_POLL_SECONDS", 0.002)
    monkeypatch.setattr(mover, "_DELETIONS_SECONDS", 0)

    async def start(**settings):
        given = {"data_dir": tmp_path, "users_in_memory": 3} | settings
        service = Service(Settings(**given), SharedCounters(shared_memory(1), 0, 1))
        running = asyncio.create_task(service.run())
        waiting = asyncio.create_task(service.started.wait())
        await asyncio.wait([running, waiting], return_when="FIRST_COMPLETED")

        async def stop():
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running

        service.stop = stop
        stack.push_async_callback(stop)
        return service

    async with AsyncExitStack() as stack:
        yield start


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.005)


async def settled(service):
    def is_quiet():
        engine = service.replica.engine
        parking, cap = engine.facts.parking, service.settings.users_in_memory
        is_busy = parking.is_writing or parking.returned or any(engine.models.builds())
        is_swept = parking.sweeps_due == parking.sweeps_done
        is_capped = engine.facts.user_count <= engine.settings.limits.users
        return is_swept and is_capped and engine.facts.users.used <= cap and not is_busy

    await service.users.catch_up()
    await until(is_quiet)
    return service.replica.engine


async def write(service, twin, *records):
    for record in records:
        conflict = apply(twin, copy.deepcopy(record)).conflict
        with pytest.raises(ConflictError) if conflict else nullcontext():
            await service.write(record)


def random_record(draw, step):
    user, item, time = draw.choice(USERS), f"i{draw.randrange(25)}", START + step * DAY / 10
    if draw.random() < 0.2:
        exposed = Served([], [Exposures("x", [user], [draw.randrange(2)], [time])])
        rare = [EraseUser(user, 0.0, True), EraseItem(item, 0.0)]
        return draw.choice([Merge(user, draw.choice(USERS)), exposed, exposed, draw.choice(rare)])
    rows = range(draw.choice([1, 3, 12]))
    return Events(
        [draw.choice(USERS) for _ in rows],
        [f"i{int(25 * draw.random() ** 2)}" for _ in rows],
        [time + row / 8 for row in rows],
        [draw.choice(TYPES) for _ in rows],
        ratings=[draw.choice([None, None, None, 1.0, 5.0]) for _ in rows],
        amounts=[draw.choice([None, 5.0, 20.5]) for _ in rows],
        recommendations=[draw.choice(LISTS) for _ in rows],
        ids=[str(draw.randrange(3000)) for _ in rows],
    )


def in_order(rows):
    kept = (row for row in rows if row.get("kind") not in ("export", "end"))
    return sorted(json.dumps(row, sort_keys=True) for row in kept)


async def exported(service):
    parts = [part async for part in export(service.replica, service.users)]
    return in_order(map(json.loads, b"".join(parts).splitlines()))


async def assert_same_facts(service, twin):
    engine = await settled(service)
    for name in "events", "users", "items", "types":
        assert engine.stats()[name] == twin.stats()[name]
    rows = (row for rows in finish(twin.export()) for row in msgspec.to_builtins(rows))
    assert await exported(service) == in_order(rows)
    finish(twin.attribution.refresh(twin.facts, twin.settings.weights))

    def report(of):
        totals = yield from earnings(of.facts, of.attribution, {}, START + 20 * DAY)
        return totals, [finish(results(*pair)).arms for pair in (yield from outcomes_of(of))]

    assert await service.report(report) == finish(report(twin))


async def assert_same_lists(service, twin, **options):
    for user in [*USERS, "stranger"]:
        await service.recall([user])
        engine = service.replica.engine
        assert ask(engine, user, **options).items == ask(twin, user, **options).items
        assert stored_of(engine, user) == stored_of(twin, user)


@pytest.mark.parametrize(("seed", "place"), [(0, "embedded"), (1, "embedded"), (2, "cluster")])
async def test_parking_changes_no_list_fact_or_report(start, request, seed, place):
    given = {}
    if place == "cluster":
        request.getfixturevalue("needs_redis")
        given["redis_url"] = request.getfixturevalue("bench").cluster("--appendfsync", "no").url
    services = [await start(**given) for _ in range(1 + bool(given))]
    draw, twin = Random(seed), engine_of("blend")
    split = Split("x", {"default": 1.0, "other": 1.0}, "home", START)
    await write(services[0], twin, BuildModel("other", "mf"), split)
    for step in range(200):
        service = services[step % len(services)]
        # mf draws other negatives for a user whose history has lost an erased item in the store.
        if not isinstance(record := random_record(draw, step), EraseItem) or seed == 1:
            await write(service, twin, record)
        if step % 50 == 49:
            await assert_same_facts(service, twin)
            assert service.replica.engine.facts.parking.users > 10
        if step == 100:
            await service.snapshots.save(patience=10)
        if step == 120:
            await services[0].stop()
            services[0] = await start(**given)
    for service in services:
        await settled(service)
        await assert_same_lists(service, twin)
        if seed != 1:
            await assert_same_lists(service, twin, model="other")

    await write(service, twin, BuildModel("default", "blend:linked=9"))
    for step in range(200, 230):  # users come back while the build reads the store
        await write(service, twin, random_record(draw, step))
    for service in services:
        await assert_same_facts(service, twin)
        await assert_same_lists(service, twin)
    everybody = [x async for part in lists_of_all(service, ListRequest(now=NOW)) for x in part]
    assert sorted(x.user for x in everybody) == sorted(filter(None, twin.facts.users.names))
    assert all(x.items == ask(twin, x.user).items for x in everybody)


@pytest.mark.parametrize(
    "change",
    [
        Configure(max_age_seconds=4 * DAY),
        Configure(idle_seconds=DAY / 2),
        Configure(weights={"click": 0}),
        ItemChanges([{"item": "i3", "variants": ["i0", "i1"]}]),
    ],
    ids=["age", "idleness", "weights", "variants"],
)
async def test_a_change_to_everybody_reaches_the_parked(start, change):
    service, draw, twin = await start(model="mf"), Random(0), engine_of("mf")
    await write(service, twin, *(random_record(draw, step) for step in range(80)))
    before = await exported(service), await service.stats()
    await settled(service)
    await write(service, twin, change)
    await assert_same_facts(service, twin)
    assert before[0] != await exported(service) or (
        before[1]["earnings"] != (await service.stats())["earnings"]
    )
    user = max(USERS, key=lambda user: len((stored_of(twin, user) or {}).get("events", ())))
    await service.recall([user])
    assert any(entry.score for entry in ask(service.replica.engine, user).items)


async def test_a_cap_on_all_users_drops_the_idlest_of_the_parked(start):
    service, twin = await start(model="mf"), engine_of("mf")
    rows = [events(f"{user} tea", time=START + n) for n, user in enumerate(USERS)]
    await write(service, twin, *rows, events("onlooker tea impression", time=START + 50))
    await write(service, twin, *(events(f"{user} jam", time=START + 60) for user in USERS[:4]))
    await settled(service)
    await write(service, twin, Configure(max_users=20))
    await assert_same_facts(service, twin)


async def test_a_build_in_a_snapshot_keeps_the_users_who_have_come_back_since(start, monkeypatch):
    service, draw, twin = await start(), Random(0), engine_of("blend")
    await write(service, twin, *(random_record(draw, step) for step in range(40)))
    await settled(service)
    with monkeypatch.context() as patch:
        patch.setattr(service.builder, "work", lambda: asyncio.sleep(0.01))
        await asyncio.sleep(0.1)
        await write(service, twin, BuildModel("default", "blend:linked=9"))
        await write(service, twin, *(random_record(draw, step) for step in range(40, 60)))
        parking = service.replica.engine.facts.parking
        await until(lambda: not (parking.returned or parking.is_writing))
        await service.snapshots.save(patience=10)
        await service.stop()
    await assert_same_facts(service := await start(), twin)
    await assert_same_lists(service, twin)


async def test_users_that_the_store_has_lost_are_never_taken_for_new(start, tmp_path):
    service = await start(model="mf")
    for user in USERS:
        await service.write(events(f"{user} tea"))
    await settled(service)
    await service.stop()
    for path in tmp_path.glob("users.sqlite3*"):
        path.unlink()
    service = await start()
    for refused in service.write(events("u0 jam")), service.recall(["u0"]), exported(service):
        with pytest.raises(UnavailableError, match="DRIFTREC_SKIP_LOST_USERS"):
            await refused
    await service.stop()
    assert sum("tea" in row for row in await exported(await start(skip_lost_users=True))) == 3


async def test_with_no_setting_users_are_parked_once_they_outgrow_the_memory(start, monkeypatch):
    monkeypatch.setattr(mover, "_MOST_BYTES", 20 * (mover._BYTES_A_USER + mover._BYTES_AN_EVENT))
    service = await start(model="mf", users_in_memory=None)
    await service.write(events(*(f"{user} tea" for user in USERS)))
    await until(lambda: 0 < service.replica.engine.facts.users.used <= 20)
    assert (await service.stats())["users"] == len(USERS)
