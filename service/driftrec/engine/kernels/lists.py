"""The loop behind every list."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.engine.kernels.world import Source, World, filter_for, recall
from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, kernel
from driftrec.kernels.keys import count_above, item_of, move_best_first, score_of
from driftrec.kernels.ranking import clear_query
from driftrec.kernels.scan import NO_CEILING, NO_FLOOR, collect, is_allowed
from driftrec.models.base import prepare, rescore

NO_LIST = -1


class Question(NamedTuple):
    user: int  # -1 for none
    lent: Array  # items added to the user's history, oldest first
    among: Array  # the distinct items to choose from; empty for all
    excluded: Array
    include_seen: bool
    likeness: bool  # as in `Asker`; such a list is not rescored
    now: float
    as_stranger: bool = False  # answer even for an asker with no history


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
def _mark(world: World, items: Array, excluded: bool) -> None:
    for index in range(len(items)):
        world.excluded[items[index]] = excluded


@kernel
def answer(
    model: Any, world: World, source: Source, question: Question, items: Array, scores: Array
) -> int:
    """Fill `items` and `scores` with the best eligible items. Returns their number, or NO_LIST."""
    scorer, keys = model.scorer, world.keys
    asker = recall(world, source, question.user, question.lent, scorer, question.likeness)
    clear_query(scorer)
    if not (asker.events or question.as_stranger) or not prepare(model, asker):
        return NO_LIST
    if not len(items):
        return 0
    only = filter_for(world, source, question.user, question.include_seen, question.now)
    shortlist = 0 if question.likeness else scorer.shortlist
    _mark(world, question.excluded, True)
    count = collect(
        scorer, only, question.among, keys, max(len(items), shortlist), NO_FLOOR, NO_CEILING
    )
    _mark(world, question.excluded, False)
    shortlist = min(shortlist, count)
    if count > shortlist > 0:
        move_best_first(keys, count, shortlist)
    if shortlist:
        rescore(model, asker, keys, shortlist)
    if shortlist > len(items):
        move_best_first(keys, shortlist, len(items))
        count = shortlist = len(items)
    _write(keys, 0, shortlist, items, scores)
    _write(keys, shortlist, count, items, scores)
    return count


@kernel
def first_allowed(world: World, source: Source, question: Question, items: Array) -> int:
    """Fill `items` with the first of `among` that may be listed but have no learned event."""
    only = filter_for(world, source, question.user, question.include_seen, question.now)
    _mark(world, question.excluded, True)
    count = 0
    for index in range(len(question.among)):
        item = question.among[index]
        if count == len(items):
            break
        if not world.known[item] and is_allowed(only, item):
            items[count] = item
            count += 1
    _mark(world, question.excluded, False)
    return count
