"""What the parts of the benchmark share: the peers, wrk, and feeding a service."""

import http.client
import json
import math
import re
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import httpx
import msgspec

from loadtest.processes import Bench, Process, free_port

HERE = Path(__file__).parent


@dataclass
class Run:
    bench: Bench
    folder: Path
    logs: list[Path]
    alpenglow_python: str | None
    peer_results: dict

    def alpenglow(self, log, model):
        """Its NDCG and events a second, measured once a run."""
        if not self.alpenglow_python:
            return {"ndcg": math.nan, "events_per_second": math.nan}
        if (log, model) not in self.peer_results:
            command = [self.alpenglow_python, HERE / "alpenglow_peer.py", log, model]
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            self.peer_results[log, model] = json.loads(output.splitlines()[-1])
        return self.peer_results[log, model]

    def peer(self, items):
        peer = Peer(self.folder, items)
        self.bench.callback(peer.kill)
        return peer.start()

    def wrk(self, url, request, connections, seconds=8, prelude=""):
        """Requests a second. `request` is the Lua expression for one."""
        script = self.folder / "request.lua"
        script.write_text(f"{prelude}\nrequest = function() return {request} end")
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "--timeout=30s",
            "-s",
            script,
            url,
        ]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert "Non-2xx" not in output, output
        return float(re.search(r"Requests/sec:\s*([\d.]+)", output)[1])


class Peer(Process):
    def __init__(self, folder, items):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "uvicorn", "loadtest.speed.implicit_peer:app"]
        flags = ["--port", port, "--no-access-log"]
        super().__init__([*command, *flags], folder, {"ITEMS": items, "OPENBLAS_NUM_THREADS": 1})

    def is_ready(self):
        return httpx.get(f"{self.url}/empty").is_success


class Connection(http.client.HTTPConnection):
    """httpx takes longer over a request than the service does."""

    def __init__(self, service):
        super().__init__(service.url.removeprefix("http://"), timeout=600)

    def call(self, method, path, body=None):
        """The seconds that it took."""
        began = time.perf_counter()
        self.request(method, path, body)
        response = self.getresponse()
        answer = response.read()
        assert response.status == 200, (path, answer)
        return time.perf_counter() - began

    def call_json(self, method, path, body=None):
        return self.call(method, path, msgspec.json.encode(body))


def bodies(log, start=0, stop=None, size=1000):
    stop = stop or len(log)
    for first in range(start, stop, size):
        yield msgspec.json.encode(log.events(first, min(first + size, stop)))


def feed(service, batches):
    """The seconds spent waiting for the service."""
    with closing(Connection(service)) as connection:
        return sum(connection.call("POST", "/events", body) for body in batches)


def memory(pid, field="VmRSS"):
    """GiB, on Linux. VmHWM is the peak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 2**20


def heading(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
