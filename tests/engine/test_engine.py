from collections import Counter
from itertools import chain

import numpy as np
import pytest

from driftrec.engine.loops.ahead import CACHED_ITEMS
from driftrec.engine.saving import capture, restore
from driftrec.engine.snapshot import Snapshot
from driftrec.errors import StoredDataError
from driftrec.kernels.arrays import finish
from driftrec.logfile import generate_log
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.events import Events, Upload
from driftrec.schema.records import Configure, EraseItem, EraseUser, ItemChanges, Merge
from tests.engines import (
    all_lists,
    apply,
    ask,
    engine_of,
    events,
    events_of,
    listed,
    stored_of,
)

LOG = generate_log(4000, users=100, items=200, typed=True, rated=True)


def exported(engine):
    return list(chain.from_iterable(finish(engine.export())))


def visitors(start, stop):
    numbers = range(start, stop)
    return Events(
        [f"v{n}" for n in numbers], [f"i{n % 30}" for n in numbers], [1e9 + n for n in numbers]
    )


def random_records(seed):
    random = np.random.default_rng(seed)
    for start in range(0, len(LOG), 40):
        yield events_of(LOG, start, start + 40)
        user, other = map(str, random.choice(LOG.user_ids, 2))
        item, time = str(random.choice(LOG.item_ids)), float(LOG.times[start])
        change = {
            "item": item,
            "title": user,
            "categories": [other],
            "hidden": random.random() < 0.3,
        }
        choices = (
            *(Merge(user, other), EraseUser(user, time), EraseItem(item, time)),
            *(ItemChanges([change]), events(f"{user} {item} dislike", time=time, ids=[item])),
        )
        yield choices[random.integers(len(choices))]


@pytest.mark.parametrize("seed", range(3))
def test_snapshots_and_reads_between_steps_leave_no_trace(seed):
    plain = engine_of("blend", *random_records(seed), max_users=40)
    busy = engine_of("blend", max_users=40)
    for number, record in enumerate(random_records(seed)):
        for _ in busy.apply(record):
            ask(busy, LOG.user_ids[number % 50], explain=True, explore=0.2, seen_types=["like"])
        if number % 7 == seed:
            busy = restore(capture(busy))
    assert exported(busy) == exported(plain)
    assert all_lists(busy, LOG.user_ids) == all_lists(plain, LOG.user_ids)


def test_a_snapshot_is_not_changed_by_later_records():
    engine = engine_of("blend", events_of(LOG, 0, 2000))
    snapshot = capture(engine)
    before = {path: array.copy() for path, array in snapshot.arrays.items()}
    apply(engine, *random_records(0))
    np.testing.assert_equal(snapshot.arrays, before)


def test_a_model_of_another_layout_or_shape_is_built_again():
    engine = engine_of("blend", events_of(LOG))
    meta, arrays = capture(engine)
    older, vectors = [meta["models"][0] | {"layouts": [0, 0]}], "models.0.model.scorer.vectors"
    for snapshot in (
        Snapshot(meta | {"models": older}, arrays),
        Snapshot(meta, arrays | {vectors: arrays[vectors][:-1]}),
    ):
        restored = restore(snapshot)
        assert restored.models.statuses()[0].state == "building"
        restored.finish_builds()
        assert all_lists(restored, LOG.user_ids) == all_lists(engine, LOG.user_ids)


def test_a_newer_format_and_misshapen_facts_are_refused():
    meta, arrays = capture(engine_of("blend", events_of(LOG, 0, 500)))
    with pytest.raises(StoredDataError, match="upgrade driftrec"):
        restore(Snapshot(meta | {"format": 99}, arrays))
    with pytest.raises(StoredDataError, match="wrong type or length"):
        restore(Snapshot(meta, arrays | {"facts.events.items": arrays["facts.events.items"][:-1]}))


def test_ids_uploads_and_erasures_drop_repeats_across_a_snapshot():
    engine = engine_of("trending", events("a x", "b x", ids=["1", None], upload=Upload("file", 0)))
    apply(engine, Merge("guest", "b"), EraseUser("b", 1.8e9))
    engine = restore(capture(engine))
    assert apply(engine, events("a y", "c y", "c y", ids=["1", "2", "2"])).dropped == [0, 2]
    assert apply(engine, events("d x", "d y", upload=Upload("file", 1))).dropped == [0]
    assert apply(engine, events("b x", "guest x", "a z")).dropped == [0, 1]
    assert apply(engine, events("b z", time=1.9e9)).dropped == []
    assert stored_of(engine, "b")["events"] == [{"item": "z", "time": 1.9e9}]


def test_an_id_is_remembered_for_a_whole_generation(monkeypatch):
    monkeypatch.setattr("driftrec.engine.facts.duplicates.GENERATION", 10)
    engine = engine_of("trending")
    for number in range(50):
        apply(engine, events("a x", ids=[str(number)]))
        assert apply(engine, events("a x", ids=[str(max(0, number - 9))])).dropped == [0]
    assert apply(engine, events("a x", ids=["0"])).dropped == []


def test_a_merge_joins_histories_in_order_and_late_events_follow():
    engine = engine_of(
        "blend", events("guest x", "ann y dislike", "guest y", "ann x dislike", "bo z")
    )
    assert apply(engine, Merge("guest", "ann"), Merge("guest", "ann")).conflict is None
    assert "already merged" in apply(engine, Merge("guest", "bo")).conflict
    assert listed(engine, "ann", include_seen=True, candidates=["x", "y"]) == ["y"]
    apply(engine, events("guest z"))
    assert [event["item"] for event in stored_of(engine, "ann")["events"]] == list("xyyxz")
    assert engine.stats()["users"] == 2


@pytest.mark.parametrize("guest_rows", [slice(300, None), slice(0, None, 3)])
def test_a_merged_user_is_as_if_they_had_sent_it_all(guest_rows):
    sent = events_of(LOG, 0, 600)
    sent.users[:] = ["ann"] * 600
    whole = engine_of("habit", sent)
    sent.users[guest_rows] = ["guest"] * len(sent.users[guest_rows])
    merged = engine_of("habit", sent, Merge("guest", "ann"))
    assert stored_of(merged, "ann")["events"] == stored_of(whole, "ann")["events"]
    assert listed(merged, "ann", include_seen=True) == listed(whole, "ann", include_seen=True)


def test_reads_during_a_merge_see_all_of_the_guest_or_nothing(monkeypatch):
    monkeypatch.setattr("driftrec.kernels.arrays._COPY_BYTES", 4096)
    visits = events("ann i0", *(f"guest i{number % 900}" for number in range(4000)))
    engine = restore(capture(engine_of("trending", visits)))  # with no room to spare
    steps = engine.apply(Merge("guest", "ann"))
    assert {len(listed(engine, "ann", n=1000)) for _ in steps} == {899}
    assert listed(engine, "ann") == []


def test_items_count_the_events_that_are_left():
    engine = engine_of("trending", *random_records(0), max_users=40)
    counts = Counter(row["item"] for row in exported(engine) if "user" in row)
    for state in engine, restore(capture(engine)):
        found = filter(None, map(state.describe_item, LOG.item_ids))
        assert Counter({item["item"]: item["events"] for item in found}) == counts


def test_an_erased_user_leaves_no_bytes_and_their_slot_inherits_nothing():
    engine = engine_of(
        "blend", events_of(LOG), events("secret i1", "alias i2", values=[7.25, None])
    )
    apply(engine, Merge("alias", "secret"), EraseUser("secret", 1.8e9))
    stored = b"".join(array.tobytes() for array in capture(engine).arrays.values())
    assert not any(part in stored for part in (b"secret", b"alias", np.float64(7.25).tobytes()))
    apply(engine, events("heir i3", "other i3", time=LOG.times[-1]))
    assert {"i1", "i2"} < set(listed(engine, "heir", n=1000)) & set(listed(engine, "other", n=1000))


def test_an_erased_item_leaves_histories_and_lists():
    engine = engine_of("blend", events("a x", "a y", "b y", "b z"), EraseItem("y", 1.8e9))
    assert engine.describe_item("y") is None
    assert [event["item"] for event in stored_of(engine, "a")["events"]] == ["x"]
    assert listed(engine, "a", include_seen=True, candidates=["y", "z"]) == ["z"]
    assert "y" not in listed(engine)


@pytest.mark.parametrize("limit", [{"max_users": 500}, {"idle_seconds": 500.0}])
def test_retention_keeps_the_state_flat(limit):
    engine, sizes = engine_of("blend", **limit), []
    for start in range(0, 10_000, 100):
        apply(engine, visitors(start, start + 100), events("regular i0", time=1e9 + start + 99))
        sizes.append(sum(array.nbytes for array in capture(engine).arrays.values()))
    assert max(sizes[50:]) < 1.01 * max(sizes[:20])
    assert 400 < engine.stats()["users"] <= 600
    assert stored_of(engine, "v9000") is None
    assert len(stored_of(engine, "v9999")["events"]) == 1
    assert len(stored_of(engine, "regular")["events"]) == 100


def test_new_weights_build_the_model_again():
    engine = engine_of("trending", events("a x forward", "b y", "c y"))
    assert listed(engine) == ["y", "x"]
    apply(engine, Configure(weights={"forward": 5}))
    assert listed(engine) == ["x", "y"]
    apply(engine, Configure(weights=DEFAULT_WEIGHTS))
    assert listed(engine) == ["y", "x"]


def test_looking_ahead_in_a_large_model_changes_nothing():
    log = generate_log(CACHED_ITEMS + 3000, 3000, CACHED_ITEMS + 100, every_item=True)
    start, erasure = len(log) - 60, EraseUser(log.user_ids[0], 0.0)
    whole, singly = (engine_of("blend", events_of(log, 0, start), erasure) for _ in range(2))
    apply(whole, events_of(log, start))
    apply(singly, *(events_of(log, position, position + 1) for position in range(start, len(log))))
    assert all_lists(whole, log.user_ids[:50]) == all_lists(singly, log.user_ids[:50])
