"""What a Redis says of itself, and whether the store can live there."""

import logging
import re
import secrets
from contextlib import suppress
from typing import Any, NamedTuple

from redis import exceptions

from driftrec.errors import InputError
from driftrec.store import redis_scripts as scripts

log = logging.getLogger(__name__)

_UNLIMITED = 1 << 50
_OWN_EXPIRING_KEYS = 16  # at most, with those of a few other services


class Server(NamedTuple):
    run_id: bytes
    free_bytes: int
    has_replica: bool  # that is keeping up


def server_from(info: bytes) -> Server:
    def field(name: bytes) -> bytes:
        return info.partition(b"\n%s:" % name)[2].partition(b"\r")[0]

    if field(b"role") != b"master":
        raise exceptions.ReadOnlyError("this Redis is a replica")
    free = _UNLIMITED
    # A shared cache sits at its limit by design, and makes room as it is needed.
    expiring = sum(map(int, re.findall(rb",expires=(\d+)", info)))
    evicts = field(b"maxmemory_policy").startswith(b"volatile") and expiring > _OWN_EXPIRING_KEYS
    if (limit := int(field(b"maxmemory") or 0)) and not evicts:
        free = limit - int(field(b"used_memory")) + int(field(b"mem_not_counted_for_evict") or 0)
    has_replica = re.search(rb"state=online,offset=\d+,lag=[012]\D", info)
    return Server(field(b"run_id"), free, bool(has_replica))


def check_settings(info: dict[str, Any], is_cluster: bool) -> None:
    version = tuple(map(int, str(info["redis_version"]).split(".")[:2]))
    if version < (6, 2):
        raise InputError("driftrec needs Redis 6.2 or later, or Valkey")
    if info.get("cluster_enabled") and not is_cluster:
        raise InputError("this Redis is in cluster mode, so begin its URL with redis+cluster://")
    if (policy := info.get("maxmemory_policy", "")).startswith("allkeys"):
        raise InputError(
            f"Redis's maxmemory-policy is {policy}, which may evict the log and the "
            "snapshots: set it to noeviction"
        )
    if not info.get("aof_enabled"):
        log.warning("Redis has appendonly off: if it and all replicas stop, events are lost")


async def check_commands(redis: Any, prefix: str) -> None:
    """Some are first needed by a snapshot, long after the start."""
    key, denied = f"{prefix}:probe:{secrets.token_hex(4)}", {}
    pipeline = redis.pipeline(transaction=False)
    for command in scripts.COMMANDS:
        pipeline.execute_command(*(key if word == "?" else word for word in command.split()))
    for command, reply in zip(scripts.COMMANDS, await pipeline.execute(False), strict=True):
        if isinstance(reply, exceptions.NoPermissionError) or "unknown command" in str(reply):
            denied[command.split()[0]] = reply
    if denied:
        raise InputError(
            f"Redis does not let this login use {', '.join(denied)} on the keys {prefix}:*: "
            f"{next(iter(denied.values()))}"
        )


async def choose_prefix(redis: Any, prefix: str) -> str:
    """A Redis that shards behind one address needs the keys of a script to share a hash tag."""
    tagged = f"{{{prefix}}}"
    with suppress(exceptions.NoPermissionError):
        if await redis.exists(f"{tagged}:state") and not await redis.exists(f"{prefix}:state"):
            return tagged
    try:
        await redis.eval("return", len(scripts.KEY_NAMES), *keys_of(prefix))
    except exceptions.ResponseError as error:
        if not re.search("same (hash )?slot|crossslot", str(error), re.IGNORECASE):
            return prefix  # `check_commands` names the cause
        if await redis.exists(f"{prefix}:state"):
            raise InputError(
                f"this Redis has been sharded since it stored {prefix}:*; rename those keys to "
                f"{tagged}:*, or send an export to a service with another prefix"
            ) from None
        return tagged
    return prefix


def keys_of(prefix: str) -> list[str]:
    return [f"{prefix}:{name}" for name in scripts.KEY_NAMES]
