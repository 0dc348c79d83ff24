"""Taking events in."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from msgspec import Meta, Struct
from xxhash import xxh3_64_hexdigest

from driftrec.api import tokens
from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import parse_query, path_id, read_body, service_of
from driftrec.api.payloads import Payload, parse_browser_payload, parse_payload
from driftrec.errors import InputError
from driftrec.schema.events import EventInput, Upload
from driftrec.schema.fields import parse_id
from driftrec.schema.ratings import parse_scale
from driftrec.schema.records import Restore

api = APIRouter(tags=["Events"])
browser = APIRouter(tags=["Events"])


class BatchOptions(Struct):
    rating_scale: Annotated[
        str, Meta(description="Of these events, such as 1,10, if it is not the service's")
    ] = ""
    upload: Annotated[str, Meta(description="The digest of the file that the batch is from")] = ""
    start: Annotated[int, Meta(ge=0, le=2**53, description="The batch's first row there")] = 0
    last: Annotated[bool, Meta(description="Whether it is that file's last batch")] = False
    skip_held: Annotated[bool, Meta(description="Skip the rows that equal stored events")] = False
    keep_impressions: Annotated[bool, Meta(description="Store every one, as a restore does")] = (
        False
    )
    token: Annotated[str, Meta(description="For a beacon, which cannot send it as a header")] = ""


class Accepted(Struct, omit_defaults=True):
    accepted: int
    duplicates: int
    offset: str
    dropped: Annotated[int, Meta(description="Events that retention has dropped")] = 0
    skipped: Annotated[int, Meta(description="Rows that are about nobody, or no item")] = 0


class Progress(Struct):
    rows: int


_EXAMPLE = {"user": "u1", "item": "i9", "type": "purchase", "id": "evt-123"}


@browser.post(
    "/events",
    **described(
        content(Accepted, {"accepted": 1, "duplicates": 0, "offset": "42-1767348000000000"}),
        query=options_of(BatchOptions),
        body=content(EventInput | list[EventInput], [_EXAMPLE])
        | content(EventInput, media_type=NDJSON),
    ),
)
async def post_events(request: Request) -> Answer:
    """Store and learn up to 10,000 events, all or none: an object, an array, or one a line.

    Fields may also have the names that they have in files and in trackers' payloads, such as
    `userId` or `properties.products`. Others are ignored.
    """
    service, query = service_of(request), request.scope["query_string"]
    options = parse_query(query, BatchOptions) if query else None
    is_exact = bool(options and options.upload)
    if (holder := request.scope.get("user")) is None:
        events, merges, skipped = parse_payload(await read_body(request), is_exact)
    else:
        events, merges, skipped = await _from_browser(request, holder, options)
    if options:
        events.thins_impressions = not options.keep_impressions
        if options.upload or options.start:
            events.upload = Upload(parse_id(options.upload, "upload"), options.start, options.last)
        events.skips_held = options.skip_held
        if options.rating_scale:
            own = (await service.read()).settings.rating_scale
            events.convert_ratings(parse_scale(options.rating_scale), own)
    receipt = await service.write(events)
    duplicates, position = receipt.duplicates, receipt.position
    if merges := [merge for merge in merges if service.replica.engine.is_new(merge)]:
        position = (await service.write(Restore(merges=merges))).position
    return Answer(
        Accepted(len(events) - duplicates, duplicates, str(position), receipt.retired, skipped)
    )


async def _from_browser(request: Request, holder: str, options: BatchOptions | None) -> Payload:
    if options and options != BatchOptions(token=options.token):
        raise HTTPException(403, "a token cannot use the options of a batch")
    body = await read_body(request)
    payload, engine = parse_browser_payload(body, holder), await service_of(request).read()
    await service_of(request).recall([holder])
    events = payload.events
    if len(events) > tokens.MAX_EVENTS:
        raise InputError(f"a token may send up to {tokens.MAX_EVENTS} events at once")
    for user in {holder, *events.users}:
        tokens.check_own(engine, holder, user)
    events.types = events.types and tokens.allowed_types(engine, events.types)
    request.scope["tokens"].charge(holder, len(events) / tokens.ROWS_A_REQUEST, may_refuse=False)
    if events.ids:  # or one user could use up the id of another's next event
        events.ids = [id_ and f"{xxh3_64_hexdigest(holder.encode())}/{id_}" for id_ in events.ids]
    return payload


@api.get(
    "/uploads/{digest:path}",
    **described(content(Progress, {"rows": 20000}), path=("digest", "9f86d081884c7d65")),
)
async def get_upload(request: Request) -> Answer:
    """How many rows of a file have been learned, so that `driftrec send` can resume."""
    digest = path_id(request, "digest")
    engine = await service_of(request).read()
    return Answer(Progress(engine.upload_progress(digest)))
