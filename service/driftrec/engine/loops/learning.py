"""The test-then-train loop. The service, replay and builds all run this one."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.engine.loops.ahead import CACHED_ITEMS, STAGES, look_ahead
from driftrec.engine.loops.history import TAKES_BACK, find_undone, most_undone
from driftrec.engine.loops.state import (
    KNOWN,
    LEARNED,
    MOST_TAKERS,
    RELEASED,
    SPAN,
    CommonState,
    filter_for,
    recall,
)
from driftrec.engine.loops.weights import (
    Inputs,
    earlier_events,
    events_that_day,
    praise_of,
    value_of,
    weight_of,
)
from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.clock import PRESENT, STEP, advance
from driftrec.kernels.draws import draw
from driftrec.kernels.histories import (
    DISLIKED,
    POSITIVE,
    SEEN,
    UNSEEN,
    cells_needed,
    count_before,
    entry_of,
    is_overruled,
    make_neutral,
    positive_count,
    record,
    seen_by,
    seen_state,
)
from driftrec.kernels.jit import inlined, outlined, threaded, wide
from driftrec.kernels.keys import count_above, item_of, key_of
from driftrec.kernels.ranking import clear_query, refresh_peaks, score
from driftrec.kernels.scan import NO_FLOOR, Filter, Search, collect, is_eligible
from driftrec.models.base import (
    NEXT_ITEMS,
    Earlier,
    Event,
    Pool,
    Query,
    describe,
    learn,
    predict,
    prepare,
    rescore,
    unlearn,
)

UNSCORED, MISS = -1, 0  # beside the ranks, which start at 1
_TAKEN, _DISLIKE, _UNDONE = range(3)  # what an event is to a model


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
        count -= item >= 0 and common.takers[item] > 0 and seen_state(seen, item) >= only.hide_from
    return count


@inlined
def _event_at(
    common: CommonState,
    inputs: Inputs,
    user: int,
    until: int,
    position: int,
    is_repeat: bool,
    role: int,
) -> Event:
    histories, number = common.histories, common.counts[LEARNED]
    item, time, now = wide(inputs.items[position]), inputs.times[position], common.clock[PRESENT]
    weight, earlier = abs(weight_of(inputs, position)), Earlier(0.0, np.inf, 0.0, 0)
    if is_repeat and role == _DISLIKE:
        earlier = Earlier(weight, 0.0, weight, 1)
    elif is_repeat:
        earlier = earlier_events(histories, inputs, user, until, position)
    return Event(
        item,
        time,
        now,
        now - time if now - time > (0.0 if role == _UNDONE else STEP) else 0.0,
        weight,
        praise_of(inputs, position),
        max(0.0, weight - earlier.quick_weight),  # so a purchase after a view counts, and no flood
        earlier,
        events_that_day(histories, inputs, user, until, time),
        np.nan if role == _UNDONE else value_of(inputs, position),
        is_repeat,
        not common.takers[item],
        number,
        draw(draw(np.uint64(common.seed), 0), number),
    )


@inlined
def _learn(model: Any, common: CommonState, query: Query, event: Event) -> None:
    counts, item = common.counts, event.item
    if event.is_new_item:
        common.pool[counts[KNOWN]] = item
        counts[KNOWN] += 1
        counts[SPAN] = max(counts[SPAN], item + 1)
    seen = seen_by(common.histories, query.user)
    if event.is_new_item or seen_state(seen, item) == UNSEEN:
        common.takers[item] += common.takers[item] < MOST_TAKERS
    pool = Pool(common.pool, counts[KNOWN], seen)
    learn(model, query, event, pool)
    learn(common.trending, query, event, pool)
    counts[LEARNED] += 1
    refresh_peaks(model.scorer, counts[LEARNED] % ((counts[SPAN] + WIDTH - 1) // WIDTH))


@inlined
def _unlearn(model: Any, common: CommonState, user: int, event: Event) -> None:
    pool = Pool(common.pool, common.counts[KNOWN], seen_by(common.histories, user))
    unlearn(model, user, event, pool)
    unlearn(common.trending, user, event, pool)


@outlined
def _describe(model: Any, common: CommonState, terms: Array, item: int) -> None:
    describe(model, item, terms[item], common.counts[KNOWN])


@threaded
def describe_items(model: Any, common: CommonState, items: Array, terms: Array) -> None:
    """`terms` has a row for each of the items."""
    for row in range(len(items)):
        describe(model, wide(items[row]), terms[row], common.counts[KNOWN])


@outlined
def _learn_against(
    model: Any, common: CommonState, inputs: Inputs, user: int, until: int, position: int
) -> None:
    """Take back the events that this one undoes. A dislike then counts against its item too."""
    histories, weight, index = common.histories, weight_of(inputs, position), until
    for _ in range(most_undone(weight)):
        index = find_undone(histories, inputs, user, index, position, weight)
        if index < 0:
            break
        undone, is_repeat = entry_of(histories, user, POSITIVE, index)
        make_neutral(histories, inputs.times, user, index)
        until -= 1
        _unlearn(
            model,
            common,
            user,
            _event_at(common, inputs, user, index, wide(undone), is_repeat, _UNDONE),
        )
    if weight < 0:
        is_repeat = seen_state(seen_by(histories, user), wide(inputs.items[position])) == DISLIKED
        _unlearn(
            model,
            common,
            user,
            _event_at(common, inputs, user, until, position, is_repeat, _DISLIKE),
        )


@threaded
def run(
    model: Any, common: CommonState, inputs: Inputs, positions: Array, users: Array, plan: Plan
) -> int:
    """Rank, then learn, these events of these users. Returns how many the histories had room for.

    A late event is learned from the history that came before it in time, and takes its place there.
    """
    histories, items, times = common.histories, inputs.items, inputs.times
    for index in range(len(positions)):
        position, user = wide(positions[index]), wide(users[index])
        if common.counts[KNOWN] > CACHED_ITEMS and index + STAGES < len(positions):
            look_ahead(model, histories, inputs, positions, users, index)
        if plan.learn and cells_needed(histories, user) > len(histories.cells):
            return index
        item, weight = wide(items[position]), weight_of(inputs, position)
        for turn in range(common.counts[RELEASED], len(inputs.releases)):
            if inputs.release_times[turn] > times[position]:
                break
            common.counts[RELEASED] += 1
            _describe(model, common, inputs.terms, wide(inputs.releases[turn]))
        rank, until = UNSCORED, positive_count(histories, user)
        is_latest, is_void = times[position] >= common.latest[0], False
        if plan.learn and not is_latest:
            until = count_before(histories, user, POSITIVE, times, position)
            is_void = weight != 0 and is_overruled(histories, items, times, user, position, weight)
        if (weight > 0 or (weight < 0 and len(plan.predictions))) and not is_void:
            is_repeat = seen_state(seen_by(histories, user), item) == SEEN
            query = recall(common, inputs, model.scorer, user, until, common.nothing, NEXT_ITEMS)
            clear_query(model.scorer)
            has_list = prepare(model, query)
            if len(plan.predictions):
                plan.predictions[position] = predict(model, query, item)
            if len(plan.ranks) and weight > 0 and (plan.include_seen or not is_repeat):
                only = filter_for(
                    common, inputs, user, plan.include_seen, plan.now, False, common.keys[:0]
                )
                if len(plan.choices):
                    plan.choices[position] = _count_eligible(common, only)
                if not is_eligible(model.scorer, only, item):
                    rank = MISS
                elif plan.fallback and not (has_list and query.events + query.dislikes):
                    clear_query(common.trending.scorer)
                    rank = _rank(common.trending, common, query, only, item, plan.k)
                else:
                    rank = _rank(model, common, query, only, item, plan.k) if has_list else MISS
            if plan.learn and weight > 0:
                advance(common.clock, user, times[position], STEP)
                _learn(
                    model,
                    common,
                    query,
                    _event_at(common, inputs, user, until, position, is_repeat, _TAKEN),
                )
                if len(inputs.terms) and common.takers[item] == 1:
                    _describe(model, common, inputs.terms, item)
        if plan.learn:
            is_against = weight < 0 or (
                weight == 0 and inputs.kinds[inputs.types[position], TAKES_BACK]
            )
            if is_against and not is_void:
                advance(common.clock, user, times[position], STEP)
                _learn_against(model, common, inputs, user, until, position)
            record(histories, items, times, user, position, 0.0 if is_void else weight, is_latest)
            common.latest[0] = max(common.latest[0], times[position])
        if len(plan.ranks):
            plan.ranks[index] = rank
    return len(positions)
