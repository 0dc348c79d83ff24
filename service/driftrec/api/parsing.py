"""A request's path, query and body as checked values."""

import re
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote_to_bytes

import msgspec
from starlette.requests import ClientDisconnect, Request

from driftrec.errors import InputError, OverloadedError, TooLargeError
from driftrec.runtime.service import Service
from driftrec.schema.fields import MAX_BATCH, MAX_BODY_BYTES, parse_id

Value = TypeVar("Value")

MAX_VALUES = 1_000_000  # in one JSON body, since each takes far more memory than its text
MAX_BROWSER_BODY_BYTES = 1 << 16
MAX_HELD_BYTES = 256 << 20  # of all the bodies that are arriving at one time

_LOCATION = re.compile(r" - at `\$(?:(?:\.requests)?\[(\d+)\])?\.?(\w+)?[^`]*`$")
_NAMED_FIELD = re.compile(r"field `(.*)`")

_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)
_held_bytes = 0


def service_of(request: Request) -> Service:
    service: Service = request.scope["service"]
    return service


def path_id(request: Request, field: str) -> str:
    """The rest of the path. Starlette's match would drop a final newline and mend bad UTF-8."""
    try:
        text = unquote_to_bytes(request.scope["raw_path"]).split(b"/", 2)[2].decode()
    except UnicodeDecodeError:
        raise InputError(f"{field} is not percent-encoded UTF-8", field=field) from None
    return parse_id(text, field)


def query_fields(query: bytes, known: Collection[str], lists: Collection[str]) -> dict[str, Any]:
    """A query's options as text. Only those in `lists` may repeat."""
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise InputError("the query is not percent-encoded UTF-8") from None
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name not in known:
            valid = ", ".join(known) or "none"
            raise InputError(f"unknown option {name!r:.80}; this query takes {valid}", field=name)
        if name in lists:
            fields.setdefault(name, []).append(value)
        elif fields.setdefault(name, value) != value:
            raise InputError(f"{name} is given twice", field=name)
    return fields


def parse_query(query: bytes, shape: type[Value], lists: Collection[str] = ()) -> Value:
    fields = query_fields(query, shape.__struct_fields__, lists)  # type: ignore[attr-defined]
    try:
        return msgspec.convert(fields, shape, strict=False)
    except msgspec.ValidationError as error:
        raise _located(error) from None


async def read_body(request: Request) -> bytes:
    global _held_bytes
    limit = MAX_BROWSER_BODY_BYTES if "user" in request.scope else MAX_BODY_BYTES
    message = await request.receive()
    if (
        message["type"] == "http.request"
        and not message.get("more_body")
        and len(message["body"]) <= limit
    ):
        return message["body"]  # type: ignore[no-any-return]
    declared = int(request.headers.get("content-length", 0))
    parts, size = [], 0
    try:
        while message["type"] == "http.request":
            parts.append(message["body"])
            size += len(parts[-1])
            _held_bytes += len(parts[-1])
            if max(size, declared) > limit:
                raise TooLargeError(f"the body is larger than {limit:,} bytes")
            if _held_bytes > MAX_HELD_BYTES:
                raise OverloadedError("too many large bodies are arriving at once")
            if not message.get("more_body"):
                return b"".join(parts)
            message = await request.receive()
    finally:
        _held_bytes -= size
    raise ClientDisconnect


def parse_object(body: bytes, shape: type[Value]) -> Value:
    value: Value = _decode(_json_text(body), _decoder(shape).decode)
    return value


def parse_rows(body: bytes, shape: type[Value]) -> list[Value]:
    """An array of objects, one object, or one a line."""
    text = _json_text(body)
    is_array = text.startswith(b"[")
    decode = _decoder(list[shape]).decode if is_array else _decoder(shape).decode_lines  # type: ignore[valid-type]
    rows: list[Value] = _decode(text, decode)
    if len(rows) > MAX_BATCH:
        raise InputError(f"a request holds up to {MAX_BATCH:,} rows, not {len(rows):,}")
    return rows


def converted(cells: list[Any], kind: Any, field: str) -> list[Any]:
    """A column whose cells are each None or of a JSON type."""
    try:
        return msgspec.convert(cells, list[kind | None])
    except msgspec.ValidationError as error:
        located = _located(error)
        raise InputError(f"{field}: {located}", row=located.row, field=field) from None


def _json_text(body: bytes) -> bytes:
    text = body.removeprefix(b"\xef\xbb\xbf").lstrip()
    if not text:
        raise InputError("the body is empty; it should be JSON")
    if len(text) > MAX_VALUES and text.count(b",") + text.count(b"{") > MAX_VALUES:
        raise TooLargeError(f"the body holds more than {MAX_VALUES:,} values")
    return text


def _decode(text: bytes, decode: Callable[[bytes], Any]) -> Any:
    try:
        return decode(text)
    except msgspec.ValidationError as error:
        raise _located(error) from None
    except RecursionError:
        raise InputError("the JSON is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        place = re.search(r"byte (\d+)", str(error))
        end = int(place[1]) + 12 if place else len(text)
        near = text[max(0, end - 40) : end].decode(errors="replace")
        cause = str(error).removeprefix("JSON is malformed: ")
        raise InputError(f"the body is not valid JSON: {cause}, near {near!r}") from None


def _located(error: msgspec.ValidationError) -> InputError:
    """msgspec gives the row and the field only inside its message."""
    cause, row, field = str(error), None, None
    if location := _LOCATION.search(cause):
        cause, row, field = cause[: location.start()], location[1], location[2]
    if not field and (named := _NAMED_FIELD.search(cause)):
        field = named[1][:80]
    message = f"{field}: {cause:.200}" if field else cause[:200]
    return InputError(message, row=None if row is None else int(row), field=field)
