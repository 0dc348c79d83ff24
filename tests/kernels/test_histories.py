import numba
import numpy as np
import pytest

from driftrec.kernels import histories as kernels
from driftrec.kernels.arrays import finish, grown
from driftrec.kernels.recent import add_new, new_generation

njit = numba.njit(_nrt=False)  # as the kernels are: they return arrays without counting references


@njit
def record(histories, items, times, user, position, weight):
    needed = kernels.cells_needed(histories, user)
    is_void = kernels.is_overruled(histories, items, times, user, position, weight)
    kernels.record(histories, items, times, user, position, 0.0 if is_void else weight, False)
    return needed, is_void


@njit
def seen_state_of(histories, user, item):
    return kernels.seen_state(kernels.seen_by(histories, user), item)


@njit
def is_mapped(histories, user, item):
    return kernels.seen_bits(kernels.seen_by(histories, user), item & -64) >> (item & 63) & 1


def with_room(users, cells):
    return finish(grown(finish(grown(kernels.new_histories(), "user", users)), "cell", cells))


@pytest.mark.parametrize(("items", "late_share"), [(30_000, 0.0), (300, 0.3)])
def test_histories_match_sorted_lists_through_growth_and_reuse(items, late_share):
    random, users, count = np.random.default_rng(0), 6, 40_000
    histories, own = with_room(users, 400_000), [[] for _ in range(users)]
    item_at, weight_at = (
        random.integers(items, size=count),
        random.choice([1.0, 1, 1, 0, -1], count),
    )
    time_at = (
        np.arange(count) // 3
        - random.integers(5000, size=count) * (random.random(count) < late_share) * 1.0
    )
    is_neutral = np.zeros(count, np.bool_)
    for position in range(count):
        user = int(users * random.random() ** 3)
        needed, is_void = record(histories, item_at, time_at, user, position, weight_at[position])
        is_neutral[position] = is_void or weight_at[position] <= 0
        assert 16 * histories.used_lines[0] <= needed <= len(histories.cells)
        own[user].append(position)
        if position % 9001 == 9000:
            kernels.forget(histories, np.array([user], np.int32))
            own[user] = []
    sizes = []
    for user in range(users):
        in_time = sorted(own[user], key=time_at.__getitem__)
        by_kind = sorted(in_time, key=is_neutral.__getitem__)
        assert kernels.positions_of(histories, user).tolist() == by_kind
        states = {
            item_at[position]: kernels.SEEN if weight_at[position] > 0 else kernels.DISLIKED
            for position in in_time
            if weight_at[position]
        }
        expected = [states.get(item, kernels.UNSEEN) for item in range(items)]
        assert [seen_state_of(histories, user, item) for item in range(items)] == expected
        mapped = {item for item in range(items) if is_mapped(histories, user, item)}
        assert mapped == (states.keys() if len(states) > 3072 else set())
        sizes.append(len(states))
    assert max(sizes) > min(3072, items - 1)

    before, erased = kernels.positions_of(histories, 0), item_at[own[0][0]]
    kernels.drop_item(histories, item_at, np.array([0]), erased)
    kernels.renumber(histories, 0, users, np.arange(count) + 7)
    kept = before[item_at[before] != erased]
    assert kernels.positions_of(histories, 0).tolist() == (kept + 7).tolist()


@njit
def latest(histories, user):
    return kernels.positive_event(histories, user, 0)


def test_histories_reach_past_four_billion_cells(tmp_path):
    sparse = np.memmap(tmp_path / "cells", np.int32, "w+", shape=2**32 + 1024)
    histories = finish(grown(kernels.new_histories(), "user", 1))._replace(cells=np.asarray(sparse))
    histories.used_lines[0] = 2**32 // 16
    record(histories, np.full(100, 7), np.zeros(100), 0, 99, 1.0)
    assert (seen_state_of(histories, 0, 7), latest(histories, 0)) == (kernels.SEEN, (99, False))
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
