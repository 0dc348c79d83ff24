"""What is dropped, and that its room is used again."""

from dataclasses import replace

import numpy as np
import pytest

from driftrec.engine.saving import capture, restore
from driftrec.logfile import generate_log
from driftrec.schema.events import Events
from driftrec.schema.records import Configure, EraseItem, EraseUser, ItemChanges, Merge
from tests.engines import all_lists, apply, engine_of, events, events_of, listed, stored_of


def size_of(engine):
    return sum(array.nbytes for array in capture(engine).arrays.values())


def test_visitors_who_only_saw_impressions_make_way_before_buyers():
    engine = engine_of("popular", events(*(f"b{n} x purchase" for n in range(50))), max_users=100)
    outcome = apply(engine, events(*(f"v{n} x impression" for n in range(100)), time=1.8e9))
    assert all(stored_of(engine, f"b{n}") for n in range(50))
    assert outcome.retired == 150 - engine.stats()["events"] >= 50


def test_merges_keep_to_the_cap():
    engine = engine_of("popular", events("buyer x"), max_users=20)
    apply(engine, *(Merge(f"guest{n}", f"account{n}") for n in range(100)))
    assert engine.stats()["users"] <= 20
    assert stored_of(engine, "buyer")


def test_an_age_limit_keeps_an_active_site_flat():
    engine, sizes = engine_of("blend", max_age_seconds=1000.0), []
    for start in range(0, 20_000, 200):
        times = list(map(float, range(start, start + 200)))
        apply(engine, Events([f"u{t % 20}" for t in times], [f"i{t % 301}" for t in times], times))
        sizes.append(size_of(engine))
        assert engine.stats()["events"] <= 1200
    assert max(sizes[50:]) < 1.05 * max(sizes[:30])
    assert stored_of(engine, "u0.0")["events"][0]["time"] >= 18_800


@pytest.mark.parametrize("items", [150, 20_000])
def test_what_is_too_old_is_no_longer_seen_or_disliked(items):
    log = generate_log(30_000, 4, items, typed=True, every_item=True)
    log = replace(log, times=np.arange(len(log), dtype=float))
    weights = {"like": -1.0}
    aged = engine_of("popular", events_of(log), weights=weights)
    apply(aged, Configure(max_age_seconds=499.0))
    young = engine_of("popular", events_of(log, len(log) - 500), weights=weights)
    assert aged.stats()["events"] == 500
    candidates = sorted(set(events_of(log, len(log) - 500).items))
    for user in log.user_ids:
        for include_seen in False, True:
            options = {"n": 1000, "candidates": candidates, "include_seen": include_seen}
            assert set(listed(aged, user, **options)) == set(listed(young, user, **options))


def test_a_type_with_no_events_left_gives_up_its_slot():
    engine = engine_of("popular", events("keeper x view", "other x"))
    for number in range(20):
        apply(engine, events(f"u{number} y type{number}"), EraseUser(f"u{number}", 0.0))
        engine = restore(capture(engine)) if number % 2 else engine
    assert len(engine.facts.types.names) == 3
    apply(engine, events("keeper y dislike"))
    assert listed(engine, "keeper", include_seen=True) == ["x"]


def test_the_slots_of_erased_items_are_used_again_and_inherit_nothing(monkeypatch):
    monkeypatch.setattr("driftrec.engine.engine._FEWEST_ERASED_ITEMS", 10)
    plain, reloaded = (engine_of("blend", events("a kept", "b kept")) for _ in range(2))
    for day in range(100):
        time, story = 1.7e9 + day, f"story{day}"
        records = ItemChanges([{"item": story}] * (day % 2)), events(f"a {story}", time=time)
        for engine in plain, reloaded:
            apply(engine, *records)
            assert (listed(engine, "a"), listed(engine, "b")) == ([], [story])
            apply(engine, EraseItem(story, time))
        reloaded = restore(capture(reloaded))
    assert plain.facts.items.names == reloaded.facts.items.names
    assert len(plain.facts.items.names) <= 12
    assert all_lists(plain, "ab", include_seen=True) == all_lists(reloaded, "ab", include_seen=True)


def test_erasing_an_item_searches_each_history_once(monkeypatch):
    rows = [f"u{number % 1500} {'hit' if number % 7 else 'other'}" for number in range(9000)]
    engine, searched = engine_of("popular", events(*rows)), []
    monkeypatch.setattr(
        "driftrec.engine.learners.learner.drop_item", lambda *call: searched.append(len(call[2]))
    )
    apply(engine, EraseItem("hit", 0.0))
    assert sum(searched) == 1500
    assert max(searched) <= 1000
