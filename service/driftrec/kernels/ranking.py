"""The one scoring rule that all models share: score = base + query vector . item vector

The base is the item's prior, unless the query has given that item a base of its own.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, ItemScratch, PerItem, Scratch, padded, zeros
from driftrec.kernels.jit import inlined, kernel, unsigned, wide
from driftrec.kernels.lanes import least, load
from driftrec.kernels.signs import signs_of
from driftrec.kernels.vectors import dot, norm

CHUNK = 4096  # the most items whose bounds are tested before their survivors are scored


class Scorer(NamedTuple):
    """What a model has learned of the items, and the query that it has prepared."""

    priors: PerItem  # set with `set_prior`
    vectors: PerItem
    norms: PerItem  # whoever moves a vector calls `refresh_bounds`, which sets these two
    signs: PerItem
    prior_peaks: PerItem  # by tile of sixteen items: no less than any of their priors
    norm_peaks: PerItem
    query_vector: Scratch  # one row
    prior_weight: Scratch  # never negative
    slots: ItemScratch  # by item: 1 + its place in `candidates`, or 0
    candidates: ItemScratch  # the items to which the query gives a base of their own
    bases: ItemScratch  # by place in `candidates`
    candidate_count: Scratch
    survivors: Scratch  # the items of one chunk that pass the bound
    survivor_scores: Scratch
    places: Scratch  # of the tiles or the survivors that need a closer look
    blocks: tuple[int, ...]  # for `assume_width`
    history_length: int  # how many of a user's latest events the model reads
    is_timed: bool  # whether it reads their times and weights too
    shortlist: int  # how many of the best items it scores a second time


def new_scorer(
    factors: int, history_length: int, shortlist: int = 0, is_timed: bool = True
) -> Scorer:
    width = padded(factors)
    return Scorer(
        priors=zeros(0),
        vectors=zeros((0, width)),
        norms=zeros(0),
        signs=zeros(0, np.int32),
        prior_peaks=zeros(0),
        norm_peaks=zeros(0),
        query_vector=zeros((1, width)),
        prior_weight=zeros(1),
        slots=zeros(0, np.int32),
        candidates=zeros(0, np.int32),
        bases=zeros(0),
        candidate_count=zeros(1, np.int64),
        survivors=zeros(CHUNK + WIDTH, np.int32),
        survivor_scores=zeros(CHUNK + WIDTH),
        places=zeros(CHUNK + WIDTH, np.int32),
        blocks=(0,) * (width // WIDTH),
        history_length=history_length,
        is_timed=is_timed,
        shortlist=shortlist,
    )


@inlined
def refresh_bounds(scorer: Scorer, item: int) -> None:
    scorer.norms[item] = norm(scorer.vectors, item)
    scorer.signs[item] = signs_of(scorer.vectors, item)
    tile = unsigned(unsigned(item) // WIDTH)
    scorer.norm_peaks[tile] = max(scorer.norm_peaks[tile], scorer.norms[item])


@inlined
def set_prior(scorer: Scorer, item: int, prior: float | np.float32) -> None:
    scorer.priors[item], tile = prior, unsigned(unsigned(item) // WIDTH)
    scorer.prior_peaks[tile] = max(scorer.prior_peaks[tile], scorer.priors[item])


@inlined
def refresh_peaks(scorer: Scorer, tile: int) -> None:
    """Learning only raises them, so they are lowered again in turns."""
    scorer.prior_peaks[tile] = -least(0.0 - load(scorer.priors, tile * WIDTH))
    scorer.norm_peaks[tile] = -least(0.0 - load(scorer.norms, tile * WIDTH))


@kernel
def refresh_all_bounds(scorer: Scorer) -> None:
    for item in range(len(scorer.vectors)):
        refresh_bounds(scorer, item)
    for tile in range(len(scorer.vectors) // WIDTH):
        refresh_peaks(scorer, tile)


@inlined
def clear_query(scorer: Scorer) -> None:
    for place in range(scorer.candidate_count[0]):
        scorer.slots[unsigned(scorer.candidates[place])] = scorer.bases[place] = 0
    scorer.candidate_count[0] = 0
    scorer.prior_weight[0] = 1
    for column in range(scorer.query_vector.shape[1]):
        scorer.query_vector[0, column] = 0


@inlined
def add_candidate(scorer: Scorer, item: int) -> int:
    """The item's place in `bases`, where a new one starts at zero. There is no branch to miss."""
    is_new = wide(scorer.slots[item] == 0)
    count = scorer.candidate_count[0] = scorer.candidate_count[0] + is_new
    slot = scorer.slots[item] = scorer.slots[item] | (count & -is_new)
    scorer.candidates[unsigned(slot - 1)] = item
    return wide(slot - 1)


@inlined
def base_of(scorer: Scorer, item: int) -> np.float32:
    slot = scorer.slots[item]
    return np.float32(
        scorer.bases[slot - 1] if slot else scorer.priors[item] * scorer.prior_weight[0]
    )


@inlined
def _affinity(scorer: Scorer, item: int) -> np.float32:
    return (
        dot(scorer.query_vector, 0, scorer.vectors, item)
        if scorer.query_vector.shape[1]
        else np.float32(0)
    )


@inlined
def score(scorer: Scorer, item: int) -> np.float32:
    return base_of(scorer, item) + _affinity(scorer, item)
