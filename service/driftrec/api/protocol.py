"""uvicorn's HTTP, with limits on what one client can hold, and fewer system calls."""

import asyncio
from collections.abc import Callable
from itertools import islice
from typing import Any, cast

import httptools
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from driftrec.api.answers import Answer

MAX_HEAD_BYTES = 128 << 10
IDLE_SECONDS = 75  # longer than load balancers keep their connections
STALL_SECONDS = 20  # in which a request must be complete, or grow by `_LEAST_BYTES`
SPARE_CONNECTIONS = 32  # below the limit, idle ones begin to make way for new ones
_LEAST_BYTES = 16 << 10
_MOST_PIPELINED = 16  # requests; then the connection is not read until they are answered
_HEAD_PIECE, _BODY_PIECE = 4 << 10, 64 << 10  # bytes that are parsed between two checks
_LOOKS = 4  # at a connection within `STALL_SECONDS`
_NOT_PLAIN = frozenset({b"content-length", b"transfer-encoding", b"upgrade", b"origin"})


def _head(answer: Answer, more: list[tuple[bytes, bytes]]) -> bytes:
    lines = [b"%s: %s\r\n" % header for header in more + answer.raw_headers]
    return b"".join([STATUS_LINE[answer.status_code], *lines, b"\r\n"])


class _PairedWrites:
    """A transport that holds a write until the next one, or until the loop's turn ends.

    So a response's head and body leave in one system call. And the answers of one turn leave
    together, which wakes a client with many connections once.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._held: bytes | None = None
        self.is_closing = transport.is_closing  # called for each request, so spare it __getattr__

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held is None:
            self._held = data
            self._call_soon(self._flush)
        else:
            self._held += data
            self._flush()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, None
        if held and not self.is_closing():
            self._transport.write(held)


class _Flow(FlowControl):
    unparsed = b""

    def resume_reading(self) -> None:
        if self.read_paused and not self.unparsed:
            super().resume_reading()


class Http(HttpToolsProtocol):
    flow: _Flow
    answer_at_once: Callable[[Any], Answer | None]  # from a request's scope

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _PairedWrites(transport)))
        self.flow = _Flow(self.transport)
        self._is_first = False  # whether no request has yet come of the bytes in hand
        self._head_bytes = 0  # parsed since a request or some of its body last came of them
        self._received = 0  # bytes since the last progress
        self._looks = 0  # since the last progress
        self._watch = self.loop.call_later(STALL_SECONDS / _LOOKS, self._look)
        if len(self.connections) + SPARE_CONNECTIONS > cast(int, self.limit_concurrency):
            self._close_an_idle_one()

    def connection_lost(self, exc: Exception | None) -> None:
        self._watch.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        self._is_first = True
        self._parse(bytes(data))

    def on_headers_complete(self) -> None:
        """A plain GET of a list needs no task and no ASGI messages, which cost a fifth of it."""
        is_first, self._is_first = self._is_first, False  # so pipelined requests take turns
        if is_first and self._is_plain_get() and (answer := self.answer_at_once(self.scope)):
            self.transport.write(_head(answer, self.server_state.default_headers) + answer.body)
            self._head_bytes = self._looks = 0
        else:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if self.cycle:
            super().on_message_complete()

    def _is_plain_get(self) -> bool:
        """If it is, the scope gets the rest of the request's first line."""
        parser, (raw_path, _, query) = self.parser, self.url.partition(b"?")
        if not (
            parser.get_method() == b"GET"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
            and self._is_idle()
            and not self.flow.write_paused
            and len(self.connections) < cast(int, self.limit_concurrency)
            and _NOT_PLAIN.isdisjoint(dict(self.headers))
            and b"#" not in self.url
        ):
            return False
        path = raw_path.decode("latin-1")
        self.scope.update(
            {"method": "GET", "path": path, "raw_path": raw_path, "query_string": query}
        )
        return raw_path.isascii()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        self._looks = 0
        if self.pipeline:
            super().on_response_complete()
        else:  # where uvicorn would set a timer for each request, `_look` ends an idle connection
            self.flow.resume_reading()
        if self.flow.unparsed and len(self.pipeline) < _MOST_PIPELINED // 2:
            data, self.flow.unparsed = self.flow.unparsed, b""
            self._parse(data)

    def resume_writing(self) -> None:
        self._looks = 0
        super().resume_writing()

    def _parse(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            if len(self.pipeline) >= _MOST_PIPELINED:
                self.flow.unparsed += data
                self.flow.pause_reading()
                return
            cycle = self.cycle
            size = _BODY_PIECE if cycle and cycle.more_body else _HEAD_PIECE
            piece, data = data[:size], data[size:]
            self._head_bytes += len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserError:
                self._refuse(400, "bad_request", "this is not a valid HTTP/1.1 request")
                return
            except httptools.HttpParserUpgrade as upgrade:
                data = self._without_upgrade() + piece[upgrade.args[0] :] + data
            if self.cycle is not cycle:
                self._head_bytes = self._looks = 0
            elif self._head_bytes > MAX_HEAD_BYTES:
                self._refuse(431, "too_large", f"the headers exceed {MAX_HEAD_BYTES:,} bytes")

    def _should_upgrade(self) -> bool:
        """uvicorn then starts no request, and leaves it to `_without_upgrade`."""
        return True

    def _without_upgrade(self) -> bytes:
        """The head again, for a new parser. Java asks for HTTP/2, and httptools drops its body."""
        kept = [name + b": " + value for name, value in self.headers if name != b"upgrade"]
        if len(kept) == len(self.headers):
            self._refuse(400, "bad_request", "this is no proxy")  # a CONNECT
        start = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
        self.parser = httptools.HttpRequestParser(self)
        return b"\r\n".join([start, *kept, b"\r\n"])

    def _is_idle(self) -> bool:
        return not self.cycle or self.cycle.response_complete

    def _look(self) -> None:
        """Close a connection whose client keeps it waiting."""
        self._watch = self.loop.call_later(STALL_SECONDS / _LOOKS, self._look)
        self._looks += 1
        if self._received >= _LEAST_BYTES:
            self._received = self._looks = 0
        waited = (self._looks - 1) * STALL_SECONDS / _LOOKS
        if self.flow.write_paused or self.transport.is_closing():  # it does not read
            if waited >= IDLE_SECONDS:
                self.transport.abort()
        elif self._is_idle() and not (self.scope and "method" not in self.scope):
            if waited >= IDLE_SECONDS:
                self.transport.close()
        elif self.flow.read_paused or not (self._is_idle() or self.cycle.more_body):  # our turn
            self._looks = 0
        elif waited >= STALL_SECONDS:
            self._refuse(408, "timeout", f"the request stalled for {STALL_SECONDS} seconds")

    def _close_an_idle_one(self) -> None:
        others = cast("set[Http]", self.connections)
        idle = islice((other for other in others if other is not self and other._is_idle()), 32)
        if oldest := max(idle, key=lambda other: other._looks, default=None):
            others.discard(oldest)
            oldest.transport.close()

    def _refuse(self, status: int, code: str, message: str) -> None:
        answer = Answer({"error": {"code": code, "message": message}}, status)
        if self._is_idle() or not (self.pipeline or self.cycle.response_started):
            self.transport.write(_head(answer, [(b"connection", b"close")]) + answer.body)
        self.transport.close()
