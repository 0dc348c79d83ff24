"""How alike two items are, for `/similar`.

    likeness = neighbour strength + the same through a neighbour + trust x cosine of the vectors
               + likeness in content

Vectors tell the most about items with many events, and neighbours about the rest.
"""

import numpy as np

from driftrec.kernels.arrays import Array
from driftrec.kernels.jit import inlined, unsigned, wide
from driftrec.kernels.keys import item_of, key_of, move_best_first, score_of
from driftrec.kernels.lanes import assume_width, load, store, total
from driftrec.kernels.ranking import add_candidate, base_of
from driftrec.kernels.vectors import add_scaled, clear, dot, norm
from driftrec.models.base import Query
from driftrec.models.blend.content import MEANS, cosines_of, set_profile
from driftrec.models.blend.cooccurrence import NEAR_SIZE, Neighbours
from driftrec.models.blend.embeddings import DIRECTION
from driftrec.models.blend.index import DEEP_STEPS, has_content, search
from driftrec.models.blend.state import BlendState

_LONG_SHARE = 0.4  # of an item's long vector in its direction, beside its own
_ALIKE_IN_CONTENT = 150  # candidates
_NEAREST, _NEAREST_SHARE = 8, 0.5
_CONTENT, _CONTENT_BY_COSINE = 2.0, 1.25  # its weight, which grows with that of the cosine
_SECOND_HAND = 0.7  # the weight of the neighbours' neighbours
_RARE_COSINE, _HIT_COSINE = 0.3, 8.0  # the cosine's weight, for an item with few events or many
_HIT_MASS, _TRUSTED_MASS = 35.0, 2.0  # events that go half way


@inlined
def _length(vectors: Array, item: int) -> float:
    return float(norm(vectors, item) + 1e-6)


@inlined
def add_direction(state: BlendState, item: int, length: float, long_share: float) -> None:
    """Add what points to an item's like to the row DIRECTION."""
    parts, own, long = state.embeddings.parts, state.scorer.vectors, state.embeddings.long_vectors
    assume_width(parts, state.scorer.blocks)
    add_scaled(parts, DIRECTION, length / _length(own, item), own, item)
    add_scaled(parts, DIRECTION, long_share * length / _length(long, item), long, item)


@inlined
def trust_in_vectors(state: BlendState, item: int) -> float:
    mass = state.cooccurrence.masses[item]
    return float(mass / (mass + _TRUSTED_MASS))


@inlined
def _add_neighbours(state: BlendState, near: Neighbours, source: int, amount: float) -> None:
    scale = amount / _length(near.strengths, source)
    for column in range(NEAR_SIZE):
        if near.targets[source, column]:
            place = add_candidate(state.scorer, unsigned(near.targets[source, column] - 1))
            state.scorer.bases[place] += scale * near.strengths[source, column]


@inlined
def _set_profile_around(state: BlendState, query: Query, found: int, weight: float) -> None:
    """The item's nearest fill in what it lacks, as the categories of one that has only a title."""
    content, past, keys = state.content, query.past, state.content.items.found
    count = min(found, _NEAREST)
    if found > count:
        move_best_first(keys, found, count)
    past.weights[0] = 1
    for place in range(count):
        past.items[1 + place] = item_of(keys[place])
        past.weights[1 + place] = _NEAREST_SHARE * min(1.0, float(score_of(keys[place])))
    set_profile(content, Query(query.user, past, 1 + count, 1 + count, 1, 0, query.purpose))
    store(content.scales, (MEANS, 0), load(content.scales, (MEANS, 0)) * weight)


@inlined
def _in_content(state: BlendState, item: int) -> float:
    return float(total(cosines_of(state.content, item)))


@inlined
def prepare_alike(state: BlendState, query: Query) -> None:
    item = unsigned(query.past.items[0])
    scorer, near, mass = state.scorer, state.cooccurrence.near, state.cooccurrence.masses[item]
    scorer.prior_weight[0] = 0
    clear(state.embeddings.parts, DIRECTION)
    weight = _RARE_COSINE + _HIT_COSINE * (mass / (mass + _HIT_MASS)) ** 2
    add_direction(state, item, weight, _LONG_SHARE)
    # A vector's length is about 2, so half of the dot product stands in for the cosine.
    add_scaled(scorer.query_vector, 0, 0.5, state.embeddings.parts, DIRECTION)
    _add_neighbours(state, near, item, 1.0)
    scale = _SECOND_HAND / _length(near.strengths, item)
    for column in range(NEAR_SIZE):
        if near.targets[item, column]:
            neighbour = unsigned(near.targets[item, column] - 1)
            _add_neighbours(state, near, neighbour, scale * near.strengths[item, column])
    index = state.content.items
    if has_content(index):
        count = search(index, wide(item), DEEP_STEPS, _ALIKE_IN_CONTENT)
        for place in range(count):
            add_candidate(scorer, unsigned(item_of(index.found[place])))
        _set_profile_around(state, query, count, _CONTENT + _CONTENT_BY_COSINE * weight)
        for place in range(scorer.candidate_count[0]):
            scorer.bases[place] += _in_content(state, unsigned(scorer.candidates[place]))


@inlined
def _cosine(state: BlendState, vectors: Array, item: int) -> float:
    return float(dot(state.embeddings.parts, DIRECTION, vectors, item) / _length(vectors, item))


@inlined
def rescore_alike(state: BlendState, keys: Array, count: int) -> None:
    scorer, long = state.scorer, state.embeddings.long_vectors
    for row in range(count):
        item = unsigned(item_of(keys[row]))
        cosine = _cosine(state, scorer.vectors, item) + _LONG_SHARE * _cosine(state, long, item)
        likeness = base_of(scorer, item) + trust_in_vectors(state, item) * cosine
        if has_content(state.content.items) and not scorer.slots[item]:
            likeness += _in_content(state, item)
        keys[row] = key_of(np.float32(likeness), item)
