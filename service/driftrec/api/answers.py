"""Values and errors as responses."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from driftrec.errors import (
    ConflictError,
    DriftrecError,
    InputError,
    OverloadedError,
    TooLargeError,
    UnavailableError,
)

log = logging.getLogger(__name__)

NDJSON = "application/x-ndjson"
_JSON_HEADER = (b"content-type", b"application/json")
_STATUSES = {TooLargeError: 413, InputError: 422, ConflictError: 409, OverloadedError: 429}

_encode = msgspec.json.Encoder().encode


class Answer(Response):
    """A JSON response, made with less work than Starlette's."""

    media_type = "application/json"
    background = None

    def __init__(self, content: Any, status_code: int = 200) -> None:
        self.status_code = status_code
        self.body = _encode(content)
        self.raw_headers = [_JSON_HEADER, (b"content-length", b"%d" % len(self.body))]


def refusal(error: Exception) -> Answer:
    """The response for any failure."""
    headers: Mapping[str, str] = {}
    if isinstance(error, ClientDisconnect):
        error = InputError("the body ended early")
    if isinstance(error, MemoryError):
        log.error("a request ran out of memory: %s", error)
        error = UnavailableError("the service is out of memory")
    if isinstance(error, DriftrecError):
        status = next((x for kind, x in _STATUSES.items() if isinstance(error, kind)), 503)
        details = error.describe()
        headers = {"Retry-After": "1"} if status in (429, 503) else {}
    elif isinstance(error, HTTPException):
        status, headers = error.status_code, error.headers or {}
        details = {"code": HTTPStatus(status).name.lower(), "message": error.detail}
    else:
        log.error("a request failed", exc_info=error)
        status, details = 500, {"code": "internal", "message": "the service's log has the cause"}
    answer = Answer({"error": details}, status)
    answer.headers.update(headers)
    return answer
