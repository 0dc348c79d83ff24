"""A client for a Redis URL: plain, TLS, a Unix socket, or the master that Sentinels name."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis, RedisError, Sentinel, SentinelConnectionPool
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from driftrec.errors import InputError

_SENTINEL = "+sentinel"
_SENTINEL_PORT = 26379
_SENTINEL_POLL_SECONDS = 0.25


def connect(url: str) -> list[Redis]:
    """The client, and after it any clients of Sentinels. The caller closes them all."""
    options: dict[str, Any] = {
        "retry": Retry(NoBackoff(), 0),  # a retry across a stall would append an entry twice
        "socket_timeout": 2,
        "socket_connect_timeout": 1,
        "protocol": 2,
    }
    try:
        url = re.sub(r"(?<=[?&])(protocol|decode_responses)=[^&]*&?", "", url)  # ours are needed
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
            "for TLS, or redis+sentinel://[user:password@]host:port,host:port/master[/db]; "
            "percent-encode the password, and check the names of any ?options"
        ) from None
    return clients


async def follow_master(client: Redis) -> None:
    """Keep asking the Sentinels, if any: a replaced master goes on taking writes for seconds."""
    pool: Any = client.connection_pool
    while isinstance(client.connection_pool, SentinelConnectionPool):
        await asyncio.sleep(_SENTINEL_POLL_SECONDS)
        with suppress(RedisError, OSError), cancellable():
            if pool.master_address != await pool.get_master_address():
                await pool.disconnect()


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


def _through_sentinels(url: str, options: dict[str, Any]) -> list[Redis]:
    parts = urlsplit(url)
    login, _, hosts = parts.netloc.rpartition("@")
    master, _, database = parts.path.strip("/").partition("/")
    scheme = parts.scheme.removesuffix(_SENTINEL)
    given: dict[str, Any] = {**parse_url(f"{scheme}://{login}@/{int(database or 0)}?{parts.query}")}
    if given.pop("connection_class", None):
        given["ssl"] = True
    if not master:
        raise ValueError("no master is named")

    to_sentinels = options | {key: given[key] for key in given if key.startswith("ssl")}
    to_sentinels |= {"password": given.pop("sentinel_password", None), "socket_timeout": 0.5}
    addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
    sentinel = Sentinel(
        [(address.hostname or "", address.port or _SENTINEL_PORT) for address in addresses],
        sentinel_kwargs=to_sentinels,
    )
    return [sentinel.master_for(master, **options | given), *sentinel.sentinels]
