"""How `blend` learns: a softmax over the event's item and a sample of the others."""

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.histories import UNSEEN, seen_state
from driftrec.kernels.jit import inlined, outlined, unsigned, wide
from driftrec.kernels.lanes import (
    Lanes,
    assume_width,
    least,
    load,
    minimum,
    multiply_add,
    prefetch,
    spread,
    store,
    total,
)
from driftrec.kernels.ranking import refresh_bounds, set_prior
from driftrec.kernels.vectors import add_scaled, exp2, flushed, log2, prefetch_row
from driftrec.models.base import Event, Pool, Query, describes, expects, learns, unlearns
from driftrec.models.blend.activity import count, discount, note_arrival, now
from driftrec.models.blend.content import at_resemblances, judge_fields
from driftrec.models.blend.context import RECENCY_BUCKETS, recency_bucket
from driftrec.models.blend.cooccurrence import count_pairs
from driftrec.models.blend.embeddings import add_item, step
from driftrec.models.blend.features import COLUMN, FIRST_CONTENT, FIRST_SUM, SUM_LANES
from driftrec.models.blend.index import ALIKE_SIZE, has_content, is_described, note_event, set_terms
from driftrec.models.blend.negatives import chance_of, draw_samples
from driftrec.models.blend.network import CONTENT_ROWS, backpropagate
from driftrec.models.blend.opinions import note_praise
from driftrec.models.blend.scoring import (
    add_content,
    add_network,
    content_columns,
    fill_table,
    prior_of,
    row_for_sums,
)
from driftrec.models.blend.state import (
    AFFINITY_SCALE,
    MIXED,
    REPEATS,
    WITH_CONTENT,
    BlendState,
    CandidateTable,
)
from driftrec.models.blend.sums import own_lanes
from driftrec.models.blend.weights import add_gradient, step_if_due

_MIX_RATE, _NETWORK_RATE = 0.003, 0.001
_HEAVIEST = 4.0  # an event's weight in a gradient
_FULL_EVENTS = 150  # of a user in a day count in full, and the later ones ever less
_FIRST_LESSONS = 5000  # after these, the shared weights learn content from every other event
_JUDGED_ONE_IN = 2  # of those
_BORROWED = 0.5  # of the vectors by which an item leads to others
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
def _content_gradient(table: CandidateTable, rows: int) -> Lanes:
    gradient = spread(0.0)
    for row in range(rows):
        gradient = multiply_add(
            table.errors[row], load(table.features, (row, FIRST_CONTENT)), gradient
        )
    return gradient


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
    step_if_due(state.mix, _MIX_RATE, state.tallies[MIXED], len(state.mix.values))
    if has_content(state.content.items):
        gradient = _content_gradient(table, rows) * at_resemblances(state.content)
        bucket = RECENCY_BUCKETS + recency_bucket(query, now(state.activity))
        add_gradient(state.content.mix, bucket, 0, gradient)


@inlined
def _teach_network(state: BlendState, query: Query, rows: int, weight: float) -> None:
    table, content = state.table, content_columns(state)
    add_network(state, query, rows)
    _set_errors(table, table.scores, rows, weight)
    backpropagate(state.network, table.features, rows, table.errors, content)
    step_if_due(state.network.weights, _NETWORK_RATE, state.tallies[MIXED], CONTENT_ROWS + content)
    if content:
        bucket = recency_bucket(query, now(state.activity))
        add_gradient(state.content.mix, bucket, 0, _content_gradient(table, rows))


@inlined
def _teach_content(state: BlendState, event: Event, influence: float, is_unseen: bool) -> None:
    """The item is judged beside that of another recent event, so that popularity has no say."""
    content, other = state.content, wide(state.negatives.blind[0])
    events = state.tallies[WITH_CONTENT] = state.tallies[WITH_CONTENT] + 1
    step_if_due(content.mix, _MIX_RATE, events, len(content.mix.values))
    if events % _JUDGED_ONE_IN == 0 and is_unseen and not event.is_repeat and other != event.item:
        judge_fields(content, event.item, other, influence)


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
        set_prior(scorer, item, table.priors[row])  # recent items are drawn often, so stay fresh
    table.chances[0] = 1
    _teach_embeddings(state, query, rows, weight)
    is_due = True
    if has_content(state.content.items):
        is_due = state.tallies[WITH_CONTENT] < _FIRST_LESSONS or event.stream % np.uint64(2) == 0
    if is_due and not event.age:  # today's counts say nothing of an old event
        state.tallies[MIXED] += 1
        if has_content(state.content.items):
            add_content(state, query, rows)
        _teach_mix(state, query, rows, weight)
        if scorer.shortlist:
            _teach_network(state, query, rows, weight)
        if has_content(state.content.items):
            _teach_content(
                state, event, influence, seen_state(pool.seen, wide(negatives.blind[0])) == UNSEEN
            )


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


@outlined
def _borrow_vectors(state: BlendState, item: int) -> None:
    """An item's vectors start from those of the items that are like it."""
    index, embeddings, scorer = state.content.items, state.embeddings, state.scorer
    assume_width(scorer.vectors, scorer.blocks)
    assume_width(embeddings.brief_vectors, scorer.blocks)
    assume_width(embeddings.long_vectors, scorer.blocks)
    summed = np.float32(1)
    for column in range(ALIKE_SIZE):
        summed += index.strengths[item, column] ** 2
    for column in range(ALIKE_SIZE):
        if index.targets[item, column]:
            other, share = (
                index.targets[item, column] - 1,
                index.strengths[item, column] ** 2 / summed,
            )
            add_scaled(scorer.vectors, item, share, scorer.vectors, other)
            add_scaled(
                embeddings.brief_vectors, item, share * _BORROWED, embeddings.brief_vectors, other
            )
            add_scaled(
                embeddings.long_vectors, item, share * _BORROWED, embeddings.long_vectors, other
            )
    refresh_bounds(scorer, item)


@describes(BlendState)
def _describe(state: BlendState, item: int, terms: Array, known: int) -> None:
    index = state.content.items
    is_first = not index.terms[item, 0] and not index.events[item]
    set_terms(index, item, terms, known > 0)
    if is_first and state.cooccurrence.masses[item] > 0:  # its first event came before its content
        index.events[item] = 1
        _borrow_vectors(state, item)
    elif is_first and known and terms[0] and note_arrival(state.activity, item, known):
        set_prior(state.scorer, item, prior_of(state, item))


@learns(BlendState)
def _learn(state: BlendState, query: Query, event: Event, pool: Pool) -> None:
    if event.earlier.quick_repeats >= _MOST_QUICK_REPEATS:
        return
    influence = _influence(event)
    index = state.content.items
    was_candidate = not event.is_new_item or state.scorer.slots[event.item] > 0
    if was_candidate and influence > _LEAST_INFLUENCE:
        _compare(state, query, event, pool, influence)
    if event.is_new_item:
        add_item(state.embeddings, event)
    if is_described(index, event.item):
        note_event(index, event.item)
        if event.is_new_item:
            _borrow_vectors(state, event.item)
    state.tallies[REPEATS] += event.is_repeat
    note_praise(state, event, influence)
    count(state.activity, event, influence, pool.size)
    set_prior(state.scorer, event.item, prior_of(state, event.item))
    if event.popularity_weight > 0 and influence > _LEAST_INFLUENCE:
        weight = influence * event.popularity_weight
        count_pairs(state.cooccurrence, state.activity, query, event, weight)


@unlearns(BlendState)
def _unlearn(state: BlendState, user: int, event: Event, pool: Pool) -> None:
    discount(state.activity, event, _influence(event))
    set_prior(state.scorer, event.item, prior_of(state, event.item))
