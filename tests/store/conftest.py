import secrets

import pytest

from driftrec.store.redis import RedisStore
from driftrec.store.sqlite import SqliteStore


class Embedded:
    def __init__(self, folder):
        self.folder = folder

    async def open(self):
        store = SqliteStore(self.folder)
        await store.open()
        return store

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.folder.iterdir())


class InRedis:
    def __init__(self, server):
        self.server, self.client = server, server.client
        self.prefix = secrets.token_hex(4)

    async def open(self):
        store = RedisStore(self.server.url, self.prefix)
        await store.open()
        await store.status()
        self.end_pause()
        return store

    def end_pause(self):
        self.client.delete(f"{self.prefix}:pause", f"{{{self.prefix}}}:pause")

    def stored_bytes(self):
        keys = self.client.scan_iter(f"*{self.prefix}*")
        return b"".join(self.client.dump(key) or b"" for key in keys)


@pytest.fixture(scope="module")
def shared_redis(needs_redis, module_bench):
    return module_bench.redis("--rdbcompression", "no", "--appendfsync", "no")


@pytest.fixture
def in_redis(shared_redis):
    return InRedis(shared_redis)


@pytest.fixture(scope="module")
def shared_cluster(needs_redis, module_bench):
    return module_bench.cluster("--rdbcompression", "no", "--appendfsync", "no")


@pytest.fixture
def in_cluster(shared_cluster):
    return InRedis(shared_cluster)


@pytest.fixture
def embedded(tmp_path):
    return Embedded(tmp_path)


@pytest.fixture(params=["embedded", "in_redis", "in_cluster"])
def place(request):
    """Where a store lives. Opening it again is a restart."""
    return request.getfixturevalue(request.param)


@pytest.fixture
async def store(place):
    store = await place.open()
    yield store
    await store.close()
