"""The `Sum` features: what a user's past says of its neighbours, and of the user's own items.

Each item that gets a sum becomes a candidate.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Scratch, zeros
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import Lanes, at_least, load, multiply_add, pack, spread, store, total
from driftrec.kernels.ranking import Scorer, add_candidate
from driftrec.kernels.vectors import exp2, prefetch_row
from driftrec.models.base import Query
from driftrec.models.blend.activity import as_features
from driftrec.models.blend.cooccurrence import (
    NEAR_SIZE,
    NEXT_SIZE,
    SESSION,
    Cooccurrence,
    Neighbours,
)
from driftrec.models.blend.features import (
    NEAR,
    NEAR_BEFORE,
    NEAR_NOW,
    NEAR_RAW,
    NEXT,
    OWN,
    SUM_LANES,
    SUMMANDS,
    SUMS,
    in_lanes,
)

OWN_HISTORY = 512  # events in which the user's own items are counted
_NEXT_SOURCES = 4
_PRIOR_MASS = 5.0  # added to a source's mass, so that one event is not taken for a rule
_FAINT = 0.1  # neighbours below this x sqrt(the source's mass x its distance) are passed over


class Sums(NamedTuple):
    rows: Scratch  # by place among the candidates; zero beyond `filled`
    filled: Scratch
    by_distance: Scratch  # what an event so far back counts for in each sum
    by_summand: Scratch  # 1 for the sums of each summand
    per_second: Scratch
    columns: Scratch  # of the neighbours that one source passes on
    strengths: Scratch
    sources: int  # how many of the latest events have their neighbours read


def new_sums(sources: int, others: int) -> Sums:
    summands, scales, events, seconds, skipped, _ = np.array([*SUMS.values()]).T
    distance = np.arange(OWN_HISTORY)[:, None] - skipped
    faded = np.exp2(-np.maximum(distance, 0) / events) * (distance >= 0)
    most = sources * NEAR_SIZE + _NEXT_SOURCES * NEXT_SIZE + OWN_HISTORY + others
    return Sums(
        rows=zeros((most, SUM_LANES)),
        filled=zeros(1, np.int64),
        by_distance=in_lanes([scales]) * in_lanes(np.where(faded > 1e-6, faded, 0)),
        by_summand=in_lanes(np.array(SUMMANDS)[:, None] == summands),
        per_second=in_lanes([1 / seconds]),
        columns=zeros(NEAR_SIZE + WIDTH, np.int32),
        strengths=zeros(NEAR_SIZE + WIDTH),
        sources=sources,
    )


@inlined
def _add(sums: Sums, place: int, column: int, amount: float, shares: Lanes) -> None:
    at = (unsigned(place), column)
    store(sums.rows, at, multiply_add(amount, shares, load(sums.rows, at)))


@inlined
def _add_neighbours(
    sums: Sums,
    scorer: Scorer,
    neighbours: Neighbours,
    source: int,
    column: int,
    shares: Lanes,
    least: float,
) -> None:
    count = 0
    for start in range(0, neighbours.targets.shape[1], WIDTH):
        strengths = load(neighbours.strengths, (source, start))
        bits = at_least(strengths, least + 1e-6)
        pack(sums.columns, count, start, bits)
        count += pack(sums.strengths, count, strengths, bits)
    for index in range(count):
        target = unsigned(neighbours.targets[source, unsigned(sums.columns[index])] - 1)
        _add(sums, add_candidate(scorer, target), column, sums.strengths[index], shares)


@inlined
def _sum_neighbours(
    sums: Sums, scorer: Scorer, pairs: Cooccurrence, query: Query, now: float, column: int
) -> None:
    past, by_summand = query.past, sums.by_summand
    for back in range(min(query.length, sums.sources)):
        source = unsigned(past.items[back])
        mass = pairs.masses[source] + _PRIOR_MASS
        shares = load(sums.by_distance, (back, column)) * (past.weights[back] / mass)
        session = NEAR_NOW if now - past.times[back] < SESSION else NEAR_BEFORE
        near = load(by_summand, (NEAR, column)) + load(by_summand, (session, column))
        near = multiply_add(load(by_summand, (NEAR_RAW, column)), np.sqrt(mass), near)
        faint = _FAINT * np.sqrt(pairs.masses[source] * back)
        _add_neighbours(sums, scorer, pairs.near, source, column, shares * near, faint)
        if back < _NEXT_SOURCES:
            following = shares * load(by_summand, (NEXT, column))
            _add_neighbours(sums, scorer, pairs.next, source, column, following, 0.0)


@inlined
def own_lanes(sums: Sums, column: int) -> Lanes:
    return load(sums.by_summand, (OWN, column))


@inlined
def _sum_own(sums: Sums, scorer: Scorer, query: Query, now: float, column: int) -> None:
    past, own = query.past, own_lanes(sums, column)
    for back in range(min(query.length, OWN_HISTORY)):
        faded = exp2(load(sums.per_second, (0, column)) * min(0.0, past.times[back] - now))
        shares = own * faded * load(sums.by_distance, (back, column))
        place = add_candidate(scorer, unsigned(past.items[back]))
        _add(sums, place, column, past.weights[back], shares)


@inlined
def gather(
    sums: Sums, scorer: Scorer, pairs: Cooccurrence, query: Query, now: float, with_own: bool
) -> None:
    """Make candidates of the items that the query's past points to, and work out their sums."""
    for back in range(min(query.length, sums.sources)):
        prefetch_row(pairs.near.strengths, unsigned(query.past.items[back]))
        prefetch_row(pairs.near.targets, unsigned(query.past.items[back]))
    for column in range(0, SUM_LANES, WIDTH):
        for place in range(sums.filled[0]):
            store(sums.rows, (place, column), spread(0.0))
        _sum_neighbours(sums, scorer, pairs, query, now, column)
        if with_own:
            _sum_own(sums, scorer, query, now, column)
    sums.filled[0] = scorer.candidate_count[0]


@inlined
def set_bases(sums: Sums, scorer: Scorer, weights: Array, row: int) -> None:
    """Turn the sums into features, and give each candidate its prior plus their weighted total."""
    for place in range(sums.filled[0]):
        base = scorer.priors[unsigned(scorer.candidates[place])] * scorer.prior_weight[0]
        for column in range(0, SUM_LANES, WIDTH):
            features = as_features(load(sums.rows, (place, column)))
            store(sums.rows, (place, column), features)
            base += total(features * load(weights, (row, column)))
        scorer.bases[place] = base


@inlined
def sums_of(sums: Sums, scorer: Scorer, item: int, column: int) -> Lanes:
    """An item's features from this sum on; zero unless it is a candidate."""
    slot = wide(scorer.slots[item])
    return load(sums.rows, (unsigned(max(slot - 1, 0)), column)) * (slot > 0)
