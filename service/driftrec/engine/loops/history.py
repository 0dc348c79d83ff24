"""Puts an event into its user's history, and takes out the events that it undoes."""

from driftrec.engine.loops.weights import Inputs, weight_of
from driftrec.kernels.arrays import Array
from driftrec.kernels.histories import (
    POSITIVE,
    SEEN,
    Histories,
    cells_needed,
    entry_of,
    make_neutral,
    positive_count,
    record,
    seen_by,
    seen_state,
)
from driftrec.kernels.jit import inlined, threaded, wide
from driftrec.models.base import MAX_HISTORY

KIND, TAKES_BACK = 0, 1  # columns of `Inputs.kinds`
MOST_UNDONE = 16  # by one event; the room for them is kept free


@inlined
def find_undone(
    histories: Histories, inputs: Inputs, user: int, until: int, position: int, weight: float
) -> int:
    """The index of the latest of the user's first `until` positive events that this undoes, or -1.

    A dislike undoes any with its item, a refund a purchase, and so on.
    """
    item, kind = wide(inputs.items[position]), inputs.kinds[inputs.types[position], TAKES_BACK]
    if (weight < 0 or kind) and seen_state(seen_by(histories, user), item) == SEEN:
        for index in range(until - 1, max(-1, until - 1 - MAX_HISTORY), -1):
            other, _ = entry_of(histories, user, POSITIVE, index)
            is_undone = weight < 0 or inputs.kinds[inputs.types[other], KIND] == kind
            if inputs.items[other] == item and is_undone:
                return wide(index)
    return -1


@inlined
def most_undone(weight: float) -> int:
    """A refund takes back one purchase, and leaves any others."""
    return MOST_UNDONE if weight < 0 else 1


@threaded
def extend_histories(histories: Histories, inputs: Inputs, positions: Array, users: Array) -> int:
    """Add events, in time order, to the ends of histories. Returns how many there was room for.

    Nothing is learned.
    """
    for turn in range(len(positions)):
        position, user = wide(positions[turn]), wide(users[turn])
        if cells_needed(histories, user) > len(histories.cells):
            return turn
        weight, until = weight_of(inputs, position), positive_count(histories, user)
        for _ in range(most_undone(weight) if weight <= 0 else 0):
            until = find_undone(histories, inputs, user, until, position, weight)
            if until < 0:
                break
            make_neutral(histories, inputs.times, user, until)
        record(histories, inputs.items, inputs.times, user, position, weight, True)
    return len(positions)
