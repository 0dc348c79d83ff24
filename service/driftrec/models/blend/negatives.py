"""The items that an event is compared with: likely ones, recent ones and any at all."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Scratch, zeros
from driftrec.kernels.draws import below, draw
from driftrec.kernels.histories import UNSEEN, seen_state
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import at_least, load, lowest_bit, prefetch, spread, store, total
from driftrec.kernels.ranking import Scorer, add_candidate
from driftrec.kernels.scan import first_lanes
from driftrec.kernels.vectors import exp2, prefetch_row
from driftrec.models.base import Event, Pool, Query
from driftrec.models.blend.activity import Activity, draw_recent

_LIKELY, _RECENT, _UNIFORM = 0.4, 0.4, 0.2  # shares of the draws
_SHARPNESS = 0.8  # of the preference for likely items
_NOISE = 4096
_SEEN_STRUCK = 64  # latest items that are ruled out before the draw, and not only after it
_NEVER = -1e9


class Negatives(NamedTuple):
    chances: Scratch  # of being drawn as likely, by place among the candidates
    drawn: Scratch  # by place
    noise: Scratch  # uniform numbers, read from a random offset
    blind: Scratch  # the draws that do not depend on the query
    wanted: int


def new_negatives(wanted: int, places: int) -> Negatives:
    noise = np.random.RandomState(1).uniform(1e-6, 1, places + _NOISE + WIDTH).astype(np.float32)
    blind = zeros(int(_RECENT * wanted) + int(_UNIFORM * wanted), np.int32)
    return Negatives(zeros(places + WIDTH), zeros(places, np.bool_), noise, blind, wanted)


@inlined
def _set_chances(negatives: Negatives, scorer: Scorer, query: Query, with_seen: bool) -> None:
    chances, candidates = negatives.chances, scorer.candidate_count[0]
    for place in range(candidates):
        chances[place] = scorer.bases[place]
    store(chances, candidates, spread(_NEVER))
    for back in range(0 if with_seen else min(query.length, _SEEN_STRUCK)):
        slot = scorer.slots[unsigned(query.past.items[back])]
        chances[unsigned(slot - 1 if slot else candidates)] = _NEVER
    sums = spread(1e-12)
    for place in range(0, candidates, WIDTH):
        store(chances, place, exp2(load(chances, place) * _SHARPNESS))
        sums += load(chances, place)
    scale = _LIKELY * negatives.wanted / total(sums)
    for place in range(0, candidates, WIDTH):
        store(chances, place, load(chances, place) * scale)


@inlined
def _draw_blindly(
    negatives: Negatives, scorer: Scorer, activity: Activity, pool: Pool, stream: np.uint64
) -> None:
    """These come first, so that their rows load while the likely ones are drawn."""
    blind, recent = negatives.blind, int(_RECENT * negatives.wanted)
    for index in range(recent):
        blind[index] = draw_recent(activity, stream, index)
    for index in range(recent, len(blind)):
        blind[index] = pool.items[unsigned(below(stream, index, pool.size))]
    for index in range(len(blind)):
        prefetch(scorer.slots, unsigned(blind[index]))
        prefetch_row(scorer.vectors, unsigned(blind[index]))


@inlined
def _offer(
    negatives: Negatives,
    scorer: Scorer,
    pool: Pool,
    with_seen: bool,
    items: Array,
    count: int,
    item: int,
) -> int:
    if count == len(items) - 1 or not (with_seen or seen_state(pool.seen, item) == UNSEEN):
        return count
    place = unsigned(add_candidate(scorer, item))
    is_new, negatives.drawn[place] = not negatives.drawn[place], True
    items[count] = item
    return count + is_new


@inlined
def draw_samples(
    negatives: Negatives,
    scorer: Scorer,
    activity: Activity,
    query: Query,
    event: Event,
    pool: Pool,
    with_seen: bool,
    items: Array,
) -> int:
    """Fill `items` with the event's item and then distinct negatives. Returns their number."""
    candidates, stream = scorer.candidate_count[0], draw(event.stream, 2)
    _draw_blindly(negatives, scorer, activity, pool, stream)
    _set_chances(negatives, scorer, query, with_seen)
    count = _offer(negatives, scorer, pool, True, items, 0, unsigned(event.item))
    offset = below(stream, -1, _NOISE)
    for start in range(0, candidates, WIDTH):
        bits = at_least(load(negatives.chances, start), load(negatives.noise, start + offset))
        bits &= first_lanes(candidates - start)
        while bits:
            item = unsigned(scorer.candidates[start + lowest_bit(bits)])
            count = _offer(negatives, scorer, pool, with_seen, items, count, item)
            bits &= bits - 1
    for index in range(len(negatives.blind)):
        item = unsigned(negatives.blind[index])
        count = _offer(negatives, scorer, pool, with_seen, items, count, item)
    for index in range(count):
        place = unsigned(scorer.slots[unsigned(items[index])] - 1)
        negatives.drawn[place] = False
        if place >= candidates:
            negatives.chances[place] = 0
    return count


@inlined
def chance_of(negatives: Negatives, scorer: Scorer, pool: Pool, item: int, recent: float) -> float:
    """That the item is among the samples, from its chance in one draw of a recent event."""
    draws = negatives.wanted * (_UNIFORM / pool.size + _RECENT * recent)
    likely = min(1.0, float(negatives.chances[unsigned(scorer.slots[item] - 1)]))
    return min(1.0, likely + (1 - likely) * draws / (1 + 0.6 * draws))  # about 1 - exp(-draws)
