"""The catalogue: changing it, replacing it and paging through it."""

from typing import Annotated, Any

from fastapi import APIRouter, Request
from msgspec import Meta, Struct, structs

from driftrec.api.answers import Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import (
    parse_object,
    parse_query,
    parse_rows,
    path_id,
    read_body,
    service_of,
)
from driftrec.api.routes.facts import ITEM, OFFSET, ItemDescription, Stored
from driftrec.api.search import find_items, some_categories
from driftrec.engine.facts.describe import describe_items
from driftrec.engine.queries.filters import passing
from driftrec.kernels.arrays import Steps
from driftrec.schema.fields import MAX_LIST, parse_id
from driftrec.schema.filters import parse_filter
from driftrec.schema.items import ItemChange, ItemInput, parse_item
from driftrec.schema.properties import Kind
from driftrec.schema.records import EndSync, ItemChanges

admin = APIRouter(tags=["Catalogue"])

_ITEMS_A_STEP = 50


class PutOptions(Struct):
    sync: Annotated[str, Meta(description="Hold these back until the sync of this name ends")] = ""


class PageOptions(Struct):
    n: Annotated[int, Meta(ge=1, le=MAX_LIST, description="The length of the page")] = 100
    cursor: Annotated[int, Meta(ge=0, lt=2**31, description="The `next` of the page before")] = 0
    filter: Annotated[str, Meta(description="Only items that pass, as in lists")] = ""
    search: Annotated[
        str, Meta(max_length=200, description="Only items with all these words in the title or id")
    ] = ""


class Page(Struct, omit_defaults=True):
    items: list[ItemDescription]
    properties: Annotated[dict[str, Kind], Meta(description="The kind of each, in all items")]
    categories: Annotated[list[str], Meta(description="Up to 1,000 of those in all items")]
    next: str | None = None


class Updated(Stored):
    updated: int


class Ending(Struct, forbid_unknown_fields=True):
    items: Annotated[int, Meta(ge=1, lt=2**31, description="How many distinct ones were sent")]
    force: Annotated[bool, Meta(description="Even if most of the catalogue is hidden")] = False


class Synced(Updated):
    hidden: Annotated[int, Meta(description="Items that were shown, and are no longer")]


@admin.put(
    "/items",
    **described(
        content(Updated, OFFSET | {"updated": 1}),
        query=options_of(PutOptions),
        body=content(ItemInput | list[ItemInput], [ITEM]),
    ),
)
async def put_items(request: Request) -> Answer:
    """Set the given fields of up to 10,000 items, which need not have events yet.

    A field that is left out keeps its value, and null clears it.
    """
    service, sync = service_of(request), parse_query(request.scope["query_string"], PutOptions).sync
    changes = await service.replica.finish(_parsed(parse_rows(await read_body(request), ItemInput)))
    receipt = await service.write(ItemChanges(changes, parse_id(sync, "sync") if sync else None))
    return Answer(Updated(str(receipt.position), len(changes)))


@admin.get(
    "/items",
    **described(
        content(
            Page,
            {
                "items": [ITEM],
                "properties": {"price": "number"},
                "categories": ["kitchen"],
                "next": "1",
            },
        ),
        query=options_of(PageOptions),
    ),
)
async def get_items(request: Request) -> Answer:
    """A page of the catalogue, hidden items included."""
    service, page = service_of(request), parse_query(request.scope["query_string"], PageOptions)
    facts = (await service.read()).facts
    among = facts.catalogue.catalogued
    if page.filter:
        among = passing(facts.catalogue, parse_filter(page.filter, "filter"), among)
    steps = find_items(facts, among, page.cursor, page.search, page.n + 1)
    slots = await service.replica.finish(steps)
    rows: Any = await service.replica.finish(describe_items(facts, slots[: page.n]))
    following = str(slots[page.n]) if len(slots) > page.n else None
    return Answer(Page(rows, facts.catalogue.kinds(), some_categories(facts), following))


@admin.post(
    "/syncs/{sync:path}",
    **described(
        content(Synced, OFFSET | {"updated": 1, "hidden": 0}),
        path=("sync", "2027-01-31"),
        body=content(Ending, {"items": 1}),
        errors=(409,),
    ),
)
async def end_sync(request: Request) -> Answer:
    """Let the items of `PUT /items?sync=NAME` take effect at once, and hide all others.

    Send those items first: a sync that has not begun cannot end.
    """
    service, ending = service_of(request), parse_object(await read_body(request), Ending)
    receipt = await service.write(EndSync(path_id(request, "sync"), ending.items, ending.force))
    hidden = service.replica.engine.facts.last_sync[1]
    return Answer(Synced(str(receipt.position), ending.items, hidden))


@admin.delete(
    "/syncs/{sync:path}",
    **described(content(Stored, OFFSET), path=("sync", "2027-01-31"), errors=(429,)),
)
async def abandon_sync(request: Request) -> Answer:
    """Give a sync up, and free its memory. A repeat is harmless."""
    receipt = await service_of(request).write(EndSync(path_id(request, "sync"), 0))
    return Answer(Stored(str(receipt.position)))


def _parsed(items: list[Any]) -> Steps[list[ItemChange]]:
    changes = []
    for row, item in enumerate(items):
        changes.append(parse_item(structs.asdict(item), row))
        if row % _ITEMS_A_STEP == 0:
            yield
    return changes
