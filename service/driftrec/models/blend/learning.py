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
from driftrec.models.base import Asker, Event, Pool, expects, learns
from driftrec.models.blend.activity import count, counts_of, is_late
from driftrec.models.blend.evidence import own_lanes
from driftrec.models.blend.links import link
from driftrec.models.blend.negatives import chance_of, draw_samples
from driftrec.models.blend.network import propagate
from driftrec.models.blend.scoring import add_network, evidence_row, fill_sheet, prior_of
from driftrec.models.blend.state import (
    AFFINITY_SCALE,
    BRIEF_FEATURE,
    EVIDENCE_FEATURES,
    LONG_FEATURE,
    MIXED,
    REPEATS,
    BlendState,
    Sheet,
)
from driftrec.models.blend.taste import add_item, step
from driftrec.models.blend.weights import add_gradient, step_if_due

_MIX_RATE, _NETWORK_RATE = 0.003, 0.001
_HEAVIEST = 4.0  # an event's weight in a gradient
_MOST_ECHOES = 3  # beyond these, one user's repeats of an item teach nothing


@inlined
def _set_errors(sheet: Sheet, scores: Array, rows: int, weight: float) -> None:
    """The gradient of the log-likelihood of row 0, by score. Scores are logarithms to base 2.

    A negative stands for 1 / its chance of items, which makes the sample's sum a fair estimate.
    """
    store(scores, rows, spread(-1e30))
    store(sheet.chances, rows, spread(1.0))
    lows = spread(np.inf)
    for start in range(0, rows, WIDTH):
        store(sheet.errors, start, log2(load(sheet.chances, start)) - load(scores, start))
        lows = minimum(lows, load(sheet.errors, start))
    lowest, sums = least(lows), spread(0.0)
    for start in range(0, rows, WIDTH):
        store(sheet.errors, start, exp2(lowest - load(sheet.errors, start)))
        sums += load(sheet.errors, start)
    for start in range(0, rows, WIDTH):
        store(sheet.errors, start, flushed(load(sheet.errors, start) * (-weight / total(sums))))
    sheet.errors[0] += weight


@inlined
def _teach_taste(state: BlendState, asker: Asker, rows: int, weight: float) -> None:
    """The vectors learn as if there were no links, so that they have something to add to them."""
    sheet, features = state.sheet, state.sheet.features
    own = own_lanes(state.evidence) * load(state.mix.values, (evidence_row(state, asker), 0))
    for row in range(rows):
        affinity = (features[row, BRIEF_FEATURE] + features[row, LONG_FEATURE]) / AFFINITY_SCALE
        habit = total(load(features, (row, EVIDENCE_FEATURES)) * own)
        sheet.plain_scores[row] = sheet.priors[row] + affinity + habit
    _set_errors(sheet, sheet.plain_scores, rows, weight)
    step(state.taste, state.scorer, asker, sheet.items[:rows], sheet.errors)


@inlined
def _teach_mix(state: BlendState, asker: Asker, rows: int, weight: float) -> None:
    sheet = state.sheet
    _set_errors(sheet, sheet.scores, rows, weight)
    for row, column in ((0, 0), (evidence_row(state, asker), EVIDENCE_FEATURES)):
        gradient = spread(0.0)
        for index in range(rows):
            features = load(sheet.features, (index, column))
            gradient = multiply_add(sheet.errors[index], features, gradient)
        add_gradient(state.mix, row, 0, gradient)
    step_if_due(state.mix, _MIX_RATE, state.tallies[MIXED])


@inlined
def _teach_network(state: BlendState, rows: int, weight: float) -> None:
    sheet = state.sheet
    add_network(state, rows)
    _set_errors(sheet, sheet.scores, rows, weight)
    propagate(state.network, sheet.features, rows, sheet.errors)
    step_if_due(state.network.weights, _NETWORK_RATE, state.tallies[MIXED])


@inlined
def _compare(state: BlendState, asker: Asker, event: Event, pool: Pool) -> None:
    scorer, sheet, with_seen = state.scorer, state.sheet, state.tallies[REPEATS] > 0
    negatives, weight = state.negatives, min(event.weight, _HEAVIEST)
    rows = draw_samples(
        negatives, scorer, state.activity, asker, event, pool, with_seen, sheet.items
    )
    for row in range(rows):
        prefetch_row(state.taste.squares, unsigned(sheet.items[row]))
        prefetch(scorer.signs, unsigned(sheet.items[row]))
        prefetch(scorer.norms, unsigned(sheet.items[row]))
    fill_sheet(state, asker, rows)
    for row in range(rows):
        item = unsigned(sheet.items[row])
        sheet.chances[row] = chance_of(negatives, scorer, pool, item, sheet.chances[row])
        scorer.priors[item] = sheet.priors[row]  # recent items are drawn often, so stay fresh
    sheet.chances[0] = 1
    _teach_taste(state, asker, rows, weight)
    if not is_late(state.activity, event.time):  # today's counts say nothing of an old event
        state.tallies[MIXED] += 1
        _teach_mix(state, asker, rows, weight)
        if scorer.shortlist:
            _teach_network(state, rows, weight)


@expects(BlendState)
def _expect(state: BlendState, item: int) -> None:
    prefetch_row(state.links.near.strengths, item)
    prefetch_row(state.links.near.targets, item)
    prefetch(state.links.masses, item)
    prefetch_row(state.taste.long_vectors, item)
    prefetch_row(state.taste.squares, item)
    prefetch_row(state.activity.counts, item)


@learns(BlendState)
def _learn(state: BlendState, asker: Asker, event: Event, pool: Pool) -> None:
    if event.echoes >= _MOST_ECHOES:
        return
    if event.is_new_item:
        add_item(state.taste, event)
    else:
        _compare(state, asker, event, pool)
    state.tallies[REPEATS] += event.is_repeat
    count(state.activity, event, pool.size)
    state.scorer.priors[event.item] = prior_of(state, counts_of(state.activity, event.item))
    if event.credit > 0:
        link(state.links, state.activity, asker, event)
