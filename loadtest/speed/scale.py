"""Memory, restarts and steadiness at large sizes and over long runs."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

from driftrec import Recommender
from driftrec.logfile import generate_log
from loadtest.speed.serving import USERS, paced, percentiles, reads_until
from loadtest.speed.tools import bodies, feed, heading, memory, row

_THESIS_SECONDS, _SOAK_MINUTES = 1800, 20


def twenty_million(run):
    heading(
        "Events",
        "Users",
        "Items",
        "Learning s",
        "GiB",
        "Snapshot s",
        "Peak GiB",
        "Restart s",
        "Ratio",
        "Reads while learning: p99 ms",
        "Worst ms",
    )
    for tenths in (1, 10):
        sizes = 2_000_000 * tenths, 100_000 * tenths, 20_000 * tenths
        service = run.bench.service().start()
        batches = list(bodies(generate_log(*sizes, every_item=True), size=10_000))
        with ThreadPoolExecutor(1) as pool:
            feeding = pool.submit(feed, service, batches)
            delays, learning = paced(service, reads_until(feeding.done), 50), feeding.result()
        service.post("/snapshot")  # waits out any that is under way
        time.sleep(1)
        pid = service.process.pid
        resting = memory(pid)
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
        service.post("/events", {"user": "u1", "item": "i1"})
        saving, peak = service.post("/snapshot")["seconds"], memory(pid, "VmHWM")
        service.kill()
        began = time.perf_counter()
        service.start()
        restart = time.perf_counter() - began
        figures = (f"{figure:.2f}" for figure in (learning, resting, saving, peak, restart))
        row(
            *(f"{size:,}" for size in sizes),
            *figures,
            f"1/{learning / restart:.0f}",
            *percentiles(delays)[1:],
        )
        service.kill()


def _endless(events, users, items, days):
    """Logs that follow each other in time."""
    for number in count():
        start = 1.5e9 + number * days * 86_400
        yield generate_log(events, users, items, number, every_item=True, start=start, days=days)


def thesis_size(run):
    """82,000 users and 200,000 items, learned in this process for half an hour."""
    heading("Minutes", "Events", "Events/s", "GiB")
    recommender, learned, began = Recommender(), 0, time.monotonic()
    for log in _endless(5_000_000, 82_000, 200_000, days=4):
        seconds = 0
        for start in range(0, len(log), 100_000):
            part = slice(start, start + 100_000)
            users = [log.user_ids[user] for user in log.users[part].tolist()]
            items = [log.item_ids[item] for item in log.items[part].tolist()]
            seconds -= time.monotonic()
            recommender.learn_many(users, items, log.times[part].tolist())
            seconds += time.monotonic()
        learned, elapsed = learned + len(log), time.monotonic() - began
        rate, size = len(log) / seconds, memory(os.getpid())
        row(f"{elapsed / 60:.1f}", f"{learned:,}", f"{rate:,.0f}", f"{size:.2f}")
        if elapsed + seconds > _THESIS_SECONDS:
            return


def _mixed_writes():
    """Visitors who never come back, among merges, item changes and erasures."""
    for number, log in enumerate(_endless(200_000, USERS, 20_000, days=1)):
        names = [
            name if place % 10 == 0 else f"{name}-{number}"
            for place, name in enumerate(log.user_ids)
        ]
        for step, body in enumerate(bodies(replace(log, user_ids=names), size=200)):
            yield "POST", "/events", body
            name, item = names[1 + 10 * step], log.item_ids[step]
            match step % 20:
                case 0:
                    yield (
                        "POST",
                        "/merge",
                        f'{{"from": "{name}", "into": "{names[step * 10 + 2]}"}}',
                    )
                case 1:
                    yield (
                        "PUT",
                        "/items",
                        f'[{{"item": "{item}", "categories": ["c{number % 5}"]}}]',
                    )
                case 2:
                    yield "DELETE", f"/users/{name}"


def soak(run):
    """With retention on, so that whatever grows is a leak. Regular users' events are kept."""
    limits = {"DRIFTREC_MAX_USERS": 60_000, "DRIFTREC_SNAPSHOT_INTERVAL": 60}
    service = run.bench.service(env=limits).start()
    heading("Minute", "Events held", "p50 ms", "p99 ms", "Worst ms", "GiB", "Open files")
    end = time.monotonic() + 60 * _SOAK_MINUTES
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(
            paced, service, takewhile(lambda _: time.monotonic() < end, _mixed_writes()), 25
        )
        for minute in range(2, _SOAK_MINUTES + 1, 2):
            until, pid = end - 60 * (_SOAK_MINUTES - minute), service.process.pid
            delays = paced(service, reads_until(lambda until=until: time.monotonic() > until), 200)
            held, files = (
                service.get("/stats")["events"],
                len(list(Path(f"/proc/{pid}/fd").iterdir())),
            )
            row(minute, f"{held:,}", *percentiles(delays), f"{memory(pid):.2f}", files)
        writing.result()
