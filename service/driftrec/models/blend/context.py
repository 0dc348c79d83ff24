"""What the model notices about the asker, whatever the item."""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import load, spread, store
from driftrec.kernels.vectors import log2
from driftrec.models.base import DAY, HOUR, Asker
from driftrec.models.blend.activity import LASTING, RECENT, Activity
from driftrec.models.blend.links import NEAR_SIZE, NEXT_SIZE, SESSION, Links, strength

MOODS = 3
_EVENTS_AVERAGED, _STEPS_TRACED = 32, 4


@inlined
def mood(asker: Asker, now: float) -> int:
    """Whether the asker is here now, was here lately, or has been away."""
    gap = now - asker.past.times[0] if asker.length else 0.0
    return 0 if gap < HOUR / 2 else 1 if gap < 3 * DAY else 2


@inlined
def describe_asker(
    context: Array, activity: Activity, links: Links, asker: Asker, now: float
) -> None:
    """Sixteen amounts, of which the network sees the logarithms."""
    past, length = asker.past, min(asker.length, _EVENTS_AVERAGED)
    store(context, 0, spread(0.0))
    context[0] = 1000  # the bias
    context[1] = 1000 * (length == 0)
    if length:
        context[2] = np.sqrt(max(0.0, now - past.times[0]))
        context[3] = 1000 * (mood(asker, now) == 0)
        context[4] = asker.events
        context[5] = activity.counts[unsigned(past.items[0]), LASTING]
        context[6] = 1000 * past.repeats[0]
    if length > 1:
        context[7] = np.sqrt(abs(min(now, past.times[0]) - min(now, past.times[1])))
    for back in range(length):  # the session's length, and a liking for hits, news and repeats
        item = unsigned(past.items[back])
        context[8] += 8 * (now - past.times[back] < SESSION)
        context[9] += np.sqrt(activity.counts[item, LASTING]) * 8 / length
        context[10] += activity.counts[item, RECENT] * 8 / length
        context[11] += 100 * past.repeats[back] / length
    for back in range(min(length - 1, _STEPS_TRACED)):  # whether the asker follows beaten paths
        earlier, later = unsigned(past.items[back + 1]), unsigned(past.items[back])
        scale = 200 / (links.masses[earlier] + 5)
        context[12] += scale * strength(links.next, NEXT_SIZE, earlier, later)
        context[13] += scale * strength(links.near, NEAR_SIZE, earlier, later)
        if back == 0:
            context[14], context[15] = context[12], context[13]
    store(context, 0, log2(load(context, 0) + 1.0) * 0.15)
