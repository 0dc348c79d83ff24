"""A file's rows are learned once, whatever else has brought them."""

import numpy as np
import pytest

from driftrec.engine.saving import capture, restore
from driftrec.schema.events import Events
from driftrec.schema.records import Merge
from tests.engines import apply, engine_of, events


def from_file(*rows, **more):
    return events(*rows, skips_held=True, **more)


def dropped(engine, batch):
    return apply(engine, batch).dropped


def test_rows_without_ids_match_by_user_item_time_and_type():
    engine = engine_of("popular", events("a x view", "guest y"), Merge("guest", "b"))
    rows = "a x view", "a x cart", "a y view", "b x view", "guest y", "b y", "a x"
    assert dropped(engine, from_file(*rows)) == [0, 4, 5]
    assert dropped(engine, from_file("a x view", time=1.7e9 + 1)) == []
    assert dropped(engine, events("a x view")) == []  # a live event is never compared


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_files_leave_the_most_copies_that_any_one_had(seed):
    random, engine, most = np.random.default_rng(seed), engine_of("popular"), np.zeros(30, int)
    for _ in range(6):
        copies = random.integers(4, size=30)
        rows = [(key, copy) for key in random.permutation(30) for copy in range(copies[key])]
        for start in range(0, len(rows), 7):
            keys, occurrences = zip(*rows[start : start + 7], strict=True)
            columns = (
                [f"u{k % 3}" for k in keys],
                [f"i{k % 5}" for k in keys],
                [k % 2 for k in keys],
            )
            apply(engine, Events(*columns, occurrences=list(occurrences), skips_held=True))
        most, engine = np.maximum(most, copies), restore(capture(engine))
        assert engine.facts.events.count == most.sum()


def test_an_id_beats_the_time_and_tells_equal_rows_apart():
    engine = restore(capture(engine_of("popular", events("a x", ids=["1"]))))
    assert dropped(engine, from_file("a x", ids=["1"], time=1.8e9)) == [0]
    assert dropped(engine, from_file("a x", "a x", "a x", ids=["2", "3", "3"])) == [2]
    assert dropped(engine, from_file("a x", ids=["3"], time=1.9e9)) == [0]
    assert dropped(engine, events("a x", ids=["2"])) == [0]


@pytest.mark.parametrize("live_id", [None, "retry:abc"])
def test_a_row_with_an_id_matches_an_event_that_had_none(live_id):
    engine = engine_of("popular", events("a x", ids=[live_id]))
    assert dropped(engine, from_file("a x", "a x", ids=["1", "2"], occurrences=[0, 1])) == [0]


def test_row_numbers_under_the_name_of_ids_cost_no_event():
    engine = engine_of("popular", from_file("a x", "b y", ids=["1", "2"]))
    assert dropped(engine, from_file("b y", "a z", ids=["1", "2"], time=1.8e9)) == []
    assert dropped(engine, events("c x", ids=["1"])) == []
