"""`omf`: online matrix factorization of ratings.

    rating = link(user's bias + item's bias + user vector . item vector)

Kelen (2016), equations 2.20 to 2.25, with the variants of Ling et al., Online Learning for
Collaborative Filtering (2012). Errors are in standard deviations of the ratings so far, so the
defaults suit any scale. An event with no value teaches it nothing.
"""

import math
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import WIDTH, Array, Fixed, PerItem, PerUser, padded, zeros
from driftrec.kernels.draws import draw
from driftrec.kernels.jit import inlined, kernel
from driftrec.kernels.lanes import load, store
from driftrec.kernels.ranking import Scorer, new_scorer, refresh_bounds, set_prior
from driftrec.kernels.vectors import LIMIT, add_scaled, clamped, dot, flushed, randomise
from driftrec.models.base import (
    MAX_RATING,
    NEXT_ITEMS,
    Batch,
    Event,
    Model,
    Params,
    Pool,
    Query,
    learns,
    predicts,
    prepares,
    unlearns,
)
from driftrec.models.descent.objectives import sigmoid

COUNT, MEAN, SQUARES, LOWEST, HIGHEST = range(5)  # in `OmfState.ratings`
_INITIAL_SIZE = 0.1
_MARGIN = 0.1  # of the range, on each side: a sigmoid never reaches its own ends


class OmfParams(Params):
    factors: int = Field(16, ge=1, le=512, description="Length of each vector")
    learning_rate: float = Field(0.1, gt=0, le=1, description="Step size")
    l2: float = Field(0.05, ge=0, le=10, description="Pull of each vector towards zero")
    link: Literal["identity", "sigmoid"] = Field("identity", description="identity or sigmoid")
    method: Literal["sgd", "averaging"] = Field("sgd", description="sgd or (dual) averaging")
    epochs: int = Field(20, ge=1, le=1000, description="Passes, with an offline split only")

    searched: ClassVar = ("learning_rate", "l2")


class OmfState(NamedTuple):
    scorer: Scorer  # its priors are the items' biases
    user_vectors: PerUser
    user_biases: PerUser
    user_steps: PerUser
    item_steps: PerItem
    ratings: Fixed  # their running statistics
    factors: int
    learning_rate: float
    l2: float
    has_sigmoid: bool
    averages: bool


def _new_state(params: OmfParams) -> OmfState:
    return OmfState(
        scorer=new_scorer(params.factors, history_length=0),
        user_vectors=zeros((0, padded(params.factors))),
        user_biases=zeros(0),
        user_steps=zeros(0),
        item_steps=zeros(0),
        ratings=zeros(5, np.float64),
        factors=params.factors,
        learning_rate=params.learning_rate,
        l2=params.l2,
        has_sigmoid=params.link == "sigmoid",
        averages=params.method == "averaging",
    )


@inlined
def _deviation(ratings: Array) -> float:
    return math.sqrt(ratings[SQUARES] / ratings[COUNT]) if ratings[SQUARES] > 1e-30 else 1.0


@inlined
def _estimate(state: OmfState, user: int, item: int) -> tuple[float, float]:
    """The rating in standard units, and its slope by the score. Both links pass through 0 at 1."""
    scorer, ratings = state.scorer, state.ratings
    affinity = dot(state.user_vectors, user, scorer.vectors, item)
    score = np.float64(state.user_biases[user] + scorer.priors[item] + affinity)
    span = (1 + 2 * _MARGIN) * (ratings[HIGHEST] - ratings[LOWEST])
    if not (state.has_sigmoid and ratings[SQUARES] > 1e-30):
        return score, 1.0
    middle = (ratings[MEAN] - ratings[LOWEST]) / span + _MARGIN / (1 + 2 * _MARGIN)
    height, steepness = span / _deviation(ratings), middle * (1 - middle)
    place = sigmoid(math.log(middle / (1 - middle)) + score / (height * steepness))
    return height * (place - middle), place * (1 - place) / steepness


@inlined
def _rate(state: OmfState, steps: float) -> float:
    """Dual averaging sets a vector to minus its mean gradient over l2. That is SGD at the rate
    1 / (l2 x steps), here with the starting vector standing in for the first few steps."""
    return 1 / (1 / state.learning_rate + state.averages * state.l2 * steps)


@inlined
def _step(state: OmfState, user: int, item: int, value: float) -> None:
    scorer, ratings = state.scorer, state.ratings
    estimate, slope = _estimate(state, user, item)
    target = (min(max(value, -MAX_RATING), MAX_RATING) - ratings[MEAN]) / _deviation(ratings)
    error = slope * (target - estimate)
    user_rate, item_rate = (
        _rate(state, state.user_steps[user]),
        _rate(state, state.item_steps[item]),
    )
    for column in range(0, scorer.vectors.shape[1], WIDTH):
        own, theirs = load(state.user_vectors, (user, column)), load(scorer.vectors, (item, column))
        own_after = own + user_rate * (error * theirs - state.l2 * own)
        theirs_after = theirs + item_rate * (error * own - state.l2 * theirs)
        store(state.user_vectors, (user, column), clamped(flushed(own_after)))
        store(scorer.vectors, (item, column), clamped(flushed(theirs_after)))
    refresh_bounds(scorer, item)
    state.user_biases[user] = _stepped(state.user_biases[user], user_rate, error, state.l2)
    set_prior(scorer, item, _stepped(scorer.priors[item], item_rate, error, state.l2))
    state.user_steps[user] += 1
    state.item_steps[item] += 1


@inlined
def _stepped(bias: float, rate: float, error: float, l2: float) -> float:
    return min(max(bias + rate * (error - l2 * bias), -LIMIT), LIMIT)


@inlined
def _count_rating(ratings: Array, value: float) -> None:
    value = min(max(value, -MAX_RATING), MAX_RATING)
    ratings[LOWEST] = min(ratings[LOWEST], value) if ratings[COUNT] else value
    ratings[HIGHEST] = max(ratings[HIGHEST], value) if ratings[COUNT] else value
    gap = value - ratings[MEAN]
    ratings[COUNT] += 1
    ratings[MEAN] += gap / ratings[COUNT]
    ratings[SQUARES] += gap * (value - ratings[MEAN])


@prepares(OmfState)
def _prepare(state: OmfState, query: Query) -> bool:
    scorer = state.scorer
    is_rater = query.user >= 0 and state.user_steps[query.user] > 0
    if is_rater:
        add_scaled(scorer.query_vector, 0, 1.0, state.user_vectors, query.user)
    # A request's items have no rating, so their own vectors stand in.
    for back in range(query.from_request):
        add_scaled(
            scorer.query_vector, 0, 1 / query.from_request, scorer.vectors, query.past.items[back]
        )
    if query.purpose != NEXT_ITEMS:
        scorer.prior_weight[0] = 0
    return bool(is_rater or (query.from_request > 0 and state.ratings[COUNT] > 0))


@predicts(OmfState)
def _predict(state: OmfState, query: Query, item: int) -> float:
    ratings = state.ratings
    rating = ratings[MEAN] + _deviation(ratings) * _estimate(state, query.user, item)[0]
    return float(min(max(rating, ratings[LOWEST]), ratings[HIGHEST])) if ratings[COUNT] else np.nan


@inlined
def _learn_rating(state: OmfState, user: int, event: Event) -> None:
    if math.isnan(event.value):
        return
    if state.user_steps[user] == 0:
        stream = draw(event.stream, 0)
        randomise(state.user_vectors, user, state.factors, _INITIAL_SIZE, stream)
    if state.item_steps[event.item] == 0:
        stream = draw(event.stream, 1)
        randomise(state.scorer.vectors, event.item, state.factors, _INITIAL_SIZE, stream)
    _count_rating(state.ratings, event.value)
    _step(state, user, event.item, event.value)


@learns(OmfState)
def _learn(state: OmfState, query: Query, event: Event, pool: Pool) -> None:
    _learn_rating(state, query.user, event)


@unlearns(OmfState)
def _learn_dislike(state: OmfState, user: int, event: Event, pool: Pool) -> None:
    _learn_rating(state, user, event)


@kernel
def _epoch(state: OmfState, users: Array, items: Array, values: Array, order: Array) -> None:
    for index in range(len(order)):
        _step(state, users[order[index]], items[order[index]], values[order[index]])


def _fit(state: OmfState, params: OmfParams, batch: Batch) -> OmfState:
    """The shuffled epochs that follow the first, which took the events in order.

    Their steps shrink: a rate that keeps up with a stream is too coarse to settle.
    """
    random, rated = np.random.default_rng(batch.seed), np.flatnonzero(~np.isnan(batch.values))
    for epoch in range(2, params.epochs + 1):
        slower = state._replace(learning_rate=params.learning_rate / epoch)
        _epoch(slower, batch.users, batch.items, batch.values, random.permutation(rated))
    return state


OMF = Model(
    "omf", "Online matrix factorization of ratings", OmfParams, _new_state, fit=_fit, rates=True
)
