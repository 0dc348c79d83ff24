"""Every user's list, made on all cores while the service goes on."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator

from msgspec import structs

from driftrec.engine.facts.facts import Facts
from driftrec.engine.learners.learner import Learner
from driftrec.engine.queries.lists import make_list
from driftrec.kernels.jit import core_count
from driftrec.runtime.replica import Replica
from driftrec.schema.fields import DEFAULT_NAME
from driftrec.schema.lists import Listing, ListRequest
from driftrec.schema.origins import Origin

_SLICE_SECONDS = 0.02  # that writes wait for at most
_MOST_THREADS = 4  # each holds the interpreter for a quarter of its time

Users = Iterator[tuple[int, str]]


async def lists_of_all(replica: Replica, request: ListRequest) -> AsyncIterator[list[Listing]]:
    """In parts, for the users who are there at the start and still are at their turn."""
    names = replica.engine.facts.users.names.copy()
    users = enumerate(names)
    readers: list[Learner | None] = [None] * min(core_count(), _MOST_THREADS)

    async def next_slice(last: list[Learner | None]) -> tuple[list[Learner | None], list[Listing]]:
        async with replica.between_entries:
            facts, learner = (
                replica.engine.facts,
                replica.engine.models.learner_of(request.model or DEFAULT_NAME),
            )
            twins, end = list(map(learner.reader, last)), time.perf_counter() + _SLICE_SECONDS
            work = (asyncio.to_thread(_lists, facts, twin, request, users, end) for twin in twins)
            parts = await asyncio.gather(*work)
        return [*twins], [listing for _, listing in sorted(x for part in parts for x in part)]

    while True:
        # A caller that hangs up must not let learning go on under the threads.
        readers, lists = await asyncio.shield(next_slice(readers))
        if not lists:
            return
        yield lists


def _lists(
    facts: Facts, learner: Learner, request: ListRequest, users: Users, end: float
) -> list[tuple[int, Listing]]:
    lists, origin = [], Origin(request.model or DEFAULT_NAME, "", request.placement)
    for slot, name in users:
        if name and facts.users.find(name) == slot:
            listing = make_list(facts, learner, structs.replace(request, user=name), origin)
            lists.append((slot, structs.replace(listing, next=None)))
            if time.perf_counter() > end:
                break
    return lists
