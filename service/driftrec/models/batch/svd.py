"""`svd`: the truncated SVD of the ratings, with each missing cell at its item's mean.

Kelen (2016), section 2.2.1. Taking the items' means out leaves zeros in the missing cells, so
the matrix stays sparse. Where there are no ratings, a missing cell is 0 and nothing is taken out.
"""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Array
from driftrec.models.base import Batch, Model
from driftrec.models.batch.cells import Cells, centred, ratings_of, row_means, standardised
from driftrec.models.batch.factors import FactorParams, FactorState, Side, fitted, new_factors

ITERATIONS = 8
_OVERSAMPLING = 10


class SvdParams(FactorParams):
    factors: int = Field(20, ge=1, le=512, description="Singular values that are kept")
    iterations: int = Field(ITERATIONS, ge=1, le=1000, description="Rounds of subspace iteration")

    searched: ClassVar = ("factors",)


def _truncated(matrix: Any, rank: int, iterations: int, seed: int) -> tuple[Array, Array, Array]:
    """By subspace iteration, which unlike ARPACK takes any shape and rank, zero included."""
    if matrix.shape[0] > matrix.shape[1]:  # the short side is the cheaper to keep orthogonal
        right, values, left = _truncated(matrix.T, rank, iterations, seed)
        return left, values, right
    basis = np.random.default_rng(seed).normal(size=(matrix.shape[0], rank + _OVERSAMPLING))
    for _ in range(iterations):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis)).Q
    right, values, turn = np.linalg.svd(matrix.T @ basis, full_matrices=False)
    return basis @ turn[:rank].T, values[:rank], right[:, :rank]


def decompose(cells: Cells, rank: int, iterations: int, seed: int) -> tuple[Array, Array, Array]:
    """The users' singular vectors, the singular values, and the items' vectors."""
    matrix = centred(standardised(cells).T).T if cells.scale else cells.matrix
    return _truncated(matrix, rank, iterations, seed)


def _fit(state: FactorState, params: SvdParams, batch: Batch) -> FactorState:
    cells = ratings_of(batch)
    users, values, items = decompose(cells, params.factors, params.iterations, batch.seed)
    means = row_means(standardised(cells).T) if cells.scale else 0.0
    return fitted(state, cells, Side(users * np.sqrt(values)), Side(items * np.sqrt(values), means))


SVD = Model(
    "svd",
    "Truncated singular value decomposition",
    SvdParams,
    new_factors,
    online=False,
    fit=_fit,
    rates=True,
)
