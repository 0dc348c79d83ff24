"""`amf`: asymmetric matrix factorization, where a user is the items that they have seen.

    score = (sum of the history's vectors / sqrt(their count)) . item vector

Kelen, Online Recommendation Systems (2016), section 2.3; the defaults are from figure 4.4.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import PerItem, Scratch, padded, zeros
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import assume_width
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.kernels.vectors import add_scaled, clear, weighted_sum
from driftrec.models.base import ALIKE, MAX_HISTORY, Event, Model, Pool, Query, learns, prepares
from driftrec.models.descent.loop import OWN_VECTOR, Descent, descend, initialise, new_descent
from driftrec.models.descent.params import DescentParams
from driftrec.models.descent.statistics import settle


class AmfParams(DescentParams):
    learning_rate: float = Field(0.11, gt=0, le=10, description="Step size")
    negatives: int = Field(110, ge=0, le=10_000, description="Unseen items sampled for each event")
    history: int = Field(
        MAX_HISTORY, ge=1, le=MAX_HISTORY, description="Latest events that are read"
    )
    decay: float = Field(1.0, gt=0, le=1, description="Weight of an item beside the one after it")

    searched: ClassVar = (*DescentParams.searched, "decay")


class AmfState(NamedTuple):
    scorer: Scorer
    descent: Descent
    history_vectors: PerItem
    shares: Scratch  # of each past event in the user's vector
    user_step: Scratch
    decay: float


def _new_state(params: AmfParams) -> AmfState:
    width = padded(params.factors)
    scorer = new_scorer(params.factors, history_length=params.history, is_timed=False)
    history_vectors, shares, step = zeros((0, width)), zeros(MAX_HISTORY), zeros((1, width))
    return AmfState(scorer, new_descent(params), history_vectors, shares, step, params.decay)


@inlined
def _set_shares(state: AmfState, query: Query) -> None:
    """Give each item one share, at its first event, so that the squares sum to 1."""
    shares, repeats, count = state.shares, query.past.repeats, 0
    for back in range(query.length):
        counts = (not repeats[back]) | (back == query.length - 1)
        shares[back] = counts
        count += counts
    squares = float(count)
    if state.decay < 1:
        share, squares = 1.0, 0.0
        for back in range(query.length):
            if shares[back]:
                shares[back] = share
                squares += share * share
                share = share * state.decay if share > 1e-6 else 0.0
    scale = np.float32(1 / np.sqrt(squares))
    for back in range(query.length):
        shares[back] *= scale


@prepares(AmfState)
def _prepare(state: AmfState, query: Query) -> bool:
    assume_width(state.history_vectors, state.scorer.blocks)
    assume_width(state.scorer.vectors, state.scorer.blocks)
    assume_width(state.scorer.query_vector, state.scorer.blocks)
    _set_shares(state, query)
    items = query.past.items[: query.length]
    vectors = state.scorer.vectors if query.purpose == ALIKE else state.history_vectors
    weighted_sum(state.scorer.query_vector, 0, vectors, items, state.shares)
    return query.length > 0


@learns(AmfState)
def _learn(state: AmfState, query: Query, event: Event, pool: Pool) -> None:
    if event.is_new_item:
        initialise(state.descent, state.history_vectors, event.item, event, OWN_VECTOR)
    # The history moves once, by the sum of all steps: an event costs history + negatives.
    assume_width(state.history_vectors, state.scorer.blocks)
    clear(state.user_step, 0)
    descend(state.descent, state.scorer, query, event, pool, state.user_step)
    for back in range(query.length):
        item = unsigned(query.past.items[back])
        add_scaled(state.history_vectors, item, state.shares[back], state.user_step, 0)
    settle(state.descent.statistics, state.scorer, state.history_vectors, event)


AMF = Model("amf", "Asymmetric matrix factorization: users are their items", AmfParams, _new_state)
