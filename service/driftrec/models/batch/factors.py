"""The state that every fitted factor model shares.

score = item's bias + user vector . item vector
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Array, PerUser, padded, zeros
from driftrec.kernels.ranking import Scorer, new_scorer, refresh_all_bounds
from driftrec.kernels.vectors import LIMIT, add_scaled, dot
from driftrec.models.base import Query, predicts, prepares
from driftrec.models.batch.cells import Cells, Scale, on_scale
from driftrec.models.batch.schedule import BatchParams

UNFITTED = -1e12  # the prior of an item that is newer than the fit, which so ranks last
_LEAST_WIDTH = 32  # each width is compiled apart, so the usual ones share this


class FactorParams(BatchParams):
    factors: int = Field(32, ge=1, le=512, description="Length of each vector")


class FactorState(NamedTuple):
    scorer: Scorer
    user_vectors: PerUser
    user_biases: PerUser
    is_fitted: PerUser
    scale: Scale


class Side(NamedTuple):
    """What was fitted of the users, or of the items."""

    vectors: Array
    biases: Array | float = 0.0


def new_factors(params: FactorParams) -> FactorState:
    width = padded(max(_LEAST_WIDTH, params.factors))
    scorer = new_scorer(width, history_length=0)
    return FactorState(scorer, zeros((0, width)), zeros(0), zeros(0, np.bool_), Scale())


def random_vectors(rows: int, factors: int, spare: int, random: np.random.Generator) -> Array:
    """Small starting vectors, with at least `spare` more columns of zeros."""
    vectors = zeros((rows, padded(factors + spare)))
    vectors[:, :factors] = 0.02 * random.random((rows, factors), np.float32) - 0.01
    return vectors


def _bounded(values: Array | float) -> Array:
    return np.asarray(np.clip(np.nan_to_num(values), -LIMIT, LIMIT))


def fitted(state: FactorState, cells: Cells, users: Side, items: Side) -> FactorState:
    scorer = state.scorer
    for array in (state.user_vectors, state.user_biases, state.is_fitted, scorer.vectors):
        array[:] = 0
    state.user_vectors[cells.users, : users.vectors.shape[1]] = _bounded(users.vectors)
    state.user_biases[cells.users], state.is_fitted[cells.users] = _bounded(users.biases), True
    scorer.vectors[cells.items, : items.vectors.shape[1]] = _bounded(items.vectors)
    scorer.priors[:] = UNFITTED
    scorer.priors[cells.items] = _bounded(items.biases)
    refresh_all_bounds(scorer)
    return state._replace(scale=cells.scale or Scale())


@prepares(FactorState)
def _prepare(state: FactorState, query: Query) -> bool:
    if query.user < 0 or not state.is_fitted[query.user]:
        return False
    add_scaled(state.scorer.query_vector, 0, 1.0, state.user_vectors, query.user)
    return True


@predicts(FactorState)
def _predict(state: FactorState, query: Query, item: int) -> float:
    scorer, scale = state.scorer, state.scale
    item_bias = scorer.priors[item] if scorer.priors[item] >= -LIMIT else 0.0
    score = (
        state.user_biases[query.user]
        + item_bias
        + dot(scorer.query_vector, 0, scorer.vectors, item)
    )
    return on_scale(scale, scale.mean + scale.deviation * score)
