"""The test-then-train loop. The service, replay and relearning all run this one."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.engine.kernels.ahead import CACHED_ITEMS, STAGES, look_ahead
from driftrec.engine.kernels.world import (
    GONE,
    KNOWN,
    LEARNED,
    SPAN,
    Source,
    World,
    filter_for,
    recall,
)
from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.draws import draw
from driftrec.kernels.histories import (
    SEEN,
    Histories,
    cells_needed,
    positive_count,
    positive_event,
    record,
    seen_by,
    seen_state,
)
from driftrec.kernels.jit import inlined, kernel, wide
from driftrec.kernels.keys import count_above, item_of, key_of
from driftrec.kernels.ranking import clear_query, score
from driftrec.kernels.scan import NO_FLOOR, Filter, Search, collect, is_eligible
from driftrec.models.base import DAY, Event, Pool, Query, learn, predict, prepare, rescore
from driftrec.models.trending import add_heat

UNSCORED, MISS = -1, 0  # beside the ranks, which start at 1
_QUICK_SECONDS = DAY  # within this, a user's repeats of an item add no popularity
_QUICK_EVENTS = 128


class Trial(NamedTuple):
    """What a pass over events does."""

    ranks: Array  # one for each event of the pass, to be filled in; empty to rank nothing
    k: int = 100  # a rank beyond this is a miss
    include_seen: bool = False
    fallback: bool = True  # strangers get trending
    learn: bool = True
    now: float = 0.0  # for expiry
    # By position in the stream, and filled in beside the ranks unless they are empty:
    predictions: Array = np.zeros(0)  # the predicted rating
    choices: Array = np.zeros(0, np.int32)  # the number of eligible items


@inlined
def _rank(model: Any, world: World, query: Query, only: Filter, item: int, k: int) -> int:
    scorer, keys = model.scorer, world.keys
    key, above = key_of(score(scorer, item), item), scorer.shortlist
    if scorer.shortlist:
        count = collect(
            scorer, only, keys, Search(scorer.shortlist, NO_FLOOR, key, world.nothing, 1)
        )
        if count_above(keys, 0, count, key) < count:
            rescore(model, query, keys, count)
            for index in range(count):
                if item_of(keys[index]) == item:
                    above = count_above(keys, 0, count, keys[index])
    if scorer.shortlist <= above < k:
        above = collect(scorer, only, keys, Search(k, key, key, world.nothing, 1))
    return above + 1 if above < k else MISS


@inlined
def _count_eligible(world: World, only: Filter) -> int:
    """The known items, less those that the user's own events hide."""
    count, seen = int(world.counts[KNOWN]), only.seen
    for cell in range(seen.first_line * WIDTH, (seen.first_line + seen.lines) * WIDTH):
        item = wide(abs(seen.cells[cell]) - 1)
        count -= item >= 0 and world.known[item] and seen_state(seen, item) >= only.hide_from
    return count


@inlined
def _popularity_weight(histories: Histories, source: Source, position: int) -> tuple[float, int]:
    """What a repeat adds to popularity, and how many quick repeats came before it.

    It adds only what it weighs above those, so a purchase after a view counts and a flood does not.
    """
    stream, weights = source.stream, source.weights
    user, heaviest, quick_repeats = stream.users[position], 0.0, 0
    for back in range(positive_count(histories, user)):
        earlier, _ = positive_event(histories, user, back)
        if stream.times[earlier] < stream.times[position] - _QUICK_SECONDS:
            break
        if back == _QUICK_EVENTS:
            return 0.0, quick_repeats
        if stream.items[earlier] == stream.items[position]:
            heaviest, quick_repeats = (
                max(heaviest, weights[stream.types[earlier]]),
                quick_repeats + 1,
            )
    return max(0.0, weights[stream.types[position]] - heaviest), quick_repeats


@inlined
def _learn(
    model: Any, world: World, source: Source, query: Query, position: int, is_repeat: bool
) -> None:
    stream, counts = source.stream, world.counts
    item, weight = wide(stream.items[position]), source.weights[stream.types[position]]
    popularity_weight, quick_repeats = (
        _popularity_weight(world.histories, source, position) if is_repeat else (weight, 0)
    )
    event = Event(
        item,
        stream.times[position],
        weight,
        popularity_weight,
        quick_repeats,
        stream.values[position] if position < len(stream.values) else np.nan,
        is_repeat,
        not world.known[item],
        counts[LEARNED],
        draw(draw(np.uint64(world.seed), 0), counts[LEARNED]),
    )
    if event.is_new_item:
        world.known[item], world.pool[counts[KNOWN]] = True, item
        counts[KNOWN] += 1
        counts[SPAN] = max(counts[SPAN], item + 1)
    learn(
        model,
        query,
        event,
        Pool(world.pool, counts[KNOWN], seen_by(world.histories, query.user)),
    )
    add_heat(world.trending.trend, world.trending.scorer, event)
    counts[LEARNED] += 1


@kernel
def run(model: Any, world: World, source: Source, start: int, stop: int, trial: Trial) -> int:
    """Rank, then learn, each event. Returns where it stopped: early, if the histories are full."""
    stream, histories = source.stream, world.histories
    for position in range(start, stop):
        user, item = wide(stream.users[position]), wide(stream.items[position])
        if world.counts[KNOWN] > CACHED_ITEMS and position + STAGES < stop:
            look_ahead(model, histories, stream, position)
        rank, weight = UNSCORED, source.weights[stream.types[position]]
        if user != GONE and trial.learn and cells_needed(histories, user) > len(histories.cells):
            return position
        if user != GONE and weight > 0:
            is_repeat = seen_state(seen_by(histories, user), item) == SEEN
            query = recall(world, source, user, world.nothing, model.scorer, False)
            clear_query(model.scorer)
            has_list = prepare(model, query)
            if len(trial.predictions):
                trial.predictions[position] = predict(model, query, item)
            if len(trial.ranks) and (trial.include_seen or not is_repeat):
                only = filter_for(world, source, user, trial.include_seen, trial.now)
                if len(trial.choices):
                    trial.choices[position] = _count_eligible(world, only)
                if not is_eligible(only, item):
                    rank = MISS
                elif trial.fallback and not (has_list and query.events):
                    clear_query(world.trending.scorer)
                    rank = _rank(world.trending, world, query, only, item, trial.k)
                else:
                    rank = _rank(model, world, query, only, item, trial.k) if has_list else MISS
            if trial.learn:
                _learn(model, world, source, query, position, is_repeat)
        if user != GONE and trial.learn:
            record(histories, user, item, position, weight)
        if len(trial.ranks):
            trial.ranks[position - start] = rank
    return stop


@kernel
def refile(histories: Histories, source: Source, positions: Array) -> int:
    """Add events to the histories without learning them. Returns how many had room."""
    stream = source.stream
    for index in range(len(positions)):
        position = positions[index]
        user, item = wide(stream.users[position]), wide(stream.items[position])
        if cells_needed(histories, user) > len(histories.cells):
            return index
        record(histories, user, item, position, source.weights[stream.types[position]])
    return len(positions)
