"""How `blend` scores: linearly over all items, then with the network over the best of them."""

from driftrec.kernels.arrays import WIDTH, Array
from driftrec.kernels.jit import inlined, unsigned
from driftrec.kernels.keys import item_of, key_of
from driftrec.kernels.lanes import Lanes, assume_width, load, store, total
from driftrec.kernels.vectors import dots, prefetch_row
from driftrec.models.base import Asker, prepares, rescores
from driftrec.models.blend.activity import as_features, counts_of, draw_chances, now
from driftrec.models.blend.context import describe_asker, mood
from driftrec.models.blend.evidence import evidence_for, gather, set_bases
from driftrec.models.blend.network import correct
from driftrec.models.blend.state import (
    AFFINITY_SCALE,
    BRIEF_FEATURE,
    EVIDENCE_FEATURES,
    LONG_FEATURE,
    REPEATS,
    SCORE_FEATURE,
    BlendState,
)
from driftrec.models.blend.taste import BRIEF, LONG, set_query

_LIKENESS_PRIOR = 0.25  # what is left of popularity in a list of similar items


@inlined
def evidence_row(state: BlendState, asker: Asker) -> int:
    """The row of the mix that weighs evidence for this asker."""
    return 1 + mood(asker, now(state.activity))


@inlined
def prior_of(state: BlendState, counts: Lanes) -> float:
    prior: float = total(as_features(counts) * load(state.mix.values, (0, 0)))
    return prior


@prepares(BlendState)
def _prepare(state: BlendState, asker: Asker) -> bool:
    scorer, mix, time = state.scorer, state.mix.values, now(state.activity)
    if asker.likeness:
        scorer.prior_weight[0] = _LIKENESS_PRIOR
    brief, long = mix[0, BRIEF_FEATURE] * AFFINITY_SCALE, mix[0, LONG_FEATURE] * AFFINITY_SCALE
    set_query(state.taste, scorer, asker, brief, long)
    gather(state.evidence, scorer, state.links, asker, time, state.tallies[REPEATS] > 0)
    set_bases(state.evidence, scorer, load(mix, (evidence_row(state, asker), 0)))
    describe_asker(state.network.context, state.activity, state.links, asker, time)
    return True


@inlined
def _add_affinities(state: BlendState, count: int, part: int, feature: int) -> None:
    sheet, weight = state.sheet, state.mix.values[0, feature]
    assume_width(state.taste.parts, state.scorer.blocks)
    assume_width(state.scorer.vectors, state.scorer.blocks)
    for start in range(0, count, WIDTH):
        affinities = dots(state.taste.parts, part, state.scorer.vectors, sheet.items, start)
        store(sheet.errors, start, affinities * AFFINITY_SCALE)
    for row in range(count):
        sheet.features[row, feature] = sheet.errors[row]
        sheet.scores[row] += weight * sheet.errors[row]


@inlined
def fill_sheet(state: BlendState, asker: Asker, count: int) -> None:
    """The features, the prior and the linear score of each of the sheet's items, as of now."""
    sheet, recent = state.sheet, draw_chances(state.activity)
    weights = load(state.mix.values, (evidence_row(state, asker), 0))
    for row in range(count):
        item = unsigned(sheet.items[row])
        prefetch_row(state.activity.counts, item)
        prefetch_row(state.activity.stamps, item)
        prefetch_row(state.scorer.vectors, item)
    for row in range(count):
        item = unsigned(sheet.items[row])
        counts = counts_of(state.activity, item)
        evidence = evidence_for(state.evidence, state.scorer, item)
        store(sheet.features, (row, 0), as_features(counts))
        store(sheet.features, (row, EVIDENCE_FEATURES), evidence)
        sheet.priors[row], sheet.chances[row] = prior_of(state, counts), total(counts * recent)
        sheet.scores[row] = sheet.priors[row] + total(evidence * weights)
    for part in (BRIEF, LONG):
        _add_affinities(state, count, part, BRIEF_FEATURE + part)


@inlined
def add_network(state: BlendState, count: int) -> None:
    sheet = state.sheet
    for row in range(count):
        sheet.features[row, SCORE_FEATURE] = (sheet.scores[row] - sheet.priors[row]) * 0.2
    correct(state.network, sheet.features, count, sheet.scores)


@rescores(BlendState)
def _rescore(state: BlendState, asker: Asker, keys: Array, count: int) -> None:
    sheet = state.sheet
    for row in range(count):
        sheet.items[row] = item_of(keys[row])
    fill_sheet(state, asker, count)
    add_network(state, count)
    for row in range(count):
        keys[row] = key_of(sheet.scores[row], sheet.items[row])
