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
from driftrec.models.base import MAX_REACH, Asker, Event, Model, Pool, learns, prepares
from driftrec.models.descent.devices import settle
from driftrec.models.descent.loop import OWN_VECTOR, Descent, descend, initialise, new_descent
from driftrec.models.descent.params import DescentParams


class AmfParams(DescentParams):
    learning_rate: float = Field(0.11, gt=0, le=10, description="Step size")
    negatives: int = Field(110, ge=0, le=10_000, description="Unseen items sampled for each event")
    history: int = Field(MAX_REACH, ge=1, le=MAX_REACH, description="Latest events that are read")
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
    scorer = new_scorer(params.factors, reach=params.history, is_timed=False)
    history_vectors, shares, step = zeros((0, width)), zeros(MAX_REACH), zeros((1, width))
    return AmfState(scorer, new_descent(params), history_vectors, shares, step, params.decay)


@inlined
def _set_shares(state: AmfState, asker: Asker) -> None:
    """Give each item one share, at its first event, so that the squares sum to 1."""
    shares, repeats, count = state.shares, asker.past.repeats, 0
    for back in range(asker.length):
        counts = (not repeats[back]) | (back == asker.length - 1)
        shares[back] = counts
        count += counts
    squares = float(count)
    if state.decay < 1:
        share, squares = 1.0, 0.0
        for back in range(asker.length):
            if shares[back]:
                shares[back] = share
                squares += share * share
                share = share * state.decay if share > 1e-6 else 0.0
    scale = np.float32(1 / np.sqrt(squares))
    for back in range(asker.length):
        shares[back] *= scale


@prepares(AmfState)
def _prepare(state: AmfState, asker: Asker) -> bool:
    assume_width(state.history_vectors, state.scorer.blocks)
    assume_width(state.scorer.query, state.scorer.blocks)
    _set_shares(state, asker)
    items = asker.past.items[: asker.length]
    weighted_sum(state.scorer.query, 0, state.history_vectors, items, state.shares)
    return asker.length > 0


@learns(AmfState)
def _learn(state: AmfState, asker: Asker, event: Event, pool: Pool) -> None:
    if event.is_new_item:
        initialise(state.descent, state.history_vectors, event.item, event, OWN_VECTOR)
    # The history moves once, by the sum of all steps: an event costs history + negatives.
    assume_width(state.history_vectors, state.scorer.blocks)
    clear(state.user_step, 0)
    descend(state.descent, state.scorer, asker, event, pool, state.user_step)
    for back in range(asker.length):
        item = unsigned(asker.past.items[back])
        add_scaled(state.history_vectors, item, state.shares[back], state.user_step, 0)
    settle(state.descent.devices, state.scorer, state.history_vectors, event)


AMF = Model("amf", "Asymmetric matrix factorization: users are their items", AmfParams, _new_state)
