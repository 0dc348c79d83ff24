"""`user-knn` and `item-knn`: nearest neighbours (Kelen 2016, section 1.2).

    rating = the sum of similarity x rating over the neighbours / the sum of |similarity|

Only neighbours that have a rating count. Lists go by the first sum alone: the quotient would put
an item that one neighbour liked above one that fifty did, and is constant with no ratings.
"""

from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Array, Fixed, PerItem, PerUser, zeros
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.ranking import Scorer, add_candidate, new_scorer
from driftrec.models.base import Batch, Model, Query, predicts, prepares
from driftrec.models.batch.cells import (
    Rows,
    Scale,
    centred,
    no_rows,
    on_scale,
    ratings_of,
    row_means,
    rows_of,
    sparse,
)
from driftrec.models.batch.schedule import BatchParams
from driftrec.models.batch.similarity import Similarity, nearest
from driftrec.models.batch.svd import ITERATIONS, decompose


class KnnParams(BatchParams):
    neighbours: int = Field(40, ge=1, le=1000, description="Kept for each user or item")
    similarity: Similarity = Field(
        "cosine", description="cosine, pearson, manhattan, euclidean, minkowski or hamming"
    )
    power: float = Field(3, ge=1, le=8, description="Of the Minkowski distance")
    centre: bool = Field(True, description="Take each user's or item's mean off its ratings")
    svd_factors: int = Field(0, ge=0, le=512, description="Measure in this many SVD factors, or 0")

    searched: ClassVar = ("neighbours",)


class KnnState(NamedTuple):
    """Scores are a row of `first` times `second`: similarities and ratings, in either order."""

    scorer: Scorer
    first: Rows
    second: Rows
    user_means: PerUser  # less the mean of all ratings
    item_means: PerItem
    centres: Fixed  # by neighbour; zero without centring
    scale: Scale
    by_user: bool


def _new_state(by_user: bool, _: KnnParams) -> KnnState:
    scorer, none = new_scorer(factors=0, history_length=0), zeros(0, np.float64)
    return KnnState(scorer, no_rows(), no_rows(), none, none, none, Scale(), by_user)


def _by_slot(matrix: Any, rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    cells = matrix.tocoo()
    return sparse(cells.data, rows[cells.row], columns[cells.col], shape)


def _fit(state: KnnState, params: KnnParams, batch: Batch) -> KnnState:
    cells, shape = ratings_of(batch), (len(state.user_means), len(state.item_means))
    scale, is_centred = cells.scale or Scale(), params.centre and cells.scale is not None
    side = 0 if state.by_user else 1
    compared, slots = ((cells.matrix, cells.users), (cells.matrix.T, cells.items))[side]
    space = None
    if params.svd_factors:
        users, values, items = decompose(cells, params.svd_factors, ITERATIONS, batch.seed)
        space = (users, items)[side] * values
    measured = centred(compared) if is_centred else compared
    links = nearest(measured, params.neighbours, params.similarity, params.power, space)
    links = _by_slot(links, slots, slots, (shape[side], shape[side]))
    ratings = _by_slot(cells.matrix, cells.users, cells.items, shape)
    first, second = (links, ratings) if state.by_user else (ratings, links.T)
    state.user_means[cells.users] = row_means(cells.matrix) - scale.mean
    state.item_means[cells.items] = row_means(cells.matrix.T) - scale.mean
    centres = is_centred * (scale.mean + (state.user_means, state.item_means)[side])
    return state._replace(
        first=rows_of(first), second=rows_of(second), centres=centres, scale=scale
    )


@inlined
def _span(rows: Rows, row: int) -> tuple[int, int]:
    is_fitted = 0 <= row < len(rows.starts) - 1
    return (rows.starts[row], rows.starts[row + 1]) if is_fitted else (0, 0)


@prepares(KnnState)
def _prepare(state: KnnState, query: Query) -> bool:
    scorer, first, second = state.scorer, state.first, state.second
    start, stop = _span(first, query.user)
    for cell in range(start, stop):
        between, share = first.columns[cell], first.values[cell]
        for entry in range(second.starts[between], second.starts[between + 1]):
            place = unsigned(add_candidate(scorer, unsigned(second.columns[unsigned(entry)])))
            scorer.bases[place] += share * second.values[unsigned(entry)]
    return bool(scorer.candidate_count[0])


@inlined
def _find(rows: Rows, row: int, column: int) -> int:
    """The entry that holds a cell, or -1."""
    low, end = _span(rows, row)
    high = end
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rows.columns[middle] < column else (low, middle)
    return low if low < end and rows.columns[low] == column else -1


@predicts(KnnState)
def _predict(state: KnnState, query: Query, item: int) -> float:
    first, second, scale = state.first, state.second, state.scale
    votes = weights = 0.0
    start, stop = _span(first, query.user)
    for cell in range(start, stop):
        neighbour = first.columns[cell]
        entry = _find(second, neighbour, item)
        if entry >= 0:
            similarity, rating = first.values[cell], second.values[entry]
            if not state.by_user:
                similarity, rating = rating, similarity
            votes += similarity * (rating - state.centres[neighbour])
            weights += abs(similarity)
    if weights:
        estimate = state.centres[query.user if state.by_user else item] + votes / weights
    else:
        estimate = scale.mean + state.user_means[query.user] + state.item_means[item]
    return on_scale(scale, estimate)


USER_KNN, ITEM_KNN = (
    Model(name, summary, KnnParams, partial(_new_state, by_user), False, _fit, rates=True)
    for name, summary, by_user in (
        ("user-knn", "What the most similar users rated", True),
        ("item-knn", "The items most similar to those that the user rated", False),
    )
)
