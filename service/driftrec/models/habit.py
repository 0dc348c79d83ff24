"""`habit`: the user's own items by decayed count, then trending.

The baseline for logs where people come back to the same items. It differs from `trending` only
with `include_seen`.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.ranking import Scorer, add_candidate, new_scorer
from driftrec.models.base import (
    HOUR,
    MAX_HISTORY,
    Event,
    Model,
    Pool,
    Query,
    learns,
    prepares,
    unlearns,
)
from driftrec.models.trending import (
    ABOVE_ALL_SCORES,
    Trend,
    TrendingParams,
    count_person,
    new_trend,
)


class HabitParams(TrendingParams):
    own_half_life: float = Field(
        2160, ge=0.01, le=1e6, description="Hours in which a count of the user's own halves"
    )


class HabitState(NamedTuple):
    scorer: Scorer
    trend: Trend
    own_half_life: float  # seconds


def _new_state(params: HabitParams) -> HabitState:
    scorer = new_scorer(factors=0, history_length=MAX_HISTORY)
    return HabitState(scorer, new_trend(params), params.own_half_life * HOUR)


@prepares(HabitState)
def _prepare(state: HabitState, query: Query) -> bool:
    scorer, past = state.scorer, query.past
    latest = -np.inf
    for back in range(query.from_request, query.length):
        latest = max(latest, past.times[back])
    for back in range(query.length):
        age = max(latest - past.times[back], 0.0)
        count = past.weights[back] * np.exp2(-age / state.own_half_life)
        scorer.bases[add_candidate(scorer, past.items[back])] += count
    for place in range(scorer.candidate_count[0]):
        scorer.bases[place] = (1 + scorer.bases[place]) * ABOVE_ALL_SCORES
    return True


@learns(HabitState)
def _learn(state: HabitState, query: Query, event: Event, pool: Pool) -> None:
    count_person(state.trend, state.scorer, event, pool, 1.0)


@unlearns(HabitState)
def _unlearn(state: HabitState, user: int, event: Event, pool: Pool) -> None:
    count_person(state.trend, state.scorer, event, pool, -1.0)


HABIT = Model(
    "habit",
    "The user's own items by decayed count, then trending",
    HabitParams,
    _new_state,
    layout=2,
)
