"""Scoring models on an uploaded log."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response
from pydantic import Field, TypeAdapter, ValidationError
from starlette.types import Receive, Scope, Send

from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described
from driftrec.api.parsing import query_fields, service_of
from driftrec.api.shapes import ReplayReport
from driftrec.errors import DriftrecError, InputError
from driftrec.evaluation import ReplayOptions
from driftrec.logfile import ReadOptions
from driftrec.models import parse_spec
from driftrec.options import EventWeights

admin = APIRouter(tags=["Replay"])


class _Options(ReplayOptions, ReadOptions):
    items_bytes: int = Field(
        0, ge=0, description="The length of a catalogue file that comes before the log in the body."
    )


_QUERY = _Options.model_json_schema()["properties"]
_QUERY = {"model": _QUERY.pop("models"), **_QUERY}
_QUERY["weights"] = {"type": "string", "description": "Changes to the service's: view=0.5,cart=2"}
_LISTS = [name for name, schema in _QUERY.items() if schema.get("type") == "array"]

_PROGRESS = '{"progress": {"model": "mf", "done": 10000, "total": 100000}}\n'


@admin.post(
    "/replay",
    **described(
        content(ReplayReport) | content(str, _PROGRESS, NDJSON),
        query=_QUERY,
        body=content(str, "user,item\nu1,i1\nu2,i1\n", "text/csv")
        | {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    ),
)
async def replay(request: Request) -> Response:
    """Test, then train, on each event of the log file in the body; the live model is untouched.

    With `Accept: application/x-ndjson`, lines of progress come before the report. Hanging up
    cancels the replay.
    """
    service = service_of(request)
    weights = (await service.read()).settings.weights
    options = _parse_options(request.scope["query_string"], weights)
    service.replays.check_size(int(request.headers.get("content-length", 0)))
    return _Replay(request, options)


def _parse_options(query: bytes, weights: dict[str, float]) -> dict[str, Any]:
    fields = query_fields(query, _QUERY, _LISTS)
    fields["models"] = [str(parse_spec(text)) for text in fields.pop("model", [])]
    try:
        changes: Any = TypeAdapter(EventWeights).validate_python(fields.get("weights", ""))
        options = _Options.model_validate(fields | {"weights": weights | changes})
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0]) if first["loc"] else None
        raise InputError(f"{field or 'options'}: {first['msg']}", field=field) from None
    return options.model_dump(mode="json", exclude_unset=True)


class _Replay(Response):
    """Starts its answer only once the file is read, so that a bad file gets its own status."""

    def __init__(self, request: Request, options: dict[str, Any]) -> None:
        super().__init__()
        self._request = request
        self._options = options
        self._wants_progress = NDJSON in request.headers.get("accept", "")
        self._streaming = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            last = await self._run(receive, send)
        except DriftrecError as error:
            if not self._streaming:
                raise
            last = {"error": error.describe()}
        if self._wants_progress:
            await self._send_line(send, last, more=False)
        else:
            await Answer(last)(scope, receive, send)

    async def _run(self, receive: Receive, send: Send) -> dict[str, Any] | None:
        """The report, or None if the client hung up."""
        replays = service_of(self._request).replays
        async with (
            replays.receive(self._request.stream()) as path,
            replays.run(path, self._options) as messages,
        ):
            relay = asyncio.create_task(self._relay(messages, send))
            hang_up = asyncio.ensure_future(receive())
            try:
                await asyncio.wait([relay, hang_up], return_when=asyncio.FIRST_COMPLETED)
            finally:
                hang_up.cancel()
                relay.cancel()
            with suppress(asyncio.CancelledError):
                return await relay
        return None

    async def _relay(self, messages: AsyncIterator[dict[str, Any]], send: Send) -> dict[str, Any]:
        async for message in messages:
            if self._wants_progress and "progress" in message:
                await self._send_line(send, message, more=True)
        return message

    async def _send_line(self, send: Send, message: Any, *, more: bool) -> None:
        if not self._streaming:
            self._streaming = True
            headers = [(b"content-type", NDJSON.encode()), (b"x-accel-buffering", b"no")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
        line = msgspec.json.encode(message) + b"\n"
        await send({"type": "http.response.body", "body": line, "more_body": more})
