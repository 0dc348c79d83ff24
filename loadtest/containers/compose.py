"""docker-compose.yml on a real engine, as a project that shares no volume or port with a user's."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack
from pathlib import Path

import httpx

from loadtest.processes import START_SECONDS, Api, Process, free_port, wait_until

ROOT = Path(__file__).parents[2]
_IMAGE = "driftrec-loadtest"


def docker(*arguments, env=None):
    """Its output. A failure raises an error that holds Docker's message."""
    command = ["docker", *map(str, arguments)]
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


class Compose(ExitStack):
    """On leaving, it removes the project's containers, network and volumes.

    `settings` go in its .env file, and `overrides` are merged into the services that they name,
    or add one. `volumes` are the names of further volumes.
    """

    def __init__(self, folder, *profiles, settings=None, overrides=None, volumes=()):
        super().__init__()
        self.name = f"{_IMAGE}-{secrets.token_hex(4)}"
        self._folder = Path(folder, self.name)
        self._folder.mkdir()
        self._env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("DRIFTREC_", "COMPOSE_"))
        }
        ports = {f"DRIFTREC_{name}": free_port() for name in ("PORT", "PROXY_PORT", "CLUSTER_PORT")}
        variables, changes = self._folder / ".env", self._folder / "overrides.json"
        lines = [f"{name}='{value}'\n" for name, value in (ports | (settings or {})).items()]
        variables.write_text("".join(lines))
        self._command = ["compose", "--project-name", self.name, "--env-file", variables]
        self._command += [f"--profile={profile}" for profile in profiles]
        self._command += ["--file", ROOT / "docker-compose.yml"]

        # These names outlast the project, so that runs leave no heap of images.
        services = json.loads(self.run("config", "--format=json"))["services"]
        merged = {
            name: {"image": f"{_IMAGE}-{name}"} for name in services if "build" in services[name]
        }
        for name, override in (overrides or {}).items():
            merged[name] = merged.get(name, {}) | override
        changes.write_text(json.dumps({"services": merged, "volumes": dict.fromkeys(volumes)}))
        self._command += ["--file", changes]
        self.callback(self.run, "down", "--volumes", "--remove-orphans")

    def __exit__(self, kind, *details):
        try:
            if kind:
                print(self.run("logs", "--tail=20"), flush=True)
        finally:
            super().__exit__(kind, *details)

    def run(self, *arguments):
        return docker(*self._command, *arguments, env=self._env)

    def up(self, *services):
        """Builds what has changed, and returns once the containers are healthy."""
        self.run("up", "--build", "--wait", *services)

    def up_attached(self):
        """The process of `docker compose up`, as in a terminal."""
        self.run("build")
        unset = [f"-u{name}" for name in os.environ.keys() - self._env.keys()]
        process = Process(["env", *unset, "docker", *self._command, "up"], self._folder).launch()
        self.callback(process.kill)
        return process

    def inspect(self, service):
        return json.loads(docker("inspect", self.run("ps", "--all", "--quiet", service)))[0]

    def address(self, service):
        """Within the project's network."""
        (network,) = self.inspect(service)["NetworkSettings"]["Networks"].values()
        return network["IPAddress"]

    def api(self, service="driftrec", port=8000, key=None):
        """A client of its published port, once that is ready. `Writers` takes these."""
        errors = RuntimeError, httpx.TransportError
        published = wait_until(lambda: self.run("port", service, port), START_SECONDS, errors)
        api = Api(f"http://{published}")
        self.callback(api.http.close)
        if key:
            api.http.headers["Authorization"] = f"Bearer {key}"
        wait_until(api.is_ready, START_SECONDS)
        return api
