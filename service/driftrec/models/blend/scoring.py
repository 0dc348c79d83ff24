"""How `blend` scores: linearly over all items, then with the network over the best of them."""

import numpy as np

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.jit import inlined, outlined, unsigned
from driftrec.kernels.keys import item_of, key_of
from driftrec.kernels.lanes import assume_width, load, store, total
from driftrec.kernels.vectors import dots, prefetch_row
from driftrec.models.base import ALIKE, TOGETHER, Query, prepares, rescores
from driftrec.models.blend.activity import as_features, counts_of, draw_chances, now
from driftrec.models.blend.content import add_to_bases, gather_alike, set_profile, write_features
from driftrec.models.blend.context import RECENCY_BUCKETS, describe_query, recency_bucket
from driftrec.models.blend.embeddings import BRIEF, LONG, set_query
from driftrec.models.blend.features import COLUMN, COUNT_LANES, FIRST_CONTENT, FIRST_SUM, SUM_LANES
from driftrec.models.blend.index import has_content
from driftrec.models.blend.likeness import prepare_alike, rescore_alike
from driftrec.models.blend.network import correct
from driftrec.models.blend.opinions import add_opinions, add_theme, heed_opinions
from driftrec.models.blend.state import AFFINITY_SCALE, REPEATS, BlendState
from driftrec.models.blend.sums import gather, set_bases, sums_of

_TOGETHER_PRIOR = 0.25  # what is left of popularity among the items taken with one


@inlined
def row_for_sums(state: BlendState, query: Query) -> int:
    """The row of the mix that weighs the sums for this query."""
    return 1 + recency_bucket(query, now(state.activity))


@inlined
def prior_of(state: BlendState, item: int) -> np.float32:
    prior = np.float32(0)
    for column in range(0, COUNT_LANES, WIDTH):
        features = as_features(counts_of(state.activity, item, column))
        prior += total(features * load(state.mix.values, (0, column)))
    return prior


@prepares(BlendState)
def _prepare(state: BlendState, query: Query) -> bool:
    scorer, mix, time = state.scorer, state.mix.values, now(state.activity)
    if query.purpose == ALIKE:
        if query.length:
            prepare_alike(state, query)
        return True
    if query.purpose == TOGETHER:
        scorer.prior_weight[0] = _TOGETHER_PRIOR
    brief, long = mix[0, COLUMN.brief_affinity], mix[0, COLUMN.long_affinity]
    set_query(state.embeddings, scorer, query, brief * AFFINITY_SCALE, long * AFFINITY_SCALE)
    heed_opinions(state, query)
    if has_content(state.content.items):
        gather_alike(state.content, scorer, query)
    gather(state.sums, scorer, state.cooccurrence, query, time, state.tallies[REPEATS] > 0)
    set_bases(state.sums, scorer, mix, row_for_sums(state, query))
    if has_content(state.content.items):
        add_to_bases(state.content, scorer, recency_bucket(query, time))
    describe_query(state.network.context, state.activity, state.cooccurrence, query, time)
    return True


@inlined
def _add_counts(state: BlendState, count: int) -> None:
    table, recent = state.table, draw_chances(state.activity)
    for row in range(count):
        item, prior = unsigned(table.items[row]), np.float32(0)
        for column in range(0, COUNT_LANES, WIDTH):
            counts = counts_of(state.activity, item, column)
            features = as_features(counts)
            store(table.features, (row, column), features)
            prior += total(features * load(state.mix.values, (0, column)))
            if column == 0:
                table.chances[row] = total(counts * recent)
        table.priors[row] = table.scores[row] = prior


@inlined
def _add_sums(state: BlendState, query: Query, count: int) -> None:
    table = state.table
    for column in range(0, SUM_LANES, WIDTH):
        weights = load(state.mix.values, (row_for_sums(state, query), column))
        for row in range(count):
            features = sums_of(state.sums, state.scorer, unsigned(table.items[row]), column)
            store(table.features, (row, FIRST_SUM + column), features)
            table.scores[row] += total(features * weights)


@inlined
def _add_affinities(state: BlendState, count: int, part: int, column: int) -> None:
    table, weight = state.table, state.mix.values[0, column]
    assume_width(state.embeddings.parts, state.scorer.blocks)
    assume_width(state.scorer.vectors, state.scorer.blocks)
    for start in range(0, count, WIDTH):
        affinities = dots(state.embeddings.parts, part, state.scorer.vectors, table.items, start)
        store(table.errors, start, affinities * AFFINITY_SCALE)
    for row in range(count):
        table.features[row, column] = table.errors[row]
        table.scores[row] += weight * table.errors[row]


@outlined
def add_content(state: BlendState, query: Query, count: int) -> None:
    """Complete the table, after `fill_table`."""
    content, table = state.content, state.table
    for row in range(count):
        prefetch_row(content.items.terms, unsigned(table.items[row]))
    set_profile(content, query)
    bucket = RECENCY_BUCKETS + recency_bucket(query, now(state.activity))
    weights = load(content.mix.values, (bucket, 0))
    for row in range(count):
        item = unsigned(table.items[row])
        write_features(content, state.scorer, item, table.features, row, FIRST_CONTENT)
        table.scores[row] += total(load(table.features, (row, FIRST_CONTENT)) * weights)


@inlined
def content_columns(state: BlendState) -> int:
    return WIDTH * has_content(state.content.items)


@outlined
def fill_table(state: BlendState, query: Query, count: int) -> None:
    """The features, the prior and the linear score of each of the table's items, as of now."""
    for row in range(count):
        item = unsigned(state.table.items[row])
        prefetch_row(state.activity.counts, item)
        prefetch_row(state.activity.stamps, item)
        prefetch_row(state.scorer.vectors, item)
    _add_counts(state, count)  # first, since its spare lanes run into the columns of the others
    _add_sums(state, query, count)
    for part, column in ((BRIEF, COLUMN.brief_affinity), (LONG, COLUMN.long_affinity)):
        _add_affinities(state, count, part, column)


@outlined
def add_network(state: BlendState, query: Query, count: int) -> None:
    """The likenesses come in here too, since the scan cannot know them."""
    table = state.table
    weights = load(state.content.mix.values, (recency_bucket(query, now(state.activity)), 0))
    for row in range(count if has_content(state.content.items) else 0):
        table.scores[row] += total(load(table.features, (row, FIRST_CONTENT)) * weights)
    for row in range(count):
        table.features[row, COLUMN.personal_score] = (table.scores[row] - table.priors[row]) * 0.2
    correct(state.network, table.features, count, table.scores, content_columns(state))


@rescores(BlendState)
def _rescore(state: BlendState, query: Query, keys: Array, count: int) -> None:
    table = state.table
    if query.purpose == ALIKE:
        rescore_alike(state, keys, count)
        return
    for row in range(count):
        table.items[row] = item_of(keys[row])
    fill_table(state, query, count)
    if has_content(state.content.items):
        add_content(state, query, count)
    add_network(state, query, count)
    add_opinions(state, query, count)
    if has_content(state.content.items):
        add_theme(state, query, count)
    for row in range(count):
        keys[row] = key_of(table.scores[row], table.items[row])
