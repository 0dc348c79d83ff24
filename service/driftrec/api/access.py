"""Who may call: keys, tokens, and with no keys, only programs and pages of this machine."""

import re
from collections.abc import Callable, Coroutine
from functools import lru_cache
from hashlib import sha256
from typing import Any
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Scope

from driftrec.api.tokens import Tokens
from driftrec.runtime.settings import Settings, is_loopback

NONE, TOKEN, API, ADMIN = range(4)  # each level opens the routes of those before it
_TOKEN = re.compile(rb"(?:^|&)token=([^&]*)")


class Access:
    def __init__(self, settings: Settings, tokens: Tokens) -> None:
        self._tokens = tokens
        # Looking up a key's hash takes a time that says nothing about the keys.
        self._levels = {
            sha256(key.get_secret_value().encode()).digest(): level
            for level, keys in ((API, settings.api_key), (ADMIN, settings.admin_key))
            for key in keys
        }
        self._names = frozenset(name.lower() for name in settings.allowed_hosts)
        self._any_host = settings.no_auth and not self._names

    def level(self, scope: Scope) -> int:
        """For a token, the scope gets its `user`."""
        headers = dict(scope["headers"])
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        key = key.strip() if scheme.lower() == b"bearer" else b""
        if self._levels and (level := self._levels.get(sha256(key).digest())):
            return level
        if not key and scope["path"] == "/events":  # a page's beacon can set no header
            key = given[1] if (given := _TOKEN.search(scope["query_string"])) else b""
        if key.count(b".") == 2:
            scope["user"] = self._tokens.user_of(key)
            self._tokens.charge(scope["user"], 1)
            return TOKEN
        if self._levels:
            return NONE

        if scope["path"].startswith("/health/"):  # probes call by the pod's address
            return NONE

        # A page on another site can make a browser call us, even by a name that it points here.
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        if not self._any_host and not _is_ours(host, self._names):
            raise HTTPException(
                403, "with no keys set, the Host must be this machine or in DRIFTREC_ALLOWED_HOSTS"
            )
        if origin and origin.partition(b"://")[2] != host:
            behind_proxy = self._any_host and headers.get(b"sec-fetch-site") == b"same-origin"
            if not behind_proxy:
                raise HTTPException(403, "with no keys set, pages of another Origin are refused")
        return ADMIN


def require(scope: Scope, needed: int) -> None:
    if scope["level"] >= needed:
        return
    if scope["level"] == NONE:
        message = "send a valid key as `Authorization: Bearer KEY`"
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
    raise HTTPException(403, f"this route needs the {'admin' if needed == ADMIN else 'api'} key")


def requiring(needed: int) -> Callable[[Request], Coroutine[Any, Any, None]]:
    """`require`, as a FastAPI dependency."""

    async def check(request: Request) -> None:
        require(request.scope, needed)

    return check


@lru_cache(64)
def _is_ours(host: bytes, names: frozenset[str]) -> bool:
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name in names
