"""The test-then-train loop. The service, replay and builds all run this one."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.engine.loops.ahead import CACHED_ITEMS, STAGES, look_ahead
from driftrec.engine.loops.state import (
    KNOWN,
    LEARNED,
    SPAN,
    CommonState,
    Inputs,
    filter_for,
    recall,
)
from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.draws import draw
from driftrec.kernels.histories import (
    POSITIVE,
    SEEN,
    Histories,
    cells_needed,
    count_before,
    entry_of,
    positive_count,
    record,
    seen_by,
    seen_state,
)
from driftrec.kernels.jit import inlined, kernel, threaded, wide
from driftrec.kernels.keys import count_above, item_of, key_of
from driftrec.kernels.ranking import clear_query, score
from driftrec.kernels.scan import NO_FLOOR, Filter, Search, collect, is_eligible
from driftrec.models.base import DAY, Event, Pool, Query, learn, predict, prepare, rescore
from driftrec.models.trending import add_heat

UNSCORED, MISS = -1, 0  # beside the ranks, which start at 1
_QUICK_SECONDS = DAY  # within this, a user's repeats of an item add no popularity
_QUICK_EVENTS = 128


class Plan(NamedTuple):
    """What a pass over events does."""

    ranks: Array  # one for each event of the pass, to be filled in; empty to rank nothing
    k: int = 100  # a rank beyond this is a miss
    include_seen: bool = False
    fallback: bool = True  # strangers get trending
    learn: bool = True
    now: float = 0.0  # for expiry
    # By position, and filled in beside the ranks unless they are empty:
    predictions: Array = np.zeros(0)  # the predicted rating
    choices: Array = np.zeros(0, np.int32)  # the number of eligible items


@inlined
def _rank(model: Any, common: CommonState, query: Query, only: Filter, item: int, k: int) -> int:
    scorer, keys = model.scorer, common.keys
    key, above = key_of(score(scorer, item), item), scorer.shortlist
    if scorer.shortlist:
        count = collect(
            scorer, only, keys, Search(scorer.shortlist, NO_FLOOR, key, common.nothing, 1)
        )
        if count_above(keys, 0, count, key) < count:
            rescore(model, query, keys, count)
            for index in range(count):
                if item_of(keys[index]) == item:
                    above = count_above(keys, 0, count, keys[index])
    if scorer.shortlist <= above < k:
        above = collect(scorer, only, keys, Search(k, key, key, common.nothing, 1))
    return above + 1 if above < k else MISS


@inlined
def _count_eligible(common: CommonState, only: Filter) -> int:
    """The known items, less those that the user's own events hide."""
    count, seen = int(common.counts[KNOWN]), only.seen
    for cell in range(seen.first_line * WIDTH, (seen.first_line + seen.lines) * WIDTH):
        item = wide(abs(seen.cells[cell]) - 1)
        count -= item >= 0 and common.known[item] and seen_state(seen, item) >= only.hide_from
    return count


@inlined
def _popularity_weight(
    histories: Histories, inputs: Inputs, user: int, until: int, position: int
) -> tuple[float, int]:
    """What a repeat adds to popularity, and how many quick repeats were learned before it.

    It adds only what it weighs above those, so a purchase after a view counts and a flood does not.
    """
    time, heaviest, quick_repeats = inputs.times[position], 0.0, 0
    end = min(positive_count(histories, user), until + _QUICK_EVENTS // 2)  # if it came late
    for back in range(end):
        other, _ = entry_of(histories, user, POSITIVE, end - 1 - back)
        if inputs.times[other] < time - _QUICK_SECONDS:
            break
        if back == _QUICK_EVENTS:
            return 0.0, quick_repeats
        is_near = inputs.times[other] <= time + _QUICK_SECONDS
        if is_near and inputs.items[other] == inputs.items[position]:
            heaviest = max(heaviest, inputs.weights[inputs.types[other]])
            quick_repeats += 1
    return max(0.0, inputs.weights[inputs.types[position]] - heaviest), quick_repeats


@inlined
def _learn(
    model: Any,
    common: CommonState,
    inputs: Inputs,
    query: Query,
    until: int,
    position: int,
    is_repeat: bool,
) -> None:
    histories, counts = common.histories, common.counts
    item, weight = wide(inputs.items[position]), inputs.weights[inputs.types[position]]
    popularity_weight, quick_repeats = weight, 0
    if is_repeat:
        popularity_weight, quick_repeats = _popularity_weight(
            histories, inputs, query.user, until, position
        )
    event = Event(
        item,
        inputs.times[position],
        weight,
        popularity_weight,
        quick_repeats,
        inputs.values[position] if position < len(inputs.values) else np.nan,
        is_repeat,
        not common.known[item],
        counts[LEARNED],
        draw(draw(np.uint64(common.seed), 0), counts[LEARNED]),
    )
    if event.is_new_item:
        common.known[item], common.pool[counts[KNOWN]] = True, item
        counts[KNOWN] += 1
        counts[SPAN] = max(counts[SPAN], item + 1)
    learn(model, query, event, Pool(common.pool, counts[KNOWN], seen_by(histories, query.user)))
    add_heat(common.trending.trend, common.trending.scorer, event)
    counts[LEARNED] += 1


@threaded
def run(
    model: Any, common: CommonState, inputs: Inputs, positions: Array, users: Array, plan: Plan
) -> int:
    """Rank, then learn, these events of these users. Returns how many the histories had room for.

    A late event is learned from the history that came before it in time, and takes its place there.
    """
    histories = common.histories
    for index in range(len(positions)):
        position, user = wide(positions[index]), wide(users[index])
        if common.counts[KNOWN] > CACHED_ITEMS and index + STAGES < len(positions):
            look_ahead(model, histories, inputs, positions, users, index)
        if plan.learn and cells_needed(histories, user) > len(histories.cells):
            return index
        item, weight = wide(inputs.items[position]), inputs.weights[inputs.types[position]]
        rank, is_latest = UNSCORED, inputs.times[position] >= common.clock[0]
        if weight > 0:
            until = positive_count(histories, user)
            if plan.learn and not is_latest:
                until = count_before(histories, user, POSITIVE, inputs.times, position)
            is_repeat = seen_state(seen_by(histories, user), item) == SEEN
            query = recall(common, inputs, model.scorer, user, until, common.nothing, False)
            clear_query(model.scorer)
            has_list = prepare(model, query)
            if len(plan.predictions):
                plan.predictions[position] = predict(model, query, item)
            if len(plan.ranks) and (plan.include_seen or not is_repeat):
                only = filter_for(common, inputs, user, plan.include_seen, plan.now)
                if len(plan.choices):
                    plan.choices[position] = _count_eligible(common, only)
                if not is_eligible(only, item):
                    rank = MISS
                elif plan.fallback and not (has_list and query.events):
                    clear_query(common.trending.scorer)
                    rank = _rank(common.trending, common, query, only, item, plan.k)
                else:
                    rank = _rank(model, common, query, only, item, plan.k) if has_list else MISS
            if plan.learn:
                _learn(model, common, inputs, query, until, position, is_repeat)
        if plan.learn:
            record(histories, inputs.items, inputs.times, user, position, weight, is_latest)
            common.clock[0] = max(common.clock[0], inputs.times[position])
        if len(plan.ranks):
            plan.ranks[index] = rank
    return len(positions)


@kernel
def extend_history(histories: Histories, inputs: Inputs, user: int, positions: Array) -> None:
    """Add events, in time order, to the end of a history that has room. Nothing is learned."""
    for index in range(len(positions)):
        position = wide(positions[index])
        weight = inputs.weights[inputs.types[position]]
        record(histories, inputs.items, inputs.times, user, position, weight, True)
