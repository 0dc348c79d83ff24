import numpy as np
import pytest

from driftrec.logfile import generate_log
from driftrec.schema.events import Events
from tests.engines import ask, engine_of, events, events_of, listed

HOUR = 3600
RANDOM = np.random.default_rng(0)
ITEMS, TIMES = RANDOM.integers(20, size=300), 1.7e9 + RANDOM.uniform(0, 200 * HOUR, 300)
UNORDERED = Events([f"u{user}" for user in range(300)], list(map(str, ITEMS)), TIMES.tolist())


def scores(engine, user, **options):
    return {entry.item: entry.score for entry in ask(engine, user, n=1000, **options).items}


def test_popular_counts():
    counts = dict(zip(map(str, range(20)), np.bincount(ITEMS), strict=True))
    assert scores(engine_of("popular", UNORDERED), "u0", include_seen=True) == counts


def test_trending_is_the_logarithm_of_a_decayed_count_in_any_order():
    decayed = np.bincount(ITEMS, np.exp2((TIMES - TIMES.min()) / (5 * HOUR)))
    expected = dict(zip(map(str, range(20)), np.log2(decayed), strict=True))
    found = scores(engine_of("trending:half_life=5", UNORDERED), "u0", include_seen=True)
    assert found == pytest.approx(expected, abs=1e-3)


def test_habit_lists_own_items_by_decayed_count_and_then_trending():
    log = generate_log(2000, users=10, items=300)
    engine, own = engine_of("habit:own_half_life=100", events_of(log)), log.users == 3
    decayed = np.bincount(log.items[own], np.exp2((log.times[own] - log.times[-1]) / (100 * HOUR)))
    favourites = [log.item_ids[item] for item in np.argsort(-decayed)[: np.count_nonzero(decayed)]]
    others = [item for item in listed(engine, n=1000) if item not in favourites]
    assert listed(engine, log.user_ids[3], n=1000, include_seen=True) == favourites + others


def test_a_quick_repeat_adds_only_what_it_weighs_above_the_earlier_ones():
    today = events("ann tea view", "ann tea view", "ann tea purchase", "ann tea cart")
    engine = engine_of("popular", today, events("ann tea view", time=1.7e9 + 25 * HOUR))
    assert scores(engine, "ann", include_seen=True) == {"tea": 3 + 1}
