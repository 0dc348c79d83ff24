"""Every route, command, Python call and model, on a small service and one thirty times its size."""

import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from itertools import count, cycle
from statistics import median

import msgspec

import driftrec
from driftrec.logfile import generate_log
from driftrec.models import MODELS
from driftrec.runtime.warm_up import warm_up
from loadtest.speed.tools import Connection, bodies, feed, heading, row

_SIZES = {"small": (30_000, 2_000, 3_000), "large": (900_000, 60_000, 90_000)}


def _milliseconds(call):
    """The median of as many calls as fit in a third of a second."""
    times = []
    while sum(times) < 0.3:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return 1000 * median(times)


def _routes(service, log):
    items, fresh = log.item_ids, count()
    for start in range(0, len(items), 10_000):
        catalogue = [
            {"item": item, "title": item, "categories": [f"rare{place % 1000}", f"half{place % 2}"]}
            for place, item in enumerate(items[start : start + 10_000])
        ]
        service.call("PUT", "/items", json=catalogue)
    cursor = service.get("/recommend/u1", n=40)["next"]
    reads = [
        *(f"/recommend/u1{options}" for options in ("", "?n=100", "?n=1000", "?explain=true")),
        *(f"/recommend/u1?{options}" for options in ("category=rare1", "category=half1")),
        *(f"/recommend/u1?{options}" for options in ("explore=0.2", "seen_types=purchase")),
        *("/recommend/stranger", "/similar/i1", "/trending", "/users/u1", "/items/i1"),
        *("/stats", "/metrics", "/health/ready", "/", "/export"),
    ]
    with closing(Connection(service)) as connection:
        send = connection.call_json

        def erase(kind):
            send("POST", "/events", {"user": (name := f"n{next(fresh)}"), "item": name})
            send("DELETE", f"/{kind}/{name}")

        for path in reads:
            yield f"GET {path}", partial(connection.call, "GET", path)
        yield (
            "GET /recommend/u1, page 5",
            partial(connection.call, "GET", f"/recommend/u1?cursor={cursor}"),
        )
        yield (
            "POST /recommend, 20 in history",
            partial(send, "POST", "/recommend", {"history": items[:20]}),
        )
        ranking = {"user": "u1", "candidates": items[:1000]}
        yield "POST /recommend, 1,000 candidates", partial(send, "POST", "/recommend", ranking)
        yield "POST /events, one", partial(send, "POST", "/events", {"user": "u2", "item": "i2"})
        yield "PUT /items, 1,000", partial(send, "PUT", "/items", catalogue[:1000])
        yield (
            "POST /merge",
            lambda: send("POST", "/merge", {"from": f"g{next(fresh)}", "into": "u3"}),
        )
        yield "An event and DELETE /users", partial(erase, "users")
        yield "An event and DELETE /items", partial(erase, "items")
        yield "POST /snapshot", partial(send, "POST", "/snapshot")


def _commands(service, path, folder):
    def command(*words):
        subprocess.run([sys.executable, "-m", "driftrec", *words], capture_output=True, check=True)

    remote = "--url", service.url
    yield "driftrec models", partial(command, "models")
    yield "driftrec recommend", partial(command, "recommend", "u1", *remote)
    yield "driftrec export", partial(command, "export", folder / "export.jsonl", *remote)
    yield "driftrec send", partial(command, "send", path, *remote)
    yield "driftrec replay, mf", partial(command, "replay", path, "--model", "mf")
    yield "driftrec replay --url, mf", partial(command, "replay", path, "--model", "mf", *remote)
    yield (
        "driftrec tune, 4 trials of mf",
        partial(command, "tune", path, "--model", "mf", "--trials", "4"),
    )


def _python(service, log, path):
    users = [log.user_ids[user] for user in log.users.tolist()]
    items = [log.item_ids[item] for item in log.items.tolist()]
    with driftrec.Client(service.url) as client:
        yield "Client.recommend", partial(client.recommend, "u1")
        yield "Client.send, 1,000 events", partial(client.send, log.events(0, 1000))
    yield "driftrec.replay, mf", partial(driftrec.replay, path, ["mf"])
    for name in (name for name, model in MODELS.items() if model.online):
        warm_up(name)
        recommender = driftrec.Recommender(name)
        yield f"Recommender({name}).learn_many, all", partial(recommender.learn_many, users, items)
        yield f"Recommender({name}).learn", partial(recommender.learn, "u2", "i2")
        yield f"Recommender({name}).recommend", partial(recommender.recommend, "u1")


def _requests_of(user, connection, log):
    items, guests = cycle(log.item_ids), count()

    def log_in():
        guest = f"guest-{user}-{next(guests)}"
        connection.call_json("POST", "/events", {"user": guest, "item": next(items)})
        connection.call_json("POST", "/merge", {"from": guest, "into": user})

    for options in ("", "n=100", "include_seen=true", "explain=true", "seen_types=purchase"):
        path = f"/recommend/{user}?{options}"
        yield f"GET /recommend?{options}".rstrip("?"), partial(connection.call, "GET", path)
    ranking = {"user": user, "candidates": log.item_ids[:1000]}
    yield "1,000 candidates", partial(connection.call_json, "POST", "/recommend", ranking)
    yield (
        "POST /events",
        lambda: connection.call_json("POST", "/events", {"user": user, "item": next(items)}),
    )
    yield "A guest's event and POST /merge", log_in


def heavy_user(run):
    """One user sends every ninth event."""
    heading("Model", "Request", "Usual user, ms", "With 100,000 events, ms", "Ratio")
    log = generate_log(*_SIZES["large"], seed=5, every_item=True, typed=True)
    log.users[::9] = len(log.user_ids)
    log.user_ids.append("heavy")
    for model in ("blend", "mf"):
        service = run.bench.service("--model", model).start()
        feed(service, bodies(log))
        service.post("/snapshot")
        with closing(Connection(service)) as connection:
            requests = (_requests_of(user, connection, log) for user in ("u5000", "heavy"))
            for (name, usual), (_, heavy) in zip(*requests, strict=True):
                usual, heavy = _milliseconds(usual), _milliseconds(heavy)
                row(model, name, f"{usual:.2f}", f"{heavy:.2f}", f"{heavy / usual:.1f}x")
        service.kill()


def time_all(run):
    times = {}
    for size in _SIZES.values():
        log, path = (
            generate_log(*size, seed=5, every_item=True, typed=True),
            run.folder / "log.jsonl",
        )
        path.write_bytes(msgspec.json.Encoder().encode_lines(log.events()))
        service = run.bench.service().start()
        feed(service, bodies(log))
        parts = (
            _routes(service, log),
            _commands(service, path, run.folder),
            _python(service, log, path),
        )
        for part in parts:
            for name, call in part:
                times.setdefault(name, []).append(_milliseconds(call))
        service.kill()
    heading(
        "Call",
        *("{:,} events, {:,} users, {:,} items: ms".format(*size) for size in _SIZES.values()),
    )
    for name, pair in times.items():
        row(name, *(f"{value:,.{2 if value < 10 else 0}f}" for value in pair))
