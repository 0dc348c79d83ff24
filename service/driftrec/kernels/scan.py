"""Exact top-n and ranks, for any scorer.

An item is skipped only where its base plus a bound on its dot product cannot reach the list.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.bitmaps import has_bit
from driftrec.kernels.histories import SEEN, SeenSet, seen_bits, seen_state
from driftrec.kernels.jit import inlined, outlined, unsigned, wide
from driftrec.kernels.keys import key_of, move_best_first, score_of
from driftrec.kernels.lanes import assume_width, at_least, load, minimum, pack, store
from driftrec.kernels.ranking import CHUNK, Scorer, base_of
from driftrec.kernels.signs import SignBound, bounds_from, sign_bound_of
from driftrec.kernels.vectors import dots, prefetch_row

NO_FLOOR = -0x7F800001 << 32  # the key of minus infinity
NO_CEILING = 0x7F800000 << 32
_RUN = 4 * WIDTH  # items, with a bit each in one integer
_SAMPLED_ONE_IN = 16  # runs
_SAMPLED_FROM = 4096  # items


class Filter(NamedTuple):
    """Which items may be listed."""

    seen: SeenSet
    hide_from: int  # the least seen state that hides an item from the user
    takers: Array  # by item: how many users have taken it, counted up to a few
    catalogued: Array  # a bitmap; it may be empty if `least_takers` is 1
    least_takers: int  # of an item outside the catalogue
    excluded: Array  # by item
    expiry: Array  # by item: the time from which it is not listed, or 0; empty if none is
    published: Array  # by item: the time from which it is listed, or 0; as long as `expiry`
    allowed: Array  # a bitmap; empty for all items
    now: float
    span: int  # every known item is below this


class Search(NamedTuple):
    """It is for the `wanted` best keys above `floor`, or for any that many above `enough`."""

    wanted: int
    floor: int
    enough: int
    among: Array  # the distinct items to try; empty for all
    one_in: int  # above 1, it tries only a sample of the items that are not candidates


@inlined
def _passes(only: Filter, item: int) -> bool:
    return not len(only.allowed) or has_bit(only.allowed, wide(item))


@inlined
def is_allowed(only: Filter, item: int) -> bool:
    # With & in place of `and`: these go either way at random, which makes branches slow.
    is_current = not len(only.expiry) or (
        ((only.expiry[item] == 0) | (only.expiry[item] > only.now))
        & (only.published[item] <= only.now)
    )
    is_unseen = seen_state(only.seen, item) < only.hide_from
    return bool(is_current & is_unseen & (only.excluded[item] == 0) & _passes(only, item))


@inlined
def is_eligible(scorer: Scorer, only: Filter, item: int) -> bool:
    """An item with no events is eligible only if the model puts it forward, for its content."""
    takers = only.takers[item]
    is_trusted = takers >= only.least_takers or (
        has_bit(only.catalogued, wide(item)) if takers else scorer.slots[item] > 0
    )
    return bool(is_trusted) & is_allowed(only, item)


@inlined
def first_lanes(count: int) -> int:
    """A bit for each of the first lanes."""
    return (1 << min(WIDTH, count)) - 1


@inlined
def _sift_listed(
    scorer: Scorer, only: Filter, items: Array, bound: SignBound, bar: np.float32
) -> int:
    """Put the items that may reach the bar into `survivors`, and return their number."""
    count = 0
    for index in range(len(items)):
        item = unsigned(items[index])
        base = base_of(scorer, item)
        scorer.survivors[unsigned(count)], scorer.survivor_scores[unsigned(count)] = item, base
        count += (base + bound.most * scorer.norms[item] >= bar) & _passes(only, item)
    return count


@inlined
def _open_bits(only: Filter, first: int) -> int:
    """A bit for each item of a run that exists, and that the bitmaps let through."""
    bits = only.allowed[unsigned(first // _RUN)] if len(only.allowed) else -1
    if only.span - first < _RUN:
        bits &= (1 << only.span - first) - 1
    return wide(bits & ~seen_bits(only.seen, first) if only.hide_from == SEEN else bits)


@inlined
def _hopeful_tiles(
    scorer: Scorer, only: Filter, runs: range, most: np.float32, bar: np.float32
) -> int:
    """Put the tiles whose peaks reach the bar into `places`, and return their number."""
    count = 0
    for first in runs:
        tile, open_bits = first // WIDTH, _open_bits(only, first)
        peaks = load(scorer.prior_peaks, tile) * scorer.prior_weight[0]
        bits = at_least(peaks + load(scorer.norm_peaks, tile) * most, bar)
        are_open = 0
        for part in range(_RUN // WIDTH):
            are_open |= (open_bits >> part * WIDTH & first_lanes(WIDTH) != 0) << part
        count += pack(scorer.places, count, tile, bits & are_open)
    return count


@inlined
def _sift_runs(scorer: Scorer, only: Filter, runs: range, bound: SignBound, bar: np.float32) -> int:
    """The same as `_sift_listed` for runs of items, by their priors."""
    count = 0
    for place in range(_hopeful_tiles(scorer, only, runs, bound.most, bar)):
        first = wide(unsigned(scorer.places[place])) * WIDTH
        priors = load(scorer.priors, first) * scorer.prior_weight[0]
        gains = minimum(bounds_from(bound, scorer.signs, first), bound.most)
        bits = at_least(priors + load(scorer.norms, first) * gains, bar)
        bits &= _open_bits(only, first & -_RUN) >> first % _RUN
        pack(scorer.survivors, count, first, bits)
        count += pack(scorer.survivor_scores, count, priors, bits)
    return count


@inlined
def _score_survivors(scorer: Scorer, survivors: int, bar: np.float32) -> int:
    """Put the places of those that reach the bar into `places`, and return their number."""
    count = 0
    for group in range(0, survivors, WIDTH):
        scores = load(scorer.survivor_scores, group)
        if len(scorer.blocks) > 1:
            for ahead in range(group + WIDTH, min(survivors, group + 2 * WIDTH)):
                prefetch_row(scorer.vectors, unsigned(scorer.survivors[unsigned(ahead)]))
        if len(scorer.blocks):  # entries beyond the last survivor are stale, but still items
            scores += dots(scorer.query_vector, 0, scorer.vectors, scorer.survivors, group)
        store(scorer.survivor_scores, group, scores)
        bits = at_least(scores, bar) & first_lanes(survivors - group)
        count += pack(scorer.places, count, group, bits)
    return count


@outlined
def collect(scorer: Scorer, only: Filter, keys: Array, search: Search) -> int:
    """Put the keys of eligible items into `keys`, in no order, and return their number."""
    assume_width(scorer.vectors, scorer.blocks)
    assume_width(scorer.query_vector, scorer.blocks)
    wanted, floor, enough, among, one_in = search
    room = min(wanted if floor >= enough else 2 * wanted, len(keys))
    bound = sign_bound_of(scorer.query_vector)
    # Candidates come first: they are likely to be good, which raises the bar.
    listed = among if len(among) else scorer.candidates[: scorer.candidate_count[0] * (one_in == 1)]
    first, span, step = one_in // 2 * _RUN, 0 if len(among) else only.span, one_in * _RUN
    found, size = 0, _RUN
    while len(listed) or first < span:
        is_listed = len(listed) > 0
        size = min(CHUNK, size + size // (2 * _RUN) * _RUN + _RUN)  # the bar rises quickly at first
        if is_listed:
            survivors = _sift_listed(scorer, only, listed[:size], bound, score_of(floor))
            listed = listed[size:]
        else:
            runs = range(first, min(span, first + one_in * size), step)
            survivors = _sift_runs(scorer, only, runs, bound, score_of(floor))
            first += one_in * size
        for place in range(_score_survivors(scorer, survivors, score_of(floor))):
            index = unsigned(scorer.places[place])
            item = unsigned(scorer.survivors[index])
            key = keys[unsigned(found)] = key_of(scorer.survivor_scores[index], item)
            is_new = is_listed | (scorer.slots[item] == 0)
            found += (key > floor) & is_new & is_eligible(scorer, only, item)
            if found == room:
                if room <= wanted:
                    return room
                found, floor = wanted, move_best_first(keys, found, wanted)
                if floor >= enough:
                    return wanted
    if found > wanted:
        move_best_first(keys, found, wanted)
    return wide(min(found, wanted))


@inlined
def collect_best(scorer: Scorer, only: Filter, keys: Array, wanted: int, among: Array) -> int:
    """`collect` the best. A long list starts from a floor that is guessed from a sample.

    If the guess was too high, too few are found, and the search is made again without it.
    """
    if not len(among) and wanted >= 2 * _SAMPLED_ONE_IN and only.span >= _SAMPLED_FROM:
        expected = wanted / _SAMPLED_ONE_IN
        sampled = int(expected + 2 * np.sqrt(expected) + 1)
        sample = Search(sampled, NO_FLOOR, NO_CEILING, among, _SAMPLED_ONE_IN)
        if collect(scorer, only, keys, sample) == sampled:
            guess = keys[0]
            for index in range(sampled):
                guess = min(guess, keys[index])
            if collect(scorer, only, keys, Search(wanted, guess, NO_CEILING, among, 1)) == wanted:
                return wanted
    return collect(scorer, only, keys, Search(wanted, NO_FLOOR, NO_CEILING, among, 1))
