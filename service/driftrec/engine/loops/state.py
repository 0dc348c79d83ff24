"""The arrays that the loops work on, apart from the model's own."""

from typing import NamedTuple

import numpy as np

from driftrec.engine.loops.weights import Inputs, praise_of, weight_of
from driftrec.kernels.arrays import Array, Fixed, ItemScratch, PerItem, Scratch, zeros
from driftrec.kernels.clock import UNSET, new_clock
from driftrec.kernels.histories import (
    COUNT,
    DISLIKED,
    OTHER,
    POSITIVE,
    SEEN,
    Histories,
    entry_of,
    new_histories,
    positive_count,
    seen_by,
    seen_state,
)
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.ranking import Scorer
from driftrec.kernels.scan import Filter
from driftrec.models.base import MAX_HISTORY, Past, Query, new_past
from driftrec.models.trending import TrendingParams, TrendingState, new_trending

LEARNED, KNOWN, SPAN, RELEASED = range(4)  # in `CommonState.counts`
MOST_TAKERS = 255
_DISLIKES_SOUGHT = 1024  # among the latest events that are not positive


class CommonState(NamedTuple):
    """What every kind of model has learned beside it."""

    histories: Histories
    trending: TrendingState  # answers for strangers
    takers: PerItem  # how many users have taken the item, up to MOST_TAKERS. With any, it is known
    pool: PerItem  # the known items, in order
    counts: Fixed
    clock: Fixed
    latest: Fixed  # time of any event
    past: Past
    excluded: ItemScratch
    keys: ItemScratch
    nothing: Scratch  # an empty list of items
    seed: int


def new_common_state(seed: int) -> CommonState:
    return CommonState(
        histories=new_histories(),
        trending=new_trending(TrendingParams()),
        takers=zeros(0, np.uint8),
        pool=zeros(0, np.int32),
        counts=zeros(4, np.int64),
        clock=new_clock(),
        latest=np.array([UNSET]),
        past=new_past(),
        excluded=zeros(0, np.bool_),
        keys=zeros(0, np.int64),
        nothing=zeros(0, np.int32),
        seed=seed,
    )


@inlined
def _recall_dislikes(common: CommonState, inputs: Inputs, user: int) -> int:
    histories, disliked, count = common.histories, common.past.disliked, 0
    others = histories.blocks[user, OTHER, COUNT]
    for index in range(others - 1, max(-1, others - 1 - _DISLIKES_SOUGHT), -1):
        position, is_dislike = entry_of(histories, user, OTHER, index)
        if is_dislike and count < len(disliked):
            item = disliked[count] = inputs.items[position]
            common.past.dislike_weights[count] = weight_of(inputs, wide(position))
            count += seen_state(seen_by(histories, user), wide(item)) == DISLIKED
    return wide(count)


@inlined
def recall(
    common: CommonState,
    inputs: Inputs,
    scorer: Scorer,
    user: int,
    until: int,
    request_history: Array,
    purpose: int,
) -> Query:
    """Gather the items of a request, oldest first, and the user's first `until` positive events."""
    past, from_request = common.past, min(len(request_history), MAX_HISTORY)
    for back in range(from_request):
        past.items[back] = request_history[len(request_history) - 1 - back]
        past.times[back], past.weights[back], past.repeats[back] = np.inf, 1, False
        past.praises[back] = 0
    length = max(from_request, min(from_request + until, scorer.history_length))
    for back in range(from_request, length):
        index = until - 1 - back + from_request
        signed, is_repeat = entry_of(common.histories, user, POSITIVE, index)
        position, entry = unsigned(signed), unsigned(back)
        past.items[entry], past.repeats[entry] = inputs.items[position], is_repeat
        if scorer.is_timed:
            past.times[entry] = inputs.times[position]
            past.weights[entry] = weight_of(inputs, position)
            past.praises[entry] = praise_of(inputs, position)
    events = from_request + positive_count(common.histories, user)
    reads_dislikes = scorer.is_timed and scorer.history_length > 0 and user >= 0
    dislikes = _recall_dislikes(common, inputs, user) if reads_dislikes else 0
    return Query(user, past, length, from_request, events, dislikes, purpose)


@inlined
def filter_for(
    common: CommonState,
    inputs: Inputs,
    user: int,
    include_seen: bool,
    now: float,
    is_named: bool,
    allowed: Array,
) -> Filter:
    """Items that the request names are no mistyped ids, however few have taken them."""
    hide_from = DISLIKED if include_seen else SEEN
    seen, span = seen_by(common.histories, user), common.counts[SPAN]
    least = 1 if is_named else wide(inputs.least_takers[0])
    return Filter(
        seen,
        hide_from,
        common.takers,
        inputs.catalogued,
        least,
        common.excluded,
        inputs.expiry,
        inputs.published,
        allowed,
        now,
        span,
    )
