"""The arrays that the loops work on, apart from the model's own."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array, Fixed, ItemScratch, PerEvent, PerItem, Scratch, zeros
from driftrec.kernels.histories import (
    DISLIKED,
    SEEN,
    Histories,
    new_histories,
    positive_count,
    positive_event,
    seen_by,
)
from driftrec.kernels.jit import inlined, kernel, unsigned
from driftrec.kernels.ranking import Scorer
from driftrec.kernels.scan import Filter
from driftrec.models.base import MAX_HISTORY, Past, Query, new_past
from driftrec.models.trending import TrendingParams, TrendingState, new_trending

GONE = -1  # in place of the user of an erased event


class Stream(NamedTuple):
    """Events in the order in which they are learned."""

    users: PerEvent
    items: PerEvent
    times: PerEvent
    types: PerEvent
    values: Fixed  # may be shorter than the rest: most services never send one


def new_stream() -> Stream:
    kinds = (np.int32, np.int32, np.float64, np.int32, np.float64)
    return Stream(*(zeros(0, kind) for kind in kinds))


@kernel
def tally(
    stream: Stream, start: int, stop: int, by_type: Array, by_item: Array, last_active: Array
) -> None:
    """Count these events, and note their users' latest times."""
    for position in range(start, stop):
        by_type[stream.types[position]] += 1
        by_item[stream.items[position]] += 1
        user = stream.users[position]
        last_active[user] = max(last_active[user], stream.times[position])


LEARNED, KNOWN, SPAN = 0, 1, 2  # in `World.counts`


class World(NamedTuple):
    """What every model needs learned beside it."""

    histories: Histories
    trending: TrendingState  # answers for strangers
    known: PerItem  # whether an event with the item has been learned
    pool: PerItem  # the known items, in order
    counts: Fixed
    past: Past
    excluded: ItemScratch
    keys: ItemScratch
    nothing: Scratch  # an empty list of items
    seed: int


def new_world(seed: int) -> World:
    return World(
        histories=new_histories(),
        trending=new_trending(TrendingParams()),
        known=zeros(0, np.bool_),
        pool=zeros(0, np.int32),
        counts=zeros(3, np.int64),
        past=new_past(),
        excluded=zeros(0, np.bool_),
        keys=zeros(0, np.int64),
        nothing=zeros(0, np.int32),
        seed=seed,
    )


class Source(NamedTuple):
    """The facts, as the loops read them."""

    stream: Stream
    weights: Array  # by type
    expiry: Array  # by item, as in `Filter`


@inlined
def recall(
    world: World, source: Source, user: int, lent: Array, scorer: Scorer, likeness: bool
) -> Query:
    """Gather the items that came with a request, oldest first, and the user's latest events."""
    past, stream = world.past, source.stream
    borrowed = min(len(lent), MAX_HISTORY)
    for back in range(borrowed):
        past.items[back], past.times[back] = lent[len(lent) - 1 - back], np.inf
        past.weights[back], past.repeats[back] = 1, False
    own = positive_count(world.histories, user)
    length = max(borrowed, min(borrowed + own, scorer.history_length))
    for back in range(borrowed, length):
        signed, is_repeat = positive_event(world.histories, user, back - borrowed)
        position, entry = unsigned(signed), unsigned(back)
        past.items[entry], past.repeats[entry] = stream.items[position], is_repeat
        if scorer.is_timed:
            past.times[entry] = stream.times[position]
            past.weights[entry] = source.weights[unsigned(stream.types[position])]
    return Query(user, past, length, borrowed, borrowed + own, likeness)


@inlined
def filter_for(world: World, source: Source, user: int, include_seen: bool, now: float) -> Filter:
    hide_from = DISLIKED if include_seen else SEEN
    seen, span = seen_by(world.histories, user), world.counts[SPAN]
    return Filter(seen, hide_from, world.known, world.excluded, source.expiry, now, span)
