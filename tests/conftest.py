import compileall
import os
import shutil

import pytest
from hypothesis import settings

import driftrec
from loadtest.processes import Bench

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_xdist_setupnodes():
    """Compile what most tests use once, and not in every worker and service at the same time."""
    from driftrec.runtime.warm_up import compile_every_model

    compileall.compile_dir(driftrec.__path__[0], quiet=1)
    compile_every_model()


@pytest.fixture(scope="session")
def needs_redis():
    if not shutil.which("redis-server"):
        report = pytest.fail if os.environ.get("CI") else pytest.skip
        report("redis-server is missing: install the package redis-server (Homebrew: redis)")


@pytest.fixture
def bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("bench")) as bench:
        yield bench


@pytest.fixture(scope="module")
def module_bench(tmp_path_factory):
    with Bench(tmp_path_factory.mktemp("bench")) as bench:
        yield bench


@pytest.fixture
def redis_server(needs_redis, bench):
    return bench.redis()


@pytest.fixture
def redis_url(redis_server):
    """An empty Redis for this test alone."""
    return redis_server.url


@pytest.fixture
def start_service(bench):
    """Starts `driftrec serve` with a fresh data folder, and returns once it is ready."""
    return lambda *flags, env=None: bench.service(*flags, env=env).start()


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
