"""`popular`: score = the weighted count of an item's events."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import PerItem, zeros
from driftrec.kernels.ranking import Scorer, new_scorer, set_prior
from driftrec.models.base import Event, Model, Params, Pool, Query, learns, unlearns


class PopularState(NamedTuple):
    scorer: Scorer
    counts: PerItem  # float32 priors would stop counting at 16 million


def _new_state(_: Params) -> PopularState:
    return PopularState(new_scorer(factors=0, history_length=0), zeros(0, np.float64))


@learns(PopularState)
def _learn(state: PopularState, query: Query, event: Event, pool: Pool) -> None:
    state.counts[event.item] += event.popularity_weight
    set_prior(state.scorer, event.item, state.counts[event.item])


@unlearns(PopularState)
def _unlearn(state: PopularState, user: int, event: Event, pool: Pool) -> None:
    state.counts[event.item] -= event.popularity_weight
    set_prior(state.scorer, event.item, state.counts[event.item])


POPULAR = Model(
    "popular", "The items with the most events of all time", Params, _new_state, scores_counts=True
)
