from random import Random

import msgspec
import pytest

from driftrec.engine.earnings.reports import earnings, results
from driftrec.engine.earnings.statistics import is_uneven
from driftrec.engine.saving import capture, restore
from driftrec.kernels.arrays import finish
from driftrec.logfile import generate_log
from driftrec.schema.events import Events
from driftrec.schema.records import (
    BuildModel,
    Configure,
    DropModel,
    EndSplit,
    EraseItem,
    EraseUser,
    Exposures,
    Merge,
    Served,
    Split,
)
from loadtest.experiments import AMOUNTS, false_alarms, with_a_lift
from loadtest.workload import facts_among
from tests.engines import apply, ask, engine_of, events, events_of, listed, stored_of
from tests.reference.earnings import recount, reported

START, DAY = 1.7e9, 86_400
IDS = [None, None, "00001~default~~home", "00002~default~x~home", "00003~other~~"]


def refreshed(engine):
    finish(engine.attribution.refresh(engine.facts, engine.settings.weights))
    return engine


def report(engine, now=START + 20 * DAY):
    return msgspec.to_builtins(
        finish(earnings(engine.facts, refreshed(engine).attribution, {}, now))
    )


def random_record(draw):
    user, item = f"u{draw.randrange(12)}", f"i{draw.randrange(4)}"
    if (chance := draw.random()) < 0.1:
        others = [Merge(user, f"u{draw.randrange(12)}"), EraseUser(user, 0.0), EraseItem(item, 0.0)]
        return draw.choice(
            [*others, Configure(max_age_seconds=18 * DAY)] if chance < 0.04 else others[:1]
        )
    kind = draw.choice(["click", "cart", "impression", "purchase", "purchase", "refund"])
    return Events(
        [user],
        [item],
        [START + DAY * draw.randrange(20)],
        [kind],
        amounts=[draw.choice([None, 5.0, 20.0])],
        recommendations=[draw.choice(IDS)],
        ids=[str(draw.randrange(2000))],
    )


@pytest.mark.parametrize("seed", range(5))
def test_totals_equal_a_plain_recount_whenever_they_are_asked_for(seed):
    draw, engine = Random(seed), engine_of("popular")
    for _ in range(40):
        asking = engine.attribution.refresh(engine.facts, engine.settings.weights)
        for _ in range(15):
            apply(engine, random_record(draw))
            next(asking, None)  # a report that is under way, and may be given up
        engine = restore(capture(engine)) if draw.random() < 0.1 else engine
        rows = facts_among(row for rows in finish(engine.export()) for row in rows)
        found = report(engine)
        assert reported(found) == recount(row for row in rows if "kind" not in row)
        assert sum(x["revenue"] for x in found["days"]) == sum(
            x["revenue"] for x in found["totals"]
        )
    assert reported(found)


def split_engine():
    split = Split("x", {"plain": 1, "default": 3}, "home", START)
    return engine_of("mf", events("a tea", "b tea", "b jam"), BuildModel("plain", "popular"), split)


def exposed(engine, user, time=START + 10):
    listing = ask(engine, user, placement="home")
    arm = ["plain", "default"].index(listing.model)
    apply(engine, Served([], [Exposures("x", [user], [arm], [time])]))
    return listing


def outcome(engine):
    experiment = refreshed(engine).facts.experiments.named["x"]
    arms = finish(results(experiment, engine.attribution.outcomes(experiment))).arms
    figures = ("click_rate", "conversion_rate", "revenue_per_user")
    return [
        sum(x.users for x in arms),
        *(sum(x.users * getattr(x, y) for x in arms) for y in figures),
    ]


def test_users_are_split_as_asked_and_only_where_asked():
    engine = split_engine()
    models = [ask(engine, f"u{n}", placement="home").model for n in range(2000)]
    assert models.count("plain") == pytest.approx(500, abs=70)
    user = f"u{models.index('plain')}"
    assert ask(restore(capture(engine)), user, placement="home").model == "plain"
    for options in {}, {"placement": "basket"}, {"placement": "home", "model": "default"}:
        assert ask(engine, user, **options).model == "default"
    assert "running" in apply(engine, DropModel("plain")).conflict
    assert (
        "same lists" in apply(engine, Split("y", {"plain": 1, "default": 1}, None, START)).conflict
    )
    apply(engine, EndSplit("x", START))
    assert ask(engine, user, placement="home").model == "default"


def test_a_guest_keeps_their_arm_at_login_and_counts_once():
    engine = split_engine()
    for number in range(30):
        model = exposed(engine, f"g{number}").model
        apply(engine, Merge(f"g{number}", f"u{number}"))
        assert exposed(engine, f"u{number}").model == exposed(engine, f"g{number}").model == model
    apply(engine, Merge("u1", "u2"))
    assert outcome(engine)[0] == 29


def test_results_follow_clicks_purchases_refunds_erasure_and_the_end():
    engine = split_engine()
    apply(engine, events("a tea purchase", time=START + 5, amounts=[99.0]))  # before any list
    ids = [exposed(engine, user).recommendation for user in ("a", "b", "stranger")]
    assert outcome(engine) == [3, 0, 0, 0]
    clicks = events("a jam click", "b cup click", time=START + 20, recommendations=[ids[0], IDS[2]])
    apply(
        engine,
        clicks,
        events("a pot purchase", "b pot purchase", time=START + 30, amounts=[10.0, 5.0]),
    )
    assert outcome(engine) == outcome(restore(capture(engine))) == [3, 1, 2, 15]
    apply(engine, EndSplit("x", START + 40))
    apply(engine, events("a pot refund", "b mug purchase", time=START + 50, amounts=[4.0, 7.0]))
    assert outcome(engine) == [3, 1, 2, 11]
    assert list(stored_of(engine, "stranger")["experiments"]) == ["x"]
    apply(engine, EraseUser("a", START + 60), EraseUser("stranger", START + 60))
    apply(engine, Served([], [Exposures("x", ["stranger"], [0], [START + 55])]))
    assert (outcome(engine), stored_of(engine, "stranger")) == ([1, 0, 1, 5], None)


@pytest.mark.parametrize("amounts", AMOUNTS.values(), ids=AMOUNTS)
def test_equal_arms_rarely_ever_show_a_difference(amounts):
    assert false_alarms(100, 5000, amounts) <= 0.05


def test_a_true_lift_is_covered_and_found():
    covered, looks = with_a_lift(40, 50_000)
    assert covered >= 0.95
    assert (looks <= 50).mean() >= 0.9


def test_only_a_wrong_split_is_called_uneven():
    assert [is_uneven(x, [1, 3]) for x in ([0, 0], [2520, 7480], [2900, 7100])] == [
        False,
        False,
        True,
    ]


LOG = generate_log(3000, 50, 200)
END = float(LOG.times[-1])


@pytest.mark.parametrize("model", ["blend", "mf", "popular"])
def test_an_ignored_item_sinks_for_that_user_alone_and_recovers(model):
    engine, user = engine_of(model, events_of(LOG)), LOG.user_ids[0]
    before, others = listed(engine, user, n=5), [listed(engine, x) for x in LOG.user_ids[1:]]
    shown = events(f"{user} {before[0]} impression", time=END)
    apply(engine, shown, shown)
    assert listed(engine, user, n=5) == before
    apply(engine, *[shown] * 8)
    engine = restore(capture(engine))
    assert listed(engine, user, n=4) == before[1:]
    assert before[0] not in listed(engine, user, n=5)
    assert [listed(engine, x) for x in LOG.user_ids[1:]] == others
    apply(engine, Merge(user, "account"))
    assert before[0] not in listed(engine, "account", n=5)
    apply(engine, events("account other impression", time=END + 21 * DAY))
    assert listed(engine, "account", n=5) == before


def test_taking_an_item_clears_its_count_and_erasure_leaves_none():
    shown = events(*["a tea impression", "a jam impression", "a cup impression"] * 5)
    engine = engine_of("popular", shown, events("a tea"), EraseItem("cup", 0.0))
    assert stored_of(engine, "a")["ignored"] == {"jam": pytest.approx(5, rel=0.1)}
    apply(engine, EraseUser("a", 0.0), events("b tea"))
    assert "ignored" not in stored_of(engine, "b")


@pytest.mark.parametrize("thins", [True, False])
def test_many_impressions_are_counted_but_only_a_backups_are_all_stored(thins):
    engine = engine_of("popular", events(*(f"u{n % 20} i{n % 30}" for n in range(400))))
    shown = events(
        *(f"u{n % 20} x{n % 500} impression" for n in range(5000)), thins_impressions=thins
    )
    apply(engine, *[shown] * 4)
    assert engine.stats()["types"] == {"impression": 10_100 if thins else 20_000}
    assert min(stored_of(engine, "u3")["ignored"].values()) > 20
