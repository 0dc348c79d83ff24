"""The one scoring rule that all models share: score = base + query vector . item vector

The base is the item's prior, unless the query has given that item a base of its own.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, ItemScratch, PerItem, Scratch, padded, zeros
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.lanes import (
    assume_width,
    load,
    maximum,
    minimum,
    rounded,
    store,
)
from driftrec.kernels.vectors import dot, norm

SKETCH_SIZE = 127.0
CHUNK = 1024  # items whose bounds are tested before their survivors are scored


class Scorer(NamedTuple):
    """What a model has learned of the items, and the query that it has prepared."""

    priors: PerItem
    vectors: PerItem
    norms: PerItem  # of the vectors; whoever moves a vector sets its norm
    sketches: PerItem  # 127 x vector / norm, a quarter of the bytes to scan; or of width 0
    query: Scratch  # one row
    prior_weight: Scratch
    slots: ItemScratch  # by item: 1 + its place in `singled`, or 0
    singled: ItemScratch  # the items that have a base of their own
    bases: ItemScratch  # by place in `singled`
    singled_count: Scratch
    survivors: Scratch  # the items of one chunk that pass the bound
    survivor_scores: Scratch
    survivor_norms: Scratch
    blocks: tuple[int, ...]  # for `assume_width`
    reach: int  # how many of a user's latest events the model reads
    is_timed: bool  # whether it reads their times and weights too
    shortlist: int  # how many of the best items it scores a second time


def new_scorer(
    factors: int, reach: int, shortlist: int = 0, sketched: bool = False, is_timed: bool = True
) -> Scorer:
    width = padded(factors)
    return Scorer(
        priors=zeros(0),
        vectors=zeros((0, width)),
        norms=zeros(0),
        sketches=zeros((0, width * sketched), np.int8),
        query=zeros((1, width)),
        prior_weight=zeros(1),
        slots=zeros(0, np.int32),
        singled=zeros(0, np.int32),
        bases=zeros(0),
        singled_count=zeros(1, np.int64),
        survivors=zeros(CHUNK + WIDTH, np.int32),
        survivor_scores=zeros(CHUNK + WIDTH),
        survivor_norms=zeros(CHUNK + WIDTH),
        blocks=(0,) * (width // WIDTH),
        reach=reach,
        is_timed=is_timed,
        shortlist=shortlist,
    )


@inlined
def refresh_bounds(scorer: Scorer, item: int) -> None:
    """Set the norm and the sketch of a vector that has moved."""
    length = scorer.norms[item] = norm(scorer.vectors, item)
    assume_width(scorer.sketches, scorer.blocks)
    scale = np.float32(SKETCH_SIZE) / (length + np.float32(1e-18))
    for column in range(0, scorer.sketches.shape[1], WIDTH):
        scaled = minimum(load(scorer.vectors, (item, column)) * scale, SKETCH_SIZE)
        store(scorer.sketches, (item, column), rounded(maximum(scaled, -SKETCH_SIZE)))


@inlined
def clear_query(scorer: Scorer) -> None:
    for place in range(scorer.singled_count[0]):
        scorer.slots[unsigned(scorer.singled[place])] = scorer.bases[place] = 0
    scorer.singled_count[0] = 0
    scorer.prior_weight[0] = 1
    for column in range(scorer.query.shape[1]):
        scorer.query[0, column] = 0


@inlined
def single_out(scorer: Scorer, item: int) -> int:
    """The item's place in `bases`, where a new one starts at zero. There is no branch to miss."""
    is_new = wide(scorer.slots[item] == 0)
    count = scorer.singled_count[0] = scorer.singled_count[0] + is_new
    slot = scorer.slots[item] = scorer.slots[item] | (count & -is_new)
    scorer.singled[unsigned(slot - 1)] = item
    return wide(slot - 1)


@inlined
def base_of(scorer: Scorer, item: int) -> np.float32:
    slot = scorer.slots[item]
    return np.float32(
        scorer.bases[slot - 1] if slot else scorer.priors[item] * scorer.prior_weight[0]
    )


@inlined
def _affinity(scorer: Scorer, item: int) -> np.float32:
    return dot(scorer.query, 0, scorer.vectors, item) if scorer.query.shape[1] else np.float32(0)


@inlined
def score(scorer: Scorer, item: int) -> np.float32:
    return base_of(scorer, item) + _affinity(scorer, item)
