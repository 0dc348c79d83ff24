import numba
import numpy as np

from driftrec.kernels import histories as kernels
from driftrec.kernels.arrays import finish, grown
from driftrec.kernels.recent import add_new, new_generation

njit = numba.njit(_nrt=False)  # as the kernels are: they return arrays without counting references


@njit
def record(histories, user, item, position, weight):
    needed = kernels.cells_needed(histories, user)
    kernels.record(histories, user, item, position, weight)
    return needed


@njit
def standing_of(histories, user, item):
    return kernels.seen_state(kernels.seen_by(histories, user), item)


@njit
def is_mapped(histories, user, item):
    return kernels.seen_bits(kernels.seen_by(histories, user), item & -64) >> (item & 63) & 1


def test_histories_match_lists_and_dicts_through_growth_and_reuse():
    random, users, items = np.random.default_rng(0), 6, 30_000
    histories = finish(
        grown(finish(grown(kernels.new_histories(), "user", users)), "cell", 400_000)
    )
    positions, seen_state = [[] for _ in range(users)], [{} for _ in range(users)]
    for position in range(40_000):
        user, item = int(users * random.random() ** 3), int(random.integers(items))
        weight = float(random.choice([1, 1, 1, 0, -1]))
        needed = record(histories, user, item, position, weight)
        assert 16 * histories.used_lines[0] <= needed <= len(histories.cells)
        positions[user].append(position)
        if weight:
            seen_state[user][item] = kernels.SEEN if weight > 0 else kernels.DISLIKED
        if position % 9001 == 9000:
            kernels.forget(histories, user)
            positions[user], seen_state[user] = [], {}
    for user in range(users):
        assert kernels.positions_of(histories, user).tolist() == positions[user]
        expected = [seen_state[user].get(item, kernels.UNSEEN) for item in range(items)]
        assert [standing_of(histories, user, item) for item in range(items)] == expected
        mapped = {item for item in range(items) if is_mapped(histories, user, item)}
        assert mapped == (seen_state[user].keys() if len(seen_state[user]) > 3072 else set())
    assert max(map(len, seen_state)) > 3072


@njit
def latest(histories, user):
    return kernels.positive_event(histories, user, 0)


def test_histories_reach_past_four_billion_cells(tmp_path):
    sparse = np.memmap(tmp_path / "cells", np.int32, "w+", shape=2**32 + 1024)
    histories = finish(grown(kernels.new_histories(), "user", 1))._replace(cells=np.asarray(sparse))
    histories.used_lines[0] = 2**32 // 16
    record(histories, 0, 7, 99, 1.0)
    assert (standing_of(histories, 0, 7), latest(histories, 0)) == (kernels.SEEN, (99, False))
    assert not histories.cells[:1024].any()


def test_recent_digests_match_a_set():
    random, previous, current, seen = (
        np.random.default_rng(0),
        new_generation(),
        new_generation(),
        set(),
    )
    pool = random.integers(2**64, size=2000, dtype=np.uint64)
    pool[:500] |= np.uint64(2**64 - 2**40)  # these all start at the last cell, and wrap around
    for batch in range(10):
        if batch == 5:
            previous, current = current, new_generation()
        digests, repeated = (
            np.append(random.choice(pool, 300), np.uint64(0)),
            np.zeros(301, np.bool_),
        )
        added = add_new(current, previous, digests, repeated)
        expected = [digest in seen or bool(seen.add(digest)) for digest in digests[:-1].tolist()]
        assert repeated.tolist() == [*expected, False]
        assert added == expected.count(False)
