"""Filters, boosts, caps and paging, against a plain oracle."""

import operator
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftrec.engine.facts.columns import Lists, Numbers
from driftrec.engine.saving import capture, restore
from driftrec.errors import InputError
from driftrec.kernels.arrays import finish
from driftrec.kernels.bitmaps import slots_of, words_for
from driftrec.logfile import generate_log
from driftrec.schema.lists import parse_list_options
from driftrec.schema.records import EndSync, EraseItem, ItemChanges
from tests.engines import NOW, apply, ask, engine_of, events, events_of, listed

ITEMS = 300
VALUES = {
    "price": [0, 0.1, 9.99, 10, 10.000000001, 50, -3, 2**53],
    "brand": ["a", "b", "c", "", "é"],
    "sale": [True, False],
    "regions": ["de", "fr", "us"],
    "categories": ["x", "y"],
    "published": [NOW - 100, NOW, NOW + 100],
}
ORDERS = {"$lt": operator.lt, "$lte": operator.le, "$gt": operator.gt, "$gte": operator.ge}


def passes(item, test):
    for key, operand in test.items():
        if key in ("$and", "$or"):
            holds = (all if key == "$and" else any)(passes(item, part) for part in operand)
        elif key == "$not":
            holds = not passes(item, operand)
        else:
            tests = operand if isinstance(operand, dict) else {"$eq": operand}
            holds = all(meets(item.get(key), *pair) for pair in tests.items())
        if not holds:
            return False
    return True


def meets(value, sign, operand):
    if sign == "$exists":
        return (value is not None) == operand
    if sign in ORDERS:
        return any(ORDERS[sign](member, operand) for member in members(value))
    wanted = operand if sign.endswith("in") else [operand]
    return any(member in wanted for member in members(value)) == (sign in ("$eq", "$in"))


def members(value):
    return [] if value is None else value if isinstance(value, list) else [value]


def random_filter(draw, depth=0):
    if depth < 2 and draw.random() < 0.4:
        key = draw.choice(["$and", "$or", "$not"])
        parts = [random_filter(draw, depth + 1) for _ in range(draw.randint(1, 3))]
        return {key: parts[0] if key == "$not" else parts}
    test = {}
    for name in draw.sample(list(VALUES), draw.randint(1, 2)):
        signs = ["$eq", "$ne", "$in", "$nin", "$exists", *([] if name == "sale" else ORDERS)]
        operands = {"$exists": draw.random() < 0.5} | dict.fromkeys(
            ["$in", "$nin"], draw.choices(VALUES[name], k=draw.randint(0, 4))
        )
        test[name] = {
            sign: operands.get(sign, draw.choice(VALUES[name]))
            for sign in draw.sample(signs, draw.randint(1, 2))
        }
    return test


def random_change(draw, number):
    change = {"item": f"i{number}", "properties": {}, "hidden": draw.random() < 0.1}
    for name in draw.sample(list(VALUES), draw.randint(0, len(VALUES))):
        value = draw.choice([None, *VALUES[name]])
        if name in ("regions", "categories"):
            value = draw.sample(VALUES[name], draw.randint(0, 2))
        (change if name in ("categories", "published") else change["properties"])[name] = value
    return change


def fold(catalogue, changes):
    for change in changes:
        item = catalogue.setdefault(change["item"], {})
        item |= {name: x for name, x in change.items() if name != "properties"}
        item |= change["properties"] | {"categories": item.get("categories") or None}


def oracle(scores, catalogue, options):
    def score(name):
        boosts = [x["by"] for x in options["boost"] if passes(catalogue.get(name, {}), x["filter"])]
        return scores[name] + np.log2(np.prod(boosts))

    caps, counts, taken = [x.split(":") for x in options["max_per"]], Counter(), []
    for name in sorted(scores, key=score, reverse=True):
        item = catalogue.get(name, {})
        if item.get("hidden") or (item.get("published") or 0) > NOW:
            continue
        keys = [(cap, x, int(most)) for cap, most in caps for x in members(item.get(cap))]
        if passes(item, options["filter"]) and all(counts[key] < key[2] for key in keys):
            counts.update(keys)
            taken.append(name)
    return taken


@pytest.fixture(scope="module")
def learned():
    log = generate_log(6000, 60, ITEMS, every_item=True)
    everything = [{"user": f"u{n}", "item": f"i{item}"} for n in range(3) for item in range(ITEMS)]
    rows = events(*(f"x{row['user']} {row['item']}" for row in everything))
    engine = engine_of("mf", events_of(log), rows)
    scores = {entry.item: entry.score for entry in ask(engine, "u1", n=ITEMS).items}
    return engine, scores


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_lists_equal_a_plain_oracle(learned, seed):
    engine, scores = restore(capture(learned[0])), learned[1]
    draw, catalogue = random.Random(seed), {}
    anchor = {"price": 1, "brand": "a", "sale": True, "regions": ["de"]}
    apply(engine, ItemChanges([{"item": "anchor", "hidden": True, "properties": anchor}]))
    for size in 600, 1, 40:
        changes = [random_change(draw, draw.randrange(ITEMS)) for _ in range(size)]
        apply(engine, ItemChanges(changes))
        fold(catalogue, changes)
        engine = restore(capture(engine)) if draw.random() < 0.2 else engine
        for _ in range(5):
            boosts = [draw.choice([0.3, 1, 1.5, 3]) for _ in range(draw.choice([0, 0, 1, 3]))]
            options = {
                "filter": random_filter(draw) if draw.random() < 0.8 else {},
                "boost": [{"filter": random_filter(draw), "by": by} for by in boosts],
                "max_per": draw.sample(["brand:2", "regions:5", "price:1"], draw.randint(0, 2)),
                "fields": ["price", "regions", "brand"],
                "n": draw.choice([1, 7, 50]),
            }
            expected, entries, cursor = oracle(scores, catalogue, options), [], None
            for _ in range(3):
                page = ask(engine, "u1", **parse_list_options(options), cursor=cursor)
                entries += page.items
                if not (cursor := page.next):
                    break
            assert [entry.item for entry in entries] == expected[: 3 * options["n"]]
            for entry in entries:
                own = catalogue.get(entry.item, {})
                wanted = {x: own[x] for x in options["fields"] if own.get(x) is not None}
                assert entry.properties == wanted


@pytest.mark.parametrize("seed", range(4))
def test_bins_find_exactly_the_numbers_in_a_range(seed):
    draw, column, count = np.random.default_rng(seed), Numbers(), 20_000
    finish(column.reserve(words_for(count)))
    values = np.where(draw.random(count) < 0.3, 9.99, draw.lognormal(3, 2, count).round(seed))
    for part in np.array_split(draw.permutation(count).astype(np.int32), 5):
        column.set(part, values[part].tolist())
        finish(column.tidy())
    everything = np.full(words_for(count), -1)
    for low, high in draw.choice([-np.inf, np.inf, 9.99, *values[:6]], (100, 2)):
        expected = np.flatnonzero((low <= values) & (values < high))
        assert np.array_equal(slots_of(column.between(low, high, everything)), expected)


def test_lists_survive_the_closing_of_gaps():
    column, slots = Lists(), np.arange(900, dtype=np.int32)
    finish(column.reserve(words_for(900)))
    for turn in range(6):
        lists = [[f"{turn}-{n % 7}", f"all-{n % 2}"][: n % 3] for n in range(900)]
        column.set(slots, lists)
        finish(column.tidy())
        assert column.get(slots) == lists
        found = slots_of(column.one_of(["all-0"], np.full(words_for(900), -1)))
        assert found.tolist() == list(range(2, 900, 6))
    assert column.labels.used == 1 + 7 + 2


def shop():
    items = [{"item": f"i{n}", "properties": {"price": n, "brand": "ab"[n % 2]}} for n in range(10)]
    rows = (f"u{user} i{n}" for n in range(6) for user in range(9 - n))
    return engine_of(
        "popular", ItemChanges(items), events(*rows, *(f"u{n} stray" for n in range(3)))
    )


def options(**given):
    return parse_list_options(given)


def test_items_without_events_and_unknown_candidates_obey_the_rules_too():
    engine = shop()
    cheap = options(filter={"price": {"$gt": 4}}, max_per="brand:2")
    assert listed(engine, **cheap) == ["i5", "i6", "i7", "i8"]
    assert listed(engine, **cheap, explore=0.5, n=2) in (["i5", f"i{n}"] for n in range(6, 10))
    candidates = ["new", "i9", "i1"]
    assert listed(engine, candidates=candidates, **options(filter={"brand": "b"})) == ["i1", "i9"]
    assert listed(engine, candidates=candidates, **options(filter={"price": {"$ne": 1}})) == [
        "i9",
        "new",
    ]


def test_a_boost_multiplies_a_count():
    boost = options(boost=[{"filter": {"price": 5}, "by": 3}], n=2)
    assert [(x.item, x.score) for x in ask(shop(), "u8", include_seen=True, **boost).items] == [
        ("i5", 12),
        ("i0", 9),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"filter": {"colour": "red"}}, "no item has the property 'colour'"),
        ({"filter": {"price": 99, "$or": [{"colour": {"$exists": False}}]}}, "'colour'"),
        ({"filter": {"price": "5"}}, "price is a number"),
        ({"filter": {"brand": {"$lt": 5}}}, "brand is text"),
        ({"filter": {"price": {"$near": 5}}}, r"\$near"),
        ({"filter": {"brand": ["a"]}}, r"use \$in"),
        ({"filter": "{price"}, "not valid JSON"),
        ({"filter": {"$or": [{"price": n} for n in range(65)]}}, "64 clauses"),
        ({"filter": '{"$not":' * 9 + "{}" + "}" * 9}, "8 levels"),
        ({"filter": {"price": {"$in": list(range(1001))}}}, "1,000 values"),
        ({"fields": "price,colour"}, "'colour'"),
        ({"max_per": "colour:2"}, "'colour'"),
        ({"max_per": "brand:0"}, "brand:2"),
        ({"boost": [{"filter": {}, "by": 0}]}, "by"),
    ],
)
def test_a_bad_rule_is_named(given, message):
    with pytest.raises(InputError, match=message):
        ask(shop(), **options(**given))


def test_a_sync_shows_nothing_until_its_end_and_survives_a_snapshot():
    engine = shop()
    before = ask(engine, n=20, **options(fields="price")), engine.stats()["items"]
    batch = [{"item": f"i{n}", "properties": {"price": 100}} for n in range(3, 12)]
    apply(engine, ItemChanges(batch, "s"), ItemChanges(batch[:2], "s"))
    engine = restore(capture(engine))
    assert (ask(engine, n=20, **options(fields="price")), engine.stats()["items"]) == before
    assert engine.describe_item("i11") is None

    live = [{"item": "i3", "properties": {"price": 7}}, {"item": "fresh"}]
    apply(engine, ItemChanges(live), EraseItem("i9", 0))
    assert apply(engine, EndSync("s", 9)).conflict is None
    assert apply(engine, EndSync("s", 9)).conflict is None  # a retry
    for each in engine, restore(capture(engine)):
        entries = ask(each, n=20, **options(fields="price")).items
        prices = {entry.item: entry.properties.get("price") for entry in entries}
        assert prices == {"i3": 7, "fresh": None} | {f"i{n}": 100 for n in (4, 5, 6, 7, 8, 10, 11)}
        assert listed(each, candidates=["stray", "unknown", "i4"]) == ["i4"]
    apply(engine, ItemChanges([{"item": f"i{n}"} for n in range(9)], "t"), EndSync("t", 9))
    assert listed(engine, n=1) == ["i0"]


@pytest.mark.parametrize(
    ("count", "cause"), [(3, "hide 8 of the 10"), (4, "3 of its 4"), (0, None)]
)
def test_a_sync_that_is_refused_or_given_up_leaves_no_trace(count, cause):
    engine = shop()
    before = listed(engine, n=20), engine.stats()["items"]
    batch = [{"item": name, "title": "New"} for name in ("i0", "i1", "other")]
    conflict = apply(engine, ItemChanges(batch, "s"), EndSync("s", count)).conflict
    assert cause in conflict if cause else conflict is None
    assert (listed(engine, n=20), engine.stats()["items"]) == before
    if not count:
        assert engine.facts.sync is None
        apply(engine, ItemChanges(batch, "s"))
    apply(engine, EndSync("s", 3, force=True))
    assert listed(engine) == ["i0", "i1", "other"]


@pytest.mark.parametrize("sync", [None, "s"])
def test_a_variants_events_are_its_products_whichever_came_first(sync):
    engine = engine_of("popular", events("a tee-s", "b tee-s", "c cap", ids=["1", "2", "3"]))
    items = [{"item": "tee", "variants": ["tee-s", "tee-m"]}, {"item": "cap"}]
    apply(engine, ItemChanges(items, sync), *[EndSync("s", 2)] * bool(sync))
    engine = restore(capture(engine))
    apply(engine, events("c tee-m"), events("a tee-s", ids=["1"], skips_held=True))
    assert listed(engine) == ["tee", "cap"]
    assert listed(engine, "a") == listed(engine, exclude=["tee-m"]) == ["cap"]
    assert (engine.describe_item("tee-s")["events"], engine.stats()["items"]) == (3, 2)
    assert "variant of 'tee'" in apply(engine, EraseItem("tee-s", 0)).conflict
    apply(engine, EraseItem("tee", 2e9))
    assert (engine.describe_item("tee-m"), engine.stats()["events"]) == (None, 1)
