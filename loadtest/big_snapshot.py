"""Saves and loads a snapshot of over a gigabyte, and times the reads and writes made meanwhile.

python -m loadtest.big_snapshot [--store sqlite|redis] [--users 1000000] [--model SPEC]
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from loadtest.processes import Bench
from loadtest.workload import lists


def milliseconds_until(done, call):
    took = []
    while not done():
        began = time.perf_counter()
        call()
        took.append(1000 * (time.perf_counter() - began))
        time.sleep(0.002)
    return "p50 {:.1f}, p99 {:.1f}, worst {:.0f} ms".format(*np.percentile(took, [50, 99, 100]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", choices=["sqlite", "redis"], default="sqlite")
    parser.add_argument("--users", type=int, default=1_000_000)
    parser.add_argument("--model", default="mf:factors=256,negatives=1")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
        store = ["--redis-url", bench.redis().url] if flags.store == "redis" else []
        service = bench.service("--model", flags.model, *store).start()
        for start in range(0, flags.users, 10_000):
            numbers = range(start, start + 10_000)
            service.post("/events", [{"user": f"u{n}", "item": n % 1000} for n in numbers])
        service.post("/snapshot")  # waits out any that is under way

        def read():
            service.get("/recommend/u1")

        def write():
            service.post("/events", {"user": "u1", "item": 1})

        idle_until = time.monotonic() + 3
        print("reads before:", milliseconds_until(lambda: time.monotonic() > idle_until, read))
        with ThreadPoolExecutor(2) as pool:
            saving = pool.submit(service.post, "/snapshot")
            writes = pool.submit(milliseconds_until, saving.done, write)
            print("reads during:", milliseconds_until(saving.done, read))
            print("writes during:", writes.result())
        print("saved {bytes:,} bytes in {seconds:.1f} s".format(**saving.result()))

        before, began = lists(service), time.monotonic()
        service.restart()
        print(f"ready {time.monotonic() - began:.1f} s after a kill")
        assert lists(service) == before


if __name__ == "__main__":
    main()
