"""The steps of one event: on its item, and then on sampled negatives (section 2.2.3)."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array, Scratch, zeros
from driftrec.kernels.draws import below, draw
from driftrec.kernels.histories import UNSEEN, seen_state
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import assume_width, load, multiply_add, store
from driftrec.kernels.ranking import Scorer, refresh_bounds
from driftrec.kernels.vectors import clamped, dot, flushed, randomise
from driftrec.models.base import Event, Pool, Query
from driftrec.models.descent.objectives import BPR, Frame, sigmoid, step_length
from driftrec.models.descent.params import DescentParams
from driftrec.models.descent.statistics import new_statistics, note_move, rule_of, survey

NEGATIVES, ITEM_VECTOR, OWN_VECTOR, SURVEY = range(4)  # an event's streams of random draws
_TRIES = 8  # for each negative; a user may have seen nearly everything


class Descent(NamedTuple):
    statistics: Any
    tally: Scratch  # steps, and the sums of their absolute lengths and scores
    negatives: int
    factors: int
    learning_rate: float
    initial_size: float

    def take_tally(self) -> dict[str, float]:
        """The means of figure 4.13 over the steps since the last call."""
        steps, lengths, scores = self.tally.tolist()
        self.tally[:] = 0
        return {"mean_gradient": lengths / steps, "mean_score": scores / steps} if steps else {}


def new_descent(params: DescentParams) -> Descent:
    sizes = (params.negatives, params.factors, params.learning_rate, params.initial_size)
    return Descent(new_statistics(params), zeros(3, np.float64), *sizes)


@inlined
def initialise(descent: Descent, matrix: Array, row: int, event: Event, stream: int) -> None:
    randomise(matrix, row, descent.factors, descent.initial_size, draw(event.stream, stream))


@inlined
def _step(
    descent: Descent, scorer: Scorer, item: int, length: np.float32, l2: float, moved: Array
) -> None:
    """Move the item's vector along the query, and the row `moved` along the item's vector."""
    length = np.float32(descent.learning_rate) * length
    for column in range(0, moved.shape[1], WIDTH):
        user_part, item_part = (
            load(scorer.query_vector, (0, column)),
            load(scorer.vectors, (item, column)),
        )
        user_after = multiply_add(length, item_part, load(moved, (0, column)))
        item_after = multiply_add(length, user_part, item_part)
        if l2:
            user_after = flushed(user_after - descent.learning_rate * l2 * user_part)
            item_after = flushed(item_after - descent.learning_rate * l2 * item_part)
        item_after = clamped(item_after)
        store(moved, (0, column), clamped(user_after))
        store(scorer.vectors, (item, column), item_after)
        note_move(descent.statistics, column, item_part, item_after)
    refresh_bounds(scorer, item)


@inlined
def descend(
    descent: Descent, scorer: Scorer, query: Query, event: Event, pool: Pool, moved: Array
) -> None:
    """Step on the event and then on each negative, adding the user's steps to the row `moved`.

    Where `moved` is the query itself, each step sees the ones before it.
    """
    assume_width(scorer.vectors, scorer.blocks)
    assume_width(scorer.query_vector, scorer.blocks)
    assume_width(moved, scorer.blocks)
    if event.is_new_item:
        initialise(descent, scorer.vectors, event.item, event, ITEM_VECTOR)
    rule, positive = rule_of(descent.statistics), unsigned(event.item)
    mean, sigma = survey(descent.statistics, scorer, event, pool, draw(event.stream, SURVEY))
    score = dot(scorer.query_vector, 0, scorer.vectors, positive)
    frame = Frame(mean, sigma, pool.size, min(query.events + 1, pool.size), float(score))
    # A heavier event counts for more, short of a step that overshoots.
    heavier = np.float32(min(event.weight, max(1.0, 0.5 / descent.learning_rate)))
    length = heavier * step_length(rule, frame, score, 1)
    _step(descent, scorer, positive, length, rule.l2, moved)
    steps, lengths, scores, owed = 1, abs(length), abs(score), 0.0
    stream = draw(event.stream, NEGATIVES)
    for attempt in range(_TRIES * descent.negatives):
        item = unsigned(pool.items[unsigned(below(stream, attempt, pool.size))])
        if seen_state(pool.seen, item) == UNSEEN and item != event.item:
            score = dot(scorer.query_vector, 0, scorer.vectors, item)
            length = step_length(rule, frame, score, 0)
            _step(descent, scorer, item, length, rule.l2, moved)
            if rule.objective == BPR:
                owed += rule.positive_weight * sigmoid(float(score) - frame.anchor)
            steps, lengths, scores = steps + 1, lengths + abs(length), scores + abs(score)
            if steps > descent.negatives:
                break
    if rule.objective == BPR:
        _step(descent, scorer, positive, heavier * np.float32(owed), 0.0, moved)
    descent.tally[0] += steps
    descent.tally[1] += lengths + owed
    descent.tally[2] += scores
