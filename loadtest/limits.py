"""Tries each limit at ten times its value, on a service whose memory is capped.

python -m loadtest.limits [--only refusals erasure]
"""

import argparse
import gzip
import json
import resource
import socket
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from driftrec.api.protocol import MAX_HEAD_BYTES
from driftrec.api.worker import MAX_CONNECTIONS
from driftrec.schema import fields
from loadtest.processes import Bench
from loadtest.speed.tools import heading, row

_MEMORY_CAP, _SECONDS_CAP = 2 << 30, 30
_GET = b"GET /trending?n=100 HTTP/1.1\r\nHost: localhost\r\n\r\n"


def _peak_mib(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) >> 10


@contextmanager
def watched(service, name):
    """Prints a row with the outcome that is put in the list, while another client reads."""
    Path(f"/proc/{service.process.pid}/clear_refs").write_text("5")  # resets the peak
    before, waits, outcome, done = _peak_mib(service), [0.0], [], threading.Event()

    def read():
        with httpx.Client(base_url=service.url) as client:
            while not done.wait(0.02):
                answer = client.get("/trending").raise_for_status()
                waits.append(answer.elapsed.total_seconds())

    reader, began = threading.Thread(target=read), time.monotonic()
    reader.start()
    try:
        yield outcome
        assert reader.is_alive(), f"{name}: a read failed"
    finally:
        done.set()
    seconds = time.monotonic() - began
    reader.join()
    row(name, *outcome, f"{seconds:.1f}", _peak_mib(service) - before, f"{1000 * max(waits):.0f}")
    assert seconds < _SECONDS_CAP
    service.post("/events", {"user": "u", "item": "i"})


def _connect(service):
    return socket.create_connection(service.address, timeout=3)


def _requests():
    def event(**more):
        return "POST", "/events", json.dumps({"user": "u", "item": "i", **more})

    def items(rows):
        return "PUT", "/items", json.dumps(rows)

    categories = [{"item": n, "categories": [f"{n}-{k}" for k in range(90)]} for n in range(10_000)]
    types = [{"user": "u", "item": "i", "type": f"t{n}"} for n in range(10 * fields.MAX_TYPES)]
    yield "An id", *event(user="u" * 10 * fields.MAX_ID_BYTES)
    yield "A type", *event(type="t" * 10 * fields.MAX_LABEL_BYTES)
    yield "A time", *event(time="1 " * 1_000_000)
    yield "A title", *items([{"item": "i", "title": "t" * 10 * fields.MAX_TITLE_BYTES}])
    yield "An item's categories", *items([{"item": "i", "categories": ["c"] * 1000}])
    yield "Distinct categories", *items(categories)
    yield "Distinct types", "POST", "/events", json.dumps(types)
    yield "Events", "POST", "/events", event()[2] * 10 * fields.MAX_BATCH
    yield "Candidates", "POST", "/recommend", json.dumps({"candidates": [1] * 100_000})
    yield "`n`", "GET", f"/trending?n={10 * fields.MAX_LIST}", ""
    yield "A body", "POST", "/events", b" " * 10 * fields.MAX_BODY_BYTES
    yield "Values", "POST", "/events", "[" + "1," * 10_000_000 + "1]"
    yield (
        "Nesting",
        "POST",
        "/events",
        event()[2][:-1] + ',"a":' + "[" * 10_000 + "]" * 10_000 + "}",
    )
    yield "Nesting, in a replay", "POST", "/replay", '{"user":' * 10_000 + "1" + "}" * 10_000
    bomb = gzip.compress(b"user,item\n" + b"a,b\n" * 270_000_000)
    yield "A gzip of 1 GB", "POST", "/replay", bomb


def refusals(bench):
    service = bench.service().start()
    resource.prlimit(service.process.pid, resource.RLIMIT_DATA, (_MEMORY_CAP, _MEMORY_CAP))
    service.post("/events", [{"user": n, "item": n} for n in range(1000)])
    for name, method, path, body in _requests():
        with watched(service, name) as outcome:
            outcome.append(service.http.request(method, path, content=body).status_code)
            assert outcome[0] in (413, 422), name
    for name, data in (
        ("Headers", _GET[:-2] + b"X: " + b"a" * 500 * MAX_HEAD_BYTES),
        ("200 MB of pipelined requests", _GET * 4_000_000),
    ):
        with watched(service, name) as outcome, _connect(service) as connection:
            try:
                connection.sendall(data)
            except OSError as error:
                outcome.append("Not read" if isinstance(error, TimeoutError) else "Closed")
    with (
        watched(service, "Connections, the latest 12,000 kept open") as outcome,
        ExitStack() as stack,
    ):
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        opened = []
        for number in range(10 * MAX_CONNECTIONS):
            address = f"127.0.0.{2 + number // 10_000}", 0  # one address has too few ports
            with suppress(TimeoutError):
                opened.append(stack.enter_context(socket.socket()))
                opened[-1].setsockopt(socket.IPPROTO_IP, 24, 1)  # IP_BIND_ADDRESS_NO_PORT
                opened[-1].bind(address)
                opened[-1].connect(service.address)
            if number % 500 == 0:
                httpx.get(f"{service.url}/health/ready", verify=False).raise_for_status()
            if number >= 12_000:
                opened[number - 12_000].close()
        outcome.append(httpx.post(f"{service.url}/snapshot", timeout=30).status_code)


def erasure(bench, users=1_000_000):
    """A million users have seen the item, among five million events, and some again and again."""
    service = bench.service("--model", "mf").start()
    for start in range(0, 5 * users, 10_000):
        numbers = range(start, start + 10_000)
        rows = [{"user": n % users, "item": "hit" if n < users else n % 9973} for n in numbers]
        rows[::10] = (
            [{"user": n % 100, "item": "hit"} for n in range(1000)]
            if start >= users
            else rows[::10]
        )
        service.post("/events", rows)
    service.post("/snapshot")
    with watched(service, "Erasing an item that a million users have seen") as outcome:
        outcome.append(service.http.delete("/items/hit").status_code)


def main():
    parts = {part.__name__: part for part in (refusals, erasure)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    heading("Too much of", "Answer", "Seconds", "Peak MiB added", "Worst other read, ms")
    for name in parser.parse_args().only:
        with tempfile.TemporaryDirectory() as folder, Bench(folder) as bench:
            parts[name](bench)


if __name__ == "__main__":
    main()
