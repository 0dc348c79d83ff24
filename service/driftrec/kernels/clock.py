"""The present, as a stream of events tells it. No one or two users can move it far.

It follows the latest time in small steps. It jumps only when three users in a row agree, and for
an hour after a jump three users can take it back, in case the host's clock was wrong.
"""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined

STEP = 1.5 * 86_400  # the longest that is no jump; some logs tell only the day
UNSET = -1e18
PRESENT, _BEFORE, _JUMPED_TO, _VOTES, _VOTERS, _VOTED_TIMES = 0, 1, 2, 3, 4, 6
_REVOCABLE_SECONDS = 3600.0


def new_clock(present: float = UNSET) -> Array:
    return np.array([present, 0, UNSET, 0, 0, 0, 0, 0])


@inlined
def _vote(clock: Array, user: int, time: float) -> None:
    votes = int(clock[_VOTES])
    for vote in range(votes):
        if clock[_VOTERS + vote] == user:
            return
    if votes < 2:
        clock[_VOTERS + votes], clock[_VOTED_TIMES + votes], clock[_VOTES] = user, time, votes + 1
        return
    first, second = clock[_VOTED_TIMES], clock[_VOTED_TIMES + 1]
    median = max(min(first, second), min(max(first, second), time))
    clock[_BEFORE], clock[_JUMPED_TO] = clock[PRESENT], median if median > clock[PRESENT] else UNSET
    clock[PRESENT], clock[_VOTES] = median, 0


@inlined
def advance(clock: Array, user: int, time: float, step: float) -> float:
    """Take note of an event, and return the present."""
    present = clock[PRESENT]
    is_revocable = present < clock[_JUMPED_TO] + _REVOCABLE_SECONDS
    is_from_before = is_revocable and clock[_BEFORE] - step <= time < present - step
    if is_from_before or (present != UNSET and time > present + step):
        _vote(clock, user, time)
    present = clock[PRESENT]
    if present == UNSET or present <= time <= present + step:
        clock[PRESENT], clock[_VOTES] = time, 0
    return float(clock[PRESENT])
