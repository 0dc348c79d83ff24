"""`trending`: score = log2 of the sum of weight x 2 ** (time / half-life) over an item's events.

That orders items as their decayed counts do, yet changes only when the item has an event. The
order of arrival does not matter, so old events that come late do not trend.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Fixed, PerItem, zeros
from driftrec.kernels.jit import inlined
from driftrec.kernels.ranking import Scorer, new_scorer
from driftrec.models.base import HOUR, Event, Model, Params, Pool, Query, learns


class TrendingParams(Params):
    half_life: float = Field(48, ge=0.01, le=1e6, description="Hours in which a count halves")


class Trend(NamedTuple):
    heat: PerItem  # the score in full precision
    origin: Fixed  # the first event's time, which keeps scores small
    half_life: float  # seconds


class TrendingState(NamedTuple):
    scorer: Scorer
    trend: Trend


def new_trend(params: TrendingParams) -> Trend:
    return Trend(zeros(0, np.float64), zeros(1, np.float64), params.half_life * HOUR)


def new_trending(params: TrendingParams) -> TrendingState:
    return TrendingState(new_scorer(factors=0, history_length=0), new_trend(params))


@inlined
def add_heat(trend: Trend, scorer: Scorer, event: Event) -> None:
    if event.number == 0:
        trend.origin[0] = event.time
    if event.popularity_weight > 0:
        heat = math.log2(event.popularity_weight) + (event.time - trend.origin[0]) / trend.half_life
        if not event.is_new_item:
            heat = np.logaddexp2(heat, trend.heat[event.item])
        scorer.priors[event.item] = trend.heat[event.item] = heat


@learns(TrendingState)
def _learn(state: TrendingState, query: Query, event: Event, pool: Pool) -> None:
    add_heat(state.trend, state.scorer, event)


TRENDING = Model("trending", "The items with the most events lately", TrendingParams, new_trending)
