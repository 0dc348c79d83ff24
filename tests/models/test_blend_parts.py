"""Each part of `blend` against its plain twin."""

from dataclasses import replace

import numba
import numpy as np
import pytest

from driftrec.logfile import generate_log
from driftrec.models.base import NEXT_ITEMS, Query, new_past
from driftrec.models.blend import cooccurrence, embeddings, learning, network
from driftrec.models.blend.features import COUNTS
from driftrec.models.blend.state import BlendParams, new_state
from tests.engines import ask, engine_of, events_of
from tests.reference import blend as plain

LOG = generate_log(6000, users=60, items=500, tastes=4, typed=True)
WEIGHTS = np.array([{"play": 1, "like": 2, "purchase": 3}[name] for name in LOG.type_names])
RANDOM = np.random.default_rng(0)


def past_of(user):
    own = np.flatnonzero(LOG.users == user)[::-1]
    return list(zip(LOG.items[own], LOG.times[own], WEIGHTS[LOG.types[own]], strict=True))


@pytest.mark.parametrize("user", [0, 7, LOG.users[-1]])
def test_lists_follow_the_scoring_rule(user):
    engine = engine_of("blend", events_of(LOG))
    entries = ask(engine, LOG.user_ids[user], n=150, include_seen=True).items
    linear, final = plain.scores(engine.models.learner_of("default").model, past_of(user))
    slots = [LOG.item_ids.index(entry.item) for entry in entries]
    # The kernels' logarithm is good to 0.01.
    assert linear[slots].min() > np.sort(linear[: len(LOG.item_ids)])[-150] - 0.05
    np.testing.assert_allclose([entry.score for entry in entries], final[slots], atol=0.05)


def test_counts_fade_with_time_and_events():
    log = replace(
        LOG, users=np.arange(6000), user_ids=list(map(str, range(6000))), type_names=[""] * 3
    )
    counts = engine_of("blend", events_of(log)).models.learner_of("default").model.activity.counts
    for item in (0, 50, 300):
        upto = np.flatnonzero(log.items == item)[-1] + 1
        np.testing.assert_allclose(
            counts[item, : len(COUNTS)], plain.counts(log, item, upto), rtol=0.02, atol=1e-3
        )


def test_a_full_row_of_neighbours_wears_down_its_weakest():
    strengthen = numba.njit(
        lambda neighbours, target, amount: cooccurrence._strengthen(
            neighbours, 32, 0, target, amount
        )
    )
    neighbours = cooccurrence.Neighbours(np.zeros((1, 32), np.int32), np.zeros((1, 32), np.float32))
    row = [[-1, 0.0] for _ in range(32)]
    for _ in range(2000):
        target, amount = int(100 * RANDOM.random() ** 3), float(RANDOM.integers(1, 5))
        strengthen(neighbours, target, amount)
        plain.strengthen(row, target, amount)
    assert np.column_stack([neighbours.targets[0] - 1, neighbours.strengths[0]]).tolist() == row


@numba.njit
def learn_network(net, table, count):
    network.correct(net, table.features, count, table.scores, 16)
    learning._set_errors(table, table.scores, count, 1.0)
    network.backpropagate(net, table.features, count, table.errors, 16)


def test_the_network_follows_the_numerical_gradient():
    state, count = new_state(BlendParams()), 21
    net, table = state.network, state.table
    for array in (net.context, table.features, table.chances):
        array[:] = RANDOM.uniform(0.05, 1, array.shape)
    learn_network(net, table, count)
    weights, rows = net.weights.values.astype(float), table.features[:count]
    scores = plain.network(weights, rows, net.context)
    np.testing.assert_allclose(table.scores[:count], scores, atol=1e-5)
    errors = table.errors[:count]
    np.testing.assert_allclose(errors, plain.errors(scores, table.chances[:count]), atol=2e-3)
    direction = RANDOM.normal(size=weights.shape)
    slope = errors @ (plain.network(weights + 1e-7 * direction, rows, net.context) - scores) / 1e-7
    assert np.sum(net.weights.gradient * direction) == pytest.approx(slope, rel=1e-3)


@numba.njit
def learn_embeddings(own, scorer, query, items, errors):
    embeddings.set_query(own, scorer, query, 1.0, 1.0)
    embeddings.step(own, scorer, query, items, errors)


def test_vectors_step_by_adagrad():
    state = engine_of("blend", events_of(LOG)).models.learner_of("default").model
    own, vectors = state.embeddings, state.scorer.vectors
    past, items, errors = [(3, 0, 1), (4, 0, 2)], np.array([8, 9]), np.float32([0.7, -0.7])
    query = Query(0, new_past(), 2, 0, 2, 0, NEXT_ITEMS)
    query.past.items[:2], query.past.weights[:2] = [3, 4], [1, 2]

    def stepped(rows, squares, gradients):
        squares = 0.999 * squares + np.mean(gradients**2, axis=1)
        return rows + 0.15 * gradients / np.sqrt(squares + 0.01)[:, None]

    to_items = np.outer(errors, sum(plain.embedding_parts(own, past)))
    to_past = np.outer(plain.shares(past, 10, 0.6), errors @ vectors[items])
    expected_items = stepped(vectors[items], own.squares[items, 2], to_items)
    expected_past = stepped(own.brief_vectors[[3, 4]], own.squares[[3, 4], 0], to_past)
    learn_embeddings(own, state.scorer, query, items, errors)
    np.testing.assert_allclose(vectors[items], expected_items, atol=1e-5)
    np.testing.assert_allclose(own.brief_vectors[[3, 4]], expected_past, atol=1e-5)
    np.testing.assert_allclose(state.scorer.norms, np.linalg.norm(vectors, axis=1), rtol=1e-5)
