"""Concurrent writers that retry, and the checks that nothing they were promised is lost."""

import itertools
import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

from loadtest.processes import START_SECONDS, wait_until

USERS, ITEMS = 200, 300
_START = 1_600_000_000


class Writers:
    """Each event has a time of its own, by which it is found again in an export."""

    def __init__(self, services, count=4, seed=0):
        self.events = set()  # acknowledged, and of users and items that are never erased
        self.titles = {}
        self.merges = {}
        self.erased = set()  # paths
        self.requests = self.retries = 0
        self._services = services
        self._count, self._seed = count, seed
        self._clock = itertools.count(_START)
        self._stopping = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(self._count)
        self._running = [self._pool.submit(self._write, number) for number in range(self._count)]
        return self

    def __exit__(self, kind, *_):
        self._stopping.set()
        self._pool.shutdown()
        for writer in self._running if kind is None else ():
            writer.result()

    def wait_for(self, requests):
        """Return once this many more are acknowledged."""
        goal = self.requests + requests
        wait_until(lambda: self.requests >= goal or any(job.done() for job in self._running), 90)

    def _write(self, number):
        draw = random.Random(f"{self._seed} {number}")
        service = self._services[number % len(self._services)]
        for step in itertools.count():
            if self._stopping.wait(0.005):
                return
            name, user = f"{number}-{step}", f"u{draw.randrange(USERS)}"
            match draw.choices(["events", "merge", "item", "users", "items"], [16, 1, 1, 1, 1])[0]:
                case "events":
                    users = [f"u{draw.randrange(USERS)}" for _ in range(draw.choice([1, 1, 5, 40]))]
                    self.events |= self._post(service, draw, users)
                case "merge":
                    self.events |= self._post(service, draw, [f"guest-{name}"] * 3)
                    self._send(service, "POST", "/merge", {"from": f"guest-{name}", "into": user})
                    self.merges[f"guest-{name}"] = user
                case "item":
                    item = f"i{draw.randrange(number, ITEMS, self._count)}"  # no other's item
                    change = {"item": item, "title": name, "hidden": draw.random() < 0.1}
                    self._send(service, "PUT", "/items", [change])
                    self.titles[item] = name
                case kind:
                    doomed = f"doomed-{name}"
                    pair = ([doomed] * 2, None) if kind == "users" else ([user], doomed)
                    self._post(service, draw, *pair)
                    self._send(service, "DELETE", f"/{kind}/{doomed}")
                    self.erased.add(f"/{kind}/{doomed}")

    def _post(self, service, draw, users, item=None):
        times = [next(self._clock) for _ in users]
        events = [
            {
                "user": user,
                "item": item or f"i{int(ITEMS * draw.random() ** 2)}",
                "type": draw.choice([None, "view", "view", "purchase", "dislike", "impression"]),
                "time": moment,
                "id": moment,
            }
            for user, moment in zip(users, times, strict=True)
        ]
        self._send(service, "POST", "/events", events)
        return set(times)

    def _send(self, service, method, path, body=None):
        def is_acknowledged():
            self.retries += 1
            response = service.http.request(method, path, json=body)
            assert response.status_code in (200, 429, 503), response.text
            return response.status_code == 200

        wait_until(is_acknowledged, 90, httpx.TransportError)
        self.retries -= 1
        self.requests += 1

    def check(self, service):
        """Every acknowledged change is there, once."""
        rows = export(service)
        times = Counter(row["time"] for row in rows if row.get("time", 0) >= _START)
        assert not self.events - times.keys(), f"{len(self.events - times.keys())} events are lost"
        assert times == Counter(self.events), "an event was learned twice, or outlived its erasure"
        assert {row["from"]: row["into"] for row in rows if "from" in row} == self.merges
        assert {row["item"]: row["title"] for row in rows if row.get("title")} == self.titles
        assert all(service.http.get(path).status_code == 404 for path in self.erased)

    def __str__(self):
        return (
            f"{self.requests:,} acknowledged requests ({len(self.events):,} events, "
            f"{len(self.merges):,} merges, {len(self.erased):,} erasures), {self.retries:,} retries"
        )


def export(service):
    """Its items, events and merges."""
    return facts_among(map(json.loads, service.http.get("/export").content.splitlines()))


def facts_among(rows):
    return [row for row in rows if row.get("kind") in (None, "item", "merge")]


def lists(service, users=USERS, **options):
    return [service.get(f"/recommend/u{user}", n=20, **options) for user in range(users)]


def move_all_users(service):
    """Under a small cap. A history with late events may change a little on its first return."""
    for _ in range(2):
        for start in range(0, USERS, 50):
            requests = [{"user": f"u{user}"} for user in range(start, start + 50)]
            service.post("/recommend/batch", {"requests": requests})
            wait_until(lambda: service.get("/stats")["users_in_memory"] < 50)


def wait_for_builds(service, seconds=START_SECONDS):
    """The models by name, once none is building."""

    def settled():
        models = {model["name"]: model for model in service.get("/models")["models"]}
        return all(model["state"] != "building" for model in models.values()) and models

    return wait_until(settled, seconds)


def check_agreement(services, users=USERS, **options):
    """They reach one offset, and there give the same lists, scores included."""
    wait_until(lambda: len({service.get("/stats")["offset"] for service in services}) == 1)
    for service in services:
        wait_for_builds(service)
    for service in services:
        wait_for_builds(service)
    if (stats := services[0].get("/stats"))["users_in_memory"] < stats["users"]:
        move_all_users(services[0])
    first, *others = [lists(service, users, **options) for service in services]
    assert any(answer["source"] == "model" for answer in first)
    assert all(other == first for other in others)
