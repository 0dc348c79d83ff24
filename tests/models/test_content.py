"""What `blend` makes of a catalogue."""

from collections import Counter
from random import Random

import numba
import numpy as np
import pandas as pd
import pytest

import driftrec
from driftrec.engine.facts.terms import words_of
from driftrec.engine.saving import capture, restore
from driftrec.kernels.arrays import WIDTH, finish
from driftrec.kernels.keys import _LOW
from driftrec.kernels.lanes import store
from driftrec.models.base import Query, new_past
from driftrec.models.blend import content, index
from driftrec.schema.events import Events
from driftrec.schema.records import BuildModel, EndSync, EraseItem, ItemChanges
from tests.engines import all_lists, apply, ask, engine_of, events, listed
from tests.reference import blend as reference

AUTHORS, BOOKS, START = 150, 1500, 1.7e9


def book(number, **more):
    author = number % AUTHORS
    properties = {"author": f"Author {author}", "shelf": f"s{Random(number).randrange(30)}"}
    return {"item": f"b{number}", "title": f"Book {number}", "properties": properties, **more}


def loans(count=6000, seed=0):
    """Each reader keeps to two authors."""
    draw = Random(seed)
    readers = [draw.randrange(900) for _ in range(count)]
    authors = [(reader * draw.choice([1, 7])) % AUTHORS for reader in readers]
    books = [f"b{x + AUTHORS * draw.randrange(BOOKS // AUTHORS)}" for x in authors]
    return Events([f"r{x}" for x in readers], books, [START + 60.0 * n for n in range(count)])


@pytest.fixture(scope="module")
def learned():
    return capture(engine_of("blend", ItemChanges([book(n) for n in range(BOOKS)]), loans()))


@pytest.fixture
def library(learned):
    return restore(learned._replace(arrays={k: x.copy() for k, x in learned.arrays.items()}))


def index_of(engine):
    return engine.models.learner_of("default").model.content.items


def test_a_replay_gains_from_true_content_and_loses_little_by_false():
    log = loans()
    frame = pd.DataFrame({"user": log.users, "item": log.items, "time": log.times})
    items = pd.DataFrame([{"item": f"b{n}", **book(n)["properties"]} for n in range(BOOKS)])
    shuffled = items.assign(item=np.random.default_rng(0).permutation(items["item"]))
    dated = items.assign(published=pd.to_datetime(START - 1, unit="s"))
    plain, true, false, early = (
        driftrec.replay(frame, "blend", items=each, protocol="strict")["results"][0]
        for each in (None, items, shuffled, dated)
    )
    assert true["ndcg"] > 1.3 * plain["ndcg"]
    assert false["ndcg"] > 0.93 * plain["ndcg"]
    firsts = [result["by_item_events"][0] for result in (true, early)]
    assert firsts[0] == {"from": 0, "scored": len(set(log.items)), "ndcg": 0}  # nothing leaks
    assert firsts[1]["ndcg"] > 0.05


def test_a_new_item_finds_its_readers_and_does_not_trend(library):
    apply(library, ItemChanges([book(BOOKS + 3), book(BOOKS + 4)]))
    new, fans = f"b{BOOKS + 3}", [f"r{3 + AUTHORS * n}" for n in range(6)]
    others = [f"r{n}" for n in range(30, 60)]
    assert sum(new in listed(library, fan, n=30) for fan in fans) >= 3
    assert sum(new in listed(library, other, n=30) for other in others) <= 3

    # Some older books have had no loan either, and the fans like author 21 as much as author 3.
    suited = {f"b{n}" for n in range(BOOKS + 5) if n % AUTHORS in (3, 21)} - set(loans().items)
    assert all(listed(library, fan, n=2, explore=0.5)[1] in suited for fan in fans)
    assert sum(listed(library, other, n=2, explore=0.5)[1] in suited for other in others) <= 3
    assert new not in listed(library, n=500)
    assert all(int(item[1:]) % AUTHORS == 3 for item in listed(library, similar_to=new, n=5))
    assert all(int(item[1:]) % AUTHORS == 3 for item in listed(library, history=[new], n=3))
    [entry] = ask(library, history=["b3"], candidates=[new], explain=True).items
    assert entry.reason == {
        "kind": "content",
        "items": ["b3"],
        "field": "author",
        "value": "Author 3",
    }


def test_each_field_gets_the_worth_that_it_shows(library):
    worth, terms = index_of(library).worth, index_of(library).terms[0]
    author, shelf = (worth[term >> 7 & 31] for term in terms[2:4])
    assert author > 0.9 > 0.5 > shelf


@pytest.mark.parametrize(
    "titles",
    [
        ["東京の夜景ガイド", "東京の朝", "猫と暮らす", "料理の基本"],
        ["Путешествие в Сибирь", "ПУТЕШЕСТВИЯ", "Кошки", "Суп"],
        ["Éléphants d'Afrique", "elephant", "Chats", "Soupe"],
        ["อาหารไทยง่ายๆ", "อาหารเช้า", "แมว", "รถยนต์"],
    ],
)
def test_words_match_in_any_language_with_no_events(titles):
    items = [{"item": str(n), "title": title} for n, title in enumerate(titles)][::-1]
    assert listed(engine_of("blend", ItemChanges(items)), similar_to="0", n=1) == ["1"]
    assert words_of(titles[0])


def test_embeddings_alone_give_neighbours():
    draw = np.random.default_rng(0)
    vectors = draw.normal(size=(10, 64))[np.arange(200) % 10] + 0.5 * draw.normal(size=(200, 64))
    items = [{"item": str(n), "embedding": vector} for n, vector in enumerate(vectors.tolist())]
    engine = engine_of("blend", ItemChanges(items))
    for number in range(10):
        assert {int(x) % 10 for x in listed(engine, similar_to=str(number))} == {number}


def test_a_build_with_content_ends_the_same_at_any_pace(library):
    slow, later = restore(capture(library)), loans(300, seed=1)
    later.times = [time + 1e6 for time in later.times]
    records = [
        ItemChanges([book(n, title="Renamed", description="About " * n) for n in range(40)]),
        later,
        EraseItem("b7", 0.0),
        ItemChanges([book(n + 1) | {"item": f"b{n}"} for n in range(BOOKS + 50)], "s"),
        EndSync("s", BOOKS + 50),
        events("r1 b2", time=START + 2e6),
    ]
    apply(library, BuildModel("default", "blend"), *records)
    for record in BuildModel("default", "blend"), *records:
        finish(slow.apply(record))
        slow = restore(capture(slow))
    slow.finish_builds()
    readers = [f"r{n}" for n in range(40)]
    assert all_lists(slow, readers) == all_lists(library, readers)
    assert listed(library, similar_to=f"b{BOOKS + 9}", n=1) != []


@numba.njit(_nrt=False)
def likenesses(state, query, items, found):
    content.set_profile(state, query)
    for row in range(len(items)):
        store(found, (row, 0), content.likenesses_of(state, items[row]))


@numba.njit(_nrt=False)
def search(of, item):
    return index.search(of, item, index.DEEP_STEPS, 2000)


def test_the_index_and_the_features_match_their_twins(library):
    draw = Random(0)
    for _ in range(3):
        changed = [
            book(draw.randrange(BOOKS)) | {"item": f"b{n}"} for n in draw.sample(range(99), 60)
        ]
        apply(library, ItemChanges([x | {"categories": draw.sample("abc", 2)} for x in changed]))
    state = library.models.learner_of("default").model.content
    hashes = Counter((state.items.terms >> 12).ravel().tolist())
    assert all(state.items.frequencies[term] == count for term, count in hashes.items() if term)

    keys = state.items.found[: search(state.items, 5)]
    found = dict(
        zip(
            (_LOW - (keys & _LOW)).tolist(),
            (keys >> 32).astype(np.int32).view(np.float32),
            strict=True,
        )
    )
    expected = {n: reference.likeness(state.items, 5, n) for n in range(BOOKS) if n != 5}
    assert found == pytest.approx(expected, abs=1e-4)

    past, history = new_past(), [(draw.randrange(99), draw.choice([1, 3])) for _ in range(40)]
    past.items[:40], past.weights[:40] = zip(*history, strict=True)
    rows = np.zeros((99, WIDTH), np.float32)
    likenesses(state, Query(0, past, 40, 0, 40, 0, 0), np.arange(99), rows)
    twins = np.array([reference.likenesses(state.items, history, n) for n in range(99)])
    assert rows[:, : twins.shape[1]] == pytest.approx(twins, rel=1e-3, abs=1e-3)


def test_without_a_catalogue_content_takes_no_room():
    arrays = capture(
        engine_of("blend", loans(200), ItemChanges([{"item": "b1", "hidden": True}]))
    ).arrays
    assert (
        sum(x.nbytes for name, x in arrays.items() if "content" in name or "terms" in name) < 4096
    )
