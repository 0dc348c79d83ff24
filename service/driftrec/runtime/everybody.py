"""Every user's list, made on all cores while the service goes on."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator

from msgspec import structs

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.queries.lists import make_list
from driftrec.kernels.arrays import spans
from driftrec.kernels.jit import core_count
from driftrec.runtime.replica import Replica
from driftrec.runtime.service import Service
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.lists import Listing, ListRequest
from driftrec.schema.origins import Origin

_SLICE_SECONDS = 0.02  # that writes wait for at most
_MOST_THREADS = 4  # each holds the interpreter for a quarter of its time
_USERS_A_RECALL = 2000

Users = Iterator[tuple[int, str]]


async def lists_of_all(service: Service, request: ListRequest) -> AsyncIterator[list[Listing]]:
    """In parts, for the users who are there at the start and still are at their turn."""
    replica = service.replica
    async with replica.between_entries:
        engine = replica.engine
        names, census = engine.facts.users.names.copy(), engine.facts.parking.take_census()
    async for lists in _lists_of(service, request, names):
        yield lists
    if census:
        names = []
        async for crowd in service.users.everybody(engine, census):
            if len(names := names + crowd.names) >= _USERS_A_RECALL:
                async for lists in _lists_of(service, request, names):
                    yield lists
                names = []
        async for lists in _lists_of(service, request, names):
            yield lists


async def _lists_of(
    service: Service, request: ListRequest, names: list[str]
) -> AsyncIterator[list[Listing]]:
    """Those who are parked at their turn are brought back, and get another."""
    absent: list[str] = []
    async for lists in _lists_in_memory(service.replica, request, enumerate(names), absent):
        yield lists
    for span in spans(len(absent), _USERS_A_RECALL):
        await service.mover.bring_back(absent[span])
        users = service.replica.engine.facts.users
        if back := [
            x for x in absent[span] if (n := users.find(x)) is not None and users.names[n] == x
        ]:
            async for lists in _lists_of(service, request, back):
                yield lists


async def _lists_in_memory(
    replica: Replica, request: ListRequest, users: Users, absent: list[str]
) -> AsyncIterator[list[Listing]]:
    readers: list[Learner | None] = [None] * min(core_count(), _MOST_THREADS)

    async def next_slice(last: list[Learner | None]) -> tuple[list[Learner | None], list[Listing]]:
        async with replica.between_entries:
            facts, learner = (
                replica.engine.facts,
                replica.engine.models.learner_of(request.model or DEFAULT_NAME),
            )
            twins, end = list(map(learner.reader, last)), time.perf_counter() + _SLICE_SECONDS
            work = (
                asyncio.to_thread(_lists, facts, twin, request, users, absent, end)
                for twin in twins
            )
            parts = await asyncio.gather(*work)
        return [*twins], [listing for _, listing in sorted(x for part in parts for x in part)]

    while True:
        # A caller that hangs up must not let learning go on under the threads.
        readers, lists = await asyncio.shield(next_slice(readers))
        if not lists:
            return
        yield lists


def _lists(
    facts: Facts,
    learner: Learner,
    request: ListRequest,
    users: Users,
    absent: list[str],
    end: float,
) -> list[tuple[int, Listing]]:
    lists, origin = [], Origin(request.model or DEFAULT_NAME, "", request.placement)
    for place, name in users:
        if (slot := facts.users.find(name)) is None:
            absent += facts.perhaps_parked([name] if name else [])
        elif facts.users.names[slot] == name:
            listing = make_list(facts, learner, structs.replace(request, user=name), origin)
            lists.append((place, structs.replace(listing, next=None)))
            if time.perf_counter() > end:
                break
    return lists
