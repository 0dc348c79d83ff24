"""The servers behind a Redis URL: one, the master that Sentinels name, or a cluster."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisError, Sentinel, SentinelConnectionPool
from redis.asyncio.cluster import ClusterNode, RedisCluster
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisClusterException

from driftrec.errors import InputError

REDIS_ERRORS = RedisError, RedisClusterException, OSError
_SENTINEL, _CLUSTER = "+sentinel", "+cluster"
_PORT, _SENTINEL_PORT = 6379, 26379
_SENTINEL_POLL_SECONDS = 0.25


class Servers:
    """One master, which has every key."""

    def __init__(self, *clients: Redis) -> None:
        """The master's client, and after it any clients of Sentinels."""
        self._clients: dict[Any, Any] = dict(enumerate(clients))

    async def find(self) -> None:
        """Comes before `client_for`."""

    def client_for(self, key: str) -> Any:
        return self._clients[0]

    async def redirect(self, command: tuple[Any, ...], refusal: Exception) -> Any:
        """The reply to a command whose key another server now has."""
        raise refusal

    async def doubt(self) -> None:
        """After an error, since idle connections may lead to a master that has been replaced."""
        for client in list(self._clients.values()):
            with suppress(*REDIS_ERRORS):
                await client.connection_pool.disconnect(inuse_connections=False)

    async def follow(self) -> None:
        """Keep asking any Sentinels: a replaced master goes on taking writes for seconds."""
        pool = self._clients[0].connection_pool if 0 in self._clients else None
        while isinstance(pool, SentinelConnectionPool):
            await asyncio.sleep(_SENTINEL_POLL_SECONDS)
            with suppress(*REDIS_ERRORS), cancellable():
                if pool.master_address != await pool.get_master_address():  # type: ignore[no-untyped-call]
                    await pool.disconnect()

    async def close(self) -> None:
        for client in self._clients.values():
            await client.aclose()


class Cluster(Servers):
    """The library knows who has each key. Commands go by plain connections, as WAIT needs."""

    def __init__(self, hosts: list[tuple[str, int]], options: dict[str, Any]) -> None:
        super().__init__()
        nodes = [ClusterNode(*host) for host in hosts]
        self._cluster: Any = RedisCluster(
            startup_nodes=nodes, dynamic_startup_nodes=False, **options
        )
        self._cluster.set_response_callback("HGETALL", lambda response, **_: response)
        self._options = options
        self._is_in_doubt = False

    async def find(self) -> None:
        await self._cluster.initialize()
        if self._is_in_doubt:
            self._is_in_doubt = False
            await self._cluster.nodes_manager.initialize()

    def client_for(self, key: str) -> Any:
        node = self._cluster.get_node_from_key(key)
        if node.name not in self._clients:
            self._clients[node.name] = Redis(host=node.host, port=node.port, **self._options)
        return self._clients[node.name]

    async def redirect(self, command: tuple[Any, ...], refusal: Exception) -> Any:
        return await self._cluster.execute_command(*command)

    async def doubt(self) -> None:
        self._is_in_doubt = True
        await super().doubt()

    async def close(self) -> None:
        await super().close()
        await self._cluster.aclose()


def connect(url: str) -> Servers:
    options: dict[str, Any] = {
        "retry": Retry(NoBackoff(), 0),  # a retry across a stall would append an entry twice
        "socket_timeout": 2,
        "socket_connect_timeout": 1,
        "protocol": 2,
    }
    try:
        url = re.sub(r"(?<=[?&])(protocol|decode_responses)=[^&]*&?", "", url)  # ours are needed
        if urlsplit(url).scheme.endswith(_CLUSTER):
            return _cluster(url, options)
        if urlsplit(url).scheme.endswith(_SENTINEL):
            clients = _through_sentinels(url, options)
        else:
            _check_database(url)
            clients = [Redis.from_url(url, **options)]
        clients[0].connection_pool.make_connection()  # type: ignore[no-untyped-call]
    except (ValueError, TypeError):
        # The library's message may quote the password.
        raise InputError(
            "the Redis URL must look like redis://[user:password@]host[:port][/db], with rediss "
            "for TLS, or redis+sentinel://[user:password@]host:port,host:port/master[/db], or "
            "redis+cluster://[user:password@]host:port,host:port; "
            "percent-encode the password, and check the names of any ?options"
        ) from None
    return Servers(*clients)


@contextmanager
def cancellable() -> Iterator[None]:
    """On Python 3.11 the library's `wait_for` can swallow a cancellation, and a stop would hang."""
    task = asyncio.current_task()
    assert task
    requests = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > requests:
            raise asyncio.CancelledError


def _check_database(url: str) -> None:
    """The library would quietly use database 0 for a path that is not a number."""
    parts = urlsplit(url)
    if parts.scheme != "unix":
        int(parts.path.strip("/") or 0)


def _several(url: str, port: int, database: str) -> tuple[list[tuple[str, int]], dict[str, Any]]:
    """The hosts and the options of a URL that names several servers."""
    parts = urlsplit(url)
    login, _, hosts = parts.netloc.rpartition("@")
    scheme = parts.scheme.partition("+")[0]
    given: dict[str, Any] = {**parse_url(f"{scheme}://{login}@/{int(database or 0)}?{parts.query}")}
    if given.pop("connection_class", None):
        given["ssl"] = True
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    return [(address.hostname or "", address.port or port) for address in addresses], given


def _cluster(url: str, options: dict[str, Any]) -> Cluster:
    hosts, given = _several(url, _PORT, urlsplit(url).path.strip("/"))
    if given.pop("db") or not all(host for host, _ in hosts):
        raise ValueError("a cluster has hosts, and only database 0")
    return Cluster(hosts, options | given)


def _through_sentinels(url: str, options: dict[str, Any]) -> list[Redis]:
    master, _, database = urlsplit(url).path.strip("/").partition("/")
    hosts, given = _several(url, _SENTINEL_PORT, database)
    if not master:
        raise ValueError("no master is named")

    to_sentinels = options | {key: given[key] for key in given if key.startswith("ssl")}
    to_sentinels |= {"password": given.pop("sentinel_password", None), "socket_timeout": 0.5}
    sentinel = Sentinel(hosts, sentinel_kwargs=to_sentinels)
    return [sentinel.master_for(master, **options | given), *sentinel.sentinels]
