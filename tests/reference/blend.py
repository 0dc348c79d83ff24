"""`blend` in plain NumPy, as docs/blend.md describes it."""

import numpy as np

from driftrec.models.blend import activity, evidence

SESSION = 7200


def features(amounts):
    return np.log2(1 + amounts) / 4


def counts(log, item, upto):
    """An item's counts after `upto` events of a log in time order with no repeats."""
    in_events, in_seconds, added, first, _ = np.array(activity._COUNTS).T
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


def evidence_sums(links, past, now, with_own):
    """By item. `past` holds (item, time, weight), newest first."""
    sums = np.zeros((len(links.masses), 16))
    for lane, (kind, scale, peak, in_events, in_seconds) in enumerate(evidence._SUMS):
        for back, (source, time, weight) in list(enumerate(past[:512]))[peak:]:
            amount = weight * scale * 2 ** (-(back - peak) / in_events - (now - time) / in_seconds)
            mass, is_now = links.masses[source], now - time < SESSION
            if kind == evidence._OWN:
                sums[source, lane] += amount * with_own
                continue
            is_next = kind == evidence._NEXT
            wrong_session = kind == (evidence._NEAR_BEFORE if is_now else evidence._NEAR_NOW)
            if back >= (4 if is_next else 48) or wrong_session:
                continue
            targets, strengths = (part[source] for part in (links.next if is_next else links.near))
            kept = strengths >= 1e-6 + (0 if is_next else 0.1 * np.sqrt(mass * back))
            amount /= np.sqrt(mass + 5) if kind == evidence._NEAR_RAW else mass + 5
            sums[targets[kept] - 1, lane] += amount * strengths[kept]
    return sums


def shares(past, length, decay):
    weights = np.array([weight for *_, weight in past[:length]]) * decay ** np.arange(
        len(past[:length])
    )
    return weights / np.linalg.norm(weights)


def taste_parts(taste, past):
    items = [item for item, *_ in past]
    return (
        shares(past, 10, 0.6) @ taste.brief_vectors[items[:10]],
        shares(past, 128, 0.985) @ taste.long_vectors[items[:128]],
    )


def network(weights, rows, context):
    return np.maximum(rows @ weights[:32] + context @ weights[32:48], 0) @ weights[48]


def scores(state, past):
    """Every item's linear score, by which the shortlist is chosen, and its final score."""
    now, ticks = state.activity.clock[:2]
    gap, mix = now - past[0][1], state.mix.values
    weights = mix[1 if gap < 1800 else 2 if gap < 3 * 86_400 else 3]
    linked = features(evidence_sums(state.links, past, now, state.tallies[1] > 0))
    affinities = state.scorer.vectors @ np.array(taste_parts(state.taste, past)).T / 4
    personal = linked @ weights + affinities @ mix[0, 14:]

    in_events, in_seconds = np.array(activity._COUNTS).T[:2]
    times, marks = state.activity.stamps.T[:, :, None]
    left = np.exp2(-(now - times) / in_seconds - (ticks - marks) / in_events)
    trend = features(state.activity.counts * left)
    rows = np.column_stack([trend[:, :13], personal / 5, affinities, linked])
    correction = network(state.network.weights.values, rows, state.network.context)
    return state.scorer.priors + personal, trend @ mix[0] + personal + correction


def errors(scores, chances):
    """Row 0 is the positive."""
    likelihoods = np.exp2(scores) / chances
    return (np.arange(len(scores)) == 0) - likelihoods / likelihoods.sum()
