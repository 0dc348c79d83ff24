"""Answering with lists."""

import re
import time
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Request
from msgspec import Meta, Struct

from driftrec.api.answers import Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import (
    parse_object,
    parse_query,
    path_id,
    query_fields,
    read_body,
    service_of,
)
from driftrec.engine import Listing, ListRequest
from driftrec.errors import InputError
from driftrec.fields import MAX_BATCH, MAX_LIST, parse_id, parse_ids, parse_type
from driftrec.store.base import ORIGIN, Position

api = APIRouter(tags=["Lists"])

Ids = Annotated[list[str | int], Meta(max_length=MAX_BATCH)]
Labels = Annotated[list[str], Meta(max_length=MAX_LIST)]


class ListOptions(Struct, forbid_unknown_fields=True):
    n: Annotated[int, Meta(ge=1, le=MAX_LIST, description="The length of the list")] = 10
    include_seen: Annotated[bool, Meta(description="Allow items that the user has seen")] = False
    seen_types: Annotated[Labels | str, Meta(description="Count only these types as seen")] = []
    exclude: Annotated[Ids, Meta(description="Leave these items out")] = []
    category: Annotated[Labels | str, Meta(description="Only items in any of these")] = []
    cursor: Annotated[str | None, Meta(description="The `next` of the page before")] = None
    explain: Annotated[bool, Meta(description="Give each item's reason")] = False
    explore: Annotated[
        float, Meta(ge=0, le=1, description="The share of slots for items with no events yet")
    ] = 0
    after: Annotated[
        str | None, Meta(description="Wait up to 2 seconds until this `offset` is learned")
    ] = None


class ListBody(ListOptions):
    user: str | int | None = None
    history: Annotated[
        Ids, Meta(description="Items, oldest first, added to the user's own for this answer only")
    ] = []
    candidates: Annotated[Ids | None, Meta(description="Rank only these items")] = None


_OFFSET = re.compile(r"([0-9]{1,19})-([0-9]{1,19})")
_QUERY = options_of(ListOptions)
_LISTING = content(
    Listing, {"user": "u1", "items": [{"item": "i3", "score": 1.7}], "source": "model"}
)


@api.get("/recommend/{user:path}", **described(_LISTING, path=("user", "u1"), query=_QUERY))
async def recommend(request: Request) -> Answer:
    """The best items for a user. An unknown user gets what is trending, and is not stored."""
    options, after = _from_query(request.scope["query_string"])
    return await _answer(request, after, user=path_id(request, "user"), **options)


@api.post(
    "/recommend",
    **described(_LISTING, body=content(ListBody, {"history": ["i1", "i2"], "n": 5})),
)
async def recommend_from_body(request: Request) -> Answer:
    """The best items for a user, a guest's clicks or a basket, or the order of given candidates."""
    query_fields(request.scope["query_string"], known=(), lists=())
    body = parse_object(await read_body(request), ListBody)
    return await _answer(
        request,
        _after(body),
        user=None if body.user is None else parse_id(body.user, "user"),
        history=parse_ids(body.history, "history"),
        candidates=body.candidates and parse_ids(body.candidates, "candidates"),
        **_for_engine(body),
    )


@api.get("/similar/{item:path}", **described(_LISTING, path=("item", "i9"), query=_QUERY))
async def similar(request: Request) -> Answer:
    """Items like this one. An unknown item gets what is trending."""
    options, after = _from_query(request.scope["query_string"])
    return await _answer(request, after, similar_to=path_id(request, "item"), **options)


@api.get("/trending", **described(_LISTING, query=_QUERY))
async def trending(request: Request) -> Answer:
    """The items with the most recent interest."""
    options, after = _from_query(request.scope["query_string"])
    return await _answer(request, after, **options)


async def _answer(request: Request, after: Position, **question: Any) -> Answer:
    engine = await service_of(request).read(after)
    return Answer(engine.recommend(ListRequest(now=time.time(), **question)))


@lru_cache(256)  # an app sends the same few queries, and parsing one costs as much as the list
def _from_query(query: bytes) -> tuple[dict[str, Any], Position]:
    options = parse_query(query, ListOptions, lists=("seen_types", "exclude", "category"))
    return _for_engine(options), _after(options)


def _for_engine(options: ListOptions) -> dict[str, Any]:
    types = [name for names in _listed(options.seen_types) for name in names.split(",")]
    return {
        "n": options.n,
        "include_seen": options.include_seen,
        "seen_types": [parse_type(name, "seen_types") for name in types],
        "exclude": parse_ids(options.exclude, "exclude"),
        "category": _listed(options.category),
        "cursor": options.cursor,
        "explain": options.explain,
        "explore": options.explore,
    }


def _listed(labels: list[str] | str) -> list[str]:
    return [labels] if isinstance(labels, str) else labels


def _after(options: ListOptions) -> Position:
    if options.after is None:
        return ORIGIN
    if not (offset := _OFFSET.fullmatch(options.after)):
        raise InputError("after is not the `offset` of an earlier answer", field="after")
    return Position(int(offset[1]), int(offset[2]))
