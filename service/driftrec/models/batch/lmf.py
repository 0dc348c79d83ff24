"""`lmf`: logistic matrix factorization (Hintz 2015, after Johnson). It climbs

    sum over all cells of (alpha r s - (1 + alpha r) log(1 + exp(s))) - l2 / 2 x |vectors|^2

where r is the cell's count and s = user vector . item vector + user's bias + item's bias. Users
and items take AdaGrad steps in turn, and a sample stands in for the sum over all cells.
"""

import math
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import WIDTH, Array, padded, zeros
from driftrec.kernels.draws import below, draw
from driftrec.kernels.jit import inlined, kernel
from driftrec.kernels.lanes import Lanes, load, store
from driftrec.kernels.vectors import LIMIT, dots, exp2
from driftrec.models.base import Batch, Model
from driftrec.models.batch.cells import Rows, counts_of, rows_of
from driftrec.models.batch.factors import (
    FactorParams,
    FactorState,
    Side,
    fitted,
    new_factors,
    random_vectors,
)
from driftrec.models.batch.ridge import add_rows

_LOG2_E = math.log2(math.e)


class LmfParams(FactorParams):
    factors: int = Field(30, ge=1, le=512, description="Length of each vector")
    alpha: float = Field(10, gt=0, le=1e4, description="Weight of each event beside an empty cell")
    l2: float = Field(30, ge=0, le=1e6, description="Pull of each vector towards zero")
    learning_rate: float = Field(0.5, gt=0, le=10, description="AdaGrad's step size")
    iterations: int = Field(30, ge=1, le=1000, description="Rounds over users and items")
    negatives: int = Field(5, ge=1, le=10**6, description="Cells sampled for each with events")

    searched: ClassVar = ("alpha", "l2", "learning_rate")


class Sample(NamedTuple):
    columns: Array
    shares: Array
    ratio: int
    stream: np.uint64


@inlined
def _sigmoids(scores: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp2(scores * -_LOG2_E))


@kernel
def _add_slopes(slopes: Array, own: Array, other: Array, cells: Rows, sample: Sample) -> None:
    """Add the likelihood's gradient by each row of `own`. The cells' values are alpha r."""
    shares, sampled = sample.shares, sample.columns
    for row in range(len(own)):
        start, count = cells.starts[row], cells.starts[row + 1] - cells.starts[row]
        for group in range(0, count, WIDTH):
            misses = 1.0 - _sigmoids(dots(own, row, other, cells.columns, start + group))
            store(shares, group, misses * load(cells.values, start + group))
        add_rows(slopes, row, other, cells.columns, start, count, shares)
        count = min(len(other), -(-sample.ratio * count // WIDTH) * WIDTH)
        stream = draw(sample.stream, row)
        for index in range(count):
            sampled[index] = index if count == len(other) else below(stream, index, len(other))
        for group in range(0, count, WIDTH):
            chances = _sigmoids(dots(own, row, other, sampled, group))
            store(shares, group, chances * (-len(other) / count))
        add_rows(slopes, row, other, sampled, 0, count, shares)


def slopes_of(own: Array, other: Array, cells: Rows, params: LmfParams, seed: int) -> Array:
    """The objective's gradient by each of one side's rows."""
    slopes, room = zeros(own.shape), padded(len(other))
    slopes[:, : params.factors] = -params.l2 * own[:, : params.factors]
    sample = Sample(zeros(room, np.int32), zeros(room), params.negatives, np.uint64(seed))
    _add_slopes(slopes, own, other, cells._replace(values=np.pad(cells.values, (0, WIDTH))), sample)
    return slopes


def _fit(state: FactorState, params: LmfParams, batch: Batch) -> FactorState:
    cells, random, factors = counts_of(batch), np.random.default_rng(batch.seed), params.factors
    weights = params.alpha * cells.matrix
    users, items = (random_vectors(rows, factors, 2, random) for rows in weights.shape)
    # Each side's bias faces a constant 1 on the other side.
    user_bias, item_bias = factors, factors + 1
    users[:, item_bias] = items[:, user_bias] = 1
    sides = (
        (users, items, rows_of(weights), item_bias, np.full_like(users, 1e-8)),
        (items, users, rows_of(weights.T), user_bias, np.full_like(items, 1e-8)),
    )
    for _ in range(params.iterations):
        for own, other, rows, constant, squares in sides:
            slopes = slopes_of(own, other, rows, params, int(random.integers(2**63)))
            slopes[:, constant] = 0
            squares += slopes * slopes
            own += params.learning_rate * slopes / np.sqrt(squares)
            np.clip(own, -LIMIT, LIMIT, out=own)
    return fitted(
        state,
        cells,
        Side(users[:, :factors], users[:, user_bias]),
        Side(items[:, :factors], items[:, item_bias]),
    )


LMF = Model("lmf", "Logistic matrix factorization", LmfParams, new_factors, online=False, fit=_fit)
