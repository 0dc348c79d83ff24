"""What an event counts for: its weight, and its share in what all users have in common."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.histories import POSITIVE, Histories, entry_of, positive_count
from driftrec.kernels.jit import inlined, kernel, unsigned
from driftrec.kernels.terms import TERMS
from driftrec.models.base import DAY, Earlier
from driftrec.schema.ratings import DISLIKED_BELOW

_QUICK_SECONDS = DAY  # within this, a user's repeats of an item add no popularity
_REPEATS_SOUGHT = 128  # events back
_FEW_EVENTS, _MOST_EVENTS = 4, 4096  # of a user in a day; they are counted between these


class Inputs(NamedTuple):
    """The facts, as the loops read them. Columns of events have the names that `Events` gives."""

    items: Array
    times: Array
    types: Array
    values: Array  # these two may be shorter than the rest
    ratings: Array
    weights: Array  # by type
    kinds: Array  # by type: the number of its kind, and that of the kind that it takes back; or 0
    rating_scale: tuple[float, float]
    expiry: Array  # these three are as in `Filter`
    published: Array
    catalogued: Array
    least_takers: Array  # one number, which the catalogue keeps up to date
    # A replay gives items their content as it goes: at their first event, or at their release.
    terms: Array = np.zeros((0, TERMS), np.uint32)
    releases: Array = np.zeros(0, np.int64)  # items, in the order of
    release_times: Array = np.zeros(0)


@inlined
def _liking(inputs: Inputs, position: int) -> float:
    """How far up the scale an event's rating is, or NaN."""
    rating = inputs.ratings[position] if position < len(inputs.ratings) else np.nan
    low, high = inputs.rating_scale
    if np.isnan(rating) or rating == 0 < low:
        return np.nan
    return float((min(rating, high) - low) / (high - low))


@inlined
def praise_of(inputs: Inputs, position: int) -> float:
    """1 for the highest rating, and 0 from seven tenths of the scale down or for none."""
    liking = _liking(inputs, position)
    return 2 * liking * liking - 1 if liking > 0.5**0.5 else 0.0


@inlined
def weight_of(inputs: Inputs, position: int) -> float:
    """Above 0 the user took the item, and below 0 they dislike it."""
    weight = inputs.weights[unsigned(inputs.types[position])]
    if position < len(inputs.ratings) and weight > 0:
        liking = _liking(inputs, position)
        if not np.isnan(liking):
            weight = (
                weight * 2 * liking * liking
                if liking >= DISLIKED_BELOW
                else max(-1.0, 3 * liking - 1)
            )
    return float(weight)


@kernel
def weigh(inputs: Inputs, weights: Array) -> None:
    for position in range(len(weights)):
        weights[position] = weight_of(inputs, position)


@inlined
def value_of(inputs: Inputs, position: int) -> float:
    """What the rating models read: an event's value, or else its rating, or NaN."""
    value = inputs.values[position] if position < len(inputs.values) else np.nan
    if np.isnan(value) and position < len(inputs.ratings):
        value = inputs.ratings[position]
    return float(value)


@inlined
def earlier_events(
    histories: Histories, inputs: Inputs, user: int, until: int, position: int
) -> Earlier:
    """What a user has already done with the item of an event that is a repeat."""
    time, weight = inputs.times[position], weight_of(inputs, position)
    heaviest, heaviest_quick, quick_repeats, seconds = 0.0, 0.0, 0, np.inf
    end = min(positive_count(histories, user), until + _REPEATS_SOUGHT // 2)  # if it came late
    gap = 0.0
    for back in range(min(end, _REPEATS_SOUGHT)):
        other, _ = entry_of(histories, user, POSITIVE, end - 1 - back)
        gap = abs(time - inputs.times[other])
        if inputs.items[other] == inputs.items[position] and other != position:
            heaviest, seconds = max(heaviest, weight_of(inputs, other)), min(seconds, gap)
            if gap <= _QUICK_SECONDS:
                heaviest_quick = max(heaviest_quick, weight_of(inputs, other))
                quick_repeats += 1
    if end > _REPEATS_SOUGHT:  # there may be more of them out of sight
        if gap <= _QUICK_SECONDS:
            heaviest_quick = max(heaviest_quick, weight)
        if not heaviest:
            heaviest, seconds = weight, gap
    return Earlier(heaviest, seconds, heaviest_quick, quick_repeats)


@inlined
def events_that_day(
    histories: Histories, inputs: Inputs, user: int, until: int, time: float
) -> int:
    """How many of the user's positive events lie within a day of a time, on one side of it."""
    later = positive_count(histories, user) - until  # a late event has some
    step, first = (-1, until - 1) if until >= later else (1, until)
    low, high, middle = 0, min(max(until, later), _MOST_EVENTS), _FEW_EVENTS
    while middle < high:
        other, _ = entry_of(histories, user, POSITIVE, first + step * middle)
        if abs(inputs.times[other] - time) <= DAY:
            low = middle + 1
        else:
            high = middle
        middle = max(_FEW_EVENTS, min(4 * low, (low + high) // 2))
    return int(low)
