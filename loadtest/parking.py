"""Users in the store: whether lists stay the same, and what it costs in memory and time.

python -m loadtest.parking [LOG...] [--only same returning scale] [--users 5000000]
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from driftrec.engine.facts.parked import decode_user
from driftrec.logfile import read_log
from loadtest.processes import Bench, wait_until
from loadtest.speed.serving import paced, percentiles
from loadtest.speed.tools import bodies, feed, heading, memory, row
from loadtest.workload import wait_for_builds

EVENTS_A_USER, ITEMS, AT_ONCE = 10, 100_000, 20_000
STORES = {
    "sqlite": lambda bench: [],
    "redis": lambda bench: ["--redis-url", bench.redis().url],
    "cluster": lambda bench: ["--redis-url", bench.cluster().url],
}


def capped(bench, users, *flags):
    return bench.service(*flags, env={"DRIFTREC_USERS_IN_MEMORY": users}).start()


def wait_for_parking(service, users):
    wait_until(lambda: service.get("/stats")["users_in_memory"] <= users, 120)


def same(bench, flags):
    heading("Log", "Users", "In memory", "Equal lists", "After a build")
    for path in flags.logs:
        log = read_log(path).log
        users, shares = log.user_ids, []
        services = bench.service().start(), capped(bench, cap := len(users) // 20)
        for body in bodies(log):
            for service in services:
                feed(service, [body])
            wait_for_parking(services[1], cap)
        for model in "default", "later":
            for service in services if model == "later" else ():
                service.call("PUT", "/models/later", json={"spec": "blend"})
                wait_for_builds(service)
            asked = [{"user": user, "model": model} for user in users]
            lists = [
                [
                    listing["items"]
                    for start in range(0, len(users), 500)
                    for listing in service.post(
                        "/recommend/batch", {"requests": asked[start : start + 500]}
                    )["lists"]
                ]
                for service in services
            ]
            shares.append(f"{sum(a == b for a, b in zip(*lists, strict=True)):,}")
        row(path.name.partition(".")[0], f"{len(users):,}", f"{cap:,}", *shares)
        for service in services:
            service.kill()


class Visitors:
    """New users keep coming, and each has about ten events while they are among the latest."""

    def __init__(self):
        self.events, self._draw = 0, np.random.default_rng(0)

    def batches(self, events, size, returning=0.0, visit=1, absent=0):
        """A share of the events are from users who came over `absent` users ago, `visit` each."""
        for _ in range(events // size):
            numbers = self.events + np.arange(size)
            self.events += size
            latest = numbers // EVENTS_A_USER
            users = np.maximum(0, latest - self._draw.integers(AT_ONCE, size=size))
            users = np.where(numbers % EVENTS_A_USER, users, latest)
            if visits := int(size * returning / visit):
                old = self._draw.integers(latest[0] - absent, size=visits)
                users[self._draw.permutation(size)[: visits * visit]] = old.repeat(visit)
            items = (ITEMS ** self._draw.random(size)).astype(int)
            rows = zip(users.tolist(), items.tolist(), (1.7e9 + numbers / 20).tolist(), strict=True)
            yield msgspec.json.encode(
                [{"user": f"u{user}", "item": f"i{item}", "time": at} for user, item, at in rows]
            )


def returning(bench, _, users=300_000, cap=50_000):
    """Beside a service that holds all users. Each side's time includes its parking."""
    heading(
        "Store",
        "None parked",
        "Visits of 5",
        "Of 1",
        "A parked user's list: p50 ms",
        "p99",
        "Worst",
    )
    for name, store in STORES.items():
        services = bench.service(*store(bench)).start(), capped(bench, cap, *store(bench))
        visitors, rates = Visitors(), []
        for body in visitors.batches(users * EVENTS_A_USER, 10_000):
            for service in services:
                feed(service, [body])
        for share, visit in (0, 1), (0.2, 5), (0.2, 1):
            seconds = np.zeros(2)
            for _ in range(3):
                batches = list(visitors.batches(100_000, 1000, share, visit, 2 * cap))
                for side, service in enumerate(services):
                    service.post("/snapshot")
                    began = time.perf_counter()
                    feed(service, batches)
                    wait_for_parking(service, cap if side else 10 * users)
                    seconds[side] += time.perf_counter() - began
            rates.append(f"{300_000 / seconds[1]:,.0f}/s, {seconds[0] / seconds[1]:.0%}")
        services[0].kill()
        reads = [("GET", f"/recommend/u{n}") for n in random.sample(range(users // 2), 3000)]
        row(name, *rates, *percentiles(paced(services[1], reads, 200)))
        services[1].kill()


def scale(bench, flags, cap=200_000):
    cluster = bench.cluster()
    service, visitors = capped(bench, cap, "--redis-url", cluster.url), Visitors()
    seconds = feed(service, visitors.batches(2 * cap * EVENTS_A_USER, 10_000))
    rest = (flags.users - 2 * cap) * EVENTS_A_USER
    seconds += feed(service, visitors.batches(rest, 10_000, 0.02, 5, cap))
    wait_for_parking(service, cap)
    stats, snapshot = service.get("/stats"), service.post("/snapshot")
    heading("Users", "Events", "Events/s", "GiB", "Peak GiB", "Snapshot MB", "Restart s")
    figures = [f"{memory(service.process.pid, field):.2f}" for field in ("VmRSS", "VmHWM")]
    began = time.perf_counter()
    service.restart()
    figures += [f"{snapshot['bytes'] / 1e6:.0f}", f"{time.perf_counter() - began:.1f}"]
    row(
        f"{stats['users']:,}", f"{stats['events']:,}", f"{stats['events'] / seconds:,.0f}", *figures
    )

    held, sample = [], []
    for node in cluster.nodes:
        keys = list(node.client.scan_iter("driftrec:users:*"))
        held.append(sum(node.client.hlen(key) - 1 for key in keys))
        for key in keys[:100]:
            counts = [decode_user(x).count for name, x in node.client.hgetall(key).items() if name]
            sample.append((len(counts), sum(counts), node.client.memory_usage(key, samples=0)))
        values = [x for key in keys[:20] for name, x in node.client.hgetall(key).items() if name]
    users, events, size = np.sum(sample, axis=0)
    parked = list(map(decode_user, values))
    an_event = sum(len(x.events) for x in parked) / sum(x.count for x in parked)
    print(f"\nThe masters hold {', '.join(f'{count:,}' for count in held)} users.")
    a_user = (size - an_event * events) / users
    print(f"An event takes {an_event:.1f} bytes there, and a user {a_user:.0f} more.")


def main():
    parts = {part.__name__: part for part in (same, returning, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--users", type=int, default=5_000_000)
    flags = parser.parse_args()
    for name in flags.only:
        print(f"\n## {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            parts[name](bench, flags)


if __name__ == "__main__":
    main()
