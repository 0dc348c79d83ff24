"""Answering with lists."""

from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from msgspec import Meta, Struct, structs

from driftrec import host_clock
from driftrec.api import tokens
from driftrec.api.answers import NDJSON, Answer
from driftrec.api.openapi import content, described, options_of
from driftrec.api.parsing import (
    parse_object,
    parse_query,
    path_id,
    query_fields,
    read_body,
    service_of,
)
from driftrec.engine.engine import Engine
from driftrec.engine.queries.batches import make_lists
from driftrec.errors import InputError, OverloadedError, UnavailableError
from driftrec.runtime.everybody import lists_of_all
from driftrec.runtime.service import Service
from driftrec.schema.fields import MAX_LIST
from driftrec.schema.lists import (
    REPEATABLE,
    AllBody,
    BatchedList,
    ListBody,
    Listing,
    ListQuery,
    ListRequest,
    SimilarQuery,
    parse_batch,
    parse_list_options,
)
from driftrec.store.base import ORIGIN, Position

browser = APIRouter(tags=["Lists"])
admin = APIRouter(tags=["Lists"])

_QUERY = options_of(ListQuery)
_LISTING = content(
    Listing,
    {
        "user": "u1",
        "items": [{"item": "i3", "score": 1.7}],
        "source": "model",
        "model": "default",
        "recommendation": "3f09c~default~~",
    },
)


@browser.get(
    "/recommend/{user:path}",
    **described(_LISTING, errors=(409,), path=("user", "u1"), query=_QUERY),
)
async def recommend(request: Request) -> Answer:
    """The best items for a user. An unknown user gets what is trending, and is not stored."""
    return await _answer(request, _for_user(request))


@browser.post(
    "/recommend",
    **described(_LISTING, errors=(409,), body=content(ListBody, {"history": ["i1", "i2"], "n": 5})),
)
async def recommend_from_body(request: Request) -> Answer:
    """The best items for a user, a guest's clicks or a basket, or the order of given candidates."""
    query_fields(request.scope["query_string"], known=(), lists=())
    body = parse_object(await read_body(request), ListBody)
    options = parse_list_options(structs.asdict(body))
    return await _answer(request, ListRequest(now=host_clock.now(), **options))


@browser.get(
    "/similar/{item:path}",
    **described(_LISTING, errors=(409,), path=("item", "i9"), query=options_of(SimilarQuery)),
)
async def similar(request: Request) -> Answer:
    """Items like this one, or taken with it. An unknown item gets what is trending."""
    return await _answer(request, _for_item(request))


@browser.get("/trending", **described(_LISTING, errors=(409,), query=_QUERY))
async def trending(request: Request) -> Answer:
    """The items with the most recent interest."""
    return await _answer(request, _for_anybody(request))


class Batch(Struct, forbid_unknown_fields=True):
    requests: Annotated[list[BatchedList], Meta(max_length=MAX_LIST)]
    distinct: Annotated[bool, Meta(description="No item is in two lists")] = False


class Lists(Struct):
    lists: list[Listing]


@browser.post(
    "/recommend/batch",
    **described(
        content(Lists),
        errors=(409,),
        body=content(Batch, {"requests": [{"user": "u1"}, {"similar_to": "i9"}], "distinct": True}),
    ),
)
async def recommend_batch(request: Request) -> Answer:
    """Several lists, such as the carousels of a page. The earlier ones get first pick."""
    query_fields(request.scope["query_string"], known=(), lists=())
    service, batch = service_of(request), parse_object(await read_body(request), Batch)
    requests = parse_batch(map(structs.asdict, batch.requests), host_clock.now())
    engine = await service.read(
        Position(*max((x.after or ORIGIN for x in requests), default=ORIGIN))
    )
    users = {each.user for each in requests if each.user is not None}
    while True:
        await _recall(service, users)
        if "user" in request.scope:
            _check_token(request, engine, requests)
        away = engine.facts.perhaps_parked(users)
        lists = await service.replica.finish(make_lists(engine, requests, batch.distinct))
        if set(away).issuperset(engine.facts.perhaps_parked(users)):  # none has left meanwhile
            break
    for listing in lists:
        service.served.note(engine.facts, listing, host_clock.now())
    return Answer(Lists(lists))


@admin.post(
    "/recommend/all",
    **described(
        content(Listing, media_type=NDJSON), errors=(409,), body=content(AllBody, {"n": 5})
    ),
)
async def recommend_all(request: Request) -> StreamingResponse:
    """Every user's list, one a line. The header `X-Total-Count` says how many to expect."""
    service = service_of(request)
    options = parse_list_options(structs.asdict(parse_object(await read_body(request), AllBody)))
    engine = await service.read(Position(*options.get("after", ORIGIN)))
    wanted = ListRequest(now=host_clock.now(), **options)
    engine.recommend(wanted)  # a bad option gets its own status
    headers = {"X-Total-Count": str(engine.facts.user_count)}
    return StreamingResponse(_lines(service, wanted), 200, headers, NDJSON)


def _for_user(request: Request) -> ListRequest:
    options = _from_query(request.scope["query_string"])
    return ListRequest(now=host_clock.now(), user=path_id(request, "user"), **options)


def _for_item(request: Request) -> ListRequest:
    options = _from_query(request.scope["query_string"], SimilarQuery)
    return ListRequest(now=host_clock.now(), similar_to=path_id(request, "item"), **options)


def _for_anybody(request: Request) -> ListRequest:
    return ListRequest(now=host_clock.now(), **_from_query(request.scope["query_string"]))


READERS = {"/recommend/": _for_user, "/similar/": _for_item, "/trending": _for_anybody}


def answer_at_once(request: Request, wanted: ListRequest) -> Answer | None:
    """None if the list has to wait for a write to be learned, or for a parked user."""
    service = service_of(request)
    if wanted.after or not service.can_answer(wanted.user):
        return None
    return _listed(request, service, wanted)


async def _answer(request: Request, wanted: ListRequest) -> Answer:
    service = service_of(request)
    await service.read(Position(*wanted.after or ORIGIN))
    if wanted.user is not None:
        await _recall(service, [wanted.user])
    return _listed(request, service, wanted)


def _listed(request: Request, service: Service, wanted: ListRequest) -> Answer:
    engine = service.replica.engine
    if "user" in request.scope:
        _check_token(request, engine, [wanted])
    listing = engine.recommend(wanted)
    service.served.note(engine.facts, listing, wanted.now)
    return Answer(listing)


async def _recall(service: Service, users: Collection[str]) -> None:
    with suppress(UnavailableError, OverloadedError):  # then they get what is trending
        await service.recall(users)


def _check_token(request: Request, engine: Engine, wanted: list[ListRequest]) -> None:
    holder = request.scope["user"]
    if len(wanted) > tokens.MAX_LISTS:
        raise InputError(f"a token may ask for up to {tokens.MAX_LISTS} lists at once")
    for each in wanted:
        if each.user is not None:
            tokens.check_own(engine, holder, each.user)
    entries = sum(each.n for each in wanted)
    request.scope["tokens"].charge(holder, entries // (4 * tokens.ROWS_A_REQUEST), may_refuse=False)


async def _lines(service: Service, wanted: ListRequest) -> AsyncIterator[bytes]:
    async for lists in lists_of_all(service, wanted):
        for listing in lists:
            service.served.note(service.replica.engine.facts, listing, wanted.now)
        yield msgspec.json.Encoder().encode_lines(lists)


@lru_cache(256)  # an app sends the same few queries, and parsing one costs as much as the list
def _from_query(query: bytes, shape: Any = ListQuery) -> dict[str, Any]:
    return parse_list_options(structs.asdict(parse_query(query, shape, REPEATABLE)))
