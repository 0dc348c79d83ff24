"""Measures what one more user, item and event cost in memory and in a snapshot. Linux only.

python -m loadtest.sizing [--model SPEC]
"""

import argparse
import re
import tempfile

import numpy as np

from driftrec.models import DEFAULT_MODEL
from driftrec.runtime.warm_up import warm_up
from loadtest.processes import Bench

# Users, items and events. Each shape but the first grows one of them.
SHAPES = [
    (10_000, 10_000, 200_000),
    (200_000, 10_000, 200_000),
    (10_000, 100_000, 200_000),
    (10_000, 10_000, 800_000),
]


def measure(service, users, items, events):
    """Memory just after learning, and the snapshot's size."""
    picks = np.random.default_rng(0).permutation(events) % items
    for start in range(0, events, 5_000):
        batch = enumerate(picks[start : start + 5_000].tolist(), start)
        service.post("/events", [{"user": f"u{n % users}", "item": f"i{i}"} for n, i in batch])
    metrics = service.http.get("/metrics").text
    resident = re.search(r"^process_resident_memory_bytes (.+)", metrics, re.MULTILINE)
    return float(resident[1]), service.post("/snapshot")["bytes"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    model, sizes = parser.parse_args().model, []
    warm_up(model or DEFAULT_MODEL)  # a service that has compiled holds far more memory
    for shape in SHAPES:
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            sizes.append(
                measure(bench.service(*(["--model", model] if model else [])).start(), *shape)
            )
    costs = np.linalg.solve([(1, *shape) for shape in SHAPES], sizes)
    for name, (memory, saved) in zip(["base", "user", "item", "event"], costs, strict=True):
        print(f"{name}: {memory:,.0f} bytes in memory, {saved:,.0f} in a snapshot")


if __name__ == "__main__":
    main()
