"""The loops that keep the facts indexed: counts, latest times, and each user's chain of events.

In a chain each event links to another of its user's, so it takes four bytes an event, and joining
two users moves nothing. A link is 1 + a position, or 0.
"""

from driftrec.kernels.arrays import Array
from driftrec.kernels.clock import PRESENT, advance
from driftrec.kernels.jit import kernel

LATE_SECONDS = 3600.0  # an event is late if the present is further on than this


@kernel
def extend_chains(heads: Array, links: Array, users: Array, start: int, stop: int) -> None:
    """Put each of these events at the head of its user's chain. A negative user has none."""
    for position in range(start, stop):
        user = users[position]
        if user >= 0:
            links[position], heads[user] = heads[user], position + 1


@kernel
def walk_chains(heads: Array, links: Array, users: Array, positions: Array) -> int:
    """Fill in as many of these users' positions as fit, and return the number of all."""
    count = 0
    for turn in range(len(users)):
        head = heads[users[turn]]
        while head:
            if count < len(positions):
                positions[count] = head - 1
            head, count = links[head - 1], count + 1
    return count


@kernel
def tally(codes: Array, start: int, stop: int, counts: Array) -> None:
    for position in range(start, stop):
        counts[codes[position]] += 1


@kernel
def note_times(
    users: Array, times: Array, last_active: Array, clock: Array, step: float, received: float
) -> int:
    """Note each user's latest time. Returns how many events were late."""
    late = 0
    for index in range(len(users)):
        last_active[users[index]] = max(last_active[users[index]], times[index])
        late += times[index] < min(clock[PRESENT], received) - LATE_SECONDS
        advance(clock, users[index], times[index], step)
    return late
