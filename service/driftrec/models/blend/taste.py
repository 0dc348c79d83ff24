"""Factors. A user's vector is made of their latest items, once briefly and once at length.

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
from driftrec.models.base import Asker, Event

BRIEF, LONG, _BOTH, _GRADIENT = range(4)  # rows of `Taste.parts`
_TARGET = 2  # beside BRIEF and LONG, in `Taste.squares`
_LENGTHS, _DECAYS = (10, 128), (0.6, 0.985)  # of each part
_INITIAL_SIZE = 0.085  # an item's own vector starts at zero, which keeps it cheap to rule out
_MEMORY = np.float32(0.999)  # of the squared gradients, so that steps never stop
_SOFTENING = np.float32(0.01)


class Taste(NamedTuple):
    brief_vectors: PerItem
    long_vectors: PerItem
    squares: PerItem  # summed squared gradients of each of an item's three vectors (AdaGrad)
    parts: Scratch
    shares: Scratch  # of each past event in each part
    factors: int
    learning_rate: np.float32


def new_taste(factors: int, learning_rate: float) -> Taste:
    width = padded(factors)
    return Taste(
        brief_vectors=zeros((0, width)),
        long_vectors=zeros((0, width)),
        squares=zeros((0, 3)),
        parts=zeros((4, width)),
        shares=zeros((2, max(_LENGTHS))),
        factors=factors,
        learning_rate=np.float32(learning_rate),
    )


@inlined
def _sum_part(taste: Taste, scorer: Scorer, asker: Asker, part: int, vectors: Array) -> None:
    assume_width(vectors, scorer.blocks)
    length, shares = min(_LENGTHS[part], asker.length), taste.shares[part]
    share, squares = np.float32(1), np.float32(1e-12)
    for back in range(length):
        shares[back] = share * asker.past.weights[back]
        squares += shares[back] * shares[back]
        share *= np.float32(_DECAYS[part])
    scale = np.float32(1) / np.sqrt(squares)
    for back in range(length):
        shares[back] *= scale
    clear(taste.parts, part)
    weighted_sum(taste.parts, part, vectors, asker.past.items[:length], shares)


@inlined
def set_query(taste: Taste, scorer: Scorer, asker: Asker, brief: float, long: float) -> None:
    """Make the query of the two parts, with these weights."""
    assume_width(taste.parts, scorer.blocks)
    _sum_part(taste, scorer, asker, BRIEF, taste.brief_vectors)
    _sum_part(taste, scorer, asker, LONG, taste.long_vectors)
    add_scaled(scorer.query, 0, brief, taste.parts, BRIEF)
    add_scaled(scorer.query, 0, long, taste.parts, LONG)


@inlined
def add_item(taste: Taste, event: Event) -> None:
    item, factors = event.item, taste.factors
    randomise(taste.brief_vectors, item, factors, _INITIAL_SIZE, draw(event.stream, BRIEF))
    randomise(taste.long_vectors, item, factors, _INITIAL_SIZE, draw(event.stream, LONG))


@inlined
def _rate(taste: Taste, item: int, kind: int, square: np.float32) -> np.float32:
    squares = taste.squares[item, kind] = (
        taste.squares[item, kind] * _MEMORY + square + np.float32(1e-12)
    )
    return np.float32(taste.learning_rate / np.sqrt(squares + _SOFTENING))


@inlined
def _step_part(taste: Taste, asker: Asker, part: int, vectors: Array) -> None:
    square = dot(taste.parts, _GRADIENT, taste.parts, _GRADIENT) / np.float32(taste.factors)
    for back in range(min(_LENGTHS[part], asker.length)):
        item, share = unsigned(asker.past.items[back]), taste.shares[part, back]
        rate = _rate(taste, item, part, share * share * square)
        add_scaled(vectors, item, rate * share, taste.parts, _GRADIENT)


@inlined
def step(taste: Taste, scorer: Scorer, asker: Asker, items: Array, errors: Array) -> None:
    """Raise each item's affinity with the asker in proportion to its error."""
    assume_width(taste.parts, scorer.blocks)
    assume_width(taste.brief_vectors, scorer.blocks)
    assume_width(taste.long_vectors, scorer.blocks)
    assume_width(scorer.vectors, scorer.blocks)
    clear(taste.parts, _BOTH)
    for part in (BRIEF, LONG):
        add_scaled(taste.parts, _BOTH, 1.0, taste.parts, part)
    square = dot(taste.parts, _BOTH, taste.parts, _BOTH) / np.float32(taste.factors)
    clear(taste.parts, _GRADIENT)
    weighted_sum(taste.parts, _GRADIENT, scorer.vectors, items, errors)
    for index in range(len(items)):
        item, error = unsigned(items[index]), errors[index]
        rate = _rate(taste, item, _TARGET, error * error * square)
        add_scaled(scorer.vectors, item, rate * error, taste.parts, _BOTH)
        refresh_bounds(scorer, item)
    _step_part(taste, asker, BRIEF, taste.brief_vectors)
    _step_part(taste, asker, LONG, taste.long_vectors)
