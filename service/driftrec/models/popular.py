"""`popular`: score = the weighted count of an item's events."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import PerItem, zeros
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.models.base import Asker, Event, Model, Params, Pool, learns


class PopularState(NamedTuple):
    scorer: Scorer
    counts: PerItem  # float32 priors would stop counting at 16 million


def _new_state(_: Params) -> PopularState:
    return PopularState(new_scorer(factors=0, reach=0), zeros(0, np.float64))


@learns(PopularState)
def _learn(state: PopularState, asker: Asker, event: Event, pool: Pool) -> None:
    state.counts[event.item] += event.credit
    state.scorer.priors[event.item] = state.counts[event.item]


POPULAR = Model("popular", "The items with the most events of all time", Params, _new_state)
