"""Named models, builds beside them, and late events."""

from itertools import islice

import numpy as np
import pytest

from driftrec.engine.saving import capture, restore
from driftrec.errors import ConflictError, InputError, UnavailableError
from driftrec.kernels.arrays import finish
from driftrec.schema.events import Events
from driftrec.schema.records import BuildModel, Configure, DropModel, EndBuild, EraseUser, Merge
from tests.engine.test_engine import LOG, exported, random_records
from tests.engines import all_lists, apply, ask, engine_of, events, events_of, listed, stored_of

DAY = 86_400.0


def follow(engine, *records):
    """As a replica that has had no time to build."""
    for record in records:
        finish(engine.apply(record))


def states(engine):
    return {model.name: (model.state, model.serving) for model in engine.models.statuses()}


def scored(engine, **options):
    return [listing.items for listing in all_lists(engine, LOG.user_ids, **options)]


def test_models_share_the_facts_and_each_gives_the_lists_that_it_would_alone():
    engine = engine_of("blend", events_of(LOG, 0, 2000), BuildModel("other", "mf"))
    apply(engine, events_of(LOG, 2000))
    assert scored(engine) == scored(engine_of("blend", events_of(LOG)))
    assert scored(engine, model="other") == scored(engine_of("mf", events_of(LOG)))
    assert ask(engine, model="other").model == "other"
    apply(engine, DropModel("other"))
    with pytest.raises(InputError, match="no model is named 'other'; there is default"):
        ask(engine, model="other")


@pytest.mark.parametrize("spec", ["blend", "mf"])
@pytest.mark.parametrize("seed", range(3))
def test_a_build_ends_the_same_at_any_pace_and_through_any_restart(spec, seed):
    records, random = list(random_records(seed)), np.random.default_rng(seed)
    before, after = records[:80], records[80:]
    prompt = engine_of("trending", *before, BuildModel("default", spec), *after, max_users=40)

    slow = engine_of("trending", *before, max_users=40)
    follow(slow, BuildModel("default", spec))
    for record in after:
        [(_, build)] = slow.models.builds()
        steps = build.next_round(slow.facts)
        if (chance := random.random()) < 0.03:
            list(islice(steps, 3))
            slow = restore(capture(slow))
        follow(slow, record)
        if chance > 0.9:
            finish(steps)  # as a thread would, while the facts move on
    assert states(slow) == {"default": ("building", "trending")}
    slow.finish_builds()
    assert exported(slow) == exported(prompt)
    assert scored(slow) == scored(prompt)


def test_a_replica_that_lags_a_whole_build_still_ends_with_the_agreed_model():
    quick, slow = (engine_of("trending", events_of(LOG, 0, 2000)) for _ in range(2))
    first = BuildModel("default", "mf"), EndBuild("default", 1), EndBuild("default", 1, "too late")
    second = BuildModel("default", "amf"), events_of(LOG, 2000), EndBuild("default", 2, "no room")
    apply(quick, *first)
    follow(quick, *second)
    follow(slow, *first, *second)
    slow.finish_builds()
    assert states(slow) == states(quick) == {"default": ("ready", "mf")}
    assert slow.models.statuses()[0].error == "no room"
    assert scored(slow) == scored(quick)


def test_a_new_model_says_why_it_cannot_answer():
    engine = engine_of("trending", events_of(LOG))
    follow(engine, BuildModel("big", "mf"))
    with pytest.raises(UnavailableError, match="still building"):
        ask(engine, model="big")
    apply(engine, EndBuild("big", 1, "no room"), Configure(weights={"play": 2}))
    engine = restore(capture(engine))
    assert states(engine)["big"] == ("failed", None)
    with pytest.raises(ConflictError, match="has failed: no room"):
        ask(engine, model="big")


def test_a_model_that_outgrows_the_memory_is_given_up_and_the_facts_go_on(monkeypatch):
    def refuse(users, items):
        raise MemoryError("no room")

    engine = engine_of("trending", events_of(LOG, 0, 100), BuildModel("big", "mf"))
    monkeypatch.setattr(engine.models.learner_of("big"), "reserve", refuse)
    follow(engine, events_of(LOG, 100))
    assert states(engine) == {"default": ("ready", "trending"), "big": ("failed", None)}
    assert scored(engine) == scored(engine_of("trending", events_of(LOG)))


def test_erased_events_stay_in_snapshots_only_while_a_build_needs_them():
    def is_stored(value):
        stored = b"".join(array.tobytes() for array in capture(engine).arrays.values())
        return value in stored

    engine = engine_of("trending", events_of(LOG), events("secret i1", values=[7.25]))
    follow(engine, BuildModel("default", "mf"), EraseUser("secret", 1.8e9))
    assert not is_stored(b"secret")
    engine.finish_builds()
    assert not is_stored(np.float64(7.25).tobytes())


def test_a_history_is_in_time_order_however_it_arrived():
    rows = ["ann a", "ann b dislike", "guest c", "ann b", "guest a dislike", "ann d impression"]
    timed = [events(row, time=1.7e9 + place * DAY) for place, row in enumerate(rows)]
    others = events_of(LOG, 0, 300), events("bo a", "bo b", "bo c", "bo d")
    expected = engine_of("habit", *others, *timed, Merge("guest", "ann"))
    for seed in range(20):
        shuffled = [*timed, Merge("guest", "ann")]
        np.random.default_rng(seed).shuffle(shuffled)
        engine = engine_of("habit", *others, *shuffled)
        assert stored_of(engine, "ann") == stored_of(expected, "ann")
        assert listed(engine, "ann", n=2, include_seen=True) == ["b", "c"]
        assert "a" not in listed(engine, "ann", n=1000, include_seen=True)


def test_a_backfill_builds_every_model_again_in_time_order():
    engine = engine_of("mf", BuildModel("other", "amf"), events_of(LOG, 3000))
    for start in range(0, 3000, 500):
        follow(engine, events_of(LOG, start, start + 500))
        assert {state for state, _ in states(engine).values()} == {"building"}
    engine.finish_builds()
    assert scored(engine) == scored(engine_of("mf", events_of(LOG)))
    assert scored(engine, model="other") == scored(engine_of("amf", events_of(LOG)))


@pytest.mark.parametrize(("late", "most_builds"), [(1, 0), (10, 0), (20, 6)])
def test_a_steady_trickle_of_late_events_seldom_builds(late, most_builds):
    engine = engine_of("trending", events_of(LOG))
    for batch in range(500):
        times = [LOG.times[-1] + batch] * (100 - late) + [LOG.times[0]] * late
        apply(engine, Events([f"u{batch % 50}"] * 100, [f"i{batch % 70}"] * 100, times))
    assert engine.models.builds_called - 1 <= most_builds


def test_a_flood_of_late_repeats_adds_no_popularity():
    flood = Events(["bot"] * 99, ["spam"] * 99, [1.7e9 - second for second in range(99)])
    assert listed(engine_of("popular", events("a x", "b x"), flood)) == ["x", "spam"]
