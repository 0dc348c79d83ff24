"""The loops behind every list."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.engine.loops.state import CommonState, filter_for, recall
from driftrec.engine.loops.weights import Inputs
from driftrec.kernels.arrays import Array
from driftrec.kernels.bitmaps import ALL, WORD
from driftrec.kernels.histories import COUNT, OTHER, POSITIVE, Histories, entry_of, positive_count
from driftrec.kernels.jit import inlined, kernel, threaded, unsigned
from driftrec.kernels.keys import count_above, item_of, move_best_first, score_of
from driftrec.kernels.lanes import lowest_bit
from driftrec.kernels.ranking import add_candidate, clear_query
from driftrec.kernels.scan import collect_best, is_allowed
from driftrec.models.base import NEXT_ITEMS, TOGETHER, prepare, rescore

NO_LIST = -1
NONE = np.zeros(0, np.int32)  # an empty list of items


class Selection(NamedTuple):
    """A request for a list, with slots in place of ids."""

    user: int  # -1 for none
    request_history: Array  # items added to the user's history, oldest first
    among: Array  # the distinct items to choose from; empty for all
    excluded: Array
    include_seen: bool
    purpose: int  # as in `Query`. A list of what is taken together is not rescored
    now: float
    as_stranger: bool = False  # answer even for a user with no history
    allowed: Array = ALL  # a bitmap of the items that the request's filters let through
    are_new: bool = False  # `among` has up to MOST_NEW items with no events, to be scored anyway


@inlined
def _write(keys: Array, start: int, stop: int, items: Array, scores: Array) -> None:
    """Write keys[start:stop] in order from `start`, with scores below the entry before them."""
    for index in range(start, stop):
        place = start + count_above(keys, start, stop, keys[index])
        if place < len(items):
            items[place], scores[place] = item_of(keys[index]), score_of(keys[index])
    if 0 < start < min(stop, len(items)):
        excess = max(np.float32(0), scores[start] - scores[start - 1])
        for place in range(start, min(stop, len(items))):
            scores[place] = min(scores[place] - excess, scores[place - 1])


@inlined
def _mark(common: CommonState, items: Array, excluded: bool) -> None:
    for index in range(len(items)):
        common.excluded[items[index]] = excluded


@threaded
def answer(
    model: Any,
    common: CommonState,
    inputs: Inputs,
    selection: Selection,
    items: Array,
    scores: Array,
) -> int:
    """Fill `items` and `scores` with the best eligible items. Returns their number, or NO_LIST."""
    scorer, keys = model.scorer, common.keys
    history, purpose = selection.request_history, selection.purpose
    user = selection.user if purpose == NEXT_ITEMS else -1  # else only what they have seen counts
    until = positive_count(common.histories, user)
    query = recall(common, inputs, scorer, user, until, history, purpose)
    clear_query(scorer)
    if not (query.events or query.dislikes or selection.as_stranger) or not prepare(model, query):
        return NO_LIST
    if not len(items):
        return 0
    for index in range(len(selection.among) if selection.are_new else 0):
        add_candidate(scorer, unsigned(selection.among[index]))
    only = filter_for(
        common,
        inputs,
        selection.user,
        selection.include_seen,
        selection.now,
        len(selection.among) > 0,
        selection.allowed,
    )
    shortlist = 0 if purpose == TOGETHER else scorer.shortlist
    _mark(common, selection.excluded, True)
    count = collect_best(scorer, only, keys, max(len(items), shortlist), selection.among)
    _mark(common, selection.excluded, False)
    shortlist = min(shortlist, count)
    if count > shortlist > 0:
        move_best_first(keys, count, shortlist)
    if shortlist:
        rescore(model, query, keys, shortlist)
    if shortlist > len(items):
        move_best_first(keys, shortlist, len(items))
        count = shortlist = len(items)
    _write(keys, 0, shortlist, items, scores)
    _write(keys, shortlist, count, items, scores)
    return count


@kernel
def without_events(
    common: CommonState, inputs: Inputs, selection: Selection, turn: int, items: Array
) -> int:
    """Fill `items` from those of `among`, or else of the catalogue, that have no learned event.

    `turn` says where among them to start.
    """
    among, new, total = selection.among, common.keys, 0
    for index in range(len(among)):
        new[unsigned(total)] = among[index]
        total += not common.takers[unsigned(among[index])]
    allowed, catalogued = selection.allowed, inputs.catalogued
    for word in range(0 if len(among) else len(allowed) or len(catalogued)):
        bits = catalogued[word] & (allowed[word] if len(allowed) else -1)
        while bits:
            item = new[unsigned(total)] = word * WORD + lowest_bit(bits)
            total, bits = total + (not common.takers[unsigned(item)]), bits & bits - 1
    user, now = selection.user, selection.now
    only = filter_for(common, inputs, user, selection.include_seen, now, True, allowed)
    _mark(common, selection.excluded, True)
    count = 0
    for index in range(total):
        if count == len(items):
            break
        items[count] = new[(turn + index) % total]
        count += is_allowed(only, items[count])
    _mark(common, selection.excluded, False)
    return count


@kernel
def items_of_types(
    histories: Histories, inputs: Inputs, user: int, is_wanted: Array, items: Array
) -> int:
    """Fill `items` with those of a user's events of the flagged types. Returns their number."""
    count = 0
    for kind in (POSITIVE, OTHER):
        for index in range(histories.blocks[user, kind, COUNT]):
            position = unsigned(entry_of(histories, user, kind, index)[0])
            if is_wanted[unsigned(inputs.types[position])]:
                items[unsigned(count)] = inputs.items[position]
                count += 1
    return count
