"""Requests a second and latency over HTTP, one worker each."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, takewhile

import msgspec
import numpy as np

from driftrec.logfile import generate_log, read_log
from loadtest.speed.tools import Connection, bodies, feed, heading, row

USERS = 50_000
_RECOMMEND = f'wrk.format("GET", "/recommend/u" .. math.random(0, {USERS - 1}))'
_EVENT = """wrk.format("POST", "/events", {["Content-Type"] = "application/json"},
    '{"user":"u' .. math.random(50000) ..
    '","item":"i' .. math.floor(10000 ^ math.random()) .. '"}')"""


def recommend(run):
    heading("Items", "Requests/s", "Peer's", "Ratio")
    for items in (10_000, 100_000, 1_000_000):
        service = run.bench.service().start()
        feed(service, bodies(generate_log(1_000_000 + 2 * items, USERS, items, every_item=True)))
        service.post("/snapshot")
        peer = run.peer(items)
        rounds = [  # in turns, since a shared machine's speed drifts
            [run.wrk(side.url, _RECOMMEND, connections=16, seconds=3) for side in (service, peer)]
            for _ in range(5)
        ]
        ours, theirs = np.median(rounds, axis=0)
        row(f"{items:,}", f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.1f}x")
        service.kill()
        peer.kill()


def _sync_seconds(folder):
    with (folder / "probe").open("wb", buffering=0) as file:
        began = time.perf_counter()
        for _ in range(200):
            file.write(bytes(4096))
            os.fsync(file.fileno())
    return (time.perf_counter() - began) / 200


def ingest(run):
    path = next((path for path in run.logs if "30music" in path.name), run.logs[0])
    log, peer_rate = read_log(path).log, run.alpenglow(path, "mf")["events_per_second"]
    batches = list(bodies(log))
    empty_rate = run.wrk(run.peer(10).url, 'wrk.format("GET", "/empty")', connections=64)
    print(f"{path.name}; Alpenglow's MF {peer_rate:,.0f} events/s; an empty FastAPI route", end=" ")
    print(f"{empty_rate:,.0f} requests/s; a disk sync {1000 * _sync_seconds(run.folder):.2f} ms\n")
    heading("Model", "Store", "Events/s in 1,000s", "Ratio", "Single posts/s", "Ratio")
    for model in ("blend", "mf"):
        for store in ("sqlite", "redis"):
            flags = ["--redis-url", run.bench.redis().url] if store == "redis" else []
            service = run.bench.service("--model", model, *flags).start()
            rate, singles = len(log) / feed(service, batches), run.wrk(service.url, _EVENT, 64)
            ratios = f"{rate / peer_rate:.1f}x", f"{singles / empty_rate:.1f}x"
            row(model, store, f"{rate:,.0f}", ratios[0], f"{singles:,.0f}", ratios[1])
            service.kill()


def paced(service, requests, rate):
    """Milliseconds for each request, from when it was due, so that a stall counts in full."""
    delays, began = [], time.perf_counter()
    with closing(Connection(service)) as connection:
        for number, request in enumerate(requests):
            wait = began + number / rate - time.perf_counter()
            time.sleep(max(0, wait))
            delays.append(1000 * (max(0, -wait) + connection.call(*request)))
    return delays


def reads_until(is_over):
    users = (random.randrange(USERS) for _ in takewhile(lambda _: not is_over(), count()))
    return (("GET", f"/recommend/u{user}") for user in users)


def percentiles(delays):
    return [f"{delay:.1f}" for delay in np.percentile(delays, [50, 99, 100])]


def latency(run):
    log = generate_log(4_000_000, USERS, 100_000, every_item=True)
    service = run.bench.service().start()
    feed(service, bodies(log, 0, 1_000_000))
    limit = 300_000 / feed(service, bodies(log, 1_000_000, 1_300_000))
    upload = msgspec.json.Encoder().encode_lines(log.events(0, 200_000))
    batches, done = list(bodies(log, 1_300_000)), threading.Event()
    posts = (("POST", "/events", body) for body in takewhile(lambda _: not done.is_set(), batches))
    phases = {
        "ingest": lambda: time.sleep(15),
        "ingest and 3 snapshots": lambda: [service.post("/snapshot") for _ in range(3)],
        "ingest and a replay": lambda: service.call("POST", "/replay", content=upload),
    }
    print(f"200 reads a second; 100,000 items; ingest at half of {limit:,.0f} events/s\n")
    heading("During", "Reads", "p50 ms", "p99 ms", "Worst ms")
    with ThreadPoolExecutor(2) as pool, ExitStack() as on_failure:
        on_failure.callback(done.set)
        writing = pool.submit(paced, service, posts, limit / 2000)
        for name, work in phases.items():
            working = pool.submit(work)
            delays = paced(service, reads_until(working.done), 200)
            working.result()
            assert not writing.done(), "the events ran out"
            row(name, len(delays), *percentiles(delays))
        done.set()
        writing.result()
