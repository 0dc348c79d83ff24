"""HTTP to one service: keys, retries, and its errors as exceptions."""

import os
import random
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import httpx
import msgspec

from driftrec.errors import (
    ConflictError,
    DriftrecError,
    InputError,
    OverloadedError,
    TooLargeError,
    UnavailableError,
)

DEFAULT_URL = "http://127.0.0.1:8000"
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0  # seconds between tries
_ERRORS: dict[int, type[DriftrecError]] = {
    400: InputError,
    409: ConflictError,
    413: TooLargeError,
    422: InputError,
    429: OverloadedError,
    502: UnavailableError,
    503: UnavailableError,
    504: UnavailableError,
}


class NotFoundError(DriftrecError):
    code = "not_found"


class Connection:
    def __init__(self, url: str | None, key: str | None, timeout: float, retries: int) -> None:
        self.url = _parse_url(url or os.environ.get("DRIFTREC_URL") or DEFAULT_URL)
        self._retries = retries
        key = key or _key_from("DRIFTREC_ADMIN_KEY") or _key_from("DRIFTREC_API_KEY")
        if key and not re.fullmatch(r"[!-~]+", key):
            raise InputError("a key may hold only visible ASCII characters")
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else None,
            timeout=timeout,
            trust_env=self.url.host not in ("127.0.0.1", "::1", "localhost"),  # no proxy for those
        )

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, body: object = None, **options: Any) -> bytes:
        """The answer's body. The request may be sent again, so it must be harmless to repeat."""
        if body is not None:
            content = body if isinstance(body, bytes) else encode(body)
            options |= {"content": content, "headers": {"Content-Type": "application/json"}}
        for attempt in range(self._retries):
            try:
                return self._request_once(method, path, options)
            except (OverloadedError, UnavailableError):
                time.sleep(min(_FIRST_PAUSE * 2**attempt, _LONGEST_PAUSE) * random.uniform(1, 1.5))
        return self._request_once(method, path, options)

    def _request_once(self, method: str, path: str, options: dict[str, Any]) -> bytes:
        with self.stream(method, path, **options) as response:
            return response.read()

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """One try, whose answer is read as it arrives."""
        try:
            with self._http.stream(method, path, **options) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            where = self.url.copy_with(userinfo=b"")
            raise UnavailableError(f"no answer from {where}: {error}") from error


def error_from(described: dict[str, Any], kind: type[DriftrecError]) -> DriftrecError:
    """The exception for the service's `{"code", "message", "row", "field"}`."""
    error = kind(described["message"], row=described.get("row"), field=described.get("field"))
    error.code = described["code"]
    return error


def _refusal(response: httpx.Response) -> DriftrecError:
    status = response.status_code
    kind = _ERRORS.get(status, DriftrecError)
    try:
        described = msgspec.json.decode(response.read())["error"]
        if status == 401:
            described["message"] = "no valid key: set DRIFTREC_API_KEY or DRIFTREC_ADMIN_KEY"
        return error_from(described, NotFoundError if status == 404 else kind)
    except (msgspec.DecodeError, KeyError, TypeError):  # from a proxy, or some other server
        return kind(f"{response.url.host} answered {status} {response.reason_phrase}")


def _parse_url(text: str) -> httpx.URL:
    try:
        return httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL as error:
        raise InputError(f"the service's URL is not valid: {error}") from None


def _key_from(variable: str) -> str | None:
    """The first of the keys that the variable lists."""
    return next(iter(os.environ.get(variable, "").replace(",", " ").split()), None)


def encode(body: object) -> bytes:
    try:
        return msgspec.json.encode(body, enc_hook=_to_builtin)
    except (TypeError, UnicodeError) as error:
        raise InputError(str(error)) from None


def _to_builtin(value: Any) -> Any:
    """For pandas's timestamps, and NumPy's numbers and arrays."""
    if isinstance(value, datetime):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cannot send a value of type {type(value).__name__}")


def whole_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """httpx's `iter_lines` would also split at a U+2028 within a title."""
    pending = b""
    for chunk in chunks:
        lines, end, pending = (pending + chunk).rpartition(b"\n")
        yield lines + end
