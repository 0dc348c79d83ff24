"""Taking events in."""

import time
from typing import Annotated

from fastapi import APIRouter, Request
from msgspec import Meta, Struct

from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import parse_query, parse_rows, path_id, read_body, service_of
from driftrec.errors import InputError
from driftrec.fields import MAX_VALUE, parse_id, parse_ids, parse_times, parse_type
from driftrec.records import Events, Upload

api = APIRouter(tags=["Events"])

Id = str | int
Time = float | str
Rating = Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)]


class Event(Struct, gc=False):
    """`user` and `item` are required, and unlisted fields are ignored."""

    user: Id | None = None
    item: Id | None = None
    time: Annotated[
        Time | None, Meta(description="Unix seconds, milliseconds or ISO 8601; by default now")
    ] = None
    type: Annotated[str | None, Meta(description="view, purchase, dislike, ...")] = None
    value: Annotated[Rating | None, Meta(description="A rating, for rating models")] = None
    id: Annotated[Id | None, Meta(description="Makes a retry harmless")] = None
    user_id: Annotated[Id | None, Meta(description="Another spelling of user")] = None
    item_id: Annotated[Id | None, Meta(description="Another spelling of item")] = None
    timestamp: Annotated[Time | None, Meta(description="Another spelling of time")] = None
    rating: Annotated[Rating | None, Meta(description="Another spelling of value")] = None


class UploadOptions(Struct):
    upload: Annotated[str, Meta(description="The digest of the file that the batch is from")] = ""
    start: Annotated[int, Meta(ge=0, le=2**53, description="The batch's first row there")] = 0


class Accepted(Struct):
    accepted: int
    duplicates: int
    offset: str


class Progress(Struct):
    rows: int


_EXAMPLE = {"user": "u1", "item": "i9", "type": "purchase", "id": "evt-123"}


@api.post(
    "/events",
    **described(
        content(Accepted, {"accepted": 1, "duplicates": 0, "offset": "42-1767348000000000"}),
        query=options_of(UploadOptions),
        body=content(Event | list[Event], [_EXAMPLE]) | content(Event, media_type=NDJSON),
    ),
)
async def post_events(request: Request) -> Answer:
    """Store and learn up to 10,000 events, all or none: an object, an array, or one a line."""
    query = request.scope["query_string"]
    events = to_columns(parse_rows(await read_body(request), Event), time.time())
    if query:
        events.upload = _upload(parse_query(query, UploadOptions))
    receipt = await service_of(request).write(events)
    duplicates = receipt.duplicates
    return Answer(Accepted(len(events.users) - duplicates, duplicates, str(receipt.position)))


@api.get(
    "/uploads/{digest:path}",
    **described(content(Progress, {"rows": 20000}), path=("digest", "9f86d081884c7d65")),
)
async def get_upload(request: Request) -> Answer:
    """How many rows of a file have been learned, so that `driftrec send` can resume."""
    digest = path_id(request, "digest")
    engine = await service_of(request).read()
    return Answer(Progress(engine.upload_progress(digest)))


def to_columns(rows: list[Event], now: float) -> Events:
    events = Events(
        _required([row.user_id if row.user is None else row.user for row in rows], "user"),
        _required([row.item_id if row.item is None else row.item for row in rows], "item"),
        parse_times([row.timestamp if row.time is None else row.time for row in rows], now),
    )
    types = [row.type for row in rows]
    if any(types):
        events.types = _types(types)
    values = [row.rating if row.value is None else row.value for row in rows]
    if values.count(None) < len(rows):
        events.values = values
    ids = [row.id for row in rows]
    if ids.count(None) < len(rows):
        events.ids = _event_ids(ids)
    return events


def _required(ids: list[Id | None], field: str) -> list[str]:
    if None in ids:
        raise InputError(f"{field} is missing", row=ids.index(None), field=field)
    return parse_ids(ids, field)  # type: ignore[arg-type]


def _event_ids(ids: list[Id | None]) -> list[str | None]:
    if None not in ids:
        return parse_ids(ids, "id")  # type: ignore[arg-type, return-value]
    return [None if id_ is None else parse_id(id_, "id", row) for row, id_ in enumerate(ids)]


def _types(types: list[str | None]) -> list[str]:
    parsed: dict[str | None, str] = {None: ""}
    for row, name in enumerate(types):
        if name not in parsed:
            parsed[name] = parse_type(name or "", "type", row)
    return [parsed[name] for name in types]


def _upload(options: UploadOptions) -> Upload:
    return Upload(parse_id(options.upload, "upload"), options.start)
