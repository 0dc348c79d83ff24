"""Real services and Redis servers on loopback, for the tests and the long runs."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

START_SECONDS = 240  # the first start on a machine compiles
QUIET_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-first-run",
]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=30, errors=(httpx.TransportError, redis.RedisError)):
    """The first true value of `condition()`."""
    deadline, last = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if last := condition():
                return last
        except errors as error:
            last = error
        time.sleep(0.03)
    raise TimeoutError(f"still {last!r} after {seconds} s")


class Process:
    """A command that can be killed and started again, with its output in a file."""

    def __init__(self, command, folder, env=None):
        self.command = [str(part) for part in command]
        self.folder = Path(folder)
        self.env = env or {}
        self.process = None

    def launch(self):
        ours = {key: text for key, text in os.environ.items() if not key.startswith("DRIFTREC_")}
        with (self.folder / "output").open("ab") as output:
            self.process = subprocess.Popen(
                self.command,
                env=ours | {key: str(value) for key, value in self.env.items()},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=0,
            )
        return self

    def start(self):
        return self.launch().wait_ready()

    def wait_ready(self):
        def is_ready():
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.command} ended:\n{self.output()}")
            return self.is_ready()

        wait_until(is_ready, START_SECONDS)
        return self

    def is_ready(self):
        raise NotImplementedError

    def output(self):
        return (self.folder / "output").read_text(errors="replace")

    def signal(self, number):
        """Signal it and its children."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)
        if number == signal.SIGSTOP:  # on a busy machine it may run on for a moment
            os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WNOWAIT)

    def kill(self):
        if self.process and self.process.poll() is None:
            self.signal(signal.SIGKILL)
            self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def restart(self):
        self.kill()
        return self.start()


class Api:
    """Calls to a service, wherever it runs."""

    def __init__(self, url):
        self.url = url
        transport = httpx.HTTPTransport(verify=False)  # loading certificates is slow, and unused
        self.http = httpx.Client(base_url=self.url, timeout=120, transport=transport)

    def is_ready(self):
        return self.http.get("/health/ready").status_code == 200

    def call(self, method, path, **arguments):
        response = self.http.request(method, path, **arguments)
        assert response.status_code == 200, (response.status_code, response.text)
        return response.json()

    def get(self, path, **params):
        return self.call("GET", path, params=params)

    def post(self, path, body=None, **params):
        return self.call("POST", path, json=body, params=params)

    def items(self, path, **params):
        return [entry["item"] for entry in self.get(path, **params)["items"]]


class Service(Api, Process):
    """`driftrec serve`. Unless flags say otherwise, it keeps its data in `data_dir`."""

    def __init__(self, folder, *flags, env=None):
        port = free_port()
        self.address = "127.0.0.1", port
        self.data_dir = Path(folder, "data")
        command = [sys.executable, "-m", "driftrec", "serve", "--port", port, *flags]
        env = {"DRIFTREC_DATA_DIR": self.data_dir, **(env or {})}
        Process.__init__(self, command, folder, env)
        Api.__init__(self, f"http://127.0.0.1:{port}")

    def with_prelude(self, code):
        """Runs the code in the service's process, before it starts."""
        self.command[1:3] = "-c", f"{code}; import driftrec.cli; driftrec.cli.main()"
        return self

    def close(self):
        self.http.close()
        self.kill()


class Redis(Process):
    """A server that syncs each write, as the docs advise. Later flags override that."""

    def __init__(self, folder, *flags, program="redis-server", config=(), client=None):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        safe = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        place = ["--bind", "127.0.0.1", "--port", self.port, "--dir", folder]
        super().__init__([program, *config, *place, *([] if config else safe), *flags], folder)
        self.client = redis.Redis(
            "127.0.0.1", self.port, retry=Retry(NoBackoff(), 0), protocol=2, **(client or {})
        )

    def is_ready(self):
        return self.client.ping() and not self.client.info().get("loading")

    def close(self):
        self.client.close()
        self.kill()


class Cluster:
    """Masters that share the slots evenly, each with so many replicas."""

    def __init__(self, bench, masters, replicas, *flags):
        own = ["--cluster-enabled", "yes", "--cluster-node-timeout", "1000", *flags]
        own += ["--repl-diskless-sync-delay", "0"]
        count = masters * (1 + replicas)
        self.nodes = [bench.redis(*own, "--cluster-port", free_port()) for _ in range(count)]
        addresses = [f"127.0.0.1:{node.port}" for node in self.nodes]
        self.url = f"redis+cluster://{','.join(addresses)}"
        create = ["redis-cli", "--cluster", "create", *addresses, "--cluster-yes"]
        subprocess.run(
            [*create, "--cluster-replicas", str(replicas)], check=True, capture_output=True
        )
        wait_until(
            lambda: all(x.client.cluster("info")["cluster_state"] == "ok" for x in self.nodes)
        )
        wait_until(
            lambda: all(x.client.info().get("master_link_status") != "down" for x in self.nodes)
        )
        self.client = redis.RedisCluster("127.0.0.1", self.nodes[0].port, protocol=2)
        bench.callback(self.client.close)

    def move_slot(self, slot, source, target):
        old, new = (x.client.execute_command("CLUSTER", "MYID") for x in (source, target))
        target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new)
        while keys := source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 2):
            source.client.migrate("127.0.0.1", target.port, keys, 0, 10_000, replace=True)
        for node in target, source:
            node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", new)


class Bench(ExitStack):
    """Makes processes, each with a folder of its own, and ends them all on leaving."""

    def __init__(self, folder):
        super().__init__()
        self._folder = Path(folder)

    def _own(self, kind, *arguments, **options):
        folder = self._folder / f"{kind.__name__.lower()}-{len(list(self._folder.iterdir()))}"
        folder.mkdir()
        process = kind(folder, *arguments, **options)
        self.callback(process.close)
        return process

    def service(self, *flags, env=None):
        """Not yet started."""
        return self._own(Service, *flags, env=env)

    def services(self, count, *flags, env=None):
        launched = [self.service(*flags, env=env).launch() for _ in range(count)]
        return [service.wait_ready() for service in launched]

    def redis(self, *flags, **options):
        return self._own(Redis, *flags, **options).start()

    def cluster(self, *flags, masters=3, replicas=0):
        return Cluster(self, masters, replicas, *flags)

    def sentinel(self, master, quorum, **options):
        config = self._folder / f"sentinel-{free_port()}.conf"
        config.write_text(
            f"sentinel monitor main 127.0.0.1 {master.port} {quorum}\n"
            "sentinel down-after-milliseconds main 1000\n"
            "sentinel failover-timeout main 3000\n"
        )
        return self.redis(config=[config, "--sentinel"], **options)
