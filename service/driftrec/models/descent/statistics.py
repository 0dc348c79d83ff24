"""The statistics of scores that the thesis's objectives need, and rescaling (sections 4.3, 4.4).

Each hook has an empty form, which plain squared error compiles to, and one for `ScoreStatistics`.
"""

import math
from typing import Any, NamedTuple, get_args

import numpy as np

from driftrec.kernels.arrays import Array, Fixed, PerItem, Scratch, padded, zeros
from driftrec.kernels.draws import below
from driftrec.kernels.jit import inlined, specialisable
from driftrec.kernels.lanes import Lanes, load, store
from driftrec.kernels.ranking import Scorer, refresh_bounds
from driftrec.kernels.vectors import LIMIT, dot, norm
from driftrec.models.base import Event, Pool
from driftrec.models.descent.objectives import Rule
from driftrec.models.descent.params import DescentParams, Objective

FIXED, RECENT, SAMPLE = range(3)
_SIGMA_SOURCES = {"fixed": FIXED, "recent": RECENT, "sample": SAMPLE}
_PLAIN = Rule()


class NoStatistics(NamedTuple):
    pass


class ScoreStatistics(NamedTuple):
    rule: Rule
    item_sum: Fixed  # of all item vectors, in double precision
    moves: Scratch  # what this event has added to it
    recent: Fixed  # a ring of the latest events' items
    deck: PerItem  # the known items, as the last shuffle left them
    has_exact_mean: bool
    sigma_source: int
    sigma: float
    rescale_every: int
    rescale_norm: float


def new_statistics(params: DescentParams) -> ScoreStatistics | NoStatistics:
    rule = Rule(
        get_args(Objective).index(params.objective),
        params.positive_weight,
        params.negative_weight,
        params.score_l2 if params.score_l2_on == "all" else 0.0,
        params.score_l2,
        params.l2,
        params.phi == "quadratic",
        params.rre_power,
    )
    if rule == _PLAIN and not params.rescale_every:
        return NoStatistics()
    return ScoreStatistics(
        rule,
        item_sum=zeros(padded(params.factors), np.float64),
        moves=zeros(padded(params.factors)),
        recent=zeros(params.sigma_samples, np.int32),
        deck=zeros(0, np.int32),
        has_exact_mean=params.mean == "exact",
        sigma_source=_SIGMA_SOURCES[params.sigma_from],
        sigma=params.sigma,
        rescale_every=params.rescale_every,
        rescale_norm=params.rescale_norm,
    )


def rule_of(statistics: Any) -> Rule:
    return _PLAIN  # constants, so the compiler drops every branch that they rule out


def survey(
    statistics: Any, scorer: Scorer, event: Event, pool: Pool, stream: np.uint64
) -> tuple[float, float]:
    """Take in the event's item, and give the mean and the deviation of the user's scores."""
    return 0.0, 1.0


def note_move(statistics: Any, column: int, before: Lanes, after: Lanes) -> None:
    """Sixteen columns of an item's vector have changed."""


def settle(statistics: Any, scorer: Scorer, user_side: Array, event: Event) -> None:
    """Finish an event. `user_side` holds the vectors that queries are made of."""


surveys, settles = specialisable(survey), specialisable(settle)
gives_rule, notes_move = specialisable(rule_of), specialisable(note_move)


@gives_rule(ScoreStatistics)
def _rule_of(statistics: ScoreStatistics) -> Rule:
    return statistics.rule


@inlined
def _shuffle_front(deck: Array, size: int, count: int, stream: np.uint64) -> None:
    """The first `count` rounds of a Fisher-Yates shuffle."""
    for place in range(count):
        other = place + below(stream, place, size - place)
        deck[place], deck[other] = deck[other], deck[place]


@inlined
def _deviation(scorer: Scorer, items: Array, count: int) -> float:
    """The sample deviation of the scores of the first `count` items."""
    sums = squares = 0.0
    for place in range(count):
        score = np.float64(dot(scorer.query_vector, 0, scorer.vectors, items[place]))
        sums, squares = sums + score, squares + score * score
    return math.sqrt(max(0.0, squares - sums * sums / count) / max(1, count - 1))


@surveys(ScoreStatistics)
def _survey(
    statistics: ScoreStatistics, scorer: Scorer, event: Event, pool: Pool, stream: np.uint64
) -> tuple[float, float]:
    samples, mean = len(statistics.recent), 0.0
    statistics.recent[event.number % samples] = event.item
    if event.is_new_item:
        statistics.deck[pool.size - 1] = event.item
    for column in range(len(statistics.item_sum)):
        statistics.item_sum[column] += event.is_new_item * scorer.vectors[event.item, column]
        mean += scorer.query_vector[0, column] * statistics.item_sum[column]  # equation 4.2
    mean = mean / pool.size if statistics.has_exact_mean else 0.0
    if statistics.sigma_source == FIXED:
        return mean, statistics.sigma
    items, count = statistics.recent, min(samples, event.number + 1)
    if statistics.sigma_source == SAMPLE:
        items, count = statistics.deck, min(samples, pool.size)
        _shuffle_front(items, pool.size, count, stream)
    return mean, max(statistics.sigma, _deviation(scorer, items, count))


@notes_move(ScoreStatistics)
def _note_move(statistics: ScoreStatistics, column: int, before: Lanes, after: Lanes) -> None:
    store(statistics.moves, column, load(statistics.moves, column) + (after - before))


@inlined
def _rescale(matrix: Array, target: float) -> None:
    """Scale a matrix so that the rows in use have this mean norm."""
    norms, rows = 0.0, 0
    for row in range(len(matrix)):
        length = float(norm(matrix, row))
        norms, rows = norms + length, rows + int(length > 0)
    scale = target * rows / norms if rows else 1.0
    for row in range(len(matrix)):
        for column in range(matrix.shape[1]):
            matrix[row, column] = min(max(scale * matrix[row, column], -LIMIT), LIMIT)


@settles(ScoreStatistics)
def _settle(statistics: ScoreStatistics, scorer: Scorer, user_side: Array, event: Event) -> None:
    is_due = statistics.rescale_every > 0 and (event.number + 1) % statistics.rescale_every == 0
    for column in range(len(statistics.moves)):
        moved = statistics.item_sum[column] + statistics.moves[column]
        statistics.item_sum[column], statistics.moves[column] = 0.0 if is_due else moved, 0
    if is_due:
        _rescale(user_side, statistics.rescale_norm)
        _rescale(scorer.vectors, statistics.rescale_norm)
        for item in range(len(scorer.vectors)):
            refresh_bounds(scorer, item)
            for column in range(len(statistics.item_sum)):
                statistics.item_sum[column] += scorer.vectors[item, column]
