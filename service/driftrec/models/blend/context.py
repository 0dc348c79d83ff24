"""The features of a query that hold for every item."""

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import load, spread, store
from driftrec.kernels.vectors import log2
from driftrec.models.base import DAY, HOUR, Query
from driftrec.models.blend.activity import Activity
from driftrec.models.blend.cooccurrence import NEAR_SIZE, NEXT_SIZE, SESSION, Cooccurrence, strength
from driftrec.models.blend.features import COLUMN, CONTEXT_FEATURES

RECENCY_BUCKETS = 3
_EVENTS_AVERAGED, _STEPS_TRACED = 32, 4
_YES = 1000


@inlined
def recency_bucket(query: Query, now: float) -> int:
    """Whether the user is here now, was here lately, or has been away."""
    gap = now - query.past.times[0] if query.length else 0.0
    return 0 if gap < HOUR / 2 else 1 if gap < 3 * DAY else 2


@inlined
def _describe_last_events(context: Array, activity: Activity, query: Query, now: float) -> None:
    past = query.past
    context[COLUMN.time_away] = np.sqrt(max(0.0, now - past.times[0]))
    context[COLUMN.is_active] = _YES * (recency_bucket(query, now) == 0)
    context[COLUMN.history_length] = query.events
    last = unsigned(past.items[0])
    context[COLUMN.last_item_popularity] = activity.counts[last, COLUMN.count_year]
    context[COLUMN.last_was_repeat] = _YES * past.repeats[0]
    if query.length > 1:
        context[COLUMN.last_gap] = np.sqrt(abs(min(now, past.times[0]) - min(now, past.times[1])))


@inlined
def _describe_likings(context: Array, activity: Activity, query: Query, now: float) -> None:
    past, counts, length = query.past, activity.counts, min(query.length, _EVENTS_AVERAGED)
    for back in range(length):
        item = unsigned(past.items[back])
        context[COLUMN.session_length] += 8 * (now - past.times[back] < SESSION)
        context[COLUMN.liking_for_hits] += np.sqrt(counts[item, COLUMN.count_year]) * 8 / length
        context[COLUMN.liking_for_news] += counts[item, COLUMN.count_2000_events] * 8 / length
        context[COLUMN.liking_for_repeats] += 100 * past.repeats[back] / length


@inlined
def _describe_steps(context: Array, pairs: Cooccurrence, query: Query) -> None:
    """Whether the user goes from item to item as others do."""
    for back in range(min(query.length - 1, _STEPS_TRACED)):
        earlier, later = unsigned(query.past.items[back + 1]), unsigned(query.past.items[back])
        scale = 200 / (pairs.masses[earlier] + 5)
        context[COLUMN.steps_were_next] += scale * strength(pairs.next, NEXT_SIZE, earlier, later)
        context[COLUMN.steps_were_near] += scale * strength(pairs.near, NEAR_SIZE, earlier, later)
        if back == 0:
            context[COLUMN.last_step_was_next] = context[COLUMN.steps_were_next]
            context[COLUMN.last_step_was_near] = context[COLUMN.steps_were_near]


@inlined
def describe_query(
    context: Array, activity: Activity, pairs: Cooccurrence, query: Query, now: float
) -> None:
    """Each feature is the logarithm of an amount."""
    for column in range(0, CONTEXT_FEATURES, WIDTH):
        store(context, column, spread(0.0))
    context[COLUMN.bias] = _YES
    context[COLUMN.has_no_history] = _YES * (query.length == 0)
    if query.length:
        _describe_last_events(context, activity, query, now)
        _describe_likings(context, activity, query, now)
        _describe_steps(context, pairs, query)
    for column in range(0, CONTEXT_FEATURES, WIDTH):
        store(context, column, log2(load(context, column) + 1.0) * 0.15)
