"""What a user's past says of particular items: their links with it, and the user's own habits.

Each such item is singled out and gets sixteen sums, which differ in how they weigh the past.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Scratch, zeros
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import Lanes, at_least, load, multiply_add, pack, spread, store, total
from driftrec.kernels.ranking import Scorer, single_out
from driftrec.kernels.vectors import exp2, prefetch_row
from driftrec.models.base import DAY, HOUR, Asker
from driftrec.models.blend.activity import NEVER, as_features
from driftrec.models.blend.links import NEAR_SIZE, NEXT_SIZE, SESSION, Links, Table

OWN_REACH = 512  # events in which the user's own items are counted
_NEXT_SOURCES = 4
_PRIOR_MASS = 5.0  # added to a source's mass, so that one event is not taken for a rule
_FAINT = 0.1  # links below this x sqrt(the source's mass x its distance) are passed over

_NEAR, _NEAR_NOW, _NEAR_BEFORE, _NEAR_RAW, _NEXT, _OWN = range(6)
# What is summed, its scale, the distance back in events at which it peaks, and its half-lives
# in events and seconds. Links count as a share of their source's mass, but for _NEAR_RAW.
_SUMS = (
    (_NEAR, 120, 0, 0.01, NEVER),
    (_NEAR, 120, 1, 0.01, NEVER),
    (_NEAR, 120, 0, 1.2, NEVER),
    (_NEAR, 60, 0, 4.3, NEVER),
    (_NEAR_NOW, 60, 0, 30, NEVER),  # from the present session
    (_NEAR_BEFORE, 60, 0, 30, NEVER),
    (_NEAR_RAW, 4, 0, 8, NEVER),  # over the root of the mass
    (_NEXT, 120, 0, 0.01, NEVER),
    (_NEXT, 120, 1, 0.01, NEVER),
    (_NEXT, 120, 2, 4, NEVER),
    (_OWN, 4, 0, NEVER, NEVER),
    (_OWN, 4, 0, 1, NEVER),
    (_OWN, 4, 0, 32, NEVER),
    (_OWN, 4, 0, NEVER, HOUR),
    (_OWN, 4, 0, NEVER, 7 * DAY),
    (_OWN, 4, 0, NEVER, 60 * DAY),
)
IS_OWN = np.array([kind == _OWN for kind, *_ in _SUMS])


class Evidence(NamedTuple):
    rows: Scratch  # by place among the items that are singled out; zero beyond `filled`
    filled: Scratch
    by_distance: Scratch  # what an event so far back counts for in each sum
    by_kind: Scratch
    per_second: Scratch
    columns: Scratch  # of the links that one source passes on
    strengths: Scratch
    sources: int  # how many of the latest events have their links followed


def new_evidence(sources: int, samples: int) -> Evidence:
    kinds, scales, peaks, events, seconds = np.array(_SUMS).T
    beyond_peak = np.arange(OWN_REACH)[:, None] - peaks
    faded = np.exp2(-np.maximum(beyond_peak, 0) / events) * (beyond_peak >= 0)
    most = sources * NEAR_SIZE + _NEXT_SOURCES * NEXT_SIZE + OWN_REACH + samples
    return Evidence(
        rows=zeros((most, WIDTH)),
        filled=zeros(1, np.int64),
        by_distance=np.float32(scales) * np.where(faded > 1e-6, faded, 0).astype(np.float32),
        by_kind=(np.arange(_OWN + 1)[:, None] == kinds).astype(np.float32),
        per_second=(1 / seconds).astype(np.float32),
        columns=zeros(NEAR_SIZE + WIDTH, np.int32),
        strengths=zeros(NEAR_SIZE + WIDTH),
        sources=sources,
    )


@inlined
def _add(evidence: Evidence, place: int, amount: float, sums: Lanes) -> None:
    at = (unsigned(place), 0)
    store(evidence.rows, at, multiply_add(amount, sums, load(evidence.rows, at)))


@inlined
def _follow(
    evidence: Evidence, scorer: Scorer, table: Table, source: int, sums: Lanes, least: float
) -> None:
    count = 0
    for start in range(0, table.targets.shape[1], WIDTH):
        strengths = load(table.strengths, (source, start))
        bits = at_least(strengths, least + 1e-6)
        pack(evidence.columns, count, start, bits)
        count += pack(evidence.strengths, count, strengths, bits)
    for index in range(count):
        target = unsigned(table.targets[source, unsigned(evidence.columns[index])] - 1)
        _add(evidence, single_out(scorer, target), evidence.strengths[index], sums)


@inlined
def _follow_links(
    evidence: Evidence, scorer: Scorer, links: Links, asker: Asker, now: float
) -> None:
    past, by_kind = asker.past, evidence.by_kind
    for back in range(min(asker.length, evidence.sources)):
        prefetch_row(links.near.strengths, unsigned(past.items[back]))
        prefetch_row(links.near.targets, unsigned(past.items[back]))
    for back in range(min(asker.length, evidence.sources)):
        source = unsigned(past.items[back])
        mass = links.masses[source] + _PRIOR_MASS
        sums = load(evidence.by_distance, (back, 0)) * (past.weights[back] / mass)
        session = _NEAR_NOW if now - past.times[back] < SESSION else _NEAR_BEFORE
        near = load(by_kind, (_NEAR, 0)) + load(by_kind, (session, 0))
        near = multiply_add(load(by_kind, (_NEAR_RAW, 0)), np.sqrt(mass), near)
        faint = _FAINT * np.sqrt(links.masses[source] * back)
        _follow(evidence, scorer, links.near, source, sums * near, faint)
        if back < _NEXT_SOURCES:
            _follow(evidence, scorer, links.next, source, sums * load(by_kind, (_NEXT, 0)), 0.0)


@inlined
def own_lanes(evidence: Evidence) -> Lanes:
    return load(evidence.by_kind, (_OWN, 0))


@inlined
def _count_own(evidence: Evidence, scorer: Scorer, asker: Asker, now: float) -> None:
    past, own = asker.past, own_lanes(evidence)
    for back in range(min(asker.length, OWN_REACH)):
        faded = exp2(load(evidence.per_second, 0) * min(0.0, past.times[back] - now))
        sums = own * faded * load(evidence.by_distance, (back, 0))
        _add(evidence, single_out(scorer, unsigned(past.items[back])), past.weights[back], sums)


@inlined
def gather(
    evidence: Evidence, scorer: Scorer, links: Links, asker: Asker, now: float, with_own: bool
) -> None:
    """Single out the items that the asker's past points to, and sum their evidence."""
    for place in range(evidence.filled[0]):
        store(evidence.rows, (place, 0), spread(0.0))
    _follow_links(evidence, scorer, links, asker, now)
    if with_own:
        _count_own(evidence, scorer, asker, now)
    evidence.filled[0] = scorer.singled_count[0]


@inlined
def set_bases(evidence: Evidence, scorer: Scorer, weights: Lanes) -> None:
    """Turn the sums into features, and give each item its prior plus their weighted total."""
    for place in range(evidence.filled[0]):
        features = as_features(load(evidence.rows, (place, 0)))
        store(evidence.rows, (place, 0), features)
        prior = scorer.priors[unsigned(scorer.singled[place])] * scorer.prior_weight[0]
        scorer.bases[place] = prior + total(features * weights)


@inlined
def evidence_for(evidence: Evidence, scorer: Scorer, item: int) -> Lanes:
    slot = wide(scorer.slots[item])
    return load(evidence.rows, (unsigned(max(slot - 1, 0)), 0)) * (slot > 0)
