"""The arrays that the loops work on, apart from the model's own."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array, Fixed, ItemScratch, PerItem, Scratch, zeros
from driftrec.kernels.histories import (
    DISLIKED,
    POSITIVE,
    SEEN,
    Histories,
    entry_of,
    new_histories,
    positive_count,
    seen_by,
)
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.ranking import Scorer
from driftrec.kernels.scan import Filter
from driftrec.models.base import MAX_HISTORY, Past, Query, new_past
from driftrec.models.trending import TrendingParams, TrendingState, new_trending

LEARNED, KNOWN, SPAN = 0, 1, 2  # in `CommonState.counts`


class Inputs(NamedTuple):
    """The facts, as the loops read them. Columns of events have the names that `Events` gives."""

    items: Array
    times: Array
    types: Array
    values: Array  # may be shorter than the rest
    weights: Array  # by type
    expiry: Array  # by item, as in `Filter`


class CommonState(NamedTuple):
    """What every kind of model has learned beside it."""

    histories: Histories
    trending: TrendingState  # answers for strangers
    known: PerItem  # whether an event with the item has been learned
    pool: PerItem  # the known items, in order
    counts: Fixed
    clock: Fixed  # the latest time of an event
    past: Past
    excluded: ItemScratch
    keys: ItemScratch
    nothing: Scratch  # an empty list of items
    seed: int


def new_common_state(seed: int) -> CommonState:
    return CommonState(
        histories=new_histories(),
        trending=new_trending(TrendingParams()),
        known=zeros(0, np.bool_),
        pool=zeros(0, np.int32),
        counts=zeros(3, np.int64),
        clock=np.array([-1e18]),
        past=new_past(),
        excluded=zeros(0, np.bool_),
        keys=zeros(0, np.int64),
        nothing=zeros(0, np.int32),
        seed=seed,
    )


@inlined
def recall(
    common: CommonState,
    inputs: Inputs,
    scorer: Scorer,
    user: int,
    until: int,
    request_history: Array,
    likeness: bool,
) -> Query:
    """Gather the items of a request, oldest first, and the user's first `until` positive events."""
    past, from_request = common.past, min(len(request_history), MAX_HISTORY)
    for back in range(from_request):
        past.items[back] = request_history[len(request_history) - 1 - back]
        past.times[back], past.weights[back], past.repeats[back] = np.inf, 1, False
    length = max(from_request, min(from_request + until, scorer.history_length))
    for back in range(from_request, length):
        index = until - 1 - back + from_request
        signed, is_repeat = entry_of(common.histories, user, POSITIVE, index)
        position, entry = unsigned(signed), unsigned(back)
        past.items[entry], past.repeats[entry] = inputs.items[position], is_repeat
        if scorer.is_timed:
            past.times[entry] = inputs.times[position]
            past.weights[entry] = inputs.weights[unsigned(inputs.types[position])]
    events = from_request + positive_count(common.histories, user)
    return Query(user, past, length, from_request, events, likeness)


@inlined
def filter_for(
    common: CommonState, inputs: Inputs, user: int, include_seen: bool, now: float
) -> Filter:
    hide_from = DISLIKED if include_seen else SEEN
    seen, span = seen_by(common.histories, user), common.counts[SPAN]
    return Filter(seen, hide_from, common.known, common.excluded, inputs.expiry, now, span)
