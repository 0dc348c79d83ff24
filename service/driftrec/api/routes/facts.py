"""Users and items: merges, look-ups, erasure and the export."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import StreamingResponse
from msgspec import Meta, Struct

from driftrec import host_clock
from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described
from driftrec.api.parsing import parse_rows, path_id, read_body, service_of
from driftrec.api.shapes import StoredItem, StoredUser
from driftrec.runtime import exporting
from driftrec.schema.exports import Fact, parse_restore
from driftrec.schema.fields import parse_id
from driftrec.schema.items import ItemInput
from driftrec.schema.records import EraseItem, EraseUser, Merge, Restore

api = APIRouter(tags=["Users and items"])
admin = APIRouter(tags=["Users and items"])


class Login(Struct, forbid_unknown_fields=True, rename={"guest": "from"}):
    guest: str | int
    into: str | int


class Stored(Struct):
    offset: str


class ItemDescription(ItemInput):  # type: ignore[misc]
    """All that the catalogue holds of an item."""


class Erased(Stored):
    purged_by: Annotated[int, Meta(description="When the store no longer holds the id (Unix time)")]


OFFSET = {"offset": "42-1767348000000000"}
_ERASED = content(Erased, OFFSET | {"purged_by": 1767348610})
ITEM = {"item": "i9", "title": "Teapot", "categories": ["kitchen"], "properties": {"price": 24}}
_USER = {"user": "u1", "aliases": ["guest-7"], "events": [{"item": "i9", "time": 1767348000.0}]}


@api.post(
    "/merge",
    **described(
        content(Stored, OFFSET),
        body=content(Login | list[Login], {"from": "guest-7", "into": "u1"}),
        errors=(409,),
    ),
)
async def merge(request: Request) -> Answer:
    """Move a guest's history to a user. The guest's later events follow; a repeat is harmless.

    Of an array of merges, those whose guest already belongs to another user are passed over.
    """
    body = await read_body(request)
    merges = [
        Merge(parse_id(login.guest, "from", row), parse_id(login.into, "into", row))
        for row, login in enumerate(parse_rows(body, Login))
    ]
    record = (
        merges[0] if len(merges) == 1 and body.rstrip()[-1:] != b"]" else Restore(merges=merges)
    )
    return Answer(Stored(str((await service_of(request).write(record)).position)))


@admin.get(
    "/users/{user:path}",
    **described(content(StoredUser, _USER), path=("user", "u1"), errors=(404,)),
)
async def get_user(request: Request) -> Answer:
    """All that is stored about a user."""
    user, service = path_id(request, "user"), service_of(request)
    await service.read()
    await service.recall([user])
    steps = service.replica.engine.describe_user(user)
    return _found(await service.replica.finish(steps), "user")


@admin.get(
    "/items/{item:path}",
    **described(
        content(StoredItem, ITEM | {"expires": None, "events": 3}),
        path=("item", "i9"),
        errors=(404,),
    ),
)
async def get_item(request: Request) -> Answer:
    """All that is stored about an item."""
    item = path_id(request, "item")
    return _found((await service_of(request).read()).describe_item(item), "item")


@admin.delete(
    "/users/{user:path}", **described(_ERASED, path=("user", "u-gone"), errors=(409, 429))
)
async def erase_user(request: Request) -> Answer:
    """Erase a user, with any merged guests, whose own ids are refused. A repeat is harmless."""
    record = EraseUser(path_id(request, "user"), host_clock.now(), refuses_guest=True)
    return await _erase(request, record)


@admin.delete(
    "/items/{item:path}", **described(_ERASED, path=("item", "i-gone"), errors=(409, 429))
)
async def erase_item(request: Request) -> Answer:
    """Erase an item and its events. To take it out of lists for a while, hide it instead."""
    return await _erase(request, EraseItem(path_id(request, "item"), host_clock.now()))


@admin.get("/export", **described(content(str, '{"kind":"export","format":2}\n', NDJSON)))
async def export(request: Request) -> StreamingResponse:
    """The settings and all the stored facts as JSON Lines, which `driftrec send` restores."""
    service = service_of(request)
    await service.read()
    return StreamingResponse(exporting.export(service.replica, service.users), media_type=NDJSON)


@admin.post(
    "/restore",
    **described(
        content(Stored, OFFSET),
        body=content(list[Fact], [{"kind": "merge", "from": "guest-7", "into": "u1"}]),
    ),
)
async def restore(request: Request) -> Answer:
    """Add the rows of an export that are no events, as far as the service lacks them.

    `driftrec send` does that. Nothing is overwritten, and no erased id comes back.
    """
    record = parse_restore(parse_rows(await read_body(request), Fact))  # type: ignore[arg-type]
    return Answer(Stored(str((await service_of(request).write(record)).position)))


def _found(description: dict[str, Any] | None, kind: str) -> Answer:
    if description is None:
        raise HTTPException(404, f"nothing is stored about this {kind}")
    return Answer(description)


async def _erase(request: Request, record: EraseUser | EraseItem) -> Answer:
    service = service_of(request)
    receipt = await service.write(record)
    purged_by = math.ceil(host_clock.now() + service.snapshots.purge_seconds())
    return Answer(Erased(str(receipt.position), purged_by))
