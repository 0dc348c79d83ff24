"""`trending`: how many people have taken an item lately, over a window that fits the site.

Each item has sixteen counts, which fade with half-lives from an hour to never. Each count is
judged all the time by how well it foretold people's next items (the spherical scoring rule), and
the best one that holds enough people gives the scores.

    score = log2(count) + (the time of the count - a fixed time) / half-life

That orders items as their faded counts do, yet changes only when the item has an event.
"""

import math
from typing import NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import WIDTH, Fixed, PerItem, Scratch, zeros
from driftrec.kernels.jit import inlined, outlined, unsigned
from driftrec.kernels.lanes import Lanes, load, maximum, root, spread, store
from driftrec.kernels.ranking import Scorer, new_scorer, set_prior
from driftrec.kernels.vectors import exp2, flushed
from driftrec.models.base import HOUR, Event, Model, Params, Pool, Query, learns, unlearns

_FOR_EVER, _FIRST_CHOICE = WIDTH - 1, 6  # lanes; the second has a half-life of 64 hours
_FULL_EVENTS = 15  # of a user in a day count in full, and the later ones ever less
_LEAST_PEOPLE = 30.0  # in a window, so that no one of them steers it
_VISITS_JUDGED = 5000.0  # the memory of the judging, and
_FIRST_VISITS = 100.0  # how many it takes before it counts
_EVENTS_A_LOOK = 16
_MARGIN = 1.002  # by which a window must be better than the one in use
_MOST_HALVINGS = 500  # in a score, so that it keeps its precision
ABOVE_ALL_SCORES = _MOST_HALVINGS + 100
_FADED_OUT = -100.0  # about the score of an item whose count is gone, or below zero
_TOTALS, _SQUARES, _MERITS = range(3)  # rows of `Trend.sums`
_NOW, _ORIGIN, _LANE, _VISITS, _CHOSEN_AT = range(5)  # in `Trend.marks`


class TrendingParams(Params):
    half_life: float = Field(
        0, ge=0, le=1e6, description="Hours in which a count halves; 0 fits it to the traffic"
    )


class Trend(NamedTuple):
    counts: PerItem
    stamps: PerItem  # the time at which an item's counts were current
    sums: Fixed  # over all items: the counts and their squares; and how well each has foretold
    marks: Fixed
    rates: Scratch  # halvings a second
    adapts: bool


class TrendingState(NamedTuple):
    scorer: Scorer
    trend: Trend


def new_trend(params: TrendingParams) -> Trend:
    rates, marks = zeros(WIDTH), np.array([0, 0, _FIRST_CHOICE, 0, 0], np.float64)
    rates[:_FOR_EVER] = 0.5 ** np.arange(_FOR_EVER) / HOUR
    if params.half_life:
        rates[_FIRST_CHOICE] = 1 / (max(params.half_life, 0.01) * HOUR)
    counts, stamps, sums = zeros((0, WIDTH)), zeros(0, np.float64), zeros((3, WIDTH))
    return Trend(counts, stamps, sums, marks, rates, adapts=not params.half_life)


def new_trending(params: TrendingParams) -> TrendingState:
    return TrendingState(new_scorer(factors=0, history_length=0), new_trend(params))


@inlined
def _left_after(trend: Trend, seconds: float) -> Lanes:
    """A count from after a jump of the clock that was taken back is as good as old."""
    return exp2(load(trend.rates, 0) * -abs(seconds))


@inlined
def _bring_up_to_date(trend: Trend, item: int) -> Lanes:
    left = _left_after(trend, trend.marks[_NOW] - trend.stamps[item])
    counts = flushed(load(trend.counts, (item, 0)) * left)
    store(trend.counts, (item, 0), counts)
    trend.stamps[item] = trend.marks[_NOW]
    return counts


@inlined
def _set_score(trend: Trend, scorer: Scorer, item: int) -> None:
    """Items whose count has faded out follow the others, in the order of their all-time counts."""
    lane = int(trend.marks[_LANE])
    count, ever = trend.counts[item, lane], trend.counts[item, _FOR_EVER]
    if count > 1e-4 * (ever <= 1e-4):  # what was all taken back leaves only rounding
        halvings = (trend.stamps[item] - trend.marks[_ORIGIN]) * trend.rates[lane]
        set_prior(scorer, item, math.log2(np.float64(count)) + halvings)
    else:
        set_prior(scorer, item, _FADED_OUT + math.copysign(math.log2(1.0 + abs(ever)), ever))


@outlined
def _start_afresh(trend: Trend, scorer: Scorer, pool: Pool, lane: int, number: int) -> None:
    """Score every item by this lane."""
    trend.marks[_LANE], trend.marks[_CHOSEN_AT] = lane, number
    trend.marks[_ORIGIN] = trend.marks[_NOW]
    totals = squares = spread(0.0)
    for index in range(pool.size):
        item = unsigned(pool.items[index])
        counts = maximum(_bring_up_to_date(trend, item), 0.0)
        totals, squares = totals + counts, squares + counts * counts
        _set_score(trend, scorer, item)
    store(trend.sums, (_TOTALS, 0), totals)
    store(trend.sums, (_SQUARES, 0), squares)


@inlined
def _best_lane(trend: Trend, may_improve: bool) -> int:
    """A window that runs low on people gives way at once. A better one needs some to spare."""
    totals, merits, in_use = trend.sums[_TOTALS], trend.sums[_MERITS], int(trend.marks[_LANE])
    least = min(_LEAST_PEOPLE, totals[_FOR_EVER] / 4)
    is_judged, best = trend.marks[_VISITS] >= _FIRST_VISITS, in_use
    while totals[best] < least and best < _FOR_EVER:
        best += 1
    if may_improve and not is_judged:
        while best > _FIRST_CHOICE and totals[best - 1] >= 1.2 * least:
            best -= 1
    for lane in range(WIDTH if may_improve and is_judged else 0):
        if totals[lane] >= 1.2 * least and merits[lane] > _MARGIN * merits[best]:
            best = lane
    return best


@inlined
def _judge(trend: Trend, counts: Lanes, event: Event) -> None:
    """A visit's first events say the most, since the later ones follow from them."""
    visits = 1 / (1 + event.events_that_day)
    trend.marks[_VISITS] += visits
    merits = load(trend.sums, (_MERITS, 0))
    merit = counts / root(load(trend.sums, (_SQUARES, 0)) + 1e-9)
    rate = visits / min(trend.marks[_VISITS], _VISITS_JUDGED)
    store(trend.sums, (_MERITS, 0), flushed(merits + (merit - merits) * rate))


@inlined
def count_person(trend: Trend, scorer: Scorer, event: Event, pool: Pool, sign: float) -> None:
    """Add or take back an event. A repeat only renews its user's earlier count."""
    marks, seconds = trend.marks, event.now - trend.marks[_NOW]
    left, marks[_NOW] = _left_after(trend, seconds), event.now
    before = _bring_up_to_date(trend, event.item)
    totals = load(trend.sums, (_TOTALS, 0)) * left
    store(trend.sums, (_SQUARES, 0), load(trend.sums, (_SQUARES, 0)) * left * left)
    if sign > 0 and not (event.is_repeat or event.age):
        _judge(trend, maximum(before, 0.0), event)

    counted = _left_after(trend, min(event.earlier.seconds, 1e15)) * event.earlier.weight
    share = sign * min(1.0, _FULL_EVENTS / (1 + event.events_that_day))
    after = before + maximum(event.weight - counted, 0.0) * _left_after(trend, event.age) * share
    store(trend.counts, (event.item, 0), flushed(after))
    before, after = maximum(before, 0.0), maximum(after, 0.0)
    squares = load(trend.sums, (_SQUARES, 0)) + (after - before) * (after + before)
    store(trend.sums, (_SQUARES, 0), flushed(maximum(squares, 0.0)))
    store(trend.sums, (_TOTALS, 0), flushed(maximum(totals + after - before, 0.0)))
    _set_score(trend, scorer, event.item)

    lane = in_use = int(marks[_LANE])
    if trend.adapts and (event.number % _EVENTS_A_LOOK == 0 or seconds > 0.1 / trend.rates[0]):
        # Scoring every item afresh then costs each event a few items' worth at most.
        lane = _best_lane(trend, may_improve=16 * (event.number - marks[_CHOSEN_AT]) >= pool.size)
    halvings = (event.now - marks[_ORIGIN]) * trend.rates[lane]
    if lane != in_use or seconds < 0 or abs(halvings) > _MOST_HALVINGS or event.number == 0:
        _start_afresh(trend, scorer, pool, lane, event.number)


@learns(TrendingState)
def _learn(state: TrendingState, query: Query, event: Event, pool: Pool) -> None:
    count_person(state.trend, state.scorer, event, pool, 1.0)


@unlearns(TrendingState)
def _unlearn(state: TrendingState, user: int, event: Event, pool: Pool) -> None:
    count_person(state.trend, state.scorer, event, pool, -1.0)


TRENDING = Model(
    "trending", "The items that most people took lately", TrendingParams, new_trending, layout=2
)
