"""Commands on one connection to the server that has a key, with the store's own errors."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from redis import exceptions

from driftrec.errors import UnavailableError
from driftrec.store.base import StoreFullError
from driftrec.store.redis_client import REDIS_ERRORS, Servers, cancellable

Command = tuple[Any, ...]
WAIT: Command = "WAIT", 1, 1_000  # for one replica, so many milliseconds


@asynccontextmanager
async def calling(servers: Servers) -> AsyncIterator[None]:
    try:
        with cancellable():
            await servers.find()
            yield
    except exceptions.OutOfMemoryError as error:
        raise StoreFullError("Redis is full: raise its maxmemory") from error
    except REDIS_ERRORS as error:
        await servers.doubt()
        raise UnavailableError(f"Redis is unavailable: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    if isinstance(error, exceptions.AskError):  # which MOVED is too
        return f"slot {error.slot_id} has moved to {error.host}:{error.port}"
    if isinstance(error, exceptions.RedisClusterException):
        # The library names a node at random, and each new message would be logged.
        return re.sub(r" connecting to \S+(?=\. )| \('.*', \d+.*?\)", "", str(error))
    return str(error)


@asynccontextmanager
async def connection_of(client: Any) -> AsyncIterator[Any]:
    connection = await client.connection_pool.get_connection()
    try:
        yield connection
    except BaseException:
        await connection.disconnect(nowait=True)  # replies may still be on their way
        raise
    finally:
        await client.connection_pool.release(connection)


async def call(connection: Any, *commands: Command, **options: Any) -> list[Any]:
    await connection.send_packed_command(connection.pack_commands(commands))
    replies = [await connection.read_response(**options) for _ in commands]
    for reply in replies:
        if isinstance(reply, list) and reply and isinstance(reply[0], Exception):  # of an EXEC
            raise reply[0]
    return replies
