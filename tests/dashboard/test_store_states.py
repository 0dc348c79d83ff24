"""What the page says of a real Redis that is ahead, full or gone."""

import re
from contextlib import suppress

import httpx
from playwright.sync_api import expect

from tests.runtime.helpers import events, on

HELD_WHILE_A_FILE_EXISTS = """
import asyncio, os
from driftrec.runtime.replica import Replica
async def apply(self, entry, apply=Replica.apply):
    while os.path.exists(os.environ["HOLD"]):
        await asyncio.sleep(0.02)
    await apply(self, entry)
Replica.apply = apply
"""


def test_lag_a_failed_snapshot_and_an_outage_show(page, bench, redis_server, tmp_path):
    hold = tmp_path / "hold"
    service = bench.service(
        *on(redis_server), env={"HOLD": hold, "DRIFTREC_SNAPSHOT_INTERVAL": 0.1}
    )
    service.with_prelude(f"exec({HELD_WHILE_A_FILE_EXISTS!r})").start()
    service.post("/events", events(0, 50))
    service.post("/snapshot")
    assert service.stop() == 0
    service.start()
    page.goto(service.url)
    expect(page.locator("#totals")).to_contain_text("Redis")
    expect(page.locator("#no-curve")).to_have_text(
        "The curve is not stored, so it starts with the next events.", use_inner_text=True
    )

    hold.touch()
    with suppress(httpx.ReadTimeout):  # it is in the log, and its answer waits for the replica
        service.http.post("/events", json=events(50, 1), timeout=0.2)
    expect(page.locator("#lag.worrying")).to_contain_text(re.compile(r"\d entr(y|ies) behind"))

    redis_server.client.config_set("maxmemory", 1)
    hold.unlink()
    expect(page.locator("#lag:not(.worrying)")).to_contain_text("Caught up")
    expect(page.locator("#snapshot.worrying")).to_contain_text(re.compile("attempts? failed"))

    redis_server.kill()
    expect(page.locator("#state")).to_have_text("Degraded")
    expect(page.locator("#trouble")).to_contain_text("Redis is unavailable")
    expect(page.locator("#lag strong")).to_have_text("Unknown")
    expect(page.locator("#guest li")).to_have_count(8)
