"""Embeddings. A user's vector is made of their latest items, once briefly and once at length.

So a guest's list of items is served exactly like a user, and nothing is learned about a person.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array, PerItem, Scratch, padded, zeros
from driftrec.kernels.draws import draw
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import assume_width
from driftrec.kernels.ranking import Scorer, refresh_bounds
from driftrec.kernels.vectors import add_scaled, clear, dot, randomise, weighted_sum
from driftrec.models.base import Event, Query

BRIEF, LONG, DIRECTION, _BOTH, _GRADIENT = range(5)  # rows of `Embeddings.parts`
_TARGET = 2  # beside BRIEF and LONG, in `Embeddings.squares`
_LENGTHS, _DECAYS = (10, 128), (0.6, 0.985)  # of each part
_INITIAL_SIZE = 0.085  # an item's own vector starts at zero, which keeps it cheap to rule out
_MEMORY = np.float32(0.999)  # of the squared gradients, so that steps never stop
_SOFTENING = np.float32(0.01)


class Embeddings(NamedTuple):
    brief_vectors: PerItem
    long_vectors: PerItem
    squares: PerItem  # summed squared gradients of each of an item's three vectors (AdaGrad)
    parts: Scratch
    shares: Scratch  # of each past event in each part
    factors: int
    learning_rate: np.float32


def new_embeddings(factors: int, learning_rate: float) -> Embeddings:
    width = padded(factors)
    return Embeddings(
        brief_vectors=zeros((0, width)),
        long_vectors=zeros((0, width)),
        squares=zeros((0, 3)),
        parts=zeros((5, width)),
        shares=zeros((2, max(_LENGTHS))),
        factors=factors,
        learning_rate=np.float32(learning_rate),
    )


@inlined
def _sum_part(
    embeddings: Embeddings, scorer: Scorer, query: Query, part: int, vectors: Array
) -> None:
    assume_width(vectors, scorer.blocks)
    length, shares = min(_LENGTHS[part], query.length), embeddings.shares[part]
    share, squares = np.float32(1), np.float32(1e-12)
    for back in range(length):
        shares[back] = share * query.past.weights[back]
        squares += shares[back] * shares[back]
        share *= np.float32(_DECAYS[part])
    scale = np.float32(1) / np.sqrt(squares)
    for back in range(length):
        shares[back] *= scale
    clear(embeddings.parts, part)
    weighted_sum(embeddings.parts, part, vectors, query.past.items[:length], shares)


@inlined
def set_query(
    embeddings: Embeddings, scorer: Scorer, query: Query, brief: float, long: float
) -> None:
    """Make the query of the two parts, with these weights."""
    assume_width(embeddings.parts, scorer.blocks)
    _sum_part(embeddings, scorer, query, BRIEF, embeddings.brief_vectors)
    _sum_part(embeddings, scorer, query, LONG, embeddings.long_vectors)
    add_scaled(scorer.query_vector, 0, brief, embeddings.parts, BRIEF)
    add_scaled(scorer.query_vector, 0, long, embeddings.parts, LONG)


@inlined
def add_item(embeddings: Embeddings, event: Event) -> None:
    item, factors = event.item, embeddings.factors
    randomise(embeddings.brief_vectors, item, factors, _INITIAL_SIZE, draw(event.stream, BRIEF))
    randomise(embeddings.long_vectors, item, factors, _INITIAL_SIZE, draw(event.stream, LONG))


@inlined
def _rate(embeddings: Embeddings, item: int, kind: int, square: np.float32) -> np.float32:
    squares = embeddings.squares[item, kind] = (
        embeddings.squares[item, kind] * _MEMORY + square + np.float32(1e-12)
    )
    return np.float32(embeddings.learning_rate / np.sqrt(squares + _SOFTENING))


@inlined
def _step_part(embeddings: Embeddings, query: Query, part: int, vectors: Array) -> None:
    square = dot(embeddings.parts, _GRADIENT, embeddings.parts, _GRADIENT) / np.float32(
        embeddings.factors
    )
    for back in range(min(_LENGTHS[part], query.length)):
        item, share = unsigned(query.past.items[back]), embeddings.shares[part, back]
        rate = _rate(embeddings, item, part, share * share * square)
        add_scaled(vectors, item, rate * share, embeddings.parts, _GRADIENT)


@inlined
def step(embeddings: Embeddings, scorer: Scorer, query: Query, items: Array, errors: Array) -> None:
    """Raise each item's affinity with the query in proportion to its error."""
    assume_width(embeddings.parts, scorer.blocks)
    assume_width(embeddings.brief_vectors, scorer.blocks)
    assume_width(embeddings.long_vectors, scorer.blocks)
    assume_width(scorer.vectors, scorer.blocks)
    clear(embeddings.parts, _BOTH)
    for part in (BRIEF, LONG):
        add_scaled(embeddings.parts, _BOTH, 1.0, embeddings.parts, part)
    square = dot(embeddings.parts, _BOTH, embeddings.parts, _BOTH) / np.float32(embeddings.factors)
    clear(embeddings.parts, _GRADIENT)
    weighted_sum(embeddings.parts, _GRADIENT, scorer.vectors, items, errors)
    for index in range(len(items)):
        item, error = unsigned(items[index]), errors[index]
        rate = _rate(embeddings, item, _TARGET, error * error * square)
        add_scaled(scorer.vectors, item, rate * error, embeddings.parts, _BOTH)
        refresh_bounds(scorer, item)
    _step_part(embeddings, query, BRIEF, embeddings.brief_vectors)
    _step_part(embeddings, query, LONG, embeddings.long_vectors)
