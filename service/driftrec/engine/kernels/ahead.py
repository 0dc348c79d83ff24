"""Starts loading what the next events will read, which a large model has to fetch from memory.

It changes nothing. Each stage reads only what the stage before it loaded one event earlier.
"""

from typing import Any

from driftrec.engine.kernels.world import Stream
from driftrec.kernels.histories import Histories, positive_count, positive_event, prefetch_ends
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import prefetch
from driftrec.models.base import expect

CACHED_ITEMS = 30_000  # a model with fewer stays in the processor's caches, and gains nothing
STAGES = 4
_EVENTS_RECALLED = 32


@inlined
def _newly_recalled(model: Any, histories: Histories, stream: Stream, position: int) -> int:
    """How many past events are worth loading: none within one user's run of events."""
    user = wide(stream.users[position])
    count = min(positive_count(histories, user), model.scorer.history_length, _EVENTS_RECALLED)
    return 0 if user == stream.users[position - 1] else int(count)


@inlined
def look_ahead(model: Any, histories: Histories, stream: Stream, position: int) -> None:
    users, items = stream.users, stream.items
    prefetch(histories.blocks, (max(0, users[position + STAGES]), 0, 0))
    prefetch_ends(histories, wide(users[position + 3]), wide(items[position + 3]))
    for back in range(_newly_recalled(model, histories, stream, position + 2)):
        earlier = unsigned(positive_event(histories, wide(users[position + 2]), back)[0])
        prefetch(items, earlier)
        prefetch(stream.times, earlier)
        prefetch(stream.types, earlier)
    for back in range(_newly_recalled(model, histories, stream, position + 1)):
        earlier = unsigned(positive_event(histories, wide(users[position + 1]), back)[0])
        expect(model, unsigned(items[earlier]))
    expect(model, unsigned(items[position + 1]))
