"""How `blend` learns: a softmax over the event's item and a sample of the others."""

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.lanes import (
    least,
    load,
    minimum,
    multiply_add,
    prefetch,
    spread,
    store,
    total,
)
from driftrec.kernels.vectors import exp2, flushed, log2, prefetch_row
from driftrec.models.base import Event, Pool, Query, expects, learns, unlearns
from driftrec.models.blend.activity import count, discount
from driftrec.models.blend.cooccurrence import count_pairs
from driftrec.models.blend.embeddings import add_item, step
from driftrec.models.blend.features import COLUMN, FIRST_SUM, SUM_LANES
from driftrec.models.blend.negatives import chance_of, draw_samples
from driftrec.models.blend.network import backpropagate
from driftrec.models.blend.opinions import note_praise
from driftrec.models.blend.scoring import add_network, fill_table, prior_of, row_for_sums
from driftrec.models.blend.state import AFFINITY_SCALE, MIXED, REPEATS, BlendState, CandidateTable
from driftrec.models.blend.sums import own_lanes
from driftrec.models.blend.weights import add_gradient, step_if_due

_MIX_RATE, _NETWORK_RATE = 0.003, 0.001
_HEAVIEST = 4.0  # an event's weight in a gradient
_FULL_EVENTS = 150  # of a user in a day count in full, and the later ones ever less
_LEAST_INFLUENCE = 0.01
_MOST_QUICK_REPEATS = 3  # beyond these, one user's repeats of an item teach nothing


@inlined
def _set_errors(table: CandidateTable, scores: Array, rows: int, weight: float) -> None:
    """The gradient of the log-likelihood of row 0, by score. Scores are logarithms to base 2.

    A negative stands for 1 / its chance of items, which makes the sample's sum a fair estimate.
    """
    store(scores, rows, spread(-1e30))
    store(table.chances, rows, spread(1.0))
    lows = spread(np.inf)
    for start in range(0, rows, WIDTH):
        store(table.errors, start, log2(load(table.chances, start)) - load(scores, start))
        lows = minimum(lows, load(table.errors, start))
    lowest, sums = least(lows), spread(0.0)
    for start in range(0, rows, WIDTH):
        store(table.errors, start, exp2(lowest - load(table.errors, start)))
        sums += load(table.errors, start)
    for start in range(0, rows, WIDTH):
        store(table.errors, start, flushed(load(table.errors, start) * (-weight / total(sums))))
    table.errors[0] += weight


@inlined
def _teach_embeddings(state: BlendState, query: Query, rows: int, weight: float) -> None:
    """The vectors learn as if there were no co-occurrence, so that they learn what it lacks."""
    table, features = state.table, state.table.features
    for row in range(rows):
        affinity = features[row, COLUMN.brief_affinity] + features[row, COLUMN.long_affinity]
        plain_score = table.priors[row] + affinity / AFFINITY_SCALE
        for column in range(0, SUM_LANES, WIDTH):
            weights = load(state.mix.values, (row_for_sums(state, query), column))
            habits = own_lanes(state.sums, column) * weights
            plain_score += total(load(features, (row, FIRST_SUM + column)) * habits)
        table.plain_scores[row] = plain_score
    _set_errors(table, table.plain_scores, rows, weight)
    step(state.embeddings, state.scorer, query, table.items[:rows], table.errors)


@inlined
def _teach_mix(state: BlendState, query: Query, rows: int, weight: float) -> None:
    table = state.table
    _set_errors(table, table.scores, rows, weight)
    for row, first, width in (
        (0, 0, FIRST_SUM),
        (row_for_sums(state, query), FIRST_SUM, SUM_LANES),
    ):
        for column in range(0, width, WIDTH):
            gradient = spread(0.0)
            for index in range(rows):
                features = load(table.features, (index, first + column))
                gradient = multiply_add(table.errors[index], features, gradient)
            add_gradient(state.mix, row, column, gradient)
    step_if_due(state.mix, _MIX_RATE, state.tallies[MIXED])


@inlined
def _teach_network(state: BlendState, rows: int, weight: float) -> None:
    table = state.table
    add_network(state, rows)
    _set_errors(table, table.scores, rows, weight)
    backpropagate(state.network, table.features, rows, table.errors)
    step_if_due(state.network.weights, _NETWORK_RATE, state.tallies[MIXED])


@inlined
def _compare(state: BlendState, query: Query, event: Event, pool: Pool, influence: float) -> None:
    scorer, table, with_seen = state.scorer, state.table, state.tallies[REPEATS] > 0
    negatives, weight = state.negatives, influence * min(event.weight, _HEAVIEST)
    rows = draw_samples(
        negatives, scorer, state.activity, query, event, pool, with_seen, table.items
    )
    for row in range(rows):
        prefetch_row(state.embeddings.squares, unsigned(table.items[row]))
        prefetch(scorer.signs, unsigned(table.items[row]))
        prefetch(scorer.norms, unsigned(table.items[row]))
    fill_table(state, query, rows)
    for row in range(rows):
        item = unsigned(table.items[row])
        table.chances[row] = chance_of(negatives, scorer, pool, item, table.chances[row])
        scorer.priors[item] = table.priors[row]  # recent items are drawn often, so stay fresh
    table.chances[0] = 1
    _teach_embeddings(state, query, rows, weight)
    if not event.age:  # today's counts say nothing of an old event
        state.tallies[MIXED] += 1
        _teach_mix(state, query, rows, weight)
        if scorer.shortlist:
            _teach_network(state, rows, weight)


@expects(BlendState)
def _expect(state: BlendState, item: int) -> None:
    prefetch_row(state.cooccurrence.near.strengths, item)
    prefetch_row(state.cooccurrence.near.targets, item)
    prefetch(state.cooccurrence.masses, item)
    prefetch_row(state.embeddings.long_vectors, item)
    prefetch_row(state.embeddings.squares, item)
    prefetch_row(state.activity.counts, item)


@inlined
def _influence(event: Event) -> float:
    """Whatever one user sends in a day adds up to twice what counts in full, at most."""
    return min(1.0, (_FULL_EVENTS / (1 + event.events_that_day)) ** 2)


@learns(BlendState)
def _learn(state: BlendState, query: Query, event: Event, pool: Pool) -> None:
    if event.earlier.quick_repeats >= _MOST_QUICK_REPEATS:
        return
    influence = _influence(event)
    if event.is_new_item:
        add_item(state.embeddings, event)
    elif influence > _LEAST_INFLUENCE:
        _compare(state, query, event, pool, influence)
    state.tallies[REPEATS] += event.is_repeat
    note_praise(state, event, influence)
    count(state.activity, event, influence, pool.size)
    state.scorer.priors[event.item] = prior_of(state, event.item)
    if event.popularity_weight > 0 and influence > _LEAST_INFLUENCE:
        weight = influence * event.popularity_weight
        count_pairs(state.cooccurrence, state.activity, query, event, weight)


@unlearns(BlendState)
def _unlearn(state: BlendState, user: int, event: Event, pool: Pool) -> None:
    discount(state.activity, event, _influence(event))
    state.scorer.priors[event.item] = prior_of(state, event.item)
