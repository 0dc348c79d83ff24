from random import Random

import pytest

from driftrec.errors import InputError
from driftrec.logfile import generate_log
from driftrec.schema.records import EraseItem, ItemChanges
from tests.engines import NOW, apply, ask, engine_of, events, events_of, listed, stored_of

LOG = generate_log(5000, users=100, items=600)
USER = LOG.user_ids[0]
NEW = [f"new{number}" for number in range(20)]


@pytest.fixture
def engine():
    rare = [
        {"item": item, "title": item.upper(), "categories": ["rare"]} for item in LOG.item_ids[-12:]
    ]
    return engine_of(
        "blend", events_of(LOG), ItemChanges([*rare, *({"item": item} for item in NEW)])
    )


def test_a_rare_category_fills_the_list_with_titles(engine):
    entries = ask(engine, "stranger", category=["rare", "none", "rare"]).items
    assert len({entry.item for entry in entries} & set(LOG.item_ids[-12:])) == 10
    assert all(entry.title == entry.item.upper() for entry in entries)
    assert listed(engine, USER, category=["none"]) == listed(engine, USER, candidates=[]) == []


def test_hiding_and_expiry_keep_what_was_learned(engine):
    before = listed(engine, USER)
    apply(
        engine,
        ItemChanges([{"item": before[0], "hidden": True}, {"item": before[1], "expires": NOW}]),
    )
    assert listed(engine, USER, n=8) == before[2:]
    assert listed(engine, USER, n=9, now=NOW - 1) == before[1:]
    apply(
        engine,
        ItemChanges([{"item": before[0], "hidden": False}, {"item": before[1], "expires": None}]),
    )
    assert listed(engine, USER) == before


def test_unknown_candidates_rank_last_and_page_once(engine):
    known = listed(engine, USER, n=3)
    candidates = ["what", known[2], "new0", known[0], "what", "else", known[1]]
    first = ask(engine, USER, candidates=candidates, n=5)
    assert [entry.item for entry in first.items] == [*known, "new0", "what"]
    apply(engine, events("somebody what"))
    assert listed(engine, USER, candidates=candidates, cursor=first.next) == ["else"]


def test_pages_do_not_repeat_while_events_arrive(engine):
    cursor, items = None, []
    for page in range(5):
        listing = ask(engine, USER, cursor=cursor, explore=0.1)
        cursor, items = listing.next, items + [entry.item for entry in listing.items]
        apply(engine, events_of(LOG, 100 * page, 100 * page + 100))
    assert len(set(items)) == 50


@pytest.mark.parametrize("cursor", ["!", "é", "AAA", "____fw", "A" * 20_000])
def test_a_made_up_cursor_is_refused(engine, cursor):
    with pytest.raises(InputError, match="cursor"):
        ask(engine, USER, cursor=cursor)


def test_items_with_no_events_get_the_explored_share_and_fill_short_lists(engine):
    assert not set(listed(engine, USER)) & set(NEW)
    entries = ask(engine, USER, explore=0.2, explain=True).items
    assert [place for place, entry in enumerate(entries) if entry.item in NEW] == [4, 9]
    assert entries[4].reason == {"kind": "new"}
    assert len({listed(engine, user, explore=0.1)[-1] for user in LOG.user_ids}) > 15
    assert listed(engine, USER, n=1000)[-20:] == NEW


def test_categories_follow_any_run_of_changes():
    random, engine, held = Random(0), engine_of("trending"), {}
    for _ in range(600):
        item, categories = f"i{random.randrange(40)}", random.sample("abc", random.randrange(3))
        if random.random() < 0.2:
            apply(engine, EraseItem(item, 0.0))
            held.pop(item, None)
        else:
            apply(engine, ItemChanges([{"item": item, "categories": categories}]))
            held[item] = set(categories)
        if random.random() < 0.3:
            wanted = random.sample("abcd", random.randrange(3))
            expected = [item for item, own in held.items() if own & set(wanted) or not wanted]
            assert listed(engine, n=100, category=wanted) == expected


@pytest.mark.parametrize("model", ["blend", "mf"])
def test_a_user_who_has_seen_most_items_gets_the_best_of_the_rest(model):
    log = generate_log(12_000, users=100, items=6000, every_item=True)
    seen = [item for place, item in enumerate(log.item_ids) if place % 7]
    engine = engine_of(model, events_of(log), events(*(f"heavy {item}" for item in seen)))
    apply(engine, events(f"heavy {log.item_ids[0]} dislike"))
    unseen = log.item_ids[7::7]
    assert listed(engine, "heavy", n=1000) == listed(engine, "heavy", n=1000, candidates=unseen)
    assert set(listed(engine, "heavy", n=1000)) == set(unseen)
    assert set(listed(engine, "heavy", n=1000, include_seen=True)) & set(seen)


def test_seen_types_hide_only_those_and_a_dislike_always_hides():
    engine = engine_of(
        "blend", events("a x view", "a y purchase", "a z dislike", "b z", "b w impression")
    )
    assert listed(engine, "a") == []
    assert listed(engine, "a", seen_types=["purchase"]) == ["x"]
    assert sorted(listed(engine, "a", include_seen=True)) == ["x", "y"]
    apply(engine, events("a z like"))
    assert "z" in listed(engine, "a", include_seen=True)


def test_strangers_and_unknown_items_get_trending_and_nothing_is_stored(engine):
    trending = ask(engine)
    for listing in (ask(engine, "stranger", history=["what"]), ask(engine, similar_to="what")):
        assert (listing.source, listing.items) == ("trending", trending.items)
    assert {entry.reason["kind"] for entry in ask(engine, explain=True).items} == {"trending"}
    assert stored_of(engine, "stranger") is engine.describe_item("what") is None


def test_a_very_long_lent_history_is_left_out_whole(engine):
    history = LOG.item_ids[:300] * 30
    assert not set(listed(engine, USER, history=history, n=1000)) & set(history)


def test_the_service_measures_itself(engine):
    for start in range(0, 500, 5):
        engine.models._sampler._budget = 1
        apply(engine, events_of(generate_log(500, 100, 600, start=LOG.times[-1]), start, start + 5))
    stats = engine.stats()
    assert 0 < stats["trending_ndcg"] < stats["online_ndcg"] < 1
