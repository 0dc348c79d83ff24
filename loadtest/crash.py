"""Kills the service or Redis at random moments under load, and checks that nothing is lost.

python -m loadtest.crash [--rounds 200] [--store sqlite|redis] [--model SPEC] [--users-in-memory 20]
"""

import argparse
import asyncio
import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import msgspec

from driftrec.engine.engine import Engine
from driftrec.kernels.arrays import finish
from driftrec.schema.lists import ListRequest
from driftrec.schema.records import EndPark, Park, Unpark
from driftrec.store.base import ORIGIN
from driftrec.store.codec import decode_entry
from driftrec.store.redis import RedisStore
from driftrec.store.sqlite import SqliteStore
from loadtest.processes import Bench
from loadtest.workload import (
    USERS,
    Writers,
    export,
    facts_among,
    lists,
    move_all_users,
    wait_for_builds,
)


class CleanFold:
    """An engine that is never interrupted, fed from the store before the log is trimmed."""

    def __init__(self):
        self.engine = Engine()
        self.position = ORIGIN
        self._parked = {}

    def follow(self, service, redis):
        """With the embedded store the service must be dead. It keeps its own files to recover."""
        with tempfile.TemporaryDirectory() as copy:
            if redis:
                store = RedisStore(redis.url, "driftrec")
            else:
                store = SqliteStore(shutil.copytree(service.data_dir, Path(copy, "data")))
            asyncio.run(self._follow(store))

    async def _follow(self, store):
        await store.open()
        head = (await store.status()).head
        while not self.position.covers(head):
            for entry in await store.read(self.position):
                assert entry.previous == self.position, "the log has a gap"
                for record in decode_entry(entry.payload):
                    self._apply(record)
                self.position = entry.position
        await store.close()

    def _apply(self, record):
        if isinstance(record, Park) and not record.previous:
            self.engine.finish_builds()  # since a model's vectors are parked too
        finish(self.engine.apply(record))
        if isinstance(record, Park):
            self._parked |= self.engine.facts.parking.leaving

    def check(self, service):
        self.engine.finish_builds()
        if (parking := self.engine.facts.parking).round:
            self._apply(EndPark(parking.round))
            self._apply(Park(parking.round + 1, parking.round, self.engine.facts.users.names[:]))
            self._apply(Unpark(self._parked))
            move_all_users(service)
        wait_for_builds(service)
        requests = [ListRequest(now=time.time(), user=f"u{user}", n=20) for user in range(USERS)]
        assert lists(service) == msgspec.to_builtins(list(map(self.engine.recommend, requests)))
        ours = facts_among(row for rows in finish(self.engine.export()) for row in rows)
        in_order = partial(sorted, key=str) if parking.round else list
        assert in_order(export(service)) == in_order(ours)


def add_bulk(service, events):
    """Old events, so that a snapshot takes long enough to be hit."""
    for start in range(0, events, 10_000):
        numbers = range(start, min(events, start + 10_000))
        service.post("/events", [{"user": n // 4, "item": n % 5000, "time": n} for n in numbers])


def take_snapshot(service):
    try:
        return service.http.post("/snapshot").status_code == 200
    except httpx.TransportError:
        return False


def run(bench, rounds, redis=None, model=None, bulk=100_000, seed=0, in_memory=""):
    draw, clean, kills = random.Random(seed), CleanFold(), Counter()
    flags = [*(["--redis-url", redis.url] if redis else []), *(["--model", model] if model else [])]
    env = {"DRIFTREC_SNAPSHOT_INTERVAL": 3600, "DRIFTREC_USERS_IN_MEMORY": in_memory}
    service = bench.service(*flags, env=env).start()
    add_bulk(service, bulk)
    service.kill()
    clean.follow(service, redis)
    snapshot_seconds = service.start().post("/snapshot")["seconds"]

    # One snapshot a round at most, so the log is never trimmed past the clean fold.
    with Writers([service], seed=seed) as writers, ThreadPoolExecutor(1) as pool:
        for number in range(rounds):
            writers.wait_for(draw.randrange(5, 40))
            snapshot = pool.submit(take_snapshot, service) if number % 4 < 3 else None
            time.sleep(draw.uniform(0, 2 * snapshot_seconds))
            victims = draw.choice([[service], [redis], [redis, service]] if redis else [[service]])
            for victim in victims:
                victim.kill()
            kills["+".join(type(victim).__name__.lower() for victim in victims)] += 1
            kills["during a snapshot"] += bool(snapshot and not snapshot.result())
            if redis in victims:
                redis.start()
            clean.follow(service, redis)
            if service in victims:
                service.start()
        writers.wait_for(20)

    service.kill()
    clean.follow(service, redis)
    service.start()
    writers.check(service)
    clean.check(service)
    return f"{rounds} rounds {dict(kills)}: {writers}; none lost or doubled, lists equal"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--store", choices=["sqlite", "redis"], default="redis")
    parser.add_argument("--model")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--users-in-memory", default="")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        redis = bench.redis() if flags.store == "redis" else None
        print(
            run(
                bench,
                flags.rounds,
                redis,
                flags.model,
                seed=flags.seed,
                in_memory=flags.users_in_memory,
            )
        )


if __name__ == "__main__":
    main()
