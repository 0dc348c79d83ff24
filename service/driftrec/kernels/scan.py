"""Exact top-n and ranks, for any scorer.

An item is skipped only where prior + |query vector| x |item vector| cannot reach the list or, for
a model that keeps sketches, where the sketch's score plus its greatest possible error cannot.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.histories import Touched, standing
from driftrec.kernels.jit import inlined, outlined, unsigned, wide
from driftrec.kernels.keys import key_of, move_best_first, score_of
from driftrec.kernels.lanes import (
    assume_width,
    at_least,
    load,
    lowest_bit,
    pack,
    store,
)
from driftrec.kernels.ranking import CHUNK, SKETCH_SIZE, Scorer, base_of
from driftrec.kernels.vectors import dots, norm

NO_FLOOR = -0x7F800001 << 32  # the key of minus infinity
NO_CEILING = 0x7F800000 << 32
_ROUNDING = 1.0001  # keeps the bound above a dot product that was rounded up


class Filter(NamedTuple):
    """Which items may be listed."""

    touched: Touched
    hide_from: int  # the least standing that hides an item from the user
    known: Array  # by item: whether the model has learned of it
    excluded: Array  # by item
    expiry: Array  # by item: the time from which it is not listed, or 0; empty if none is
    now: float
    span: int  # every known item is below this


class Bar(NamedTuple):
    score: np.float32  # the least that can still enter the list
    query_norm: np.float32


@inlined
def is_allowed(only: Filter, item: int) -> bool:
    # With & in place of `and`: these go either way at random, which makes branches slow.
    is_current = not len(only.expiry) or (only.expiry[item] == 0) | (only.expiry[item] > only.now)
    is_unseen = standing(only.touched, item) < only.hide_from
    return bool(is_current & is_unseen & (only.excluded[item] == 0))


@inlined
def is_eligible(only: Filter, item: int) -> bool:
    return bool(only.known[item]) & is_allowed(only, item)


@inlined
def _sift_listed(scorer: Scorer, items: Array, start: int, stop: int, bar: Bar) -> int:
    """Put the items whose bound reaches the bar into `survivors`, and return their number."""
    count = 0
    for index in range(start, stop):
        item = unsigned(items[unsigned(index)])
        base = base_of(scorer, item)
        scorer.survivors[unsigned(count)], scorer.survivor_scores[unsigned(count)] = item, base
        length = scorer.survivor_norms[unsigned(count)] = scorer.norms[item]
        count += base + bar.query_norm * length >= bar.score
    return count


@inlined
def _sift_range(scorer: Scorer, start: int, stop: int, bar: Bar) -> int:
    """The same for a range of items, by their priors."""
    count, prior_weight = 0, scorer.prior_weight[0]
    for tile in range(start, stop, WIDTH):
        priors, norms = load(scorer.priors, tile) * prior_weight, load(scorer.norms, tile)
        bits = at_least(norms * bar.query_norm + priors, bar.score)
        if bits:
            pack(scorer.survivors, count, tile, bits)
            pack(scorer.survivor_norms, count, norms, bits)
            count += pack(scorer.survivor_scores, count, priors, bits)
    while count and scorer.survivors[count - 1] >= stop:  # the last tile's padding
        count -= 1
    return count


@inlined
def first_lanes(count: int) -> int:
    """A bit for each of the first lanes."""
    return (1 << min(WIDTH, count)) - 1


@inlined
def _sift_sketches(scorer: Scorer, survivors: int, bar: Bar) -> int:
    """Keep those of the survivors whose sketch may reach the bar."""
    assume_width(scorer.sketches, scorer.blocks)
    # Each cell is off by 0.5 at most; a little more covers the rounding of floats.
    error, count = bar.query_norm * np.float32(0.51 * np.sqrt(scorer.sketches.shape[1])), 0
    for group in range(0, survivors, WIDTH):
        most = dots(scorer.query, 0, scorer.sketches, scorer.survivors, group) + error
        bases, norms = load(scorer.survivor_scores, group), load(scorer.survivor_norms, group)
        bits = at_least(most * norms * (1 / SKETCH_SIZE) + bases, bar.score)
        bits &= first_lanes(survivors - group)
        pack(scorer.survivors, count, scorer.survivors[group:], bits)
        count += pack(scorer.survivor_scores, count, bases, bits)
    return count


@outlined
def collect(
    scorer: Scorer, only: Filter, among: Array, keys: Array, wanted: int, floor: int, enough: int
) -> int:
    """Put the keys of eligible items into `keys`, in no order, and return their number.

    With NO_FLOOR these are the `wanted` best. With another floor they are any that lie above it,
    and the search stops at `wanted`. It also stops on finding that many above `enough`.
    `among`, unless it is empty, holds the distinct items to try.
    """
    assume_width(scorer.vectors, scorer.blocks)
    assume_width(scorer.query, scorer.blocks)
    room = min(2 * wanted if floor == NO_FLOOR else wanted, len(keys))
    has_vectors = scorer.query.shape[1] > 0
    query_norm = np.float32(_ROUNDING * norm(scorer.query, 0) if has_vectors else 0.0)
    # Items that were singled out come first: they are likely to be good, which raises the bar.
    listed = among if len(among) else scorer.singled[: scorer.singled_count[0]]
    end = len(listed) + (0 if len(among) else only.span)
    found = start = 0
    while start < end:
        bar, is_listed = Bar(score_of(floor), query_norm), start < len(listed)
        stop = start + (CHUNK if start >= CHUNK else CHUNK // 8)  # many searches end early
        stop = min(stop, len(listed) if is_listed else end)
        if is_listed:
            survivors = _sift_listed(scorer, listed, start, stop, bar)
        else:
            survivors = _sift_range(scorer, start - len(listed), stop - len(listed), bar)
        if scorer.sketches.shape[1]:
            survivors = _sift_sketches(scorer, survivors, bar)
        start = stop
        for group in range(0, survivors, WIDTH):
            scores = load(scorer.survivor_scores, group)
            if has_vectors:  # entries beyond the last survivor are stale, but still items
                scores += dots(scorer.query, 0, scorer.vectors, scorer.survivors, group)
            store(scorer.survivor_scores, group, scores)
            bits = at_least(scores, score_of(floor)) & first_lanes(survivors - group)
            while bits:
                index = unsigned(group + lowest_bit(bits))
                bits &= bits - 1
                item = unsigned(scorer.survivors[index])
                key = keys[unsigned(found)] = key_of(scorer.survivor_scores[index], item)
                is_new = is_listed | (scorer.slots[item] == 0)
                found += (key > floor) & is_new & is_eligible(only, item)
                if found == room:
                    if room <= wanted:
                        return room
                    found, floor = wanted, move_best_first(keys, found, wanted)
                    if floor >= enough:
                        return wanted
    if found > wanted:
        move_best_first(keys, found, wanted)
    return wide(min(found, wanted))
