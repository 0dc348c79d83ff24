import asyncio
from contextlib import suppress

import pytest

from driftrec.errors import ConflictError, OverloadedError, UnavailableError
from driftrec.runtime import snapshots
from driftrec.runtime.counters import SharedCounters, shared_memory
from driftrec.runtime.service import Service
from driftrec.runtime.settings import Settings
from driftrec.runtime.writer import MAX_BACKLOG
from driftrec.schema.events import Events, Upload
from driftrec.schema.records import Merge
from tests.engines import stored_of

pytestmark = pytest.mark.anyio


@pytest.fixture
async def service(tmp_path):
    service = Service(
        Settings(data_dir=tmp_path, model="mf"), SharedCounters(shared_memory(1), 0, 1)
    )
    with pytest.raises(UnavailableError, match="starting"):
        await service.read()
    running = asyncio.create_task(service.run())
    await service.started.wait()
    yield service
    running.cancel()
    with suppress(asyncio.CancelledError):
        await running


def visits(user, *items, **columns):
    return Events([user] * len(items), list(items), [1.0] * len(items), **columns)


async def test_concurrent_writes_share_an_entry_and_each_gets_its_own_answer(service):
    records = [
        visits("a", "x", "y", ids=["1", "2"]),
        visits("b"),
        visits("b", "x", types=["like"]),
        visits("c", "x", "y", "z", ids=["2", None, "1"], values=[None, 4.0, None]),
        Merge("c", "a"),
        Merge("c", "b"),
        visits("d", "x", upload=Upload("file", 0)),
        visits("d", "x", upload=Upload("file", 0)),
    ]
    answers = await asyncio.gather(*map(service.write, records), return_exceptions=True)
    assert isinstance(answers.pop(5), ConflictError)
    assert [answer.duplicates for answer in answers] == [0, 0, 0, 2, 0, 0, 1]
    assert {answer.position.sequence for answer in answers} == {2}
    engine = await service.read()
    assert stored_of(engine, "b")["events"] == [{"item": "x", "time": 1.0, "type": "like"}]
    assert stored_of(engine, "a")["events"][-1] == {"item": "y", "time": 1.0, "value": 4.0}


async def test_the_queue_is_bounded(service):
    batch = visits("a", *["x"] * 10_000, upload=Upload("file", 0))
    waiting = [service.writer.submit(batch) for _ in range(MAX_BACKLOG // 10_000)]
    with pytest.raises(OverloadedError):
        await service.write(visits("a", "x"))
    await asyncio.gather(*waiting)
    await service.write(visits("a", "x"))


async def test_a_full_service_refuses_events_and_nothing_else(service, monkeypatch):
    monkeypatch.setattr("driftrec.engine.engine.MAX_EVENTS", 2)
    await service.write(visits("a", "x", "y"))
    with pytest.raises(UnavailableError, match="no more events"):
        await service.write(visits("a", "z"))
    await service.write(Merge("a", "b"))


async def test_a_long_log_brings_a_snapshot_before_its_time(service, monkeypatch):
    monkeypatch.setattr(snapshots, "_LOG_BYTES", 5_000)
    await service.write(visits("a", "x"))
    await service.snapshots.save(patience=0)
    receipt = await service.write(visits("a", *["x"] * 1_000))
    async with asyncio.timeout(30):
        while service.snapshots.newest.position != receipt.position:
            await asyncio.sleep(0.05)
