"""Taking events in."""

from typing import Annotated

from fastapi import APIRouter, Request
from msgspec import Meta, Struct

from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import parse_query, parse_rows, path_id, read_body, service_of
from driftrec.schema.events import EventInput, Upload, parse_events
from driftrec.schema.fields import parse_id

api = APIRouter(tags=["Events"])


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
        body=content(EventInput | list[EventInput], [_EXAMPLE])
        | content(EventInput, media_type=NDJSON),
    ),
)
async def post_events(request: Request) -> Answer:
    """Store and learn up to 10,000 events, all or none: an object, an array, or one a line.

    Fields that are not listed are ignored.
    """
    query = request.scope["query_string"]
    events = parse_events(parse_rows(await read_body(request), EventInput))
    if query:
        events.upload = _upload(parse_query(query, UploadOptions))
    receipt = await service_of(request).write(events)
    duplicates = receipt.duplicates
    return Answer(Accepted(len(events) - duplicates, duplicates, str(receipt.position)))


@api.get(
    "/uploads/{digest:path}",
    **described(content(Progress, {"rows": 20000}), path=("digest", "9f86d081884c7d65")),
)
async def get_upload(request: Request) -> Answer:
    """How many rows of a file have been learned, so that `driftrec send` can resume."""
    digest = path_id(request, "digest")
    engine = await service_of(request).read()
    return Answer(Progress(engine.upload_progress(digest)))


def _upload(options: UploadOptions) -> Upload:
    return Upload(parse_id(options.upload, "upload"), options.start)
