"""Parked users in Redis: a hash for each bucket, which a cluster spreads over its masters."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from redis import exceptions

from driftrec.errors import UnavailableError
from driftrec.kernels.arrays import spans
from driftrec.store import redis_scripts as scripts
from driftrec.store.base import Bucket
from driftrec.store.redis_calls import WAIT, Command, call, calling, connection_of
from driftrec.store.redis_client import Servers
from driftrec.store.redis_server import server_from

_COMMANDS_A_CALL = 200  # that an append, or a request in this process, may have to wait for
_TRIES, _MOVE_SECONDS = 20, 0.05


class RedisUsers:
    def __init__(self, servers: Servers, prefix: str) -> None:
        self._servers = servers
        self._prefix = f"{prefix}:users:"

    async def read(self, wanted: Mapping[int, Sequence[str] | None]) -> dict[int, Bucket]:
        commands = {
            key: ("HGETALL", key) if names is None else ("HMGET", key, "", *names)
            for number, names in wanted.items()
            for key in [f"{self._prefix}{number}"]
        }
        replies, found = await self._run(commands, is_write=False), {}
        for (number, names), key in zip(wanted.items(), commands, strict=True):
            reply = replies[key]
            if names is None:
                values = dict(zip(map(bytes.decode, reply[::2]), reply[1::2], strict=True))
                found[number] = Bucket(int(values.pop("", 0)), values)
            else:
                values = {name: x for name, x in zip(names, reply[1:], strict=True) if x}
                found[number] = Bucket(int(reply[0] or 0), values)
        return found

    async def write(self, round_: int, changes: Mapping[int, Bucket]) -> bool:
        commands = {
            key: ("EVAL", scripts.WRITE_USERS, 1, key, held, round_, *chain(*values.items()))
            for number, (held, values) in changes.items()
            for key in [f"{self._prefix}{number}"]
        }
        return all((await self._run(commands, is_write=True)).values())

    async def _run(self, commands: dict[str, Command], is_write: bool) -> dict[str, Any]:
        """The reply for each key. A write that finds its key moved is made again, with its WAIT."""
        replies: dict[str, Any] = {}
        for _ in range(_TRIES):
            async with calling(self._servers):
                shares: defaultdict[Any, dict[str, Command]] = defaultdict(dict)
                for key, command in commands.items():
                    shares[self._servers.client_for(key)][key] = command
                calls = [self._run_on(client, own, is_write) for client, own in shares.items()]
                for part in [await calls[0]] if len(calls) == 1 else await asyncio.gather(*calls):
                    replies |= part
            if not (commands := {key: x for key, x in commands.items() if key not in replies}):
                return replies
            await self._servers.doubt()
            await asyncio.sleep(_MOVE_SECONDS)
        raise UnavailableError("Redis is moving a slot of parked users")

    async def _run_on(self, client: Any, own: dict[str, Command], is_write: bool) -> dict[str, Any]:
        keys, replies = list(own), {}
        async with connection_of(client) as connection:
            waits = is_write and server_from(*await call(connection, ("INFO",))).has_replica
            for span in spans(len(keys), _COMMANDS_A_CALL):
                packed = connection.pack_commands([own[key] for key in keys[span]])
                await connection.send_packed_command(packed)
                for key in keys[span]:
                    try:
                        replies[key] = await connection.read_response()
                    except exceptions.AskError as refusal:  # which MOVED is too
                        if not is_write:
                            replies[key] = await self._servers.redirect(own[key], refusal)
            if waits and not all(await call(connection, WAIT)):
                raise UnavailableError("no replica of Redis confirmed the parked users in time")
        return replies
