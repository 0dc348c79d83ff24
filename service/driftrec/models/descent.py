"""The stochastic gradient descent that `mf` and `amf` share (Kelen 2016, section 2.2.3)."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.draws import below, draw
from driftrec.kernels.histories import UNSEEN, standing
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import load, multiply_add, spread, store, total
from driftrec.kernels.ranking import Scorer
from driftrec.kernels.vectors import clamped, dot, randomise
from driftrec.models.base import Asker, Event, Params, Pool

INITIAL_SIZE = 0.01
NEGATIVES, ITEM_VECTOR, OWN_VECTOR = 0, 1, 2  # an event's streams of random draws
_TRIES = 8  # for each negative; a user may have seen nearly everything


class DescentParams(Params):
    factors: int = Field(10, ge=1, le=512, description="Length of each vector")
    learning_rate: float = Field(0.14, gt=0, le=10, description="Step size")
    negatives: int = Field(99, ge=0, le=10_000, description="Unseen items sampled for each event")


class Descent(NamedTuple):
    negatives: int
    factors: int
    learning_rate: float


def new_descent(params: DescentParams) -> Descent:
    return Descent(params.negatives, params.factors, params.learning_rate)


@inlined
def _step(scorer: Scorer, item: int, length: np.float32, moved: Array, row: int) -> None:
    """Move the item's vector along the query, and moved[row] along the item's vector."""
    squares = spread(0.0)
    for column in range(0, moved.shape[1], WIDTH):
        user_part, item_part = load(scorer.query, (0, column)), load(scorer.vectors, (item, column))
        store(
            moved,
            (row, column),
            clamped(multiply_add(length, item_part, load(moved, (row, column)))),
        )
        item_part = clamped(multiply_add(length, user_part, item_part))
        store(scorer.vectors, (item, column), item_part)
        squares = multiply_add(item_part, item_part, squares)
    scorer.norms[item] = np.sqrt(total(squares))


@inlined
def descend(
    descent: Descent, scorer: Scorer, asker: Asker, event: Event, pool: Pool, moved: Array
) -> None:
    """Step on the event and then on each negative, adding the user's steps to the row `moved`.

    Where `moved` is the query itself, each step sees the ones before it.
    """
    if event.is_new_item:
        stream = draw(event.stream, ITEM_VECTOR)
        randomise(scorer.vectors, event.item, descent.factors, INITIAL_SIZE, stream)
    rate = np.float32(descent.learning_rate)
    # A heavier event counts for more, short of a step that overshoots.
    heavier = np.float32(min(event.weight, max(1.0, 0.5 / descent.learning_rate)))
    error = np.float32(1) - dot(scorer.query, 0, scorer.vectors, event.item)
    _step(scorer, unsigned(event.item), heavier * rate * error, moved, 0)
    stream, left = draw(event.stream, NEGATIVES), descent.negatives
    for attempt in range(_TRIES * descent.negatives):
        item = unsigned(pool.items[unsigned(below(stream, attempt, pool.size))])
        if standing(pool.touched, item) == UNSEEN and item != event.item:
            _step(scorer, item, -rate * dot(scorer.query, 0, scorer.vectors, item), moved, 0)
            left -= 1
            if left == 0:
                break
