"""`als` and `ials`: alternating least squares (Kelen 2016, section 2.2.2).

`als` fits the ratings that are there (equation 2.5), around their mean and two biases. `ials`
fits every cell, 1 where there are events and else 0, with confidence 1 + alpha x count (2.11).
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Array, zeros
from driftrec.models.base import Batch, Model
from driftrec.models.batch.cells import Rows, counts_of, ratings_of, rows_of, standardised
from driftrec.models.batch.factors import (
    FactorParams,
    FactorState,
    Side,
    fitted,
    new_factors,
    random_vectors,
)
from driftrec.models.batch.ridge import solve


class RidgeParams(FactorParams):
    l2: float = Field(15, ge=1e-6, le=1e6, description="Pull of each vector towards zero")
    iterations: int = Field(15, ge=1, le=1000, description="Rounds over users and items")
    solver_steps: int = Field(3, ge=1, le=1024, description="Conjugate gradient steps a round")


class AlsParams(RidgeParams):
    factors: int = Field(31, ge=0, le=512, description="Length of each vector; 0 for biases alone")
    bias_l2: float = Field(5, ge=1e-6, le=1e6, description="Pull of each bias towards zero")

    searched: ClassVar = ("l2", "bias_l2")


class IalsParams(RidgeParams):
    l2: float = Field(100, ge=1e-6, le=1e6, description="Pull of each vector towards zero")
    alpha: float = Field(10, ge=0, le=1e4, description="Confidence that each event adds")

    searched: ClassVar = ("l2", "alpha")


def _regress_on(solved: Array, other: Array, ratings: Rows, params: AlsParams) -> None:
    """Each side keeps its bias in the column after its factors, so the other side's is a 1."""
    bias, count = params.factors, len(ratings.values)
    fixed = zeros(other.shape)
    fixed[:, :bias], fixed[:, bias] = other[:, :bias], 1
    penalties = np.full(solved.shape[1], params.l2, np.float32)
    penalties[bias] = params.bias_l2
    targets = ratings.values - other[:, bias].copy()[ratings.columns[:count]]
    equal = ratings._replace(values=np.ones(count, np.float32))
    solve(solved, fixed, penalties, equal, targets, params.solver_steps)


def _fit_ratings(state: FactorState, params: AlsParams, batch: Batch) -> FactorState:
    cells, random = ratings_of(batch), np.random.default_rng(batch.seed)
    matrix = standardised(cells)
    by_user, by_item = rows_of(matrix), rows_of(matrix.T)
    users, items = (random_vectors(rows, params.factors, 1, random) for rows in matrix.shape)
    for _ in range(params.iterations):
        _regress_on(users, items, by_user, params)
        _regress_on(items, users, by_item, params)
    sides = (Side(side[:, : params.factors], side[:, params.factors]) for side in (users, items))
    return fitted(state, cells, *sides)


def _diagonalise(fixed: Array, solved: Array, factors: int) -> Array:
    """The Gram matrix of `fixed`, which stands for all the empty cells (equation 2.16).

    Both sides are turned to its eigenvectors. That changes no score and leaves only a diagonal,
    so the solver spends no factors squared on a row.
    """
    used = fixed[:, :factors]
    values, axes = np.linalg.eigh(np.nan_to_num(used.T @ used))
    for side in (fixed, solved):
        side[:, :factors] = side[:, :factors] @ axes
    return np.pad(np.maximum(values, 0), (0, fixed.shape[1] - factors))


def _fit_counts(state: FactorState, params: IalsParams, batch: Batch) -> FactorState:
    cells, random = counts_of(batch), np.random.default_rng(batch.seed)
    extra = params.alpha * cells.matrix  # the confidence above the 1 that every cell has
    by_user, by_item = rows_of(extra), rows_of(extra.T)
    users, items = (random_vectors(rows, params.factors, 0, random) for rows in extra.shape)
    for _ in range(params.iterations):
        for solved, fixed, rows in ((users, items, by_user), (items, users, by_item)):
            penalties = _diagonalise(fixed, solved, params.factors) + np.float32(params.l2)
            solve(solved, fixed, penalties, rows, 1 + rows.values, params.solver_steps)
    return fitted(state, cells, Side(users), Side(items))


ALS = Model(
    "als",
    "Alternating least squares on ratings",
    AlsParams,
    new_factors,
    online=False,
    fit=_fit_ratings,
    rates=True,
)
IALS = Model(
    "ials",
    "Alternating least squares on implicit feedback",
    IalsParams,
    new_factors,
    online=False,
    fit=_fit_counts,
)
