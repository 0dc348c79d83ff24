"""Starts loading what the next events will read, which a large model has to fetch from memory.

It changes nothing. Each stage reads only what the stage before it loaded one event earlier.
"""

from typing import Any

from driftrec.engine.loops.weights import Inputs
from driftrec.kernels.arrays import Array
from driftrec.kernels.histories import Histories, positive_count, positive_event, prefetch_ends
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import prefetch
from driftrec.models.base import expect

CACHED_ITEMS = 30_000  # a model with fewer stays in the processor's caches, and gains nothing
STAGES = 4
_EVENTS_RECALLED = 32


@inlined
def _newly_recalled(model: Any, histories: Histories, users: Array, index: int) -> int:
    """How many past events are worth loading: none within one user's run of events."""
    user = wide(users[index])
    count = min(positive_count(histories, user), model.scorer.history_length, _EVENTS_RECALLED)
    return 0 if user == users[index - 1] else int(count)


@inlined
def look_ahead(
    model: Any, histories: Histories, inputs: Inputs, positions: Array, users: Array, index: int
) -> None:
    items = inputs.items
    prefetch(histories.blocks, (users[index + STAGES], 0, 0))
    prefetch_ends(histories, wide(users[index + 3]), wide(items[positions[index + 3]]))
    for back in range(_newly_recalled(model, histories, users, index + 2)):
        earlier = unsigned(positive_event(histories, wide(users[index + 2]), back)[0])
        prefetch(items, earlier)
        prefetch(inputs.times, earlier)
        prefetch(inputs.types, earlier)
    for back in range(_newly_recalled(model, histories, users, index + 1)):
        earlier = unsigned(positive_event(histories, wide(users[index + 1]), back)[0])
        expect(model, unsigned(items[earlier]))
    expect(model, unsigned(items[positions[index + 1]]))
