"""Filters, a nightly sync and everybody's lists, on a catalogue with ten properties."""

import json
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, takewhile
from urllib.parse import quote

import numpy as np
import polars as pl

from driftrec.logfile import generate_log
from loadtest.speed.serving import USERS, paced, percentiles, reads_until
from loadtest.speed.tools import bodies, feed, heading, memory, row

REGIONS = ["de", "fr", "it", "es"]
_WITH_REGION, _WITH_RATING = 0.8, 0.8  # the shares that two of the clauses keep


def write_catalogue(path, items, seed=0):
    draw, numbers = np.random.default_rng(seed), pl.Series(np.arange(items)).cast(pl.String)
    words = np.array([f"w{n}" for n in range(20_000)])[
        (20_000 ** draw.random((4, items))).astype(int)
    ]
    has_region = draw.random((len(REGIONS), items)) < _WITH_REGION
    regions = [
        "|".join(x for x, has in zip(REGIONS, own, strict=True) if has) for own in has_region.T
    ]
    columns = {
        "item": "i" + numbers,
        "title": [" ".join(own) for own in words.T.tolist()],
        "price": (100 * draw.random(items)).round(4),
        "rating": (5 * draw.random(items)).round(1),
        "regions": regions,
        "brand": [f"brand {n}" for n in draw.integers(2000, size=items)],
        "colour": [f"colour {n}" for n in draw.integers(20, size=items)],
        "material": [f"material {n}" for n in draw.integers(50, size=items)],
        "sale": draw.random(items) < 0.1,
        "weight": draw.integers(1, 5000, items),
        "year": draw.integers(2000, 2027, items),
        "image": "https://shop.example/images/" + numbers + ".jpg",
    }
    pl.DataFrame(columns).write_csv(path)
    return path


def command(service, *arguments):
    """The seconds that it took."""
    began = time.perf_counter()
    program = [sys.executable, "-m", "driftrec", *map(str, arguments), "--url", service.url]
    subprocess.run(program, check=True, capture_output=True)
    return time.perf_counter() - began


def _paths(share, for_peer):
    """Lua for a thousand different queries, each of which keeps about this share."""
    queries = []
    for number in range(1000):
        price = 100 * share / _WITH_REGION / _WITH_RATING * (0.95 + number / 10_000)
        test = {"price": {"$lt": price}, "rating": {"$gte": 1}, "regions": REGIONS[number % 4]}
        ours = f"filter={quote(json.dumps(test))}"
        queries.append(f"price={price}&rating=1&region={number % 4}" if for_peer else ours)
    return (
        "turn = 0; queries = {'"
        + "','".join(queries)
        + "'}; function query() "
        + ("turn = turn + 1; return queries[turn % 1000 + 1] end")
    )


def _request(route, query='""'):
    return f'wrk.format("GET", "/{route}/u" .. math.random(0, {USERS - 1}) .. "?" .. {query})'


def _change_prices(service, items, done):
    def change():
        item = {
            "item": f"i{random.randrange(items)}",
            "properties": {"price": 100 * random.random()},
        }
        return "PUT", "/items", json.dumps(item)

    paced(service, (change() for _ in takewhile(lambda _: not done.is_set(), count())), 100)


def filters(run, sizes=(10_000, 100_000, 1_000_000)):
    syncs = []
    heading("Items", "Kept", "Requests/s", "Of unfiltered", "With `fields`", "Peer's", "Ratio")
    for items in sizes:
        service = run.bench.service().start()
        feed(service, bodies(generate_log(1_000_000 + 2 * items, USERS, items, every_item=True)))
        service.post("/snapshot")
        bare = np.median([run.wrk(service.url, _request("recommend"), 16, 2) for _ in range(3)])
        before = memory(service.process.pid)
        for seed, name in enumerate(["first sync", "all values change"]):
            path = write_catalogue(run.folder / "items.csv", items, seed)
            with ThreadPoolExecutor(1) as pool:
                sending = pool.submit(command, service, "send", "--items", path, "--replace")
                delays = paced(service, reads_until(sending.done), 200)
            each = (memory(service.process.pid) - before) * 2**30 / items
            syncs.append(
                [
                    f"{items:,}",
                    name,
                    f"{sending.result():.0f}",
                    *percentiles(delays),
                    f"{each:,.0f}",
                ]
            )
        service.post("/snapshot")
        peer, done = run.peer(items), threading.Event()
        with ThreadPoolExecutor(1) as pool, ExitStack() as on_failure:
            on_failure.callback(done.set)
            changing = pool.submit(_change_prices, service, items, done)
            for share in (0.5, 0.01, 0.0001):
                sides = [
                    (service, _request("recommend"), ""),
                    (service, _request("recommend", "query()"), _paths(share, False)),
                    (
                        service,
                        _request("recommend", 'query() .. "&fields=price,brand,image"'),
                        _paths(share, False),
                    ),
                    (peer, _request("filtered", "query()"), _paths(share, True)),
                ]
                rounds = [[run.wrk(x.url, y, 16, 2, z) for x, y, z in sides] for _ in range(3)]
                plain, ours, full, theirs = np.median(rounds, axis=0)
                rates = f"{ours:,.0f}", f"{ours / plain:.0%}", f"{full:,.0f}", f"{theirs:,.0f}"
                row(f"{items:,}", f"{100 * share:g}%", *rates, f"{full / theirs:.1f}x")
            done.set()
            row(f"{items:,}", "No filter", f"{plain:,.0f}", f"{plain / bare:.0%} of no catalogue")
            changing.result()
        service.kill()
        peer.kill()
    print()
    heading("Items", "Sync", "Seconds", "Reads: p50 ms", "p99 ms", "Worst ms", "Bytes an item")
    for cells in syncs:
        row(*cells)


def everybody(run, users=100_000, items=100_000):
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy import sparse
    from threadpoolctl import threadpool_limits

    log = generate_log(1_200_000, users, items, every_item=True)
    service = run.bench.service().start()
    feed(service, bodies(log))
    service.post("/snapshot")
    count = len(log.user_ids)
    with threadpool_limits(1, "blas"):  # as implicit asks; it runs its own threads on all cores
        model, draw = AlternatingLeastSquares(factors=32), np.random.default_rng(0)
        model.user_factors = draw.normal(size=(count, 32)).astype(np.float32)
        model.item_factors = draw.normal(size=(items, 32)).astype(np.float32)
        seen = sparse.csr_matrix((np.ones(len(log), np.float32), (log.users, log.items)))
        began = time.perf_counter()
        model.recommend(np.arange(count), seen, N=10)
        theirs = time.perf_counter() - began
    heading("Users", "Format", "Seconds", "implicit's", "Share")
    for form in ("jsonl", "csv", "parquet"):
        ours = command(service, "recommend", "--all", "-o", run.folder / f"lists.{form}")
        row(f"{count:,}", form, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")
