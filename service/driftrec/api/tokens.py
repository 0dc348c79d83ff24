"""Browser tokens: JWTs that open one user's events and lists, at a limited rate."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache

import jwt
from starlette.exceptions import HTTPException

from driftrec import host_clock
from driftrec.engine.engine import Engine
from driftrec.errors import InputError, OverloadedError
from driftrec.schema.event_types import meanings
from driftrec.schema.fields import parse_id

ALGORITHM = "HS256"
MAX_SECONDS = 30 * 86_400
MAX_EVENTS, MAX_LISTS = 200, 20  # of one request
_BURST, _A_SECOND = 100.0, 5.0  # requests of one user, in each worker
ROWS_A_REQUEST = 25  # events or entries that count as one request more
_MOST_BUCKETS = 100_000


class Tokens:
    def __init__(self, given: Sequence[str], stored: Callable[[], str | None]) -> None:
        """The site's own secrets beat the one that the service makes for itself."""
        self._given, self._stored = tuple(given), stored
        self._buckets: dict[str, tuple[float, float]] = {}  # by user: what was left, and when

    @property
    def secrets(self) -> tuple[str, ...]:
        return self._given or tuple(filter(None, [self._stored()]))

    def issue(self, user: str, expires: int) -> str:
        return jwt.encode({"sub": user, "exp": expires}, _key(self.secrets[0]))

    def user_of(self, token: bytes) -> str:
        try:
            user, expires = _claims(token, self.secrets)
            if expires <= host_clock.now():
                raise jwt.ExpiredSignatureError("Signature has expired")
        except (jwt.InvalidTokenError, InputError) as error:
            message = f"the token is not valid: {error}"
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"}) from None
        return user

    def charge(self, user: str, requests: float, may_refuse: bool = True) -> None:
        now = time.monotonic()
        left, then = self._buckets.pop(user, (_BURST, now))
        left = min(_BURST, left + (now - then) * _A_SECOND)
        if len(self._buckets) >= _MOST_BUCKETS:  # the idlest half, which are long full again
            self._buckets = dict(list(self._buckets.items())[_MOST_BUCKETS // 2 :])
        self._buckets[user] = left - requests * (left >= 1 or not may_refuse), now
        if left < 1 and may_refuse:
            raise OverloadedError(f"a token may make {_A_SECOND:g} requests a second")


def _key(secret: str) -> jwt.Key:
    return jwt.Key.from_secret(secret, ALGORITHM)


@lru_cache(4096)
def _claims(token: bytes, secrets: tuple[str, ...]) -> tuple[str, float]:
    for secret in secrets:
        try:
            claims = jwt.decode(token, _key(secret), options={"require": ["sub", "exp"]})
        except jwt.InvalidSignatureError:
            continue
        return parse_id(claims["sub"], "sub"), float(claims["exp"])
    raise jwt.InvalidSignatureError("Signature verification failed")


def check_own(engine: Engine, holder: str, named: str | None) -> None:
    """A guest's token would open the whole account once the guest has logged in."""
    if named is not None and named != holder:
        raise HTTPException(403, "this token is for another user")
    if engine.facts.account_of(holder) != holder:
        raise HTTPException(403, "this guest has been merged into an account; get a token for that")


def allowed_types(engine: Engine, names: list[str]) -> list[str]:
    """New spellings would use up the service's types, so they take their kind's name."""
    allowed, weights = [], engine.settings.weights
    for name, (kind, _, _) in zip(names, meanings(names, weights), strict=True):
        if kind == "refund":
            raise HTTPException(403, "a token cannot send a refund")
        is_known = name in weights or engine.facts.types.find(name) is not None
        if not (is_known or kind):
            message = f"a token cannot bring in the type {name!r:.60}; give it a weight first"
            raise HTTPException(403, message)
        allowed.append(name if is_known else kind or "")
    return allowed
