"""`blend` in plain NumPy, as docs/blend.md describes it."""

import numpy as np

from driftrec.models.blend.features import (
    COLUMN,
    CONTEXT_FEATURES,
    COUNTS,
    FIRST_CONTENT,
    LIKENESSES,
    NEAR_BEFORE,
    NEAR_NOW,
    NEAR_RAW,
    NEXT,
    OWN,
    SUMS,
)
from driftrec.models.blend.network import CONTENT_ROWS

SESSION = 7200


def features(amounts):
    return np.log2(1 + amounts) / 4


def counts(log, item, upto):
    """An item's counts after `upto` events of a log in time order with no repeats."""
    in_events, in_seconds, added, first, *_ = np.array([*COUNTS.values()]).T
    own = np.flatnonzero(log.items[:upto] == item)[:, None]
    left = np.exp2(
        -(upto - 1 - own) / in_events - (log.times[upto - 1] - log.times[own]) / in_seconds
    )
    return added * left.sum(axis=0) + first * left[0]


def strengthen(row, target, amount):
    """`row` is a list of [target, strength]."""
    for entry in row:
        if entry[0] == target:
            entry[1] += amount
            return
    weakest = min(row, key=lambda entry: entry[1])
    weakest[1] -= amount / 4
    if weakest[1] < amount:
        weakest[:] = target, amount


def sums_of(pairs, past, now, with_own):
    """By item. `past` holds (item, time, weight), newest first."""
    sums = np.zeros((len(pairs.masses), len(SUMS)))
    for lane, (summand, scale, in_events, in_seconds, skipped, _) in enumerate(SUMS.values()):
        for back, (source, time, weight) in list(enumerate(past[:512]))[skipped:]:
            age = (back - skipped) / in_events + (now - time) / in_seconds
            amount = weight * scale * 2**-age
            mass, is_now = pairs.masses[source], now - time < SESSION
            if summand == OWN:
                sums[source, lane] += amount * with_own
                continue
            is_next = summand == NEXT
            wrong_session = summand == (NEAR_BEFORE if is_now else NEAR_NOW)
            if back >= (4 if is_next else 48) or wrong_session:
                continue
            targets, strengths = (part[source] for part in (pairs.next if is_next else pairs.near))
            kept = strengths >= 1e-6 + (0 if is_next else 0.1 * np.sqrt(mass * back))
            amount /= np.sqrt(mass + 5) if summand == NEAR_RAW else mass + 5
            sums[targets[kept] - 1, lane] += amount * strengths[kept]
    return sums


def shares(past, length, decay):
    weights = np.array([weight for *_, weight in past[:length]]) * decay ** np.arange(
        len(past[:length])
    )
    return weights / np.linalg.norm(weights)


def embedding_parts(embeddings, past):
    items = [item for item, *_ in past]
    return (
        shares(past, 10, 0.6) @ embeddings.brief_vectors[items[:10]],
        shares(past, 128, 0.985) @ embeddings.long_vectors[items[:128]],
    )


def network(weights, rows, context):
    of_items, of_query = weights[:FIRST_CONTENT], weights[FIRST_CONTENT : CONTENT_ROWS - 1]
    of_items = np.vstack([of_items, weights[CONTENT_ROWS:]])[: rows.shape[1]]
    hidden = rows @ of_items + context[:CONTEXT_FEATURES] @ of_query
    return np.maximum(hidden, 0) @ weights[CONTENT_ROWS - 1]


def scores(state, past):
    """Every item's linear score, by which the shortlist is chosen, and its final score."""
    now, ticks = state.activity.clock[:2]
    gap, mix = now - past[0][1], state.mix.values
    weights = mix[1 if gap < 1800 else 2 if gap < 3 * 86_400 else 3, : len(SUMS)]
    sums = features(sums_of(state.cooccurrence, past, now, state.tallies[1] > 0))
    affinities = state.scorer.vectors @ np.array(embedding_parts(state.embeddings, past)).T / 4
    personal = sums @ weights + affinities @ mix[0, [COLUMN.brief_affinity, COLUMN.long_affinity]]

    in_events, in_seconds = np.array([*COUNTS.values()]).T[:2]
    times, marks = state.activity.stamps.T[:, :, None]
    left = np.exp2(-(now - times) / in_seconds - (ticks - marks) / in_events)
    trend = features(state.activity.counts[:, : len(COUNTS)] * left)
    rows = np.column_stack([trend, personal / 5, affinities, sums])
    correction = network(state.network.weights.values, rows, state.network.context)
    return state.scorer.priors + personal, trend @ mix[0, : len(COUNTS)] + personal + correction


def errors(scores, chances):
    """Row 0 is the positive."""
    likelihoods = np.exp2(scores) / chances
    return (np.arange(len(scores)) == 0) - likelihoods / likelihoods.sum()


def weighted_terms(index, item):
    """By hash: the term's field and its weight."""
    return {x >> 12: (x >> 7 & 31, (x & 127) / 127) for x in index.terms[item].tolist() if x}


def likeness(index, item, other, kind=None):
    own, theirs = weighted_terms(index, item), weighted_terms(index, other)
    return sum(
        index.worth[field] * weight * theirs[term][1]
        for term, (field, weight) in own.items()
        if term in theirs and kind in (None, min(field, 4))
    )


def likenesses(index, past, item):
    """`past` holds (item, weight), newest first."""
    means = []
    for kind, half_life, scale, _ in LIKENESSES.values():
        shares = [weight * 2 ** (-back / half_life) for back, (_, weight) in enumerate(past[:32])]
        cosines = [likeness(index, source, item, kind) for source, _ in past[:32]]
        means.append(scale * np.average(cosines, weights=shares))
    return means
