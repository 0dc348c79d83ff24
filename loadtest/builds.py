"""Builds beside a serving model: after a backfill, under load, and through a kill.

python -m loadtest.builds backfill LOG...
python -m loadtest.builds change [--events 20000000] [--model SPEC]
python -m loadtest.builds kill
"""

import argparse
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

import numpy as np

from driftrec.logfile import generate_log, read_log
from loadtest.crash import add_bulk
from loadtest.live_ndcg import live_ndcg
from loadtest.processes import Bench, wait_until
from loadtest.speed.serving import paced, percentiles, reads_until
from loadtest.speed.tools import bodies, feed, heading, memory, row
from loadtest.workload import USERS, Writers, check_agreement, wait_for_builds

_INGEST_BATCH, _INGEST_RATE = 500, 10_000


def backfill(bench, paths):
    """NDCG on the last fifth of a log, when the events from 75% to 80% were sent first."""
    heading("Log", "include_seen", "In order", "History sent late", "Change")
    for path in paths:
        log = read_log(path).log
        live, tested = int(0.75 * len(log)), int(0.8 * len(log))
        for include_seen in (False, True):
            ndcgs = []
            for parts in [(0, tested)], [(live, tested), (0, live)]:
                service = bench.service().start()
                for start, stop in parts:
                    feed(service, bodies(log, start, stop))
                wait_for_builds(service)
                earlier = log.events(0, tested)
                ndcgs.append(live_ndcg(service, log.events(tested), earlier, include_seen)[0])
                service.kill()
            figures = *(f"{ndcg:.4f}" for ndcg in ndcgs), f"{ndcgs[1] / ndcgs[0] - 1:+.2%}"
            row(path.name.partition(".")[0], include_seen, *figures)


def change(bench, events, spec):
    """Replaces the default model under ingest and reads. Any answer but a 200 ends the run."""
    more = 12_000_000
    log = generate_log(events + more, events // 20, events // 100, every_item=True)
    service, done = bench.service().start(), threading.Event()
    feed(service, bodies(log, 0, events, 10_000))
    service.post("/snapshot")
    batches = list(bodies(log, events, size=_INGEST_BATCH))
    posts = (("POST", "/events", body) for body in takewhile(lambda _: not done.is_set(), batches))
    pid, stats = service.process.pid, service.get("/stats")
    resting = memory(pid)
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak

    def replace_model():
        began = time.monotonic()
        service.call("PUT", "/models/default", json={"spec": spec})
        while (default := service.get("/models")["models"][0])["state"] == "building":
            time.sleep(0.5)
        assert (default["serving"], default["error"]) == (spec, None), default
        seconds = time.monotonic() - began
        service.post("/snapshot")  # waits out the one that follows a build
        return seconds

    with ThreadPoolExecutor(2) as pool:
        writing = pool.submit(paced, service, posts, _INGEST_RATE / _INGEST_BATCH)
        building = pool.submit(replace_model)
        delays = paced(service, reads_until(building.done), 200)
        assert not writing.done(), writing.result() and "the events ran out"
        done.set()
        writes = writing.result()
    print(
        f"{stats['events']:,} events, {stats['users']:,} users, {stats['items']:,} items;", end=" "
    )
    print(f"{_INGEST_RATE:,} events and 200 reads a second; to {spec}\n")
    heading(
        "Build s",
        "GiB before",
        "Peak GiB",
        "GiB after",
        "Reads",
        "p50 ms",
        "p99 ms",
        "Worst ms",
        "Writes: p99 ms",
    )
    sizes = (f"{size:.2f}" for size in (resting, memory(pid, "VmHWM"), memory(pid)))
    row(
        f"{building.result():.0f}",
        *sizes,
        len(delays),
        *percentiles(delays),
        f"{np.percentile(writes, 99):.0f}",
    )


def with_a_kill(bench, redis, events, before, after, users=USERS):
    """Three replicas build under merges and erasures. One is killed after a snapshot of that."""
    services = bench.services(3, "--redis-url", redis.url, "--model", before)
    victim = services[0]
    victim.command = victim.command[:-2]  # the stored model will no longer be the flag's
    add_bulk(victim, events)

    def default():
        return victim.get("/models")["models"][0]

    with Writers(services[1:]) as writers:
        writers.wait_for(30)
        victim.call("PUT", "/models/default", json={"spec": after})
        wait_until(lambda: default()["progress"] > 0, 240)
        victim.post("/snapshot")
        last = default()
        victim.restart()
        for service in services:
            wait_for_builds(service)
        writers.wait_for(30)
    assert (last["state"], default()["serving"]) == ("building", after), last
    check_agreement(services, users)
    writers.check(victim)
    return f"killed at {last['progress']:.0%} of the build; {writers}; all three agree"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["backfill", "change", "kill"])
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--model", default="blend:negatives=40")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        if flags.part == "backfill":
            backfill(bench, flags.logs)
        elif flags.part == "change":
            change(bench, flags.events, flags.model)
        else:
            print(with_a_kill(bench, bench.redis(), 1_000_000, "mf", "blend"))


if __name__ == "__main__":
    main()
